"""Processes, terminals and waiting."""
