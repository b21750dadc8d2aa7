"""Pure functions of facts that yield findings and gaps. `catalogue` lists them all."""
