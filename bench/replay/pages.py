"""The records of a replayed shard: one page, encoded once and repeated under rising sequence numbers."""

import base64
import hashlib
import itertools
import json
import random
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import cbor2
from aws_kinesis_agg.aggregator import AggRecord

PAGE_BYTES = 1_000_000
# Of the KPL's default aggregate of 51,200 bytes, with a key for each record.
RECORDS_PER_AGGREGATE = 400
# Stands for the page's number. With the rest, a sequence number has the 56 digits of a real one.
PAGE_MARK = "##########"
SEQUENCE_PREFIX = "4959033827149025660855969253836157109592"
ARRIVAL = datetime(2026, 1, 1, 0, 0, 0, 123_000, tzinfo=UTC)


def sequence_number(page: int | str, index: int) -> str:
    return f"{SEQUENCE_PREFIX}{page:0>10}{index:06}"


def hash_range(shard: int, shards: int) -> range:
    return range(shard * 2**128 // shards, (shard + 1) * 2**128 // shards)


@dataclass(frozen=True)
class Encoding:
    content_type: str
    dump: Callable[[Any], bytes]
    load: Callable[[bytes], Any]
    separator: bytes
    # What goes around a list's elements.
    brackets: tuple[bytes, bytes]

    def with_records(self, document: dict[str, Any], records: bytes) -> bytes:
        head, _, tail = self.dump(document | {"Records": "@"}).partition(self.dump("@"))
        return b"".join([head, self.brackets[0], records, self.brackets[1], tail])


def dump_json(document: Any) -> bytes:
    def convert(value: bytes | datetime) -> str | float:
        return base64.b64encode(value).decode() if isinstance(value, bytes) else value.timestamp()

    return json.dumps(document, default=convert, separators=(",", ":")).encode()


def dump_cbor(document: Any) -> bytes:
    """Kinesis puts milliseconds under CBOR's tag for seconds."""

    def convert(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: convert(member) for name, member in value.items()}
        return cbor2.CBORTag(1, round(value.timestamp() * 1000)) if isinstance(value, datetime) else value

    return bytes(cbor2.dumps(convert(document)))


JSON = Encoding("application/x-amz-json-1.1", dump_json, json.loads, b",", (b"[", b"]"))
CBOR = Encoding("application/x-amz-cbor-1.1", dump_cbor, cbor2.loads, b"", (b"\x9f", b"\xff"))


def stored_record(sequence: str, key: str, data: bytes) -> dict[str, Any]:
    return {"ApproximateArrivalTimestamp": ARRIVAL, "Data": data, "PartitionKey": key, "SequenceNumber": sequence}


@dataclass(frozen=True)
class Workload:
    record_bytes: int
    aggregated: bool = False
    # Of each shard, when the traffic is live.
    records_per_second: int = 5

    @cached_property
    def payloads(self) -> list[bytes]:
        """Every shard has the same. None holds the page mark's character."""
        source = random.Random(1)
        return [source.randbytes(self.record_bytes).replace(b"#", b"!") for _ in range(PAGE_BYTES // self.record_bytes)]

    @cached_property
    def running_sums(self) -> list[int]:
        return list(itertools.accumulate(map(zlib.crc32, self.payloads), initial=0))

    def checksum(self, records: int) -> int:
        """The sum of the CRC-32 of a shard's first records."""
        pages, rest = divmod(records, len(self.payloads))
        return pages * self.running_sums[-1] + self.running_sums[rest]

    def last_sequence_number(self, records: int) -> str:
        page, index = divmod(records - 1, len(self.payloads))
        return sequence_number(page, index // RECORDS_PER_AGGREGATE if self.aggregated else index)

    def stored(self, hashes: range) -> list[tuple[str, bytes]]:
        """A page's keys and data. Consumers drop an aggregate unless all its keys are in the shard's range."""
        keys = (f"customer-{number:08}" for number in itertools.count())
        if not self.aggregated:
            return list(zip(keys, self.payloads, strict=False))
        fitting = (key for key in keys if int.from_bytes(hashlib.md5(key.encode()).digest()) in hashes)
        aggregates = []
        for payloads in itertools.batched(self.payloads, RECORDS_PER_AGGREGATE):
            aggregate = AggRecord()
            for payload in payloads:
                aggregate.add_user_record(next(fitting), payload)
            aggregates.append(("a", aggregate.get_contents()[2]))
        return aggregates


class RepeatedRecords:
    """Encoded records whose sequence numbers end in the page mark and their index."""

    def __init__(self, records: list[bytes], separator: bytes, quota_bytes: int) -> None:
        self.separator = separator
        self.quota_bytes = quota_bytes
        self.length = len(records)
        self.offsets = list(itertools.accumulate((len(record) + len(separator) for record in records), initial=0))
        self.encoded = separator.join(records) + separator

    def cut(self, position: int, limit: int) -> tuple[bytes, int]:
        """The encoded records from a position in the shard to the end of its page at most, and their number."""
        page, first = divmod(position, self.length)
        last = min(first + limit, self.length)
        records = self.encoded[self.offsets[first] : self.offsets[last] - len(self.separator)]
        return records.replace(PAGE_MARK.encode(), b"%010d" % page), last - first

    def position_of(self, sequence: str) -> int:
        return int(sequence[-16:-6]) * self.length + int(sequence[-6:])


class Page(RepeatedRecords):
    def __init__(self, workload: Workload, hashes: range, encoding: Encoding) -> None:
        stored = workload.stored(hashes)
        records = [
            encoding.dump(stored_record(sequence_number(PAGE_MARK, index), key, data))
            for index, (key, data) in enumerate(stored)
        ]
        super().__init__(records, encoding.separator, sum(len(key) + len(data) for key, data in stored))

    def sequence_at(self, position: int) -> str:
        return sequence_number(*divmod(position, self.length))
