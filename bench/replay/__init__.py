"""A Kinesis that replays encoded records over TLS, far faster than an emulator."""
