"""Writes one customer's orders, which keep their order, and prints where the last is stored: produce.py STREAM"""

import asyncio
import sys

import tailrace


def plainly(stream: str) -> None:
    with tailrace.Producer(stream) as producer:  # Leaving it flushes, and raises if a record has failed.
        producer.send(b"tea", key="customer-7")
        delivery = producer.send(b"milk", key="customer-7")
    print(delivery.result().sequence_number)


async def with_asyncio(stream: str) -> None:
    async with tailrace.Producer(stream) as producer:
        delivery = await producer.send_async(b"honey", key="customer-7")  # Waits only for room in the queue.
        receipt = await delivery
    print(receipt.sequence_number)


plainly(sys.argv[1])
asyncio.run(with_asyncio(sys.argv[1]))
