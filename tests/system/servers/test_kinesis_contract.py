"""What the simulator's Kinesis must have in common with kinesis-local, which others wrote."""

import hashlib

import pytest
from botocore.exceptions import ClientError

from harness.aws.environment import Aws, shard_id
from harness.aws.fakes import fake_client
from harness.base.waiting import wait_for

HALF = 2**127


def hash_range(entry):
    return int(entry["HashKeyRange"]["StartingHashKey"]), int(entry["HashKeyRange"]["EndingHashKey"])


class Stream:
    def __init__(self, client, name):
        self.client, self.name = client, name
        self.change("create_stream", ShardCount=2)

    def __call__(self, operation, **parameters):
        return getattr(self.client, operation)(**{"StreamName": self.name} | parameters)

    def summary(self):
        return self("describe_stream_summary")["StreamDescriptionSummary"]

    def middle(self):
        """Where the second shard begins, which kinesis-local rounds down."""
        middle = max(hash_range(entry)[0] for entry in self("list_shards")["Shards"])
        assert middle in (HALF - 1, HALF)
        return middle

    def change(self, operation, **parameters):
        self(operation, **parameters)
        wait_for("the stream", lambda: self.summary()["StreamStatus"] == "ACTIVE")

    def put(self, *payloads):
        records = [{"Data": data, "PartitionKey": "key", "ExplicitHashKey": "0"} for data in payloads]
        return self("put_records", Records=records)["Records"]

    def iterator(self, number, kind="TRIM_HORIZON", **position):
        return self("get_shard_iterator", ShardId=shard_id(number), ShardIteratorType=kind, **position)["ShardIterator"]

    def read(self, iterator, **parameters):
        reply = self.client.get_records(ShardIterator=iterator, **parameters)
        return [record["Data"] for record in reply["Records"]], reply


@pytest.fixture(params=["fake", "kinesis-local"])
def stream(request, name):
    if request.param == "fake":
        with fake_client("kinesis") as client:
            yield Stream(client, name)
    else:
        yield Stream(Aws(kinesis=request.getfixturevalue("kinesis_url")).client("kinesis"), name)


def test_records_go_to_the_shard_of_their_keys_md5(stream):
    keys = [f"key-{number}" for number in range(8)]
    stored = stream("put_records", Records=[{"Data": b"", "PartitionKey": key} for key in keys])["Records"]
    middle = stream.middle()
    assert [hash_range(entry) for entry in stream("list_shards")["Shards"]] == [(0, middle - 1), (middle, 2 * HALF - 1)]
    assert [record["ShardId"] for record in stored] == [
        shard_id(hashlib.md5(key.encode()).digest()[0] >> 7) for key in keys
    ]
    assert {len(record["SequenceNumber"]) for record in stored} == {56}


def test_each_kind_of_iterator(stream):
    sequence = stream.put(b"a", b"b", b"c")[1]["SequenceNumber"]
    latest = stream.iterator(0, "LATEST")
    stream.put(b"d")
    everything, reply = stream.read(stream.iterator(0))
    assert everything == [b"a", b"b", b"c", b"d"]
    assert stream.read(latest)[0] == [b"d"]
    assert stream.read(stream.iterator(0, "AT_SEQUENCE_NUMBER", StartingSequenceNumber=sequence))[0] == everything[1:]
    assert (
        stream.read(stream.iterator(0, "AFTER_SEQUENCE_NUMBER", StartingSequenceNumber=sequence))[0] == everything[2:]
    )
    arrival = reply["Records"][3]["ApproximateArrivalTimestamp"]
    assert stream.read(stream.iterator(0, "AT_TIMESTAMP", Timestamp=arrival))[0] == [b"d"]


def test_a_limit_pages_through_an_open_shard_which_never_ends(stream):
    stream.put(b"a", b"b", b"c")
    iterator = stream.iterator(0)
    for expected in ([b"a", b"b"], [b"c"], []):
        data, reply = stream.read(iterator, Limit=2)
        assert data == expected
        iterator = reply["NextShardIterator"]
    assert reply["MillisBehindLatest"] == 0


def test_a_split_and_a_merge(stream):
    stream.put(b"parent")
    stream.change("split_shard", ShardToSplit=shard_id(0), NewStartingHashKey="100")
    stream.change("merge_shards", ShardToMerge=shard_id(3), AdjacentShardToMerge=shard_id(1))
    assert stream.put(b"child")[0]["ShardId"] == shard_id(2)

    listed = sorted(stream("list_shards")["Shards"], key=lambda entry: entry["ShardId"])
    assert [hash_range(entry) for entry in listed[2:]] == [(0, 99), (100, stream.middle() - 1), (100, 2 * HALF - 1)]
    assert ["EndingSequenceNumber" in entry["SequenceNumberRange"] for entry in listed] == [1, 1, 0, 1, 0]
    assert {listed[4]["ParentShardId"], listed[4]["AdjacentParentShardId"]} == {shard_id(3), shard_id(1)}
    open_now = stream("list_shards", ShardFilter={"Type": "AT_LATEST"})["Shards"]
    assert {entry["ShardId"] for entry in open_now} == {shard_id(2), shard_id(4)}
    assert stream.summary()["OpenShardCount"] == 2

    for parent, records, children in ((0, [b"parent"], {2: {0}, 3: {0}}), (3, [], {4: {1, 3}})):
        data, reply = stream.read(stream.iterator(parent))
        assert (data, reply.get("NextShardIterator")) == (records, None)
        assert {child["ShardId"]: set(child["ParentShards"]) for child in reply["ChildShards"]} == {
            shard_id(child): {shard_id(number) for number in parents} for child, parents in children.items()
        }


def test_a_listing_continues_from_its_token_alone(stream):
    first = stream("list_shards", MaxResults=1)
    second = stream.client.list_shards(NextToken=first["NextToken"])
    assert [entry["ShardId"] for entry in first["Shards"] + second["Shards"]] == [shard_id(0), shard_id(1)]
    assert "NextToken" not in second


def test_refusals(stream):
    stream.put(b"a")
    for error, call in (
        ("ResourceNotFound", lambda: stream("list_shards", StreamName="absent")),
        ("ResourceNotFound", lambda: stream.iterator(7)),
        ("ResourceInUse", lambda: stream("create_stream", ShardCount=1)),
        ("InvalidArgument", lambda: stream.iterator(0, "AT_TIMESTAMP")),
        ("InvalidArgument", lambda: stream.iterator(0, "AT_TIMESTAMP", Timestamp=4_000_000_000)),
        ("InvalidArgument", lambda: stream("split_shard", ShardToSplit=shard_id(0), NewStartingHashKey=str(HALF + 5))),
    ):
        with pytest.raises(ClientError, match=error):
            call()
