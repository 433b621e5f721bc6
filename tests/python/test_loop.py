"""`for batch in consumer`, `poll`, and what acknowledges a batch."""

import contextlib
import gc
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from aws_kinesis_agg.aggregator import AggRecord

from harness.aws.environment import shard_id
from harness.base.waiting import wait_for
from harness.consumer.monitoring import Page
from tailrace import Consumer, InvalidArgumentError, LeaseLostError, NotFoundError, Position, PreparedCheckpoint, Stream

SHARD = shard_id(0)
UNREAD = ("TRIM_HORIZON", 0)


def texts(batches):
    return [record.data.decode() for batch in batches for record in batch]


def test_a_loop_checkpoints_what_it_has_seen_and_hands_the_shard_on(consumer, put, table):
    places = put("a", "b", "c")
    with consumer(stop_when_caught_up=True, max_records=2) as worker:
        assert texts(worker) == ["a", "b", "c"]
        assert worker.ended and list(worker) == []
    assert (table.checkpoint(SHARD), table.owners()) == (places[-1], {SHARD: None})
    assert texts(consumer(stop_when_caught_up=True)) == []


def test_a_record_has_its_fields_and_outlives_its_consumer(aws, consumer, stream):
    aggregate = AggRecord()
    aggregate.add_user_record("first", b"1")
    aggregate.add_user_record("second", b"2", "77")
    plain = aws.put(stream, b"\x00\xff", key="clé")["SequenceNumber"]
    packed = aws.put(stream, aggregate.get_contents()[2])["SequenceNumber"]
    with consumer(stop_when_caught_up=True) as worker:
        (batch,) = worker
    del worker
    gc.collect()

    assert (len(batch), batch.shard.stream, batch.shard.shard_id, batch.ending) == (3, stream, SHARD, None)
    assert isinstance(batch.behind_latest, timedelta)
    for first, _, last in (batch, pickle.loads(pickle.dumps(batch[:]))):
        assert (first.data, first.partition_key, first.sequence_number) == (b"\x00\xff", "clé", plain)
        assert (first.aggregated, first.explicit_hash_key, first.encrypted) == (False, None, False)
        assert abs(first.arrival_time - datetime.now(UTC)) < timedelta(minutes=5)
        assert (last.data, last.partition_key, last.explicit_hash_key, last.aggregated) == (b"2", "second", "77", True)
        assert first.position < last.position == Position(packed, 1) < Position("SHARD_END")
    assert repr(batch[0]) == f"<tailrace.Record {plain}/0, partition_key='clé', 2 bytes>"


def test_an_exception_does_not_acknowledge(consumer, put, table):
    places = put("a", "b")
    with pytest.raises(ZeroDivisionError), consumer(max_records=1) as worker:
        for batch in worker:
            _ = 1 / (batch[0].data != b"b")
    assert (table.checkpoint(SHARD), table.owners()) == (places[0], {SHARD: None})


def test_a_loop_after_a_break_gets_the_same_batch_even_if_failures_are_skipped(consumer, put, table):
    put("a", "b")
    seen = []
    with consumer(max_records=1, max_handler_attempts=1, on_handler_failure="skip") as worker:
        for _ in range(3):
            for batch in worker:
                seen.append(batch)
                break
        seen[0].ack()  # Too late: it has been handed out again.
    assert (texts(seen), table.checkpoint(SHARD)) == (["a"] * 3, UNREAD)


def test_ack_counts_though_the_loop_is_left(consumer, put, table):
    places = put("a", "b")
    with consumer(max_records=1) as worker:
        for batch in worker:
            batch.ack()
            with pytest.raises(InvalidArgumentError, match="already been acknowledged"):
                batch.defer()
            break
    assert table.checkpoint(SHARD) == places[0]


def test_the_checkpoint_stops_before_a_deferred_batch_that_is_unfinished(consumer, put, table):
    places = put("a", "b", "c")
    acks = []
    with consumer(max_records=1, shutdown_grace_millis=500) as worker:
        for batch in worker:
            acks.append(batch.defer())
            if len(acks) == 3:
                break
        acks[2].ack()
        threading.Timer(0.05, acks[0].ack).start()
        wait_for("the checkpoint", lambda: table.checkpoint(SHARD) == places[0])
    assert table.checkpoint(SHARD) == places[0]


@pytest.mark.parametrize("give_up", [lambda ack: ack.fail(), lambda ack: None], ids=["failed", "dropped"])
def test_a_deferred_batch_that_is_given_up_comes_again(consumer, put, give_up):
    put("a")
    worker = consumer()
    give_up(worker.poll().defer())
    assert texts([worker.poll()]) == ["a"]


def test_a_shard_that_ends_asks_for_its_deferred_batches(aws, consumer, put, stream, table):
    put("parent")
    aws.split(stream, SHARD)
    put("child")
    seen, acks = [], []
    with consumer(stop_after_records=2) as worker:
        for batch in worker:
            seen.append(batch.ending or texts([batch])[0])
            if batch.ending:
                acks.pop().ack()
            elif seen == ["parent"]:
                acks.append(batch.defer())
    assert (seen, table.checkpoint(SHARD)[0]) == (["parent", "shard_ended", "child"], "SHARD_END")


def test_a_failed_batch_is_retried_and_only_its_bad_record_is_dead_lettered(consumer, put, table):
    places = put("1", "x", "3")
    letters, good = [], set()
    with consumer(stop_when_caught_up=True, dead_letter=lambda *letter: letters.append(letter)) as worker:
        for batch in worker:
            try:
                good |= {int(record.data) for record in batch}
            except ValueError as failure:
                batch.fail(failure)
    ((shard, record, failure),) = letters
    assert (shard.shard_id, record.data, good, table.checkpoint(SHARD)) == (SHARD, b"x", {1, 3}, places[-1])
    assert "ValueError: invalid literal" in failure


def test_poll_acknowledges_nothing(consumer, put, table):
    with consumer(max_records=1) as worker:
        assert worker.poll(0.3) is None and not worker.ended
        places = put("a", "b")
        worker.poll().ack()
        kept = worker.poll()
        assert (texts([kept]), worker.poll(0.3)) == (["b"], None)
    assert table.checkpoint(SHARD) == places[0]


def test_explicit_checkpoints_store_only_what_is_asked_for(consumer, put, table):
    places = put("a", "b", "c")
    with consumer(checkpoint_mode="explicit") as worker:
        batch = worker.poll()
        batch.checkpoint(batch[0])
        assert table.checkpoint(SHARD) == places[0]
        batch.prepare(batch[1].position, b"tx-\xff")
        batch.ack()
    with pytest.raises(LeaseLostError):
        batch.checkpoint()
    again = consumer().poll()
    assert texts([again]) == ["b", "c"]
    assert again.shard.checkpoint == Position(*places[0])
    assert again.shard.prepared == PreparedCheckpoint(Position(*places[1]), b"tx-\xff")


def test_threads_share_the_shards_until_another_stops_them(aws, name, table):
    aws.create_stream(name, 4)
    sent = [str(number) for number in range(40)]
    for text in sent:
        aws.put(name, text.encode(), key=text)
    with Consumer(name, table.name, max_records=4) as worker, ThreadPoolExecutor(3) as pool:
        loops = [pool.submit(texts, worker) for _ in range(3)]
        wait_for("every record", lambda: worker.snapshot().stats.records_delivered == 40)
        worker.stop()
        assert sorted((text for loop in loops for text in loop.result()), key=int) == sent


def test_pause_and_the_snapshot(consumer, put, stream, table):
    put("a", "b")
    worker = consumer(max_records=1, worker_id="mine")
    first = worker.poll()
    worker.pause(first.shard)
    first.ack()
    wait_for("the pause", lambda: [shard.state for shard in worker.snapshot().shards] == ["paused"])
    worker.resume()
    assert worker.poll(0.5) is None

    snapshot = worker.snapshot()
    assert (snapshot.application, snapshot.worker_id, snapshot.phase) == (table.name, worker.worker_id, "running")
    assert (worker.worker_id, snapshot.live, snapshot.ready, snapshot.fleet.leases) == ("mine", True, True, 1)
    assert (snapshot.stats.records_delivered, snapshot.shards[0].bytes_delivered) == (1, 1)
    assert snapshot.shards[0].checkpoint_lag >= timedelta(0)
    assert "GetRecords" in {counts.operation for counts in snapshot.requests}
    assert Page(worker.prometheus_text()).total("tailrace_records_delivered_total") == 1

    worker.resume((stream, SHARD))
    assert texts([worker.poll()]) == ["b"]


def test_several_streams(aws, put, stream, table):
    put("a")
    second, third = aws.create_stream(f"{stream}-2"), aws.create_stream(f"{stream}-3")
    aws.put(second, b"b")
    aws.put(third, b"c")
    streams = [stream, Stream(second, start="oldest")]
    with Consumer(streams, table.name, shard_sync_interval_millis=200) as worker:
        batches = [worker.poll(), worker.poll()]
        worker.set_streams([*streams, third])
        batches.append(worker.poll())
    assert {batch.shard.stream: texts([batch]) for batch in batches} == {stream: ["a"], second: ["b"], third: ["c"]}
    assert all(key.count(":") == 3 for key in table.leases())


def test_fan_out(aws, consumer, put, stream, table):
    put("a")
    worker = consumer(fan_out=True)
    assert texts([worker.poll()]) == ["a"]
    arn = aws.client("kinesis").describe_stream_summary(StreamName=stream)["StreamDescriptionSummary"]["StreamARN"]
    assert [
        each["ConsumerName"] for each in aws.client("kinesis").list_stream_consumers(StreamARN=arn)["Consumers"]
    ] == [table.name]


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("oldest", ["a"]),
        ("TRIM_HORIZON", ["a"]),
        (timedelta(hours=1), ["a"]),
        (datetime(2000, 1, 1, tzinfo=UTC), ["a"]),
    ],
)
def test_start(put, stream, start, expected):
    put("a")
    assert texts(Consumer(stream, start=start, stop_when_caught_up=True)) == expected


@pytest.mark.parametrize("start", [None, "latest", timedelta(0)])
def test_a_start_at_the_present_skips_the_past(put, stream, start):
    put("a")
    threading.Event().wait(2.5)  # `latest` allows for a clock that is a little off.
    assert texts(Consumer(stream, start=start, stop_when_caught_up=True)) == []


def test_a_failure_is_raised_by_each_loop_and_not_again_by_close(name, table):
    with Consumer(name, table.name) as worker:
        with pytest.raises(NotFoundError, match=name) as raised:
            list(worker)
        assert raised.value.remedy in str(raised.value)
        with pytest.raises(NotFoundError):
            list(worker)


def test_a_closed_consumer_does_not_start(consumer, table):
    worker = consumer()
    worker.close()
    with pytest.raises(InvalidArgumentError, match="has been closed"):
        list(worker)
    assert not table.exists()


def test_a_consumer_that_is_garbage_hands_its_shards_on(put, stream, table):
    put("a")
    for _ in Consumer(stream, table.name):
        break
    wait_for("the release", lambda: table.owners() == {SHARD: None})
    assert table.checkpoint(SHARD) == UNREAD


def test_so_does_one_whose_dead_letter_function_refers_to_it(put, stream, table):
    class Owner:
        def __init__(self):
            self.consumer = Consumer(stream, table.name, dead_letter=self.set_aside)

        def set_aside(self, *letter):
            pass

    put("a")
    assert Owner().consumer.poll()
    gc.collect()
    wait_for("the release", lambda: table.owners() == {SHARD: None})


def test_a_kept_iterator_does_not_acknowledge_what_an_earlier_loop_left(consumer, put, table):
    put("a", "b")
    seen = []
    with consumer(max_records=1) as worker:
        batches = iter(worker)
        seen.append(next(batches))
        for _ in range(2):
            with contextlib.suppress(KeyError):
                for batch in batches:
                    seen.append(batch)
                    raise KeyError
    assert (texts(seen), table.checkpoint(SHARD)) == (["a"] * 3, UNREAD)


def test_ack_counts_after_the_loop_until_the_next_batch_is_asked_for(consumer, put, table):
    places = put("a", "b")
    with consumer(max_records=1) as worker:
        for _ in range(2):
            next(iter(worker)).ack()
    assert table.checkpoint(SHARD) == places[1]


def test_with_acknowledges_a_deferred_batch_or_has_it_read_again(consumer, put, table):
    places = put("a")
    with consumer() as worker:
        with pytest.raises(KeyError), worker.poll().defer() as kept:
            raise KeyError
        with worker.poll().defer():
            kept.ack()
    assert table.checkpoint(SHARD) == places[0]
