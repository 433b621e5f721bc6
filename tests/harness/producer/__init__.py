"""For tests of the producer."""
