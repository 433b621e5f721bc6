"""Streams that are still CREATING."""

from harness.aws.strict.calls import Refusal, edited, stream_of
from harness.aws.strict.creations import Creations

# To these calls, such a stream does not exist yet. All others but its descriptions find it in use.
DATA_CALLS = ("GetShardIterator", "PutRecord", "PutRecords")


class StreamStates:
    """`creating.begin(name)` also works on a stream that exists, such as one that a test has filled."""

    def __init__(self, limits):
        self.creating = Creations(lambda: limits.stream_creation_seconds)

    def __call__(self, call, forward):
        stream = stream_of(call.json)
        if call.operation == "CreateStream":
            reply = forward(call)
            if reply.status == 200:
                self.creating.begin(stream)
            return reply
        if stream not in self.creating:
            return forward(call)
        if call.operation == "DescribeStreamSummary":
            shown = {"StreamStatus": "CREATING", "OpenShardCount": 0}
            return edited(forward(call), lambda document: document["StreamDescriptionSummary"].update(shown))
        if call.operation == "DescribeStream":
            shown = {"StreamStatus": "CREATING", "Shards": []}
            return edited(forward(call), lambda document: document["StreamDescription"].update(shown))
        if call.operation in (*DATA_CALLS, "DescribeStreamConsumer"):
            raise Refusal("ResourceNotFoundException", f"Stream {stream} not found")
        raise Refusal("ResourceInUseException", f"Stream {stream} is not ACTIVE, but in state CREATING")
