"""Runs real processes against local servers. Shared by the system tests, the benchmark and the demo."""
