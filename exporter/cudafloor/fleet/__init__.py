"""Cards rebuilt from Prometheus, and the decisions of an upgrade: plan and gate."""
