"""The order in which `produce` stores each key's records, and what that costs."""

import base64
import collections
import hashlib
import itertools
import json
import random

import pytest
from aws_kinesis_agg.deaggregator import iter_deaggregate_records

from harness.aws.environment import shard_id
from harness.aws.proxy import Reply, access_denied

MODES = pytest.mark.parametrize("mode", [[], ["--aggregate"]], ids=["plain", "aggregated"])
REFUSED = {"ErrorCode": "ProvisionedThroughputExceededException", "ErrorMessage": "Rate exceeded"}


def lines_for(keys, padding=0):
    return [json.dumps({"k": key, "n": number, "pad": "." * padding}).encode() for number, key in enumerate(keys)]


def by_key(lines):
    numbers = collections.defaultdict(list)
    for record in map(json.loads, lines):
        numbers[record["k"]].append(record["n"])
    return numbers


def refusing(chosen):
    """A fault that refuses the entries for which `chosen()` is true, and stores the others."""

    def fault(call, forward):
        request = call.json
        refusals = [chosen() for _ in request["Records"]]
        kept = [entry for entry, refused in zip(request["Records"], refusals, strict=True) if not refused]
        call.body = json.dumps(request | {"Records": kept}).encode()
        stored = iter(json.loads(forward(call).body)["Records"] if kept else [])
        results = [REFUSED if refused else next(stored) for refused in refusals]
        return Reply.of({"FailedRecordCount": sum(refusals), "Records": results})

    return fault


def ignoring_keys():
    """A fault that spreads the entries over the shards, as a stream in AUTO mode does."""
    places = itertools.cycle(str(quarter * 2**126) for quarter in (3, 0, 2, 1, 1))

    def fault(call, forward):
        entries = [entry | {"ExplicitHashKey": next(places)} for entry in call.json["Records"]]
        call.body = json.dumps(call.json | {"Records": entries}).encode()
        return forward(call)

    return fault


def described_as_auto(call, forward):
    summary = json.loads(forward(call).body)["StreamDescriptionSummary"]
    return Reply.of({"StreamDescriptionSummary": summary | {"RecordDistributionStrategy": "AUTO"}})


def as_java_reads(aws, stream):
    """Each shard's lines, without the aggregates in which any record belongs to another shard."""
    kinesis = aws.client("kinesis")
    shards = {}
    for name, shard in aws.shards(stream).items():
        first, last = (int(shard["HashKeyRange"][end]) for end in ("StartingHashKey", "EndingHashKey"))
        start = kinesis.get_shard_iterator(StreamName=stream, ShardId=name, ShardIteratorType="TRIM_HORIZON")
        shards[name] = []
        for stored in kinesis.get_records(ShardIterator=start["ShardIterator"])["Records"]:
            if not stored["Data"].startswith(b"\xf3\x89\x9a\xc2"):
                shards[name].append(stored["Data"])
                continue
            inner = [record["kinesis"] for record in iter_deaggregate_records([stored], data_format="Boto3")]
            if all(first <= hash_key(record) <= last for record in inner):
                shards[name] += [base64.b64decode(record["data"]) for record in inner]
    return shards


def hash_key(record):
    return int(record.get("explicitHashKey") or int(hashlib.md5(record["partitionKey"].encode()).hexdigest(), 16))


def joined(shards):
    return [line for name in sorted(shards) for line in shards[name]]


@pytest.fixture
def produce(tailrace, network, name):
    def run(lines, *flags):
        tailrace.run("produce", name, "--key-field", "k", *flags, stdin=b"\n".join(lines), aws=network.aws)
        return network.kinesis.operations().count("PutRecords")

    return run


@MODES
def test_a_refused_entry_is_not_overtaken(aws, network, name, produce, mode):
    lines = lines_for("aaa", padding=30_000)  # Too large for two to share an aggregate.
    entries = itertools.count(1)
    network.kinesis.inject(refusing(lambda: next(entries) == 2), "PutRecords")
    produce(lines, "--create", 1, *mode)
    assert next(entries) == 5
    assert by_key(joined(as_java_reads(aws, name))) == {"a": [0, 1, 2]}


@MODES
def test_each_key_keeps_its_order_when_many_entries_are_refused(aws, network, name, produce, mode):
    chance = random.Random(1)
    lines = lines_for(chance.choices(range(40), k=400), padding=2000)
    network.kinesis.inject(refusing(lambda: chance.random() < 0.3), "PutRecords")
    produce(lines, "--create", 3, *mode)
    assert by_key(joined(as_java_reads(aws, name))) == by_key(lines)


def test_other_keys_fill_the_calls_that_a_frequent_key_needs(aws, name, produce):
    lines = lines_for(["hot"] * 30 + list(range(3000)))
    assert produce(lines, "--create", 4) <= 30 + 3000 // 500
    assert by_key(joined(as_java_reads(aws, name))) == by_key(lines)


def test_an_input_that_is_grouped_by_key_is_sent_side_by_side(aws, name, produce):
    lines = lines_for(sorted(list(range(100)) * 10))
    assert produce(lines, "--create", 4) <= 50
    assert by_key(joined(as_java_reads(aws, name))) == by_key(lines)


def test_one_key_needs_only_a_call_for_each_aggregate(aws, name, produce):
    lines = lines_for(["hot"] * 3000)
    assert produce(lines, "--create", 2, "--aggregate") == 3
    assert joined(as_java_reads(aws, name)) == lines


def test_a_split_under_an_aggregate_loses_repeats_and_reorders_nothing(aws, network, name, produce):
    def split_first(call, forward):
        aws.split(name, shard_id(0))
        return forward(call)

    # The first aggregate has 20 keys. Those that follow it have these and 20 more.
    lines = lines_for([*range(20)] * 15 + [*range(40)] * 15, padding=200)
    network.kinesis.inject(split_first, "PutRecords", times=1)
    produce(lines, "--create", 1, "--aggregate")
    shards = as_java_reads(aws, name)
    assert by_key(joined(shards)) == by_key(lines)
    lower, upper = (by_key(shards[shard_id(number)]).keys() for number in (1, 2))
    assert lower and upper
    assert not lower & upper, "the halves are read side by side, so a key in both has no order"


@MODES
def test_a_stream_in_auto_mode_gets_single_records_in_full_calls(aws, network, name, produce, mode):
    lines = lines_for(["hot"] * 900 + list(range(100)))
    network.kinesis.inject(described_as_auto, "DescribeStreamSummary")
    network.kinesis.inject(ignoring_keys(), "PutRecords")
    assert produce(lines, "--create", 4, *mode) == 2
    assert sorted(joined(as_java_reads(aws, name))) == sorted(lines)


def test_aggregating_ends_when_the_stream_turns_out_to_ignore_keys(aws, network, name, produce):
    lines = lines_for(list(range(20)) * 50)
    aws.create_stream(name, 4)
    network.kinesis.inject(access_denied, "DescribeStreamSummary")
    network.kinesis.inject(ignoring_keys(), "PutRecords")
    assert produce(lines, "--aggregate") <= 3
    assert sorted(joined(as_java_reads(aws, name))) == sorted(lines)
