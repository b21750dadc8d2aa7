"""The compatibility card: frozen value types and their JSON form."""
