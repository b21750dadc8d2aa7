"""What a run does, to the fleet and to each node."""
