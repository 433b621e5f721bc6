"""What each shard takes. In PutRecords, the entries past that fail one by one while the call succeeds."""

import hashlib
import threading

from harness.aws.proxy import Reply
from harness.aws.strict.allowance import Allowances
from harness.aws.strict.calls import Refusal, ask, edited, stream_of, with_request

EXCEEDED = "ProvisionedThroughputExceededException"


def record_bytes(record):
    data = record.get("Data") or ""
    return len(data.rstrip("=")) * 3 // 4 + len((record.get("PartitionKey") or "").encode())


def hash_key(record):
    if explicit := record.get("ExplicitHashKey"):
        return int(explicit)
    return int.from_bytes(hashlib.md5(record.get("PartitionKey", "").encode()).digest())


def open_shards(call, forward, stream):
    """The range of hash keys of each. Empty if there is no such stream."""
    ranges, request = {}, {"StreamName": stream}
    while request and (page := ask(call, forward, "ListShards", **request)):
        for shard in page["Shards"]:
            if not shard["SequenceNumberRange"].get("EndingSequenceNumber"):
                keys = shard["HashKeyRange"]
                ranges[shard["ShardId"]] = range(int(keys["StartingHashKey"]), int(keys["EndingHashKey"]) + 1)
        request = page.get("NextToken") and {"NextToken": page["NextToken"]}
    return ranges


class ShardWrites:
    def __init__(self, limits, count_throttled):
        self.limits = limits
        self.count_throttled = count_throttled
        self.allowances = Allowances()
        self.lock = threading.Lock()

    def __call__(self, call, forward):
        if call.operation not in ("PutRecord", "PutRecords"):
            return forward(call)
        request = call.json
        stream, records = stream_of(request), request.get("Records", [request])
        if len(records) > 500:
            raise Refusal("ValidationException", "'records' must have length less than or equal to 500")
        shards = open_shards(call, forward, stream)
        with self.lock:
            complaints = [self.admit(stream, shards, record) for record in records]
        if not any(complaints):
            return forward(call)
        if call.operation == "PutRecord":
            raise Refusal(EXCEEDED, complaints[0], throttled=True)
        return self.put_some(call, forward, request, complaints)

    def admit(self, stream, shards, record):
        """Returns why the record is turned down, or None."""
        key = hash_key(record)
        shard = next((name for name, keys in shards.items() if key in keys), None)
        if shard is None:
            return None  # The emulator says what is wrong.
        # A record may be larger than a second's allowance, so any credit admits it.
        volume, count = self.allowances["bytes", stream, shard], self.allowances["records", stream, shard]
        if volume.left(self.limits.written_bytes) <= 0 or not count.take_one(self.limits.written_records):
            return f"Rate exceeded for shard {shard} in stream {stream}"
        volume.spend(record_bytes(record))
        return None

    def put_some(self, call, forward, request, complaints):
        admitted = [record for record, complaint in zip(request["Records"], complaints, strict=True) if not complaint]
        for _ in filter(None, complaints):
            self.count_throttled("PutRecords")

        def add_failures(document):
            stored = iter(document["Records"])
            results = [{"ErrorCode": EXCEEDED, "ErrorMessage": why} if why else next(stored) for why in complaints]
            document.update(Records=results, FailedRecordCount=sum(bool(each.get("ErrorCode")) for each in results))

        reply = forward(with_request(call, request | {"Records": admitted})) if admitted else Reply.of({"Records": []})
        return edited(reply, add_failures)
