"""Streams and their traffic."""
