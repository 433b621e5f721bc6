"""What the tests of the key advisor share."""
