"""Streams whose RecordDistributionStrategy is AUTO: keys are optional, and do not choose the shard."""

import random

from harness.aws.proxy import Reply
from harness.aws.strict.calls import Refusal, ask, edited, stream_of, with_request

STRATEGY = "RecordDistributionStrategy"
# The emulator needs a key for each record. This one is stored in place of none, and removed again when it is read.
NO_KEY = "(the record has no partition key)"


def check_mode(strategy, description):
    if strategy == "AUTO" and (description.get("StreamModeDetails") or {}).get("StreamMode") != "ON_DEMAND":
        raise Refusal("InvalidArgumentException", "AUTO record distribution needs an on-demand stream")


def remove_stand_in_keys(document):
    for record in document["Records"]:
        if record["PartitionKey"] == NO_KEY:
            del record["PartitionKey"]


class Distribution:
    def __init__(self):
        self.strategies = {}
        self.random = random.Random(0)

    def __call__(self, call, forward):
        match call.operation:
            case "CreateStream":
                return self.create(call, forward)
            case "UpdateStreamRecordDistributionStrategy":
                return self.update(call, forward)
            case "DescribeStreamSummary":
                shown = {STRATEGY: self.strategies.get(stream_of(call.json), "USER_PARTITION_KEY")}
                return edited(forward(call), lambda document: document["StreamDescriptionSummary"].update(shown))
            case "PutRecord" | "PutRecords" if self.strategies.get(stream_of(call.json)) == "AUTO":
                return forward(with_request(call, self.scattered(call.json)))
            case "GetRecords":
                reply = forward(call)
                return edited(reply, remove_stand_in_keys) if NO_KEY.encode() in reply.body else reply
        return forward(call)

    def create(self, call, forward):
        request = call.json
        strategy = request.pop(STRATEGY, "USER_PARTITION_KEY")
        check_mode(strategy, request)
        reply = forward(with_request(call, request))
        if reply.status == 200:
            self.strategies[stream_of(request)] = strategy
        return reply

    def update(self, call, forward):
        stream, strategy = stream_of(call.json), call.json[STRATEGY]
        summary = ask(call, forward, "DescribeStreamSummary", StreamName=stream)
        if not summary:
            raise Refusal("ResourceNotFoundException", f"Stream {stream} not found")
        check_mode(strategy, summary["StreamDescriptionSummary"])
        self.strategies[stream] = strategy
        return Reply.of({})

    def scattered(self, request):
        for record in request.get("Records", [request]):
            record.setdefault("PartitionKey", NO_KEY)
            record["ExplicitHashKey"] = str(self.random.getrandbits(128))
        return request
