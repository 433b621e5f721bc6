"""The tables and buckets that items and records land in."""
