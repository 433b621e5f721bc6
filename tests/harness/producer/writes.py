"""Faults for PutRecords, and what a stream holds afterwards, read without any of our code."""

import hashlib
import itertools
import json
import threading
import time

from aws_kinesis_agg.deaggregator import messages_pb2

from harness.aws.environment import shard_id
from harness.aws.proxy import Reply
from harness.aws.strict import shard_writes
from harness.source.backlog import FIRST_SEQUENCE_NUMBER, Backlog

REFUSED = {"ErrorCode": "ProvisionedThroughputExceededException", "ErrorMessage": "Rate exceeded"}


def refusing(chosen):
    """A fault that refuses the entries for which `chosen(entry)` is true, and stores the others."""

    def fault(call, forward):
        request = call.json
        refusals = [chosen(entry) for entry in request["Records"]]
        kept = [entry for entry, refused in zip(request["Records"], refusals, strict=True) if not refused]
        call.body = json.dumps(request | {"Records": kept}).encode()
        stored = iter(json.loads(forward(call).body)["Records"] if kept else [])
        results = [REFUSED if refused else next(stored) for refused in refusals]
        return Reply.of({"FailedRecordCount": sum(refusals), "Records": results})

    return fault


def ignoring_keys():
    """A fault that spreads the entries over the shards, as a stream in AUTO mode does."""
    places = itertools.cycle(str(quarter * 2**126) for quarter in (3, 0, 2, 1, 1))

    def fault(call, forward):
        entries = [entry | {"ExplicitHashKey": next(places)} for entry in call.json["Records"]]
        call.body = json.dumps(call.json | {"Records": entries}).encode()
        return forward(call)

    return fault


class Gate(threading.Event):
    """A fault that holds calls back until it is set. `reached` is set by the first."""

    def __init__(self):
        super().__init__()
        self.reached = threading.Event()

    def __call__(self, call, forward):
        self.reached.set()
        return forward(call) if self.wait(60) else None


class Drain(Backlog):
    """An upstream for `Proxy` that takes writes far faster than the local Kinesis, and only notes them.

    `entries` has the time of arrival, the shard's number and the size of each.
    """

    def __init__(self, shards):
        super().__init__(shards, records=0, record_bytes=1)
        self.entries = []
        self.numbers = itertools.count(FIRST_SEQUENCE_NUMBER)

    def __call__(self, call):
        if call.operation != "PutRecords":
            return super().__call__(call)
        arrived, results = time.monotonic(), []
        for entry in call.json["Records"]:
            shard = shard_writes.hash_key(entry) * self.shards >> 128
            self.entries.append((arrived, shard, shard_writes.record_bytes(entry)))
            results.append({"ShardId": shard_id(shard), "SequenceNumber": str(next(self.numbers))})
        return Reply.of({"FailedRecordCount": 0, "Records": results})


def entries_of(aws, stream, shard):
    kinesis = aws.client("kinesis")
    place = kinesis.get_shard_iterator(StreamName=stream, ShardId=shard, ShardIteratorType="TRIM_HORIZON")[
        "ShardIterator"
    ]
    while place and (page := kinesis.get_records(ShardIterator=place))["Records"]:
        yield from page["Records"]
        place = page.get("NextShardIterator")


def stored(aws, stream):
    """The data of each entry, shard after shard."""
    return [entry["Data"] for shard in aws.shards(stream) for entry in entries_of(aws, stream, shard)]


def as_java_reads(aws, stream):
    """Each shard's records, without the aggregates in which any record belongs to another shard."""
    shards = {}
    for name, shard in aws.shards(stream).items():
        first, last = (int(shard["HashKeyRange"][end]) for end in ("StartingHashKey", "EndingHashKey"))
        shards[name] = []
        for entry in entries_of(aws, stream, name):
            if not entry["Data"].startswith(b"\xf3\x89\x9a\xc2"):
                shards[name].append(entry["Data"])
                continue
            # The library's own deaggregator gives a record that has no explicit hash key the first of the table.
            packed = messages_pb2.AggregatedRecord.FromString(entry["Data"][4:-16])
            if all(first <= hash_key(packed, record) <= last for record in packed.records):
                shards[name] += [record.data for record in packed.records]
    return shards


def hash_key(packed, record):
    if record.HasField("explicit_hash_key_index"):
        return int(packed.explicit_hash_key_table[record.explicit_hash_key_index])
    return int.from_bytes(hashlib.md5(packed.partition_key_table[record.partition_key_index].encode()).digest())
