"""Puts the host, its workloads and their bundles together as a card."""
