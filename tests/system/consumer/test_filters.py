"""Reading some of a stream's records."""

import json

import pytest

from harness.aws.environment import shard_id
from harness.aws.proxy import refuse
from harness.base.waiting import quiet_moment
from harness.source.fan_out import FanOut

EVERYTHING = ("--from", "oldest", "--until-caught-up")
WORDS = list("abcdefgh")


def send(aws, stream, words):
    """Each word is its own key."""
    return {word: aws.put(stream, word.encode(), word) for word in words}


@pytest.fixture
def read(tailrace, network, name):
    return lambda *flags: tailrace.run("consume", name, *flags, aws=network.aws).stdout.decode().split()


def shards_opened(network):
    return {call.json["ShardId"] for call in network.kinesis.calls if call.operation == "GetShardIterator"}


def test_only_the_shards_named_are_read(aws, name, network, read):
    sent = send(aws, aws.create_stream(name, 4), WORDS)
    wanted = {shard_id(0), shard_id(3)}
    expected = [word for word in WORDS if sent[word]["ShardId"] in wanted]
    assert 0 < len(expected) < len(WORDS)
    assert sorted(read("--shard", 0, "--shard", shard_id(3), *EVERYTHING)) == expected
    assert shards_opened(network) == wanted


def test_a_closed_shard_ends_the_run_without_its_children(aws, name, read):
    send(aws, aws.create_stream(name), "a")
    aws.split(name, shard_id(0))
    send(aws, name, "b")
    assert read("--shard", 0, "--from", "oldest") == ["a"]


def test_a_key_is_followed_through_a_split_in_only_its_own_shards(aws, name, network, read):
    aws.create_stream(name, 2)
    parent = aws.put(name, b"before", "a")["ShardId"]
    send(aws, name, WORDS[1:])
    aws.split(name, parent)
    child = aws.put(name, b"after", "a")["ShardId"]
    send(aws, name, WORDS[1:])
    assert read("--partition-key", "a", *EVERYTHING) == ["before", "after"]
    assert shards_opened(network) == {parent, child}


def test_a_key_is_found_inside_aggregates(tailrace, name, read):
    lines = [json.dumps({"key": word}, separators=(",", ":")) for word in WORDS]
    tailrace.run("produce", name, "--create", 2, "--aggregate", "--key-field", "key", stdin="\n".join(lines).encode())
    assert sorted(read("--partition-key", "c", "--partition-key", "f", *EVERYTHING)) == [lines[2], lines[5]]


def test_a_window_of_time_ends_by_itself_across_a_split(aws, tailrace, name, read):
    send(aws, aws.create_stream(name), "a")
    start = quiet_moment()
    send(aws, name, "b")
    aws.split(name, shard_id(0))
    send(aws, name, "c")
    end = quiet_moment()
    send(aws, name, "d")
    assert read("--from", start, "--until", end) == ["b", "c"]
    assert read("--until", end) == ["a", "b", "c"]
    assert sorted(read("--from", "10m", "--until-caught-up")) == ["a", "b", "c", "d"]
    assert read("--from", "1h", "--until", "10m") == []
    with FanOut(aws.kinesis) as kinesis:
        result = tailrace.run("consume", name, "--fan-out", "--until", end, aws=aws.but(kinesis=kinesis.url))
    assert result.stdout.split() == [b"a", b"b", b"c"]


def test_a_start_at_a_sequence_number_includes_that_record(aws, tailrace, name, read):
    first = send(aws, aws.create_stream(name), "ab")["b"]["SequenceNumber"]
    tailrace.run("produce", name, "--aggregate", stdin=b"c\nd\ne\n")
    assert read("--from", first, "--until-caught-up") == list("bcde")
    aggregate = json.loads(read("--format", "json", *EVERYTHING)[-1])["sequenceNumber"]
    assert read("--from", f"{aggregate}/1", "--until-caught-up") == list("de")


def test_a_sequence_number_that_kinesis_refuses_is_named(aws, tailrace, name, network):
    network.kinesis.inject(refuse("InvalidArgumentException"), "GetShardIterator")
    result = tailrace.run("consume", aws.create_stream(name), "--from", "4" * 56, aws=network.aws, code=2)
    assert f"is not a sequence number of {shard_id(0)}" in result.stderr


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--app", "billing", "--shard", 0], "an application cannot have a filter"),
        (["--app", "billing", "--partition-key", "a"], "an application cannot have a filter"),
        (["--app", "billing", "--until", "1m"], "an application cannot have a filter"),
        (["--app", "billing", "--from", "4" * 56], "an application cannot have a filter"),
        (["--shard", 2], "there is no shard '2'"),
        (["--from", "4" * 56], "name that shard with --shard"),
        (["--from", "1m", "--until", "2m"], "--until must be later"),
        (["--until", "soon"], "--until: 'soon' is not a time"),
    ],
)
def test_a_filter_that_cannot_work_is_refused(aws, tailrace, name, flags, complaint):
    assert complaint in tailrace.run("consume", aws.create_stream(name, 2), *flags, code=2).stderr
