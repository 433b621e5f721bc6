"""What a worker delivers and reports."""
