"""Default settings skip no record, wherever reading begins and whatever one reply says."""

import email.utils
import json
import time

import pytest
from aws_kinesis_agg.aggregator import RecordAggregator

from harness.aws.environment import shard_id
from harness.aws.proxy import Proxy, Reply, refuse
from harness.base.processes import EVEN
from harness.base.waiting import wait_for
from harness.fleet.java_items import java_lease
from harness.source.streams import ManyStreams

QUICK_ELECTION = ["--set", "dynamoDbLockBasedLeaderLeaseDurationInMillis=2000"]


def error_page(call, forward):
    return Reply(b"<html><body>404 Not Found</body></html>", 404, {"content-type": "text/html"})


def test_an_aggregate_with_keys_of_several_shards_is_delivered_unless_dropping_is_asked_for(aws, tailrace, name):
    aggregator = RecordAggregator()
    for key in "abcd":
        aggregator.add_user_record(key, key.encode())
    _, _, aggregate = aggregator.clear_and_get().get_contents()
    aws.create_stream(name, 4)
    for _ in range(2):
        aws.put(name, aggregate)
    everything = ("consume", name, "--from", "oldest", "--until-caught-up")

    result = tailrace.run(*everything)
    assert result.stdout.split() == [b"a", b"b", b"c", b"d"] * 2
    assert result.stderr.count("aggregates with keys of other shards") == 1
    as_java = tailrace.run(*everything, "--set", "onMisroutedAggregate=drop")
    assert as_java.stdout == b""
    assert "they are dropped" in as_java.stderr


def test_a_new_application_begins_with_the_backlog_and_says_so_once(aws, tailrace, name, table):
    aws.put(aws.create_stream(name), b"backlog")
    command = ("consume", name, "--app", table.name, "--until-caught-up")
    first = tailrace.run(*command)
    assert first.stdout == b"backlog\n"
    assert f"application '{table.name}' is new to stream '{name}', and begins with the oldest record" in first.stderr
    again = tailrace.run(*command)
    assert (again.stdout, "is new" in again.stderr) == (b"", False)


def test_latest_of_many_streams_outlives_a_leader_that_made_no_lease(aws, tailrace, network, name, table):
    aws.put(aws.create_stream(name), b"old")
    time.sleep(2)
    command = ("consume", name, "--multi-stream", "--from", "latest", "--app", table.name, *QUICK_ELECTION)
    rule = network.kinesis.inject(refuse("InternalFailure", status=500), "ListShards")
    first = tailrace.start(*command, aws=network.aws)
    wait_for("the leader to list the shards", lambda: rule.hits)
    first.kill()
    assert table.leases() == {}

    sent = [str(number).encode() for number in range(50)]
    for data in sent:
        aws.put(name, data)
    time.sleep(2)
    assert tailrace.run(*command, "--until-caught-up").stdout.split() == sent


@pytest.mark.parametrize("seconds", [1, 2])
def test_latest_skips_nothing_when_the_clock_is_ahead(aws, tailrace, name, seconds):
    """Every time that the service gives or takes is moved, so that its clock is behind ours."""

    def service_behind(call, forward):
        request = call.json
        for holder in (request, request.get("ShardFilter", {})):
            if "Timestamp" in holder:
                holder["Timestamp"] += seconds
        call.body = Reply.of(request).body
        reply = forward(call)
        reply.headers["date"] = email.utils.formatdate(time.time() - seconds, usegmt=True)
        if call.operation == "DescribeStreamSummary" and not sent:
            sent.append(aws.put(name, b"just after the launch"))
        return reply

    sent = []
    aws.create_stream(name)
    with Proxy(aws.kinesis) as proxy:
        proxy.inject(service_behind)
        reader = tailrace.start("consume", name, "--count", 1, aws=aws.but(kinesis=proxy.url))
        wait_for("the first read", lambda: "GetRecords" in proxy.operations())
        time.sleep(seconds)
        aws.put(name, b"later")
        assert (reader.wait(), reader.output) == (0, [b"just after the launch"])


def test_a_proxys_404_deletes_no_checkpoint_of_an_unlisted_stream(tailrace, network, name, table):
    streams = ManyStreams(tailrace, [f"{name}-a", f"{name}-b"])
    listed, unlisted = streams.names
    streams.traffic.send(3)
    tailrace.run("consume", listed, unlisted, "--app", table.name, "--from", "oldest", "--until-caught-up")
    before = {key: table.checkpoint(key) for key in table.leases()}
    answered = []

    def once_for_the_unlisted(call, forward):
        if unlisted.encode() not in call.body or answered:
            return forward(call)
        answered.append(call)
        return error_page(call, forward)

    network.kinesis.inject(once_for_the_unlisted, "DescribeStreamSummary")
    worker = tailrace.start("consume", listed, "--multi-stream", "--app", table.name, aws=network.aws)
    wait_for("the odd reply", lambda: answered)
    time.sleep(3)
    worker.stop()
    assert {key: table.checkpoint(key) for key in table.leases()} == before


def test_a_child_that_is_neither_found_nor_listed_at_first_is_read(aws, tailrace, network, name, table):
    aws.create_stream(name)
    old_listing = Reply.of({"Shards": list(aws.shards(name).values())})
    aws.put(name, b"parent")
    tailrace.run("consume", name, "--app", table.name, "--from", "oldest", "--until-caught-up")
    aws.split(name, shard_id(0))
    child = aws.put(name, b"child")["ShardId"]
    refused = []

    def not_found_once(call, forward):
        if call.json["ShardId"] != child or refused:
            return forward(call)
        refused.append(call)
        network.kinesis.inject(lambda *_: old_listing, "ListShards", times=1)
        return refuse("ResourceNotFoundException")(call, forward)

    network.kinesis.inject(not_found_once, "GetShardIterator")
    result = tailrace.run("consume", name, "--app", table.name, "--until-caught-up", aws=network.aws)
    assert refused
    assert result.stdout == b"child\n"
    assert table.checkpoint(child)[0].isdigit()


@pytest.mark.parametrize("end", ["--count=1", "--until-caught-up"])
def test_the_leader_reopens_a_lease_that_was_ended_while_its_shard_is_open(aws, tailrace, name, table, end):
    command = ("consume", aws.create_stream(name), "--app", table.name, "--from", "oldest")
    tailrace.run(*command, "--until-caught-up")
    table.put(table.leases()[shard_id(0)] | {"checkpoint": {"S": "SHARD_END"}})
    aws.put(name, b"rescued")
    result = tailrace.run(*command, end, timeout=60)
    assert result.stdout == b"rescued\n"
    assert "was marked finished, but the shard is open" in result.stderr


def replace_stream(aws, name):
    kinesis = aws.client("kinesis")
    kinesis.delete_stream(StreamName=name)
    wait_for("the stream to go", lambda: name not in kinesis.list_streams(Limit=10_000)["StreamNames"])
    aws.put(aws.create_stream(name), b"new")


def test_a_running_worker_refuses_a_stream_that_was_replaced_in_an_outage(aws, tailrace, network, name, table):
    aws.put(aws.create_stream(name), b"old")
    worker = tailrace.worker(name, table.name, "a", settings=EVEN, aws=network.aws)
    worker.wait_for_lines(1)

    outage = network.kinesis.inject(lambda *_: None)
    wait_for("the outage", lambda: outage.hits)
    time.sleep(2)
    replace_stream(aws, name)
    time.sleep(2)
    network.heal()

    assert worker.wait(30) == 1
    assert f"stream '{name}' was deleted, and made again" in worker.log
    assert len(worker.lines) == 1


def test_it_refuses_it_too_when_the_outage_has_cost_it_the_lease(aws, tailrace, network, name, table):
    aws.create_stream(name)
    worker = tailrace.worker(name, table.name, "a", settings={"failoverTimeMillis": 3000}, aws=network.aws)
    wait_for("a read", lambda: "GetRecords" in network.kinesis.operations())
    network.inject(lambda *_: None)
    time.sleep(1)
    replace_stream(aws, name)
    time.sleep(4)
    network.heal()

    assert worker.wait(60) == 1
    assert f"stream '{name}' was deleted, and made again" in worker.log
    assert (worker.lines, table.checkpoint(shard_id(0))) == ([], ("TRIM_HORIZON", 0))


def false_end(call, forward):
    return Reply.of({"Records": [], "MillisBehindLatest": 0})


def test_one_false_end_of_a_shard_hides_no_lag(aws, tailrace, network, name, table):
    first = aws.put(aws.create_stream(name), b"read")["SequenceNumber"]
    aws.put(name, b"unread")
    table.create().put(java_lease(shard_id(0), first))
    time.sleep(2)
    rule = network.kinesis.inject(false_end, "GetRecords", times=1)
    status = tailrace.run(
        "status", table.name, "--stream", name, "--json", "--set=failoverTimeMillis=1000", aws=network.aws
    )
    assert rule.hits == 1
    assert json.loads(status.stdout)["leases"][0]["millisBehindLatest"] > 500


def test_a_sample_outlasts_one_false_end_and_needs_no_description(aws, tailrace, network, name):
    aws.put(aws.create_stream(name), b"sampled")
    network.kinesis.inject(false_end, "GetRecords", times=1)
    network.kinesis.inject(refuse("AccessDeniedException"), "DescribeStreamSummary")
    assert json.loads(tailrace.run("keys", "analyze", "--stream", name, "--json", aws=network.aws).stdout)["rows"] == 1


def test_a_reset_believes_no_single_listing_from_before_a_split(aws, tailrace, network, name, table):
    aws.put(aws.create_stream(name), b"parent")
    before = Reply.of({"Shards": list(aws.shards(name).values())})
    aws.split(name, shard_id(0))
    aws.put(name, b"child")
    tailrace.run("consume", name, "--app", table.name, "--until-caught-up")
    plan = ("checkpoints", "reset", table.name, "--to", "oldest")
    rule = network.kinesis.inject(lambda *_: before, "ListShards", times=1)
    assert tailrace.run(*plan, aws=network.aws).stdout == tailrace.run(*plan).stdout
    assert rule.hits == 1
