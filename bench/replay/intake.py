"""PutRecords. Nothing is stored: each record is checked against what the writers are meant to send, and counted."""

import base64
import bisect
import ctypes
import hashlib
from typing import Any

from aws_kinesis_agg import DIGEST_SIZE, MAGIC
from aws_kinesis_agg.aggregator import messages_pb2  # It does not load when imported by itself.

from harness.aws.environment import shard_id
from replay.pages import SEQUENCE_PREFIX, hash_range

# A record is its number in 8 bytes, and then the filler. Each program in bench/writers makes the same ones.
FILLER = b"x" * 92
KEYS = 100_000


class Tally(ctypes.Structure):
    """In memory that the server shares with the benchmark. A record that comes again is only among the `repeated`."""

    _fields_ = [(name, ctypes.c_int64) for name in ("calls", "entries", "records", "repeated", "wrong")]


def hash_of(key: str) -> int:
    return int.from_bytes(hashlib.md5(key.encode()).digest())


class Intake:
    def __init__(self, shards: int, tally: Tally) -> None:
        self.tally = tally
        self.starts = [hash_range(shard, shards).start for shard in range(shards)]
        self.shard_ids = [shard_id(shard) for shard in range(shards)]
        self.shards_of_keys: dict[str, int] = {}
        self.seen: set[int] = set()

    def shard_of_hash(self, value: int) -> int:
        return bisect.bisect(self.starts, value) - 1

    def shard_of_key(self, key: str) -> int:
        if key not in self.shards_of_keys:
            self.shards_of_keys[key] = self.shard_of_hash(hash_of(key))
        return self.shards_of_keys[key]

    def count(self, shard: int, key: str, data: bytes) -> None:
        number = int.from_bytes(data[:8])
        if data[8:] != FILLER or key != f"customer-{number % KEYS}" or self.shard_of_key(key) != shard:
            self.tally.wrong += 1
        elif number in self.seen:
            self.tally.repeated += 1
        else:
            self.seen.add(number)
            self.tally.records += 1

    def put(self, entry: dict[str, str]) -> dict[str, str]:
        key, explicit, data = entry["PartitionKey"], entry.get("ExplicitHashKey"), base64.b64decode(entry["Data"])
        shard = self.shard_of_hash(int(explicit)) if explicit else self.shard_of_key(key)
        message = data[len(MAGIC) : -DIGEST_SIZE]
        if data.startswith(MAGIC) and hashlib.md5(message).digest() == data[-DIGEST_SIZE:]:
            aggregate = messages_pb2.AggregatedRecord.FromString(message)
            keys = list(aggregate.partition_key_table)
            for record in aggregate.records:
                self.count(shard, keys[record.partition_key_index], record.data)
        else:
            self.count(shard, key, data)
        self.tally.entries += 1
        return {"SequenceNumber": f"{SEQUENCE_PREFIX}{self.tally.entries:016}", "ShardId": self.shard_ids[shard]}

    def put_records(self, request: dict[str, Any]) -> dict[str, Any]:
        """Refuses nothing, so that no writer pays for retries."""
        self.tally.calls += 1
        return {"FailedRecordCount": 0, "Records": [self.put(entry) for entry in request["Records"]]}
