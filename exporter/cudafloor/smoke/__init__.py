"""The only code that runs GPU work, and only when `cudafloor smoke` asks."""
