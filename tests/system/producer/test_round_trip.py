"""`produce`, and `consume` as a plain reader."""

import base64
import datetime
import json
import random
import time

import pytest
from aws_kinesis_agg.aggregator import RecordAggregator
from aws_kinesis_agg.deaggregator import iter_deaggregate_records

from harness.aws.environment import Aws, shard_id
from harness.aws.proxy import Proxy, Reply
from harness.base.waiting import wait_for
from harness.consumer.ledger import Ledger
from harness.source.backlog import MIB, Backlog
from harness.source.traffic import Traffic

EVERYTHING = ("--from", "oldest", "--until-caught-up")


def events(count):
    """JSON lines with skewed keys, spelt in ways that parsing and printing them again would change."""
    keys = random.Random(1).choices(["ak", "ci", "nc", "ü ñ", "水"], weights=[9, 5, 3, 1, 1], k=count)
    return [f'{{ "n":{n}.0,\t"of": {{"key": "{key}"}}, "s": "\\u00e9\\/"}} '.encode() for n, key in enumerate(keys)]


def key_of(line):
    return json.loads(line)["of"]["key"]


def as_file(lines):
    return b"".join(line + b"\n" for line in lines)


def stored(aws, stream):
    kinesis = aws.client("kinesis")
    start = kinesis.get_shard_iterator(StreamName=stream, ShardId=shard_id(0), ShardIteratorType="TRIM_HORIZON")
    return kinesis.get_records(ShardIterator=start["ShardIterator"])["Records"]


@pytest.mark.parametrize("flags", [[], ["--aggregate"]], ids=["plain", "aggregated"])
def test_a_file_comes_back_byte_for_byte(tailrace, name, table, tmp_path, flags):
    source = tmp_path / "events.jsonl"
    source.write_bytes(as_file(events(700)))
    tailrace.run("produce", name, source, "--create", 1, "--key-field", "of.key", *flags)
    assert tailrace.run("consume", name, "--app", table.name, *EVERYTHING).stdout == source.read_bytes()


@pytest.mark.parametrize("flags", [[], ["--aggregate"]], ids=["plain", "aggregated"])
def test_each_key_keeps_its_order_over_several_shards(tailrace, name, flags):
    lines = events(700)
    tailrace.run("produce", name, "--create", 4, "--key-field", "of.key", *flags, stdin=as_file(lines))
    output = tailrace.run("consume", name, "--format", "json", *EVERYTHING).stdout
    records = [json.loads(line) for line in output.splitlines()]

    read = [base64.b64decode(record["data"]) for record in records]
    assert sorted(read, key=key_of) == sorted(lines, key=key_of)
    assert [record["partitionKey"] for record in records] == [key_of(line) for line in read]
    assert len({record["shardId"] for record in records}) > 1


def test_a_last_line_needs_no_newline_and_lines_need_not_be_text(aws, tailrace, name):
    tailrace.run("produce", name, "--create", 1, stdin=b"\xff\x00\xfe\nlast")
    assert [record["Data"] for record in stored(aws, name)] == [b"\xff\x00\xfe", b"last"]


def test_produce_sends_again_just_the_records_that_were_refused(aws, tailrace, network, name):
    def refuse_every_other(call, forward):
        request = call.json
        call.body = json.dumps(request | {"Records": request["Records"][::2]}).encode()
        accepted = iter(json.loads(forward(call).body)["Records"])
        refused = {"ErrorCode": "ProvisionedThroughputExceededException", "ErrorMessage": "Rate exceeded"}
        results = [refused if index % 2 else next(accepted) for index in range(len(request["Records"]))]
        return Reply.of({"FailedRecordCount": len(results) // 2, "Records": results})

    lines = [f"line {number}".encode() for number in range(100)]
    rule = network.kinesis.inject(refuse_every_other, "PutRecords", times=2)
    tailrace.run("produce", aws.create_stream(name), stdin=as_file(lines), aws=network.aws)
    assert rule.hits == 2
    assert sorted(record["Data"] for record in stored(aws, name)) == sorted(lines)


@pytest.mark.parametrize("change", ["split", "merge"])
def test_aggregates_packed_before_a_reshard_arrive_once(aws, tailrace, network, name, change):
    def reshard_first(call, forward):
        if change == "split":
            aws.split(name, shard_id(0))
        else:
            aws.merge(name, shard_id(0), shard_id(1))
        return forward(call)

    lines = [b'{"id": %d}' % number for number in range(1200)]
    network.kinesis.inject(reshard_first, "PutRecords", times=1)
    flags = ["--create", 2, "--aggregate", "--key-field", "id"]
    tailrace.run("produce", name, *flags, stdin=as_file(lines), aws=network.aws)
    assert sorted(tailrace.run("consume", name, *EVERYTHING).stdout.splitlines()) == sorted(lines)


def test_json_output_says_what_kinesis_stored(aws, tailrace, name):
    aws.put(aws.create_stream(name), bytes(range(256)), key='quote " and \\ and é')
    (record,) = stored(aws, name)
    printed = json.loads(tailrace.run("consume", name, "--format", "json", *EVERYTHING).stdout)
    expected = {
        "stream": name,
        "shardId": shard_id(0),
        "sequenceNumber": record["SequenceNumber"],
        "subSequenceNumber": 0,
        "partitionKey": record["PartitionKey"],
        "approximateArrivalTimestamp": round(record["ApproximateArrivalTimestamp"].timestamp() * 1000),
        "data": base64.b64encode(record["Data"]).decode(),
    }
    assert {field: printed[field] for field in expected} == expected


def test_aggregates_from_aws_kinesis_agg_are_unpacked(aws, tailrace, name):
    inner = [(f"key-{number % 3}", bytes([number]) * number) for number in range(200)]
    aggregator = RecordAggregator()
    for key, data in inner:
        aggregator.add_user_record(key, data)
    _, _, aggregate = aggregator.clear_and_get().get_contents()
    damaged = aggregate[:-1] + bytes([aggregate[-1] ^ 1])
    aws.create_stream(name)
    aws.put(name, aggregate)
    aws.put(name, damaged, key="outer")

    output = tailrace.run("consume", name, "--format", "json", *EVERYTHING).stdout
    records = [json.loads(line) for line in output.splitlines()]
    assert [(r["partitionKey"], base64.b64decode(r["data"])) for r in records] == [*inner, ("outer", damaged)]
    assert [record["subSequenceNumber"] for record in records] == [*range(200), 0]


def test_aws_kinesis_agg_unpacks_our_aggregates(aws, tailrace, name):
    lines = events(100)
    tailrace.run("produce", name, "--create", 1, "--aggregate", "--key-field", "of.key", stdin=as_file(lines))
    records = stored(aws, name)
    unpacked = [record["kinesis"] for record in iter_deaggregate_records(records, data_format="Boto3")]
    assert len(records) == 1
    assert [base64.b64decode(record["data"]) for record in unpacked] == lines
    assert [record["partitionKey"] for record in unpacked] == [key_of(line) for line in lines]


def test_a_plain_reader_stops_at_the_count_and_touches_no_table(tailrace, network, name):
    tailrace.run("produce", name, "--create", 1, stdin=b"a\nb\nc\n")
    assert tailrace.run("consume", name, "--from", "oldest", "--count", 2, aws=network.aws).stdout == b"a\nb\n"
    assert network.dynamodb.calls == []


def test_an_empty_stream_is_caught_up(aws, tailrace, name):
    assert tailrace.run("consume", aws.create_stream(name, 3), *EVERYTHING).stdout == b""


def test_a_stream_can_be_named_by_its_arn(aws, tailrace, name):
    aws.put(aws.create_stream(name), b"found")
    arn = aws.client("kinesis").describe_stream_summary(StreamName=name)["StreamDescriptionSummary"]["StreamARN"]
    assert tailrace.run("consume", arn, *EVERYTHING).stdout == b"found\n"


@pytest.mark.parametrize("with_app", [False, True], ids=["reader", "worker"])
def test_reading_starts_at_the_latest_record(aws, tailrace, network, name, table, with_app):
    aws.put(aws.create_stream(name), b"old")
    time.sleep(2)  # `latest` errs early, by up to a second and the time of one reply.
    flags = ["--app", table.name, "--from", "latest"] if with_app else []
    reader = tailrace.start("consume", name, "--count", 1, *flags, aws=network.aws)
    wait_for("the first read", lambda: "GetRecords" in network.kinesis.operations())
    aws.put(name, b"new")
    assert (reader.wait(), reader.output) == (0, [b"new"])


@pytest.mark.parametrize("with_app", [False, True], ids=["reader", "worker"])
def test_reading_starts_at_a_time(aws, tailrace, name, table, with_app):
    aws.put(aws.create_stream(name), b"before")
    time.sleep(1.1)
    moment = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    aws.put(name, b"after")
    flags = ["--app", table.name] if with_app else []
    assert tailrace.run("consume", name, "--from", moment, "--until-caught-up", *flags).stdout == b"after\n"


@pytest.mark.parametrize("with_app", [False, True], ids=["reader", "worker"])
def test_parents_are_read_before_their_children(aws, tailrace, name, table, with_app):
    traffic = Traffic(aws, aws.create_stream(name, 2))
    traffic.send(5)
    aws.split(name, shard_id(0))
    traffic.send(5)
    aws.merge(name, shard_id(3), shard_id(1))
    aws.split(name, shard_id(4))  # Which therefore stays empty.
    traffic.send(5)

    flags = ["--app", table.name] if with_app else []
    # Small replies make a parent last for several rounds, in which a child could overtake it.
    reader = tailrace.start("consume", name, "--format", "json", "--set", "maxRecords=25", *EVERYTHING, *flags)
    assert reader.wait() == 0
    assert Ledger(traffic, [reader]).settle(timeout=0).duplicates == 0


def test_a_record_of_1_mib_makes_the_round_trip(tailrace, name):
    line = base64.b64encode(random.Random(1).randbytes(MIB))[: MIB - 256] + b"\n"
    tailrace.run("produce", name, "--create", 1, stdin=line)
    assert tailrace.run("consume", name, *EVERYTHING).stdout == line


def test_records_of_10_mib_are_read(tailrace):
    backlog = Backlog(shards=1, records=2, record_bytes=10 * MIB)
    with Proxy(backlog) as proxy:
        output = tailrace.run("consume", "large", *EVERYTHING, aws=Aws(kinesis=proxy.url)).stdout
    assert [line == backlog.data for line in output.split(b"\n")] == [True, True, False]
