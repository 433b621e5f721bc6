"""One application over several streams."""

import pytest

from harness.aws.environment import shard_id
from harness.base.processes import EVEN
from harness.base.waiting import wait_for
from harness.source.streams import ManyStreams


@pytest.fixture
def streams(tailrace, name):
    return ManyStreams(tailrace, [f"{name}-a", f"{name}-b"])


def test_a_fleet_shares_streams_given_in_any_form(aws, streams, table):
    first, second = streams.names
    with streams.traffic:
        one = streams.worker([first, second], table.name, "one", EVEN)
        streams.worker([streams.summary(first)["StreamARN"], streams.identifier(second)], table.name, "two", EVEN)
        table.wait_until_shared(["one", "two"], 4)
        aws.split(second, shard_id(0))
        table.wait_until_shared(["one", "two"], 5)
        one.stop()
        table.wait_until_shared(["two"], 5)
    assert streams.ledger.settle().duplicates == 0
    assert {record["stream"] for process in streams.tailrace.processes for record in process.records} == {first, second}

    lease = table.leases()[f"{streams.identifier(second)}:{shard_id(2)}"]
    assert lease["streamName"] == {"S": streams.identifier(second)}
    assert (lease["shardId"], lease["parentShardId"]) == ({"S": shard_id(2)}, {"SS": [shard_id(0)]})


def test_a_plain_reader_reads_several_streams(tailrace, streams):
    streams.traffic.send(3)
    reader = tailrace.start("consume", *streams.names, "--from", "oldest", "--until-caught-up", "--format", "json")
    assert reader.wait() == 0
    assert streams.ledger.settle(timeout=1).duplicates == 0


def test_a_retired_stream_loses_its_leases(streams, table):
    kept, retired = streams.names
    before = streams.worker(streams.names, table.name, "before", EVEN)
    table.wait_until_shared(["before"], 4)
    before.stop()
    policy = {
        "formerStreamsLeasesDeletionStrategy": "PROVIDED_STREAMS_DEFERRED_DELETION",
        "waitPeriodToDeleteFormerStreamsMillis": 1000,
    }
    streams.worker([kept, "--retire", retired], table.name, "after", EVEN | policy)
    wanted = {f"{streams.identifier(kept)}:{shard_id(number)}" for number in range(2)}
    wait_for("the retired leases to go", lambda: table.leases().keys() == wanted)


def test_the_two_formats_do_not_share_a_table(tailrace, streams, table):
    first, _ = streams.names
    quick = ("--from", "oldest", "--until-caught-up")
    tailrace.run("consume", *streams.names, "--app", table.name, *quick)
    assert "multi-stream format" in tailrace.run("consume", first, "--app", table.name, *quick, code=1).stderr
    other = f"{table.name}-single"
    tailrace.run("consume", first, "--app", other, *quick)
    assert "single stream" in tailrace.run("consume", *streams.names, "--app", other, *quick, code=1).stderr


def test_a_stream_listed_twice_or_missing_is_named(tailrace, streams, table):
    first, _ = streams.names
    assert "twice" in tailrace.run("consume", first, streams.identifier(first), code=2).stderr
    assert "no-such" in tailrace.run("consume", first, "no-such", "--app", table.name, code=1).stderr
