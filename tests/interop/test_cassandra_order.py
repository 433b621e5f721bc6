"""Which of one row's records wins, when they come from several shards."""

import base64
import json
import time

import pytest

from harness.aws.proxy import Proxy, Reply
from harness.source.backlog import CREATED, FIRST_SEQUENCE_NUMBER, Backlog
from harness.tables.cassandra import SECRET, SIGN_IN
from harness.tables.keyspaces import Keyspaces, list_in_keyspaces

COLUMNS = "k int PRIMARY KEY, status text, items list<int>"


class Shards(Backlog):
    """Each shard is a list of pairs: a record's arrival time, and its JSON. Without a `key` they have none."""

    def __init__(self, *contents, key=None, mode="USER_PARTITION_KEY"):
        super().__init__(shards=len(contents), records=0, record_bytes=1)
        self.contents = contents
        self.key = key
        self.mode = mode

    def describe(self, request):
        summary = json.loads(super().describe(request).body)["StreamDescriptionSummary"]
        return Reply.of({"StreamDescriptionSummary": summary | {"RecordDistributionStrategy": self.mode}})

    def get_iterator(self, request):
        return Reply.of({"ShardIterator": f"{int(request['ShardId'][-3:])} 0"})

    def get_records(self, request):
        shard, start = map(int, request["ShardIterator"].split())
        records = [
            {
                "SequenceNumber": str(FIRST_SEQUENCE_NUMBER + index),
                "ApproximateArrivalTimestamp": arrival,
                "Data": base64.b64encode(json.dumps(data).encode()).decode(),
            }
            | ({"PartitionKey": self.key} if self.key else {})
            for index, (arrival, data) in enumerate(self.contents[shard])
        ]
        following = f"{shard} {len(records)}"
        return Reply.of({"Records": records[start:], "NextShardIterator": following, "MillisBehindLatest": 0})


@pytest.fixture
def land_shards(tailrace):
    def run(url, stream, *flags, code=0):
        with Proxy(stream) as kinesis:
            command = ["consume", "s", "--from=oldest", "--until-caught-up", f"--to={url}", *SIGN_IN, *flags]
            return tailrace.run(*command, aws=tailrace.aws.but(kinesis=kinesis.url), env=SECRET, code=code).stderr

    return run


def crossed(start):
    """Each shard has the newer record of one row and the older of the other, so no order of writing is right."""
    old, new = {"status": "old", "items": [1]}, {"status": "new", "items": [2, 3]}
    return [[(start, {"k": shard} | old), (start + 0.05, {"k": 1 - shard} | new)] for shard in range(2)]


def rows_of(cassandra, table):
    return {row["k"]: (row["status"], row["items"]) for row in cassandra.rows(table)}


@pytest.mark.parametrize(
    ("kind", "flags"),
    [({}, []), ({"key": "k", "mode": "AUTO"}, []), ({"key": "k"}, ["--order-by-arrival"])],
    ids=["no keys", "ignored keys", "asked for"],
)
def test_the_last_to_arrive_wins_through_a_replay(cassandra, land_shards, kind, flags):
    table, (first, second) = cassandra.create_table(COLUMNS), crossed(CREATED)
    for contents in ((first, []), ([], second), (first, second)):
        land_shards(cassandra.url(table), Shards(*contents, **kind), *flags)
    assert rows_of(cassandra, table) == {0: ("new", [2, 3]), 1: ("new", [2, 3])}


def test_a_shard_keeps_its_own_order_and_its_lists_through_writes_of_unknown_outcome(cassandra, land_shards):
    table = cassandra.create_table(COLUMNS)
    now = time.time()
    backwards = [(now - n, {"k": 0, "items": [-n]} | ({"status": f"{9 - n}"} if n % 2 else {})) for n in range(9)]
    with Keyspaces(cassandra, doubt_every=3) as proxy:
        land_shards(cassandra.url(table, proxy.port), Shards(backwards))
    assert rows_of(cassandra, table) == {0: ("2", [-8])}


def test_a_stream_with_keys_overwrites_what_was_written_after_its_records_arrived(cassandra, land_shards):
    table = cassandra.create_table(COLUMNS)
    cassandra.execute(f"INSERT INTO {table} (k, status) VALUES (0, 'from a worker that was behind')")
    land_shards(cassandra.url(table), Shards([(CREATED, {"k": 0, "status": "next"})], key="k"))
    assert rows_of(cassandra, table) == {0: ("next", None)}


def test_keyspaces_gets_only_timestamps_that_it_takes(cassandra, land_shards):
    table = cassandra.create_table(COLUMNS)
    list_in_keyspaces(cassandra, table, {"client_side_timestamps": {"status": "enabled"}})
    first, second = crossed(time.time() - 60)
    ancient = [(CREATED, {"k": k, "status": "ancient"}) for k in (0, 2)]
    with Keyspaces(cassandra) as proxy:
        for stream in (Shards(first, []), Shards([], ancient + second)):
            land_shards(cassandra.url(table, proxy.port), stream)
    assert rows_of(cassandra, table) == {0: ("new", [2, 3]), 1: ("new", [2, 3]), 2: ("ancient", None)}


@pytest.mark.parametrize("own_rows", ["--any-order", "--column=p=@position"])
def test_keyspaces_without_timestamps_takes_an_auto_stream_only_if_order_cannot_matter(
    cassandra, land_shards, own_rows
):
    table = cassandra.create_table("k int, p text, PRIMARY KEY (k, p)")
    list_in_keyspaces(cassandra, table)
    stream = Shards([(time.time(), {"k": 0, "p": "a"})])
    with Keyspaces(cassandra) as proxy:
        url = cassandra.url(table, proxy.port)
        assert "'client_side_timestamps': {'status': 'enabled'}" in land_shards(url, stream, code=2)
        assert cassandra.rows(table) == []
        land_shards(url, stream, own_rows)
    assert len(cassandra.rows(table)) == 1
