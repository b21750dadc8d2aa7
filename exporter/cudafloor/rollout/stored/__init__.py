"""What a node keeps of its rollout, so that any controller can carry on."""
