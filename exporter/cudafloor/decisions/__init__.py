"""The answers of plan, gate, needs, health and the fleet check, as pure functions of verdicts."""
