"""Fan-out consumers: how many a stream may have, and their time as CREATING."""

import threading

from harness.aws.strict.calls import Refusal, ask, edited, stream_of
from harness.aws.strict.creations import Creations


class Consumers:
    def __init__(self, limits):
        self.limits = limits
        self.creating = Creations(lambda: limits.consumer_creation_seconds)
        self.lock = threading.Lock()

    def __call__(self, call, forward):
        match call.operation:
            case "RegisterStreamConsumer":
                with self.lock:
                    self.check_room(call, forward)
                    return edited(forward(call), self.begin)
            case "DescribeStreamConsumer":
                return edited(forward(call), lambda document: self.show([document["ConsumerDescription"]]))
            case "ListStreamConsumers":
                return edited(forward(call), lambda document: self.show(document["Consumers"]))
        return forward(call)

    def check_room(self, call, forward):
        """Both limits have the error code of a call rate."""
        request, stream = call.json, stream_of(call.json)
        listing = ask(call, forward, "ListStreamConsumers", StreamARN=request["StreamARN"])
        consumers = listing["Consumers"] if listing else []
        if any(consumer["ConsumerName"] == request["ConsumerName"] for consumer in consumers):
            raise Refusal("ResourceInUseException", f"Consumer {request['ConsumerName']} already exists")
        if len(consumers) >= self.limits.consumers:
            raise Refusal("LimitExceededException", f"Stream {stream} has reached its limit of consumers")
        if sum(consumer["ConsumerARN"] in self.creating for consumer in consumers) >= self.limits.consumers_creating:
            raise Refusal("LimitExceededException", f"Stream {stream} has too many consumers in state CREATING")

    def begin(self, document):
        self.creating.begin(document["Consumer"]["ConsumerARN"])
        document["Consumer"]["ConsumerStatus"] = "CREATING"

    def show(self, consumers):
        for consumer in consumers:
            if consumer["ConsumerARN"] in self.creating:
                consumer["ConsumerStatus"] = "CREATING"
