import asyncio

import pytest

from harness.aws.environment import shard_id
from harness.aws.proxy import Proxy
from tailrace import Consumer

SHARD = shard_id(0)


def test_a_loop_checkpoints_and_lets_other_tasks_run_between_batches(consumer, put, table):
    places = put("a", "b", "c")
    events = []

    async def main():
        async with consumer(stop_when_caught_up=True, max_records=1) as worker:
            async for batch in worker:
                events.append(batch[0].data)
                asyncio.get_running_loop().call_soon(events.append, "other")

    asyncio.run(main())
    assert (events, table.checkpoint(SHARD)) == ([b"a", "other", b"b", "other", b"c", "other"], places[-1])


def test_a_cancelled_task_does_not_acknowledge(consumer, put, table):
    places = put("a", "b")

    async def consume(stuck):
        async with consumer(max_records=1) as worker:
            async for batch in worker:
                if batch[0].data == b"b":
                    stuck.set()
                    await asyncio.Event().wait()

    async def main():
        task = asyncio.create_task(consume(stuck := asyncio.Event()))
        await stuck.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert (table.checkpoint(SHARD), table.owners()) == (places[0], {SHARD: None})


def test_waits_that_time_out_lose_nothing(consumer, put):
    sent = [str(number) for number in range(8)]
    put(*sent)

    async def main():
        seen, timeouts = [], 0
        async with consumer(max_records=1) as worker:
            batches = aiter(worker)
            while len(seen) < len(sent):
                try:
                    async with asyncio.timeout(0.001):
                        seen += await anext(batches)
                except TimeoutError:
                    timeouts += 1
        return [record.data.decode() for record in seen], timeouts > 0

    assert asyncio.run(main()) == (sent, True)


def test_nothing_blocks_the_loop(aws, put, stream, table):
    """Each call to DynamoDB waits for the event loop to run something, so a blocked loop would hang the test."""
    places = put("a")

    async def main():
        loop = asyncio.get_running_loop()

        def after_a_turn_of_the_loop(call, forward):
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result(30)
            return forward(call)

        with Proxy(aws.dynamodb) as proxy:
            proxy.inject(after_a_turn_of_the_loop)
            worker = Consumer(stream, table.name, endpoints={"dynamodb": proxy.url}, checkpoint_mode="explicit")
            async with worker:
                async for batch in worker:
                    await batch.prepare_async(batch[0], b"state")
                    await batch.checkpoint_async()
                    break
            return len(proxy.calls)

    assert asyncio.run(main()) > 3
    assert (table.checkpoint(SHARD), table.owners()) == (places[0], {SHARD: None})


def test_tasks_share_one_consumer(aws, name, table):
    aws.create_stream(name, 3)
    for number in range(30):
        aws.put(name, b"%d" % number, key=str(number))

    async def read(worker):
        return [int(record.data) async for batch in worker for record in batch]

    async def main():
        async with Consumer(name, table.name, stop_after_records=30, max_records=5) as worker:
            return await asyncio.gather(read(worker), read(worker))

    first, second = asyncio.run(main())
    assert sorted(first + second) == list(range(30))


def test_dead_letters_can_go_to_an_async_function(consumer, put, table):
    places = put("good", "bad")
    letters = []

    async def set_aside(shard, record, failure):
        await asyncio.sleep(0.01)
        letters.append((record.data, failure))

    async def main():
        async for batch in consumer(dead_letter=set_aside, stop_when_caught_up=True, max_records=1):
            if batch[0].data == b"bad":
                batch.fail("it is bad")

    asyncio.run(main())
    assert (letters, table.checkpoint(SHARD)) == ([(b"bad", "it is bad")], places[-1])


def test_a_batch_wakes_the_loop(consumer, put, monkeypatch):
    monkeypatch.setattr("tailrace._consumer.END_CHECK_SECONDS", 3600)  # Otherwise it would soon look anyway.
    put("a", "b")

    async def main():
        async with asyncio.timeout(60), consumer(max_records=1) as worker:
            batches = aiter(worker)
            return [(await anext(batches))[0].data for _ in range(2)]

    assert asyncio.run(main()) == [b"a", b"b"]
