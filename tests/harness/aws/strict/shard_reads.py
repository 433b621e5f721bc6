"""What each shard lets its polling readers do, all together."""

import json

from harness.aws.strict.allowance import Allowances
from harness.aws.strict.calls import Refusal, stream_of
from harness.aws.strict.shard_writes import record_bytes


def exceeded(stream, shard):
    message = f"Rate exceeded for shard {shard} in stream {stream}"
    return Refusal("ProvisionedThroughputExceededException", message, throttled=True)


class ShardReads:
    def __init__(self, limits):
        self.limits = limits
        self.allowances = Allowances()
        self.shards = {}  # The stream and shard of each iterator that was given out.

    def __call__(self, call, forward):
        if call.operation == "GetShardIterator":
            return self.open(call, forward)
        if call.operation == "GetRecords" and (shard := self.shards.get(call.json.get("ShardIterator"))):
            return self.read(call, forward, shard)
        return forward(call)

    def open(self, call, forward):
        shard = stream_of(call.json), call.json.get("ShardId")
        if not self.allowances["iterators", shard].take_one(self.limits.iterators):
            raise exceeded(*shard)
        reply = forward(call)
        if reply.status == 200:
            self.shards[json.loads(reply.body)["ShardIterator"]] = shard
        return reply

    def read(self, call, forward, shard):
        volume, rate = self.allowances["bytes", shard], self.limits.read_bytes
        if volume.left(rate) <= 0 or not self.allowances["reads", shard].take_one(self.limits.reads):
            raise exceeded(*shard)
        reply = forward(call)
        if reply.status == 200:
            document = json.loads(reply.body)
            if iterator := document.get("NextShardIterator"):
                self.shards[iterator] = shard
            size = sum(map(record_bytes, document["Records"]))
            # A large reply gets no credit for the time before it, so 10 MiB closes the shard for five whole seconds.
            credit = max(volume.left(rate), 0)
            volume.spend(size + credit if size > rate else size)
        return reply
