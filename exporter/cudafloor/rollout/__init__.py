"""The engine behind the Ansible playbooks: it changes a fleet's nodes, a few at a time, under the gate.

`engine.py` is its entry. It reaches the world only through `ports.py`, and `adapters/` has the real ports.
"""
