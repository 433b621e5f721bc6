"""Buffers each shard's records, and checkpoints only what it has flushed. Takes STREAM APPLICATION."""

import sys

import tailrace


class Buffering(tailrace.Processor):
    def initialize(self, shard: tailrace.Shard) -> None:
        self.buffer: list[tailrace.Record] = []

    def process(self, batch: tailrace.Batch) -> None:
        self.buffer += batch
        if len(self.buffer) >= 1000:
            self.flush(batch)

    def flush(self, checkpointer: tailrace.Checkpointer) -> None:
        for record in self.buffer:
            print(record.data.decode(), flush=True)
        self.buffer.clear()
        checkpointer.checkpoint()

    shard_ended = shutdown_requested = flush


if __name__ == "__main__":
    stream, application = sys.argv[1:]
    tailrace.Consumer(stream, application, checkpoint_mode="explicit", stop_when_caught_up=True).run(Buffering)
