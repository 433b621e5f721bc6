import itertools
import threading


def payload(key, number):
    return f"{key} {number}".encode()


class Traffic:
    """Writes numbered records for some partition keys: by `send`, or steadily while its context is open."""

    MOST_ROUNDS = 10_000

    def __init__(self, aws, *streams, keys=32, interval=0.2):
        self.kinesis = aws.client("kinesis")
        self.streams = streams
        self.keys = [f"key-{number}" for number in range(keys)]
        self.interval = interval
        self.rounds = 0  # Each key has had the numbers below this.
        self.stopping = threading.Event()
        self.failure = None

    @property
    def sent(self):
        return set(itertools.product(self.keys, range(self.rounds)))

    def send(self, rounds=1):
        # PutRecords promises no order within a call, so a call holds one record for each key.
        for _ in range(rounds):
            records = [{"PartitionKey": key, "Data": payload(key, self.rounds)} for key in self.keys]
            for first, stream in enumerate(self.streams):
                reply = self.kinesis.put_records(StreamName=stream, Records=records[first :: len(self.streams)])
                assert not reply.get("FailedRecordCount"), reply
            self.rounds += 1

    def _flow(self):
        try:
            while self.rounds < self.MOST_ROUNDS:
                self.send()
                if self.stopping.wait(self.interval):
                    return
        except Exception as failure:
            self.failure = failure

    def __enter__(self):
        self.stopping.clear()
        self.thread = threading.Thread(target=self._flow, daemon=True)
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.thread.join()
        if self.failure:
            raise self.failure
