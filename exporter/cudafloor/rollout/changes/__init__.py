"""The kinds of change: which nodes each takes, and what it does with them."""
