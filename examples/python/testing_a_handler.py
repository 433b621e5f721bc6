"""Tests the processor of lifecycle.py with no server."""

from lifecycle import Buffering

from tailrace.testing import TestShard

shard = TestShard(Buffering, explicit_checkpoints=True)
last = shard.deliver([b"one", b"two"])
assert shard.checkpoint < last
shard.request_shutdown()
assert shard.checkpoint == last
