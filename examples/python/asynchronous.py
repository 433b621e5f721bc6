"""Works on several batches at once under asyncio. Takes STREAM APPLICATION."""

import asyncio
import sys

import tailrace


async def upload(batch: tailrace.Batch, ack: tailrace.Ack) -> None:
    with ack:  # After an exception, the batch is read again.
        await asyncio.sleep(0.01)
        print(*(record.data.decode() for record in batch), sep="\n")


async def main(stream: str, application: str) -> None:
    async with (
        tailrace.Consumer(stream, application, stop_when_caught_up=True) as consumer,
        asyncio.TaskGroup() as tasks,
    ):
        async for batch in consumer:
            if not batch.ending:
                tasks.create_task(upload(batch, batch.defer()))


asyncio.run(main(*sys.argv[1:]))
