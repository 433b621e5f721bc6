"""The order in which `produce` stores each key's records. tests/simulation/producer counts what that costs."""

import collections
import itertools
import json
import random

import pytest

from harness.aws.environment import Aws, shard_id
from harness.aws.proxy import Proxy, Reply, access_denied, lose_reply
from harness.aws.strict import Strict
from harness.producer.writes import Drain, as_java_reads, entries_of, ignoring_keys, refusing

MODES = pytest.mark.parametrize("mode", [[], ["--aggregate"]], ids=["plain", "aggregated"])


def lines_for(keys, padding=0):
    return [json.dumps({"k": key, "n": number, "pad": "." * padding}).encode() for number, key in enumerate(keys)]


def by_key(lines):
    numbers = collections.defaultdict(list)
    for record in map(json.loads, lines):
        numbers[record["k"]].append(record["n"])
    return numbers


def described_as_auto(call, forward):
    summary = json.loads(forward(call).body)["StreamDescriptionSummary"]
    return Reply.of({"StreamDescriptionSummary": summary | {"RecordDistributionStrategy": "AUTO"}})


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
    network.kinesis.inject(refusing(lambda _: next(entries) == 2), "PutRecords")
    produce(lines, "--create", 1, *mode)
    assert next(entries) == 5
    assert by_key(joined(as_java_reads(aws, name))) == {"a": [0, 1, 2]}


@MODES
def test_each_key_keeps_its_order_when_many_entries_are_refused(aws, network, name, produce, mode):
    chance = random.Random(1)
    lines = lines_for(chance.choices(range(40), k=400), padding=2000)
    network.kinesis.inject(refusing(lambda _: chance.random() < 0.3), "PutRecords")
    produce(lines, "--create", 3, *mode)
    assert by_key(joined(as_java_reads(aws, name))) == by_key(lines)


@MODES
def test_first_copies_keep_their_order_when_replies_are_lost(aws, network, name, produce, mode):
    lines = lines_for(list(range(20)) * 10, padding=2000)
    lost = network.kinesis.inject(lose_reply, "PutRecords", times=3)
    produce(lines, "--create", 2, *mode)
    read = joined(as_java_reads(aws, name))
    assert (lost.hits, len(read) > len(lines)) == (3, True)
    assert by_key(dict.fromkeys(read)) == by_key(lines)


def test_a_policy_that_allows_only_writing_is_enough(aws, network, name, produce):
    lines = lines_for(list(range(50)) * 4)
    aws.create_stream(name, 3)
    network.kinesis.inject(access_denied, "DescribeStreamSummary", "ListShards")
    produce(lines)
    assert by_key(joined(as_java_reads(aws, name))) == by_key(lines)


@MODES
def test_records_without_a_key_are_spread_evenly(aws, tailrace, name, mode):
    tailrace.run("produce", name, "--create", 4, *mode, stdin=b"x\n" * 400)
    assert [len(records) for records in as_java_reads(aws, name).values()] == [100] * 4


@MODES
def test_sixteen_shards_at_their_limit_are_hardly_throttled(tailrace, mode):
    lines = lines_for(range(64_000), padding=1000 if mode else 0)
    with Proxy(drain := Drain(16)) as upstream, Strict(Aws(kinesis=upstream.url)) as strict:
        tailrace.run("produce", "s", "--key-field", "k", *mode, stdin=b"\n".join(lines), aws=strict.aws)
    assert strict.throttled["PutRecords"] < len(drain.entries) / 100
    assert sum(size for _, _, size in drain.entries) > sum(map(len, lines))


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
def test_a_stream_in_auto_mode_gets_single_records(aws, network, name, produce, mode):
    lines = lines_for(["hot"] * 900 + list(range(100)))
    network.kinesis.inject(described_as_auto, "DescribeStreamSummary")
    network.kinesis.inject(ignoring_keys(), "PutRecords")
    produce(lines, "--create", 4, *mode)
    assert sorted(entry["Data"] for shard in aws.shards(name) for entry in entries_of(aws, name, shard)) == sorted(
        lines
    )


def test_aggregating_ends_when_the_stream_turns_out_to_ignore_keys(aws, network, name, produce):
    lines = lines_for(list(range(20)) * 50)
    aws.create_stream(name, 4)
    network.kinesis.inject(access_denied, "DescribeStreamSummary")
    network.kinesis.inject(ignoring_keys(), "PutRecords")
    produce(lines, "--aggregate")
    assert sorted(joined(as_java_reads(aws, name))) == sorted(lines)
