"""The commands that look at a fleet from outside."""
