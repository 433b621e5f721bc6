"""Sets aside the records that a handler cannot process. Takes STREAM APPLICATION."""

import sys

import tailrace

stream, application = sys.argv[1:]
amounts: dict[tuple[str, tailrace.Position], int] = {}


def handle(batch: tailrace.Batch) -> None:
    for record in batch:
        amounts[batch.shard.shard_id, record.position] = int(record.data)  # A record can come twice.


def set_aside(shard: tailrace.Shard, record: tailrace.Record, failure: str) -> None:
    print("dead letter:", record.data.decode())


consumer = tailrace.Consumer(
    stream, application, dead_letter=set_aside, max_handler_attempts=2, stop_when_caught_up=True
)
consumer.run(handle)

print("total", sum(amounts.values()))
