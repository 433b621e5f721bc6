"""`tailrace.Producer`, plain and with asyncio."""

import asyncio
import concurrent.futures
import inspect
import re
import signal
import sys
import threading
from datetime import timedelta
from pathlib import Path

import boto3
import pytest

from harness.aws.environment import shard_id
from harness.aws.proxy import blackhole, delay, refuse
from harness.base.waiting import wait_for
from harness.consumer.monitoring import Page
from harness.producer.writes import Gate, as_java_reads, entries_of, stored
from tailrace import (
    BufferFullError,
    InvalidArgumentError,
    LimitExceededError,
    NotFoundError,
    Producer,
    Receipt,
    RejectedError,
    UnavailableError,
)

ROOT = Path(__file__).parents[2]
SMALL = {"memory_bytes": 64 * 1024}
rejected = refuse("KMSDisabledException")


@pytest.fixture
def kinesis(network, use_aws):
    use_aws(network.aws)
    return network.kinesis


@pytest.fixture
def gate(kinesis):
    kinesis.inject(closed := Gate(), "PutRecords")
    yield closed
    closed.set()


def fill(producer, key):
    """Returns what it sent before the budget was full."""
    sent = []
    with pytest.raises(BufferFullError):
        while True:
            producer.send(data := b"%d" % len(sent) + b" " * 4000, key, block=False)
            sent.append(data)
    return sent


def test_the_example_prints_where_its_records_are(aws, python, stream):
    process = python(ROOT / "examples/python/produce.py", stream)
    assert (process.wait(), process.log) == (0, "")
    entries = list(entries_of(aws, stream, shard_id(0)))
    assert [entry["Data"] for entry in entries] == [b"tea", b"milk", b"honey"]
    assert [line.decode() for line in process.output] == [entry["SequenceNumber"] for entry in entries[1:]]


def test_it_takes_any_bytes_or_text_and_gives_each_its_place(aws, name):
    session = boto3.Session(aws.access_key, aws.secret_key, region_name="us-east-1")
    with Producer(
        name, create_with_shards=1, aggregate=True, linger=timedelta(seconds=30), session=session
    ) as producer:
        deliveries = [
            producer.send(data, key="ключ") for data in (b"\xff", bytearray(b"b"), memoryview(b"c"), "é", b"")
        ]
        assert not deliveries[0].done()
    (entry,) = entries_of(aws, name, shard_id(0))
    assert [each.result() for each in deliveries] == [
        Receipt(shard_id(0), entry["SequenceNumber"], n) for n in range(5)
    ]
    assert as_java_reads(aws, name) == {shard_id(0): [b"\xff", b"b", b"c", "é".encode(), b""]}


def test_what_cannot_be_sent_is_refused_at_once(aws, stream):
    with Producer(stream) as producer:
        for data, key, error, message in [
            (b"x" * 2**20, "k", LimitExceededError, "over the limit of 1048576 bytes"),
            (b"x", "k" * 257, InvalidArgumentError, "256 characters"),
            (5, "k", TypeError, "not int"),
            (b"x", 7, TypeError, "key must be a str"),
        ]:
            with pytest.raises(error, match=message):
                producer.send(data, key)
        producer.send(b"fine", "k")
    with pytest.raises(InvalidArgumentError, match="is closed"):
        producer.send(b"late")
    assert stored(aws, stream) == [b"fine"]


@pytest.mark.parametrize(
    "option", [{"linger": -1}, {"memory_bytes": -1}, {"max_calls_in_flight": 0}, {"retry_time": 1e9}]
)
def test_a_wrong_option_is_named(stream, option):
    with pytest.raises(InvalidArgumentError, match=next(iter(option))):
        Producer(stream, **option).send(b"x")


def test_its_defaults_are_the_librarys():
    header = (ROOT / "include/tailrace/producer.hpp").read_text()
    defaults = {name: parameter.default for name, parameter in inspect.signature(Producer).parameters.items()}
    assert defaults["linger"] * 1000 == int(re.search(r"linger\{(\d+)\}", header)[1])
    assert defaults["memory_bytes"] == int(re.search(r"memory_bytes = size_t\{(\d+)\} << 20", header)[1]) << 20
    assert defaults["max_calls_in_flight"] == int(re.search(r"max_calls_in_flight = (\d+)", header)[1])
    assert defaults["retry_time"] == int(re.search(r"retry_time = std::chrono::minutes\((\d+)\)", header)[1]) * 60


def test_a_missing_stream_raises_at_the_first_use_and_is_looked_up_again(aws, name):
    producer = Producer(name)
    with pytest.raises(NotFoundError, match=name):
        producer.send(b"x")
    aws.create_stream(name)
    with producer:
        producer.send(b"x")
    assert stored(aws, name) == [b"x"]


def test_leaving_raises_a_failure_that_nobody_has_seen_and_only_once(kinesis, stream):
    kinesis.inject(rejected, "PutRecords")
    with (
        pytest.raises(RejectedError, match=r"2 records .* failed.*KMSDisabled"),
        Producer(stream, linger=30) as producer,
    ):
        producer.send(b"a", "k")
        producer.send(b"b", "k")
    producer.close()


def test_a_failure_that_was_seen_is_not_raised_again_and_stops_its_key(aws, kinesis, stream):
    kinesis.inject(rejected, "PutRecords", times=1)
    with Producer(stream) as producer:
        assert producer.send(b"a", "k").exception().service_code == "KMSDisabledException"
        with pytest.raises(RejectedError, match="the key 'k' is stopped"):
            producer.send(b"overtaker", "k")
        producer.resume("k")
        assert producer.send(b"a", "k").exception() is None
    assert stored(aws, stream) == [b"a"]


def test_callbacks_come_in_order_before_flush_returns_and_only_one_that_looks_takes_the_failure(
    kinesis, stream, caplog
):
    with Producer(stream, aggregate=True, linger=30) as producer:
        order = []
        for number in range(2000):
            producer.send(b"x", "k").add_done_callback(lambda _, number=number: order.append(number))
        producer.flush()
        assert order == list(range(2000))

        kinesis.inject(rejected, "PutRecords")
        for callback in (lambda each: each.exception(), lambda each: each.result(), lambda each: None):
            producer.send(b"x").add_done_callback(callback)
        with pytest.raises(RejectedError, match="2 records"):
            producer.flush()
    assert "threw: RejectedError" in caplog.text


def test_a_callback_may_flush_another_producer_or_try_to_exit(kinesis, stream):
    order = []

    def pass_on(number):
        other.send(b"x")
        other.flush()
        order.append(number)

    with Producer(stream) as other, Producer(stream, aggregate=True) as producer:
        for number in range(20):
            producer.send(b"x", "k").add_done_callback(lambda _, number=number: pass_on(number))
        producer.flush()
        assert order == list(range(20))
        kinesis.inject(rejected, "PutRecords")
        producer.send(b"x").add_done_callback(lambda each: sys.exit(each.exception()))
        with pytest.raises(RejectedError):
            producer.flush()


def test_a_flush_keeps_its_timeout_while_a_callback_is_blocked(stream):
    lock = threading.Lock()
    with Producer(stream) as producer, lock:
        producer.send(b"x").add_done_callback(lambda _: lock.acquire())
        with pytest.raises(TimeoutError):
            producer.flush(timeout=0.5)


def test_a_full_budget_refuses_or_blocks_only_the_key_that_fills_it(aws, gate, stream):
    with Producer(stream, **SMALL) as producer, concurrent.futures.ThreadPoolExecutor() as pool:
        sent = fill(producer, "hot")
        with pytest.raises(BufferFullError):
            producer.send(b"x", "hot", timeout=0.05)
        other = producer.send(b"other", "cold", block=False)
        for wait in (other.result, other.exception, producer.flush):
            with pytest.raises(TimeoutError):
                wait(timeout=0.05)
        blocked = pool.submit(producer.send, b"last", "hot")
        assert not concurrent.futures.wait([blocked], timeout=0.2).done
        gate.set()
        blocked.result().result()
    assert [data for data in stored(aws, stream) if data != b"other"] == [*sent, b"last"]


def test_closing_in_a_hurry_fails_what_is_left(gate, stream):
    producer = Producer(stream)
    delivery = producer.send(b"x")
    with pytest.raises(UnavailableError, match="closed before"):
        producer.close(timeout=0.05)
    assert isinstance(delivery.exception(), UnavailableError)


def test_each_thread_that_flushes_hears_of_its_failure(kinesis, stream):
    kinesis.inject(rejected, "PutRecords")
    all_have_sent = threading.Barrier(4)

    def send_and_flush(_):
        producer.send(b"x")
        all_have_sent.wait()
        with pytest.raises(RejectedError):
            producer.flush()

    with Producer(stream) as producer, concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(send_and_flush, range(4)))


def test_the_snapshot_and_the_metrics_agree(aws, name):
    with Producer(aws.create_stream(name, 2)) as producer:
        for number in range(10):
            producer.send(b"data", str(number))
        producer.flush()
        stats = producer.snapshot().stats
        assert (stats.records_accepted, stats.records_stored, stats.bytes_stored, stats.entries_sent) == (
            10,
            10,
            50,
            10,
        )
        wait_for("the shards' counts", lambda: sum(shard.records_stored for shard in producer.snapshot().shards) == 10)
        page = Page(producer.prometheus_text())
    assert page.total("tailrace_producer_shard_records_stored_total", stream=name) == 10
    assert page.total("tailrace_producer_requests_total", operation="PutRecords") >= 1
    documented = (ROOT / "docs/producer.md").read_text()
    assert [s.name for s in page.samples if f"`{s.name.removeprefix('tailrace_producer_')}`" not in documented] == []


def test_tasks_that_wait_for_room_keep_the_order_of_their_calls(aws, stream):
    sent = [b"%d" % number + b" " * 1000 for number in range(300)]

    async def main():
        producer = Producer(stream, aggregate=True, **SMALL)
        deliveries = await asyncio.gather(*(producer.send_async(data, "k") for data in sent))
        receipts = await asyncio.gather(*deliveries)
        await producer.close_async()
        return receipts

    assert len(set(asyncio.run(main()))) == len(sent)
    assert as_java_reads(aws, stream) == {shard_id(0): sent}


def test_waiting_leaves_the_loop_free_and_a_cancelled_send_sends_nothing(aws, gate, stream):
    async def main():
        async with Producer(stream, **SMALL) as producer:
            sent = fill(producer, "k")
            for call in (producer.send_async(b"cancelled", "k"), producer.flush_async()):
                with pytest.raises(TimeoutError):
                    await asyncio.wait_for(call, 0.1)
            asyncio.get_running_loop().call_later(0.1, gate.set)
            await producer.send_async(b"last", "k")
        return sent

    assert stored(aws, stream) == [] and [*asyncio.run(main()), b"last"] == stored(aws, stream)


@pytest.mark.parametrize("way", ["await", "gather", "plain"])
def test_each_task_that_flushes_hears_of_its_failure(kinesis, stream, way):
    kinesis.inject(rejected, "PutRecords")

    async def send_and_flush(producer, pause):
        if way == "plain":
            producer.send(b"x", block=False)
        else:
            await (asyncio.gather(producer.send_async(b"x")) if way == "gather" else producer.send_async(b"x"))
        await asyncio.sleep(pause)
        with pytest.raises(RejectedError):
            await producer.flush_async()
        await producer.flush_async()

    async def main():
        async with Producer(stream, linger=30) as producer:
            await asyncio.gather(*(send_and_flush(producer, pause) for pause in (0.05, 0.05, 0.5)))

    asyncio.run(main())


@pytest.fixture
def producing(script, stream, network):
    """Starts a script in which `make()` gives a producer that writes through the test's proxy."""
    head = (
        f"\nmake = functools.partial(tailrace.Producer, {stream!r}, linger=60, endpoint_url={network.kinesis.url!r})\n"
    )
    return lambda source: script(head + inspect.cleandoc(source))


def test_a_producer_that_is_never_closed_is_flushed_at_the_exit(aws, stream, producing):
    process = producing("make().send(b'forgotten')\nimport gc; gc.collect()")
    assert (process.wait(), process.log, stored(aws, stream)) == (0, "", [b"forgotten"])


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_so_is_one_in_a_worker_of_multiprocessing(aws, stream, producing, method):
    process = producing(f"""
        import multiprocessing
        def work():
            make().send(b"forgotten")
        if __name__ == "__main__":
            worker = multiprocessing.get_context({method!r}).Process(target=work)
            worker.start()
            worker.join()
        """)
    assert (process.wait(), process.log, stored(aws, stream)) == (0, "", [b"forgotten"])


def test_after_sigterm_every_producer_gives_up_by_one_deadline_and_says_so(network, producing):
    network.kinesis.inject(blackhole, "PutRecords")
    process = producing("""
        import time
        tailrace._process.FLUSH_SECONDS = 1
        make().send(b"x")
        make().send(b"y")
        print("sent")
        time.sleep(60)
        """)
    process.wait_for_lines(1)
    process.popen.send_signal(signal.SIGTERM)
    assert (process.wait(timeout=15), process.log.count("1 record for stream")) == (143, 2)


def test_a_failure_at_the_exit_is_logged(network, producing):
    network.kinesis.inject(rejected, "PutRecords")
    process = producing("make().send(b'forgotten')")
    process.wait()
    assert "1 record for stream" in process.log


WAITERS = {
    "plain": """
        import time
        with make() as producer:
            producer.send(b"queued")
            print("sent")
            time.sleep(60)
        """,
    "asyncio": """
        import asyncio
        async def main():
            async with make() as producer:
                await producer.send_async(b"queued")
                print("sent")
                await asyncio.sleep(60)
        asyncio.run(main())
        """,
}


@pytest.mark.parametrize("waiter", WAITERS)
@pytest.mark.parametrize(("how", "code"), [(signal.SIGTERM, 143), (signal.SIGINT, -signal.SIGINT)], ids=["TERM", "INT"])
def test_a_signal_loses_no_record(aws, network, stream, producing, waiter, how, code):
    network.kinesis.inject(delay(0.3), "PutRecords")
    process = producing(WAITERS[waiter])
    process.wait_for_lines(1)
    process.popen.send_signal(how)
    assert (process.wait(), stored(aws, stream)) == (code, [b"queued"])


def test_ctrl_c_ends_a_close_that_hangs_and_says_what_is_lost(network, producing):
    silent = network.kinesis.inject(blackhole, "PutRecords")
    process = producing("with make() as producer: producer.send(b'x')")
    wait_for("the call", lambda: silent.hits)
    process.popen.send_signal(signal.SIGINT)
    assert process.wait(timeout=9) == -signal.SIGINT
    assert "1 record for stream" in process.log


def test_a_child_of_fork_neither_uses_nor_repeats_its_parents_queue(aws, stream, producing):
    process = producing("""
        import os, sys, warnings
        warnings.simplefilter("ignore")
        with make() as producer:
            producer.send(b"once")
            if child := os.fork():
                os.waitpid(child, 0)
            else:
                try:
                    producer.send(b"child")
                except tailrace.ForkError:
                    print("refused")
                os._exit(0)
        """)
    assert (process.wait(), process.output, stored(aws, stream)) == (0, [b"refused"], [b"once"])
