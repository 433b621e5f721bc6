"""An application over several streams."""

from harness.base.processes import set_flags
from harness.consumer.ledger import Ledger
from harness.source.traffic import Traffic


class ManyStreams:
    """Streams of two shards each. Its traffic gives each stream keys of its own, so that one ledger covers all."""

    def __init__(self, tailrace, names):
        self.tailrace = tailrace
        self.names = [tailrace.aws.create_stream(name, 2) for name in names]
        self.traffic = Traffic(tailrace.aws, *self.names, interval=0.5)
        self.ledger = Ledger(self.traffic, tailrace.processes)

    def summary(self, name):
        return self.tailrace.aws.client("kinesis").describe_stream_summary(StreamName=name)["StreamDescriptionSummary"]

    def identifier(self, name, epoch=None):
        summary = self.summary(name)
        account = summary["StreamARN"].split(":")[4]
        return f"{account}:{name}:{epoch or int(summary['StreamCreationTimestamp'].timestamp())}"

    def worker(self, streams, app, name, settings):
        flags = ["--app", app, "--worker-id", name, "--from", "oldest", "--format", "json", *set_flags(settings)]
        return self.tailrace.start("consume", *streams, *flags, name=name)
