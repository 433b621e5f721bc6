"""A Kinesis that replays encoded records over TLS and counts written ones, far faster than an emulator."""
