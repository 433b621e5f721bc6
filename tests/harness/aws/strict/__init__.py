"""A server in front of the emulators that enforces what AWS does and they do not.

It is a stack of layers. Like a fault of the proxy, each is a function of the call and of `forward`, which sends the
call on to the next. A layer turns a call down by raising `Refusal`.
"""

import collections
import contextlib
import functools
import threading
from urllib.parse import urlsplit

from harness.aws.environment import SERVICES
from harness.aws.proxy import Proxy, forward_to
from harness.aws.strict.calls import Refusal
from harness.aws.strict.capacity import Capacity
from harness.aws.strict.consumers import Consumers
from harness.aws.strict.distribution import Distribution
from harness.aws.strict.limits import Limits
from harness.aws.strict.rates import CallRates
from harness.aws.strict.shard_reads import ShardReads
from harness.aws.strict.shard_writes import ShardWrites
from harness.aws.strict.stream_states import StreamStates
from harness.aws.strict.table_states import TableStates
from harness.source.fan_out import FanOut


class Strict(contextlib.ExitStack):
    """Processes and clients given `self.aws` go through it. What is made through the plain `aws` is active at once.

    - `limits` may be changed at any time.
    - `authorize(service, call)` sees each call first. It returns the `Reply` that refuses it, or None.
    - `throttled` counts by operation the calls, and the entries of batches, that a rate or a capacity turned down.
    - `consumed` has the units taken from provisioned capacity, by ("table" or "table/index", "read" or "write").
    - `kinesis`, `dynamodb`, `s3`, `sts` and `cloudwatch` are proxies, which record calls and take faults.
    """

    def __init__(self, aws, **limits):
        super().__init__()
        self.limits = Limits(**limits)
        self.authorize = lambda service, call: None
        self.throttled = collections.Counter()
        self.consumed = collections.Counter()
        self.counting = threading.Lock()
        self.streams = StreamStates(self.limits)
        self.tables = TableStates(self.limits)

        # A subscription is made of reads that count against no quota of the shard, so it enters below those layers.
        below_fan_out = [
            self.streams,
            Consumers(self.limits),
            Distribution(),
            ShardWrites(self.limits, self.count_throttled),
        ]
        self.kinesis = self.enter_context(FanOut(self.stack(below_fan_out, forward_to(urlsplit(aws.kinesis).port))))
        for service in SERVICES:
            if service != "kinesis":
                setattr(self, service, self.enter_context(Proxy(getattr(aws, service))))
        layers = {
            "kinesis": [CallRates(self.limits.kinesis_rates, "LimitExceededException"), ShardReads(self.limits)],
            "dynamodb": [
                CallRates(self.limits.dynamodb_rates, "ThrottlingException"),
                self.tables,
                Capacity(self.limits, self.consumed, self.count_throttled),
            ],
        }
        for service in SERVICES:
            proxy = getattr(self, service)
            guard = functools.partial(self.guard, service)
            proxy.forward = self.stack([guard, *layers.get(service, [])], proxy.forward)
        self.aws = aws.but(**{service: getattr(self, service).url for service in SERVICES})

    def guard(self, service, call, forward):
        return self.authorize(service, call) or forward(call)

    def count_throttled(self, operation):
        with self.counting:
            self.throttled[operation] += 1

    def stack(self, layers, upstream):
        for layer in reversed(layers):
            upstream = functools.partial(layer, forward=upstream)

        def answer(call):
            try:
                return upstream(call)
            except Refusal as refusal:
                if refusal.throttled:
                    self.count_throttled(call.operation)
                return refusal.reply

        return answer
