"""The card for people: one wording, in a terminal or as a page."""
