"""Workers and readers under AWS's limits. The simulator has the cases that take minutes."""

import json
import math
import time

import pytest

from harness.base.processes import EVEN, set_flags
from harness.base.waiting import wait_for
from harness.consumer.ledger import Ledger
from harness.source.traffic import Traffic


def throughput(units):
    return {"ReadCapacityUnits": units, "WriteCapacityUnits": units}


def create_as_kcl_2_did(table):
    table.dynamodb.create_table(
        TableName=table.name,
        AttributeDefinitions=[{"AttributeName": "leaseKey", "AttributeType": "S"}],
        KeySchema=[{"AttributeName": "leaseKey", "KeyType": "HASH"}],
        ProvisionedThroughput=throughput(10),
    )


def consumers(tailrace, stream):
    listed = map(json.loads, tailrace.run("consumers", "list", stream, "--json").stdout.splitlines())
    return {each["name"]: each for each in listed if each["status"] != "DELETING"}


def register(aws, stream, *names):
    kinesis = aws.client("kinesis")
    arn = kinesis.describe_stream_summary(StreamName=stream)["StreamDescriptionSummary"]["StreamARN"]
    for name in names:
        kinesis.register_stream_consumer(StreamARN=arn, ConsumerName=name)


def test_thirty_workers_that_start_together_all_come_up(aws, strict, tailrace, name, table):
    strict.limits.stream_creation_seconds = math.inf
    # A quarter of the account's rate, since two cores cannot start thirty processes within a second.
    strict.limits.kinesis_rates["DescribeStreamSummary"] = (5, ())
    strict.aws.client("kinesis").create_stream(StreamName=name, ShardCount=30)
    aws.wait_until_active(name)
    traffic = Traffic(aws, name, keys=90)
    traffic.send()
    ids = [f"w{number}" for number in range(30)]
    # Seldom, only so that the emulators keep up on a small machine.
    settings = EVEN | {"idleTimeBetweenReadsInMillis": 3000, "leaseDiscoveryIntervalMillis": 2000}
    workers = [tailrace.worker(name, table.name, each, settings=settings, aws=strict.aws) for each in ids]
    wait_for("every worker to say why it waits", lambda: all("waiting to start" in each.log for each in workers))
    assert not table.exists()

    strict.limits.stream_creation_seconds = 0
    table.wait_until_shared(ids, 30, timeout=180)
    traffic.send(2)
    Ledger(traffic, workers).settle()
    assert all(worker.running for worker in workers)
    assert strict.throttled["DescribeStreamSummary"] > 0


def test_workers_and_a_watcher_never_throttle_a_table_of_ten_units(aws, strict, tailrace, name, table):
    vars(strict.limits).update(burst_seconds=10, index_creation_seconds=math.inf)
    create_as_kcl_2_did(table)
    traffic = Traffic(aws, aws.create_stream(name, 12), keys=24, interval=1)
    ids = list("abcdef")
    workers = [tailrace.worker(name, table.name, each, settings=EVEN, aws=strict.aws) for each in ids]
    table.wait_until_shared(ids, 12)
    watcher = tailrace.start("status", table.name, "--watch", "--json", aws=strict.aws)
    wait_for("all to slow down", lambda: all("has 10 read units" in each.log for each in workers))
    with traffic:
        before, began = strict.consumed[table.name, "read"], time.monotonic()
        watcher.wait_for_lines(len(watcher.lines) + 5)
        rate = (strict.consumed[table.name, "read"] - before) / (time.monotonic() - began)
    Ledger(traffic, workers).settle()
    assert rate < 10
    assert not {operation for operation in strict.throttled if operation not in ("GetRecords", "GetShardIterator")}
    [index] = table.describe()["GlobalSecondaryIndexes"]
    assert index["ProvisionedThroughput"].items() >= throughput(10).items()


@pytest.mark.parametrize("prefix", ["", "-CoordinatorState", "-WorkerMetricStats"], ids=["leases", "state", "metrics"])
def test_a_new_table_gets_what_kcls_keys_ask_for(aws, strict, tailrace, name, table, prefix):
    strict.limits.table_creation_seconds = 0.3
    aws.put(aws.create_stream(name), b"one")
    endings = ("BillingMode", "ReadCapacity", "WriteCapacity", "PointInTimeRecoveryEnabled", "Tags")
    keys = {
        "": ("billingMode", *(f"initialLeaseTable{each}" for each in endings[1:3]), "leaseTablePitrEnabled", "tags"),
        "-CoordinatorState": [f"coordinatorState{each}" for each in endings],
        "-WorkerMetricStats": [f"workerMetrics{each}" for each in endings],
    }
    settings = dict(zip(keys[prefix], ("provisioned", 70, 80, "true", "team=bill ing, empty="), strict=True))
    flags = set_flags(settings | {"createThreeTables": "true"})
    assert tailrace.run("consume", name, "--app", table.name, "--count", 1, *flags, aws=strict.aws).stdout == b"one\n"

    for each in keys:
        described = table.dynamodb.describe_table(TableName=table.name + each)["Table"]
        tags = table.dynamodb.list_tags_of_resource(ResourceArn=described["TableArn"])["Tags"]
        backups = table.dynamodb.describe_continuous_backups(TableName=table.name + each)
        recovery = backups["ContinuousBackupsDescription"]["PointInTimeRecoveryDescription"]
        assert {tag["Key"]: tag["Value"] for tag in tags} == (
            {"team": "bill ing", "empty": ""} if each == prefix else {}
        )
        assert recovery["PointInTimeRecoveryStatus"] == ("ENABLED" if each == prefix else "DISABLED")
        if each != prefix:
            assert described["BillingModeSummary"]["BillingMode"] == "PAY_PER_REQUEST"
            continue
        for part in (described, *described.get("GlobalSecondaryIndexes", [])):
            assert part["ProvisionedThroughput"].items() >= {"ReadCapacityUnits": 70, "WriteCapacityUnits": 80}.items()


def test_a_worker_ends_at_the_limit_of_consumers_and_names_them(aws, strict, tailrace, name, table):
    aws.create_stream(name)
    names = [f"team-{number}" for number in range(20)]
    for first in range(0, 20, 5):
        register(aws, name, *names[first : first + 5])
        wait_for(
            "them to be active", lambda: all(each["status"] == "ACTIVE" for each in consumers(tailrace, name).values())
        )
    strict.limits.table_creation_seconds = 0
    result = tailrace.run("consume", name, "--app", table.name, "--fan-out", aws=strict.aws, code=1)
    assert "limit of fan-out consumers (20: " in result.stderr
    assert all(each in result.stderr for each in names)


def test_the_next_reader_removes_a_crashed_ones_consumer_but_not_a_live_ones(aws, strict, tailrace, name):
    strict.limits.consumer_creation_seconds = 0
    aws.put(aws.create_stream(name), b"one")

    def start_reader():
        reader = tailrace.start("consume", name, "--fan-out", "--from", "oldest", aws=strict.aws)
        reader.wait_for_lines(1)
        return reader, next(each for each in consumers(tailrace, name) if f"as '{each}'" in reader.log)

    (live, live_name), (crashing, leftover) = start_reader(), start_reader()
    crashing.kill()
    register(aws, name, "billing", "tailrace-temporary-0123456789abcdef")
    readers = {consumer: each.get("reader") for consumer, each in consumers(tailrace, name).items()}
    assert readers == {
        live_name: "alive",
        leftover: "dead",
        "billing": None,
        "tailrace-temporary-0123456789abcdef": "unknown",
    }
    assert b"leftover of a crashed reader" in tailrace.run("consumers", "list", name).stdout
    assert f"Would remove {leftover}" in tailrace.run("consumers", "prune", name).stderr
    assert leftover in consumers(tailrace, name)

    start_reader()
    wait_for("the leftover to go", lambda: leftover not in consumers(tailrace, name))
    assert {live_name, "billing"} <= consumers(tailrace, name).keys()
    assert "warning" not in live.log.lower()


def test_prune_removes_a_crashed_readers_consumer(aws, tailrace, name):
    aws.put(aws.create_stream(name), b"one")
    reader = tailrace.start("consume", name, "--fan-out", "--from", "oldest")
    reader.wait_for_lines(1)
    reader.kill()
    assert "Removed 1 of 1" in tailrace.run("consumers", "prune", name, "--yes").stderr
    assert not consumers(tailrace, name)


def test_produce_keeps_each_keys_order_through_a_shards_write_limit(aws, strict, tailrace, name):
    aws.create_stream(name, shards=2)
    strict.limits.written_records = 30
    sent = [{"id": f"key-{key}", "turn": turn} for turn in range(2) for key in range(80)]
    tailrace.run("produce", name, "--key-field", "id", stdin="\n".join(map(json.dumps, sent)).encode(), aws=strict.aws)
    assert strict.throttled["PutRecords"] > 0
    read = tailrace.run("consume", name, "--from", "oldest", "--until-caught-up", aws=strict.aws).stdout.splitlines()
    assert sorted(map(json.loads, read), key=lambda each: each["id"]) == sorted(sent, key=lambda each: each["id"])


def test_a_stream_in_auto_mode_gets_no_aggregates_and_is_read_whole(aws, strict, tailrace, name, table):
    strict.limits.stream_creation_seconds = 0
    mode = {"StreamModeDetails": {"StreamMode": "ON_DEMAND"}, "RecordDistributionStrategy": "AUTO"}
    strict.aws.client("kinesis").create_stream(StreamName=name, **mode)
    aws.wait_until_active(name)
    sent = [json.dumps({"id": "one", "number": number}).encode() for number in range(40)]
    tailrace.run("produce", name, "--key-field", "id", "--aggregate", stdin=b"\n".join(sent), aws=strict.aws)
    flags = ["--app", table.name, "--until-caught-up", "--format", "json"]
    records = list(map(json.loads, tailrace.run("consume", name, *flags, aws=strict.aws).stdout.splitlines()))
    assert len({record["sequenceNumber"] for record in records}) == len(records) == len(sent)
    assert len({record["shardId"] for record in records}) > 1
