"""A stream whose records are made up as they are asked for: faster, and larger, than any local server can serve."""

import base64
import random

from harness.aws.environment import REGION, shard_id
from harness.aws.proxy import Reply

MIB = 1024 * 1024
FIRST_SEQUENCE_NUMBER = 49 * 10**54
CREATED = 1_700_000_000


class Backlog:
    """An upstream for `Proxy`. Every shard holds `records` copies of `self.data`; replies are as full as allowed."""

    def __init__(self, shards, records, record_bytes):
        self.shards = shards
        self.records = records
        self.data = random.Random(0).randbytes(record_bytes).replace(b"\n", b" ")
        self.encoded = base64.b64encode(self.data)

    def __call__(self, call):
        answers = {
            "DescribeStreamSummary": self.describe,
            "ListShards": self.list_shards,
            "GetShardIterator": self.get_iterator,
            "GetRecords": self.get_records,
        }
        return answers[call.operation](call.json)

    def describe(self, request):
        summary = {
            "StreamName": request["StreamName"],
            "StreamARN": f"arn:aws:kinesis:{REGION}:000000000000:stream/{request['StreamName']}",
            "StreamStatus": "ACTIVE",
            "StreamCreationTimestamp": CREATED,
            "RetentionPeriodHours": 24,
            "OpenShardCount": self.shards,
            "MaxRecordSizeInKiB": max(1024, -(-len(self.data) // 1024)),
        }
        return Reply.of({"StreamDescriptionSummary": summary})

    def list_shards(self, request):
        shards = [
            {
                "ShardId": shard_id(number),
                "HashKeyRange": {
                    "StartingHashKey": str(2**128 * number // self.shards),
                    "EndingHashKey": str(2**128 * (number + 1) // self.shards - 1),
                },
                "SequenceNumberRange": {"StartingSequenceNumber": str(FIRST_SEQUENCE_NUMBER)},
            }
            for number in range(self.shards)
        ]
        return Reply.of({"Shards": shards})

    def get_iterator(self, request):
        named = int(request.get("StartingSequenceNumber", 0)) - FIRST_SEQUENCE_NUMBER
        starts = {
            "TRIM_HORIZON": 0,
            "AT_SEQUENCE_NUMBER": named,
            "AFTER_SEQUENCE_NUMBER": named + 1,
            "AT_TIMESTAMP": self.records,
            "LATEST": self.records,
        }
        return Reply.of({"ShardIterator": str(starts[request["ShardIteratorType"]])})

    def get_records(self, request):
        start = int(request["ShardIterator"])
        end = min(self.records, start + request.get("Limit", 10_000), start + 10 * MIB // len(self.data))
        record = b'{"SequenceNumber":"%d","ApproximateArrivalTimestamp":%d,"PartitionKey":"k","Data":"%b"}'
        records = (record % (FIRST_SEQUENCE_NUMBER + index, CREATED, self.encoded) for index in range(start, end))
        reply = b'{"Records":[%b],"NextShardIterator":"%d","MillisBehindLatest":%d}'
        return Reply(reply % (b",".join(records), end, 3_600_000 if end < self.records else 0))


class Playlist(Backlog):
    """One shard that gives these payloads, a few at a time. The local Kinesis is too slow for large ones."""

    def __init__(self, payloads, per_read=3):
        super().__init__(shards=1, records=len(payloads), record_bytes=10 * MIB)
        self.payloads = payloads
        self.per_read = per_read

    def get_records(self, request):
        start = int(request["ShardIterator"])
        end = min(self.records, start + min(self.per_read, request.get("Limit", 10_000)))
        records = [
            {
                "SequenceNumber": str(FIRST_SEQUENCE_NUMBER + index),
                "ApproximateArrivalTimestamp": CREATED,
                "PartitionKey": "k",
                "Data": base64.b64encode(self.payloads[index]).decode(),
            }
            for index in range(start, end)
        ]
        return Reply.of({"Records": records, "NextShardIterator": str(end), "MillisBehindLatest": self.records - end})
