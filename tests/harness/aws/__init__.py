"""Stand-ins for AWS, and the environment that points every process at them."""
