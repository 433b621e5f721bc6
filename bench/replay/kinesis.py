"""The calls that a consumer or a producer makes, for one stream under any name."""

import asyncio
import functools
import time
from collections.abc import AsyncIterator
from typing import Any, Literal

from harness.aws.environment import REGION, shard_id
from harness.source.fan_out import frame
from replay.intake import Intake, Tally
from replay.pages import ARRIVAL, CBOR, JSON, Encoding, Page, Workload, hash_range, sequence_number, stored_record
from replay.transport import Response

# A `live` shard is caught up, and gets its records at the workload's rate.
type Traffic = Literal["backlog", "idle", "live"]
type Document = dict[str, Any]

STREAM = "replay"
STREAM_ARN = f"arn:aws:kinesis:{REGION}:123456789012:stream/{STREAM}"
CONSUMER = {
    "ConsumerName": "bench",
    "ConsumerARN": f"{STREAM_ARN}/consumer/bench:1",
    "ConsumerStatus": "ACTIVE",
    "ConsumerCreationTimestamp": ARRIVAL,
    "StreamARN": STREAM_ARN,
}
SHARD_BYTES_PER_SECOND = 2 << 20
HEARTBEAT = 5.0
# In place of a position in an iterator: where the shard's last read ended. It spares the floor reading its replies.
ONWARD = "onward"


class Kinesis:
    def __init__(self, workload: Workload, shards: int, traffic: Traffic, tally: Tally) -> None:
        self.workload = workload
        self.shards = shards
        self.traffic = traffic
        self.free_at = [0.0] * shards
        self.read_to = [0] * shards
        self.encode_page = functools.cache(Page)
        self.intake = Intake(shards, tally)

    def page(self, shard: int, encoding: Encoding) -> Page:
        return self.encode_page(
            self.workload, hash_range(shard if self.workload.aggregated else 0, self.shards), encoding
        )

    async def __call__(self, headers: dict[str, str], body: bytes) -> Response:
        encoding = CBOR if headers["content-type"] == CBOR.content_type else JSON
        operation, request = headers["x-amz-target"].partition(".")[2], encoding.load(body)
        if operation == "GetRecords":
            return Response(encoding.content_type, await self.get_records(request, encoding))
        if operation == "PutRecords":
            return Response(encoding.content_type, encoding.dump(self.intake.put_records(request)))
        if operation == "SubscribeToShard":
            return Response("application/vnd.amazon.eventstream", self.events(request, encoding))
        return Response(encoding.content_type, encoding.dump(self.describe(operation, request)))

    def describe(self, operation: str, request: Document) -> Document:
        match operation:
            case "DescribeStreamSummary":
                summary = {"StreamName": STREAM, "StreamARN": STREAM_ARN, "StreamStatus": "ACTIVE"}
                summary["RecordDistributionStrategy"] = "USER_PARTITION_KEY"
                sizes = {"OpenShardCount": self.shards, "RetentionPeriodHours": 8760}
                return {"StreamDescriptionSummary": summary | sizes | {"StreamCreationTimestamp": ARRIVAL}}
            case "ListShards":
                return {"Shards": [self.describe_shard(shard) for shard in range(self.shards)]}
            case "DescribeStreamConsumer":
                return {"ConsumerDescription": CONSUMER}
            case "GetShardIterator":
                shard = int(request["ShardId"][-12:])
                start = self.start(shard, request["ShardIteratorType"], request.get("StartingSequenceNumber"))
                return {"ShardIterator": f"{shard}/{start}"}
        raise NotImplementedError(operation)

    def describe_shard(self, shard: int) -> Document:
        hashes = hash_range(shard, self.shards)
        return {
            "ShardId": shard_id(shard),
            "HashKeyRange": {"StartingHashKey": str(hashes.start), "EndingHashKey": str(hashes.stop - 1)},
            "SequenceNumberRange": {"StartingSequenceNumber": sequence_number(0, 0)},
        }

    def start(self, shard: int, kind: str, sequence: str | None) -> int:
        if sequence is None:
            return 0
        return self.page(shard, JSON).position_of(sequence) + (kind == "AFTER_SEQUENCE_NUMBER")

    @functools.cached_property
    def first_read_at(self) -> float:
        return time.monotonic()

    def arrived(self, shard: int) -> float:
        """How many records a live shard has had. The fraction keeps the shards from all getting theirs at once."""
        return (time.monotonic() - self.first_read_at) * self.workload.records_per_second + shard / self.shards

    async def take(self, shard: int, position: int, limit: int, encoding: Encoding) -> tuple[bytes, int]:
        """Holds a reader to the shard's rate by making it wait, so that none is ever throttled."""
        if self.traffic == "live":
            limit = min(limit, int(self.arrived(shard)) - position)
        if self.traffic == "idle" or limit <= 0:
            return b"", 0
        page = self.page(shard, encoding)
        await asyncio.sleep(self.free_at[shard] - time.monotonic())
        records, count = page.cut(position, limit)
        self.free_at[shard] = time.monotonic() + page.quota_bytes * count / page.length / SHARD_BYTES_PER_SECOND
        return records, count

    async def push(self, shard: int, position: int, encoding: Encoding) -> tuple[bytes, int]:
        """A live shard sends each record as it arrives, under a key that tells when."""
        if self.traffic != "live":
            return await self.take(shard, position, 10_000, encoding)
        await asyncio.sleep((1 - self.arrived(shard) % 1) / self.workload.records_per_second)
        page = self.page(shard, encoding)
        data = self.workload.payloads[position % page.length]
        return encoding.dump(stored_record(page.sequence_at(position), f"sent-{time.monotonic_ns()}", data)), 1

    def reply(self, encoding: Encoding, records: bytes, **members: str) -> bytes:
        lag = 3_600_000 if self.traffic == "backlog" else 0
        return encoding.with_records({"MillisBehindLatest": lag, **members}, records)

    async def get_records(self, request: Document, encoding: Encoding) -> bytes:
        number, place = request["ShardIterator"].split("/")
        shard = int(number)
        position = self.read_to[shard] if place == ONWARD else int(place)
        records, count = await self.take(shard, position, request.get("Limit", 10_000), encoding)
        self.read_to[shard] = position + count
        return self.reply(encoding, records, NextShardIterator=f"{shard}/{position + count}")

    async def events(self, request: Document, encoding: Encoding) -> AsyncIterator[bytes]:
        def event(kind: str, payload: bytes) -> bytes:
            headers = {":message-type": "event", ":event-type": kind, ":content-type": encoding.content_type}
            return bytes(frame(headers, payload))

        shard, start = int(request["ShardId"][-12:]), request["StartingPosition"]
        position = self.start(shard, start["Type"], start.get("SequenceNumber"))
        yield event("initial-response", encoding.dump({}))
        while True:
            records, count = await self.push(shard, position, encoding)
            position += count
            last = self.page(shard, encoding).sequence_at(max(0, position - 1))
            yield event("SubscribeToShardEvent", self.reply(encoding, records, ContinuationSequenceNumber=last))
            await asyncio.sleep(0 if count else HEARTBEAT)
