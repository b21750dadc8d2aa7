"""Linux itself: where /proc is, which processes run, and our own children."""
