"""`Consumer.run`, and `TestShard`."""

import functools
import gzip
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from harness.aws.environment import shard_id
from harness.base.waiting import wait_for
from tailrace import (
    Consumer,
    HandlerFailedError,
    InvalidArgumentError,
    LeaseLostError,
    Position,
    PreparedCheckpoint,
    Processor,
    Shard,
    _process,
)
from tailrace.testing import TestShard, record

SHARD = shard_id(0)
UNREAD = ("TRIM_HORIZON", 0)
SKIPPING = {"max_handler_attempts": 1, "on_handler_failure": "skip", "max_failed_records_percent": 100}


class Noting(Processor):
    def __init__(self, notes):
        self.notes = notes

    def initialize(self, shard):
        self.calls = self.notes.setdefault(shard.shard_id, ["initialize"])

    def process(self, batch):
        self.calls += [each.data for each in batch]

    def shard_ended(self, checkpointer):
        self.calls.append("ended")

    def shutdown_requested(self, checkpointer):
        self.calls.append("shutdown")

    def lease_lost(self):
        self.calls.append("lost")


def test_a_handler_runs_on_the_calling_thread_and_is_retried(consumer, put, table, caplog):
    places = put("a")
    threads = []

    def handle(batch):
        threads.append(threading.current_thread())
        if len(threads) < 3:
            raise ConnectionError("the database is down")

    with consumer(stop_when_caught_up=True) as worker:
        worker.run(handle)
    assert (threads, table.checkpoint(SHARD)) == ([threading.current_thread()] * 3, places[0])
    assert worker.snapshot().stats.handler_failures == 2
    assert [type(line.exc_info[1]) for line in caplog.records if line.exc_info] == [ConnectionError]
    assert any("ConnectionError: the database is down" in line.getMessage() for line in caplog.records)


def test_attempts_that_run_out_end_the_run_with_the_handlers_exception_as_the_cause(consumer, put, table):
    put("a")
    with pytest.raises(HandlerFailedError, match="failed 2 times: KeyError: 0") as raised:
        consumer(max_handler_attempts=2).run(lambda batch: {}[0])
    assert (type(raised.value.__cause__), table.checkpoint(SHARD)) == (KeyError, UNREAD)


def test_a_dead_letter_function_that_raises_is_called_again(consumer, put, table):
    places = put("1", "x", "3")
    letters = []

    def set_aside(shard, letter, failure):
        letters.append(letter.data)
        if len(letters) == 1:
            raise OSError

    worker = consumer(dead_letter=set_aside, stop_when_caught_up=True)
    worker.run(lambda batch: [int(each.data) for each in batch])
    assert (letters, table.checkpoint(SHARD)) == ([b"x", b"x"], places[-1])
    assert (worker.snapshot().stats.records_dead_lettered, worker.setting("max_handler_attempts")) == (1, "3")


def test_each_shard_has_a_processor_that_hears_of_its_end(aws, consumer, put, stream):
    put("a")
    aws.split(stream, SHARD)
    notes = {}
    consumer(stop_when_caught_up=True).run(factory=lambda: Noting(notes))
    children = {shard_id(number): ["initialize", "shutdown"] for number in (1, 2)}
    assert notes == {SHARD: ["initialize", b"a", "ended"], **children}


def test_a_processor_hears_that_its_lease_is_lost(consumer, put, table):
    put("a")
    notes = {}

    class Robbed(Noting):
        def process(self, batch):
            table.put(table.leases()[SHARD] | {"leaseOwner": {"S": "thief"}, "leaseCounter": {"N": "1000"}})
            with pytest.raises(LeaseLostError):
                batch.checkpoint()

        def lease_lost(self):
            super().lease_lost()
            worker.close()  # From a handler, this only stops.

    worker = consumer()
    worker.run(factory=lambda: Robbed(notes))
    assert (notes, table.checkpoint(SHARD)) == ({SHARD: ["initialize", "lost"]}, UNREAD)


def test_handler_threads_work_on_shards_side_by_side(aws, name, table):
    aws.create_stream(name, 2)
    for key in "abcdef":
        aws.put(name, b"x", key=key)
    both, shards = threading.Barrier(2, timeout=30), []

    def handle(batch):
        both.wait()
        shards.append(batch.shard.shard_id)

    Consumer(name, table.name, handler_threads=2, stop_after_records=6, max_handler_attempts=1).run(handle)
    assert sorted(shards) == [shard_id(0), shard_id(1)]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("interruption", [KeyboardInterrupt, SystemExit])
def test_an_interruption_stops_cleanly_and_is_never_a_failure_to_skip(consumer, put, table, interruption, threads):
    places = put("a", "b")
    notes = {}

    class Interrupted(Noting):
        def process(self, batch):
            if batch[0].data == b"b":
                raise interruption

    with pytest.raises(interruption):
        consumer(max_records=1, handler_threads=threads, **SKIPPING).run(factory=lambda: Interrupted(notes))
    assert (table.checkpoint(SHARD), table.owners(), notes[SHARD][-1]) == (places[0], {SHARD: None}, "shutdown")


async def coroutine_function(batch):
    pass


def generator_function(batch):
    yield


class AsyncProcessor(Processor):
    async def process(self, batch):
        pass


@pytest.mark.parametrize(
    ("handler", "message"),
    [
        (coroutine_function, "async for"),
        (lambda batch: coroutine_function(batch), "async for"),
        (AsyncProcessor, "async for"),
        (generator_function, "generator"),
        (lambda batch: map(print, batch), "generator"),
        (lambda batch: Future(), "future"),
        (functools.partial(Noting), "factory="),
        (Noting, "missing 1 required"),
        (Processor, "abstract"),
    ],
)
def test_code_that_would_do_no_work_ends_the_run_and_acknowledges_nothing(consumer, put, table, handler, message):
    put("a")
    with pytest.raises(TypeError, match=message):
        consumer(**SKIPPING).run(handler)
    assert table.checkpoint(SHARD) == UNREAD


@pytest.mark.parametrize("handler", [None, Noting({}), list, "handle"])
def test_what_is_no_handler_is_refused_before_anything_starts(consumer, table, handler):
    with pytest.raises(TypeError, match="a function of a batch"):
        consumer().run(handler)
    assert not table.exists()


def test_a_test_shard_numbers_records_and_lets_exceptions_through():
    seen = []

    def handle(batch):
        seen.extend(batch)
        assert batch[0].data != b"bad"

    shard, time = TestShard(handle, Shard(checkpoint=Position("7"))), datetime(2020, 1, 2, tzinfo=UTC)
    assert shard.deliver([record("é", "k", arrival_time=time)]) == shard.checkpoint == Position("8")
    with pytest.raises(AssertionError):
        shard.deliver([b"bad"])
    assert (shard.checkpoint, shard.deliver(["good"])) == (Position("8"), Position("9"))
    assert (seen[0].data, seen[0].partition_key, seen[0].arrival_time) == ("é".encode(), "k", time)


def test_a_test_shard_goes_on_after_pytests_own_exceptions():
    shard = TestShard(lambda batch: batch[0].data == b"ok" or pytest.fail("no"))
    with pytest.raises(pytest.fail.Exception):
        shard.deliver([b"bad"])
    assert shard.checkpoint == Position()


def test_a_test_shard_follows_deferred_and_failed_batches():
    acks = []
    shard = TestShard(lambda batch: acks.append(batch.defer()) if batch[0].data else batch.fail("it is empty \udcff"))
    shard.deliver([b"a"])
    last = shard.deliver([b"b"])
    acks[1].ack()
    assert shard.checkpoint == Position()
    acks[0].ack()
    with pytest.raises(HandlerFailedError, match="it is empty"):
        shard.deliver([b""])
    assert shard.checkpoint == last


def test_a_test_shard_has_the_three_endings_and_prepared_checkpoints():
    for ending, note in (("end_shard", "ended"), ("request_shutdown", "shutdown"), ("lose_lease", "lost")):
        shard = TestShard(Noting(notes := {}))
        getattr(shard, ending)()
        assert notes == {SHARD: ["initialize", note]}
        with pytest.raises(InvalidArgumentError, match="no batch can follow"):
            shard.deliver([b"a"])

    shard = TestShard(lambda batch: batch.prepare(batch[-1], b"tx"), explicit_checkpoints=True)
    last = shard.deliver([b"a"])
    assert shard.prepared == PreparedCheckpoint(last, b"tx")
    assert TestShard(print, Shard(prepared=shard.prepared)).prepared == shard.prepared
    with pytest.raises(InvalidArgumentError):
        shard.end_shard()


def test_ack_counts_though_the_handler_then_raises(consumer, put, table):
    places = put("a")
    worker = consumer(stop_when_caught_up=True, max_handler_attempts=1)
    worker.run(lambda batch: batch.ack() or {}[0])
    assert table.checkpoint(SHARD) == places[0]


def test_a_handler_may_return_a_future_that_has_the_ack():
    shard = TestShard(lambda batch: (batch.defer().ack(), Future())[1])
    assert shard.deliver([b"a"]) == shard.checkpoint


def test_run_raises_a_failure_that_another_thread_is_slow_to_report(consumer, put, monkeypatch):
    def dawdle(worker):
        note_end(worker)
        threading.Event().wait(0 if threading.current_thread() is caller else 1)

    caller, note_end = threading.current_thread(), _process.note_end
    monkeypatch.setattr(_process, "note_end", dawdle)
    put("a")
    with pytest.raises(HandlerFailedError):
        consumer(handler_threads=8, max_handler_attempts=1).run(lambda batch: {}[0])


def test_dead_letters_go_to_a_file_which_a_consumer_replays(consumer, put, table, tmp_path):
    places = put("1", "two", "3")
    numbers = []
    with consumer(dead_letters=tmp_path / "bad.jsonl", stop_when_caught_up=True) as worker:
        worker.run(lambda batch: numbers.extend([int(each.data) for each in batch]))
    assert (numbers, table.checkpoint(SHARD)) == ([1, 3], places[2])

    with Consumer(f"file://{tmp_path}/bad.jsonl", table.name) as replay:
        assert [(each.data, each.sequence_number) for batch in replay for each in batch] == [(b"two", places[1][0])]
    assert table.checkpoint(SHARD) == places[2]


def test_a_failing_record_is_named_and_an_operator_skips_it(consumer, put, table, tailrace, tmp_path):
    places = put("1", "two", "3")
    numbers = []
    with consumer(stop_after_records=2) as worker, ThreadPoolExecutor() as pool:
        run = pool.submit(worker.run, lambda batch: numbers.extend([int(each.data) for each in batch]))
        try:
            found = wait_for("the record", lambda: [each for each in worker.snapshot().shards if each.failing_record])
            assert found[0].failing_record == Position(*places[1])
            tailrace.run("checkpoints", "skip", table.name, "--shard", 0, "--dead-letters", tmp_path, "--yes")
            run.result(60)
        finally:
            worker.stop()
    assert (numbers, worker.snapshot().stats.records_skipped) == ([1, 3], 1)


def test_a_variable_gives_a_setting_unless_a_keyword_does(consumer, aws, stream, monkeypatch):
    monkeypatch.setenv("TAILRACE_STOP_AFTER_RECORDS", "1")
    monkeypatch.setenv("TAILRACE_DECODE", "cloudwatch-logs")
    aws.put(stream, gzip.compress(b"a"))
    with consumer(decode="gzip") as worker:
        assert [each.data for batch in worker for each in batch] == [b"a"]
    consumer(decode="cloudwatch_logs")
