"""What the comparison of the sinks runs on: a stream of orders, and stand-ins for the tables."""
