"""consume --to keyspaces://..., and the library's sink."""

import base64
import contextlib
import hashlib
import json
import time

import pytest

from harness.aws.environment import shard_id
from harness.aws.proxy import Proxy, Reply
from harness.base.processes import BUILD, Process
from harness.base.waiting import wait_for
from harness.consumer.monitoring import LISTEN, Endpoint
from harness.source.backlog import FIRST_SEQUENCE_NUMBER, Playlist
from harness.tables.cassandra import KEYSPACE, READINGS, SECRET, SIGN_IN, as_payloads
from harness.tables.keyspaces import Keyspaces, list_in_keyspaces

TOO_LONG_TO_INDEX = "x" * 70_000  # Only the server knows this limit.
SHARDED = ["--write-shards=4", "--shard-by=reading_id"]


@pytest.fixture(scope="module")
def readings(cassandra):
    return cassandra.create_table(READINGS)


@pytest.fixture
def worker(tailrace, table):
    """Starts a worker with checkpoints, on a `Playlist`."""
    with contextlib.ExitStack() as stack:

        def start(url, playlist, *flags):
            aws = tailrace.aws.but(kinesis=stack.enter_context(Proxy(playlist)).url)
            fleet = [f"--app={table.name}", "--worker-id=w", "--from=oldest", "--set=idleTimeBetweenReadsInMillis=200"]
            return tailrace.start("consume", "s", f"--to={url}", *fleet, *SIGN_IN, *flags, aws=aws, env=SECRET)

        yield start


def checkpointed(table):
    """How many records the checkpoint covers."""
    position = table.items().get(shard_id(0), {}).get("checkpoint", {}).get("S", "")
    return int(position) - FIRST_SEQUENCE_NUMBER + 1 if position.isdigit() else 0


def test_cold_keys_pass_a_hot_one_and_a_killed_worker_loses_nothing(cassandra, worker, table):
    name = cassandra.create_table("site text, n int, PRIMARY KEY (site, n)")
    rows = [{"site": "hot" if n < 1500 else f"cold-{n}", "n": n} for n in range(1600)]
    playlist = Playlist(as_payloads(rows), per_read=200)
    with Keyspaces(cassandra, partition=100) as proxy:
        url = cassandra.url(name, proxy.port)
        first = worker(url, playlist, "--write-rate=90", *LISTEN)
        digest = hashlib.sha256(b"hot").hexdigest()[:8]
        Endpoint(first).wait_for("tailrace_sink_hot_key_records_waiting", lambda count: count > 0, key=digest)
        wait_for("a checkpoint and the last row", lambda: checkpointed(table) and len(proxy.partitions) == 101)
        first.kill()
        stored = {row["n"] for row in cassandra.rows(name)}
        assert stored >= set(range(checkpointed(table)))
        assert 1499 not in stored
        assert "the hot key 'hot'" in first.log
        assert not proxy.throttled

    second = worker(cassandra.url(name), playlist)
    wait_for("the last checkpoint", lambda: checkpointed(table) == len(rows))
    second.stop()
    assert sorted(cassandra.rows(name), key=lambda row: row["n"]) == rows


def test_what_waits_is_dropped_with_the_lease(cassandra, worker, table):
    name = cassandra.create_table("k int, n int, PRIMARY KEY (k, n)")
    playlist = Playlist(as_payloads({"k": 0, "n": n} for n in range(5000)), per_read=1000)
    with Keyspaces(cassandra) as proxy:
        running = worker(cassandra.url(name, proxy.port), playlist, "--write-rate=20")
        wait_for("the first writes", lambda: proxy.writes)
        playlist.records = 0  # In case the worker gets the lease back.
        table.put(table.items()[shard_id(0)] | {"leaseOwner": {"S": "another"}, "leaseCounter": {"N": "1000"}})
        wait_for("the loss", lambda: "lost the lease" in running.log)
        time.sleep(1.5)
        written = len(proxy.writes)
        time.sleep(2)
        assert len(proxy.writes) == written


def test_a_write_that_waited_for_the_schema_is_dropped_with_the_lease(cassandra, worker, table):
    name = cassandra.create_table("k int PRIMARY KEY")
    playlist = Playlist(as_payloads([{"k": 0}, {"k": 1, "unheard_of": 1}]))
    playlist.records = 1
    with Keyspaces(cassandra) as proxy:
        running = worker(cassandra.url(name, proxy.port), playlist)
        wait_for("the first write", lambda: proxy.writes)
        proxy.answers_queries.clear()
        queries, playlist.records = proxy.queries, 2
        wait_for("a look at the schema", lambda: proxy.queries > queries)
        playlist.records = 1  # In case the worker gets the lease back.
        table.put(table.items()[shard_id(0)] | {"leaseOwner": {"S": "another"}, "leaseCounter": {"N": "1000"}})
        wait_for("the loss", lambda: "lost the lease" in running.log)
        proxy.answers_queries.set()
        time.sleep(2)
    assert cassandra.rows(name) == [{"k": 0}]


@pytest.mark.parametrize("hang_up", [False, True])
def test_a_row_keeps_its_order_and_its_list_through_writes_of_unknown_outcome(cassandra, land, hang_up):
    name = cassandra.create_table("k int PRIMARY KEY, version int, items list<int>, note text, gone text")
    rows = [{"k": k, "note": "kept", "gone": "soon"} for k in range(20)]
    rows += [{"k": n % 20, "version": n // 20, "items": [n, n], "gone": None} for n in range(100)]
    with Keyspaces(cassandra, doubt_every=23 if hang_up else 3, hang_up=hang_up) as proxy:
        land(cassandra.url(name, proxy.port), rows, per_read=30)
        assert (proxy.connections > 1) == hang_up
    assert sorted(cassandra.rows(name), key=lambda row: row["k"]) == [
        {"k": k, "version": 4, "items": [80 + k] * 2, "note": "kept", "gone": None} for k in range(20)
    ]


def test_a_replay_overwrites_its_own_rows_whatever_chooses_the_shard(cassandra, land):
    rows = [{"site": "a", "reading_id": n} for n in range(100)]
    counts = []
    for source in ("reading_id", "@random"):
        name = cassandra.create_table(READINGS)
        for _ in range(2):
            land(cassandra.url(name), rows, "--write-shards=4", f"--shard-by={source}")
        assert {row["shard"] for row in cassandra.rows(name)} == {0, 1, 2, 3}
        counts.append(len(cassandra.rows(name)))
    assert counts == [100, 100]


def test_columns_come_from_paths_and_from_the_record_itself(cassandra, land):
    name = cassandra.create_table('p text PRIMARY KEY, body blob, at timestamp, "Net" text, tags text')
    records = [b"\xff\x00", b'\xef\xbb\xbf{"properties": {"net": "ak"}, "tags": [1e2, {"a": null}]}\r\n']
    sources = ["p=@position", "body=@data", "at=@arrivalTime", "Net=properties.net"]
    land(cassandra.url(name), records, *(f"--column={source}" for source in sources))
    rows = sorted(cassandra.rows(name), key=lambda row: row["p"])
    assert [(row["body"], row["at"].year, row["Net"], row["tags"]) for row in rows] == [
        (records[0], 2023, None, None),
        (records[1], 2023, "ak", '[1e2,{"a":null}]'),
    ]


def test_a_named_field_that_no_record_has_fails_the_run_and_a_corrected_one_fills_every_row(cassandra, worker, table):
    name = cassandra.create_table("k int PRIMARY KEY, v int")
    playlist = Playlist(as_payloads({"k": k, "a": {"b": k}} for k in range(5)), per_read=2)
    short = worker(cassandra.url(name), playlist, "--column=v=a.c", "--until-caught-up")
    assert short.wait() == 2
    assert "no record has had 'a.c', which is named for the column 'v'; correct it" in short.log

    cassandra.execute(f"TRUNCATE {name}")
    endless = worker(cassandra.url(name), playlist, "--column=v=a.c")
    wait_for("every row", lambda: len(cassandra.rows(name)) == 5)
    endless.stop()
    assert checkpointed(table) == 0

    assert worker(cassandra.url(name), playlist, "--column=v=a.b", "--until-caught-up").wait() == 0
    assert {row["k"]: row["v"] for row in cassandra.rows(name)} == {k: k for k in range(5)}
    assert checkpointed(table) == 5


def test_a_named_field_that_is_only_rare_is_usable(cassandra, worker, table, land):
    name = cassandra.create_table("k int PRIMARY KEY, v int")
    records = [{"k": k} for k in range(500)] + [{"k": 500, "a": {"c": 1}}]
    worker(cassandra.url(name), Playlist(as_payloads(records), per_read=100), "--column=v=a.c")
    wait_for("the last checkpoint", lambda: checkpointed(table) == len(records))
    assert {row["k"]: row["v"] for row in cassandra.rows(name) if row["v"]} == {500: 1}
    land(cassandra.url(name), records[:3], "--column=v=a.c", code=2)
    land(cassandra.url(name), records[:3], "--column=v=a.c?")


def test_a_shard_is_not_finished_without_a_named_field(cassandra, worker, table):
    class Closed(Playlist):
        def get_records(self, request):
            [whole] = json.loads(self.list_shards(request).body)["Shards"]
            child = {"ShardId": shard_id(1), "ParentShards": [shard_id(0)], "HashKeyRange": whole["HashKeyRange"]}
            end = {"NextShardIterator": None, "ChildShards": [child]}
            return Reply.of(json.loads(super().get_records(request).body) | end)

    name = cassandra.create_table("k int PRIMARY KEY, v int")
    assert worker(cassandra.url(name), Closed(as_payloads([{"k": 0}])), "--column=v=a.c").wait() == 2
    assert table.items()[shard_id(0)]["checkpoint"] == {"S": "TRIM_HORIZON"}


def test_what_can_never_be_stored_goes_to_the_dead_letters(cassandra, land, tmp_path):
    name = cassandra.create_table("k text PRIMARY KEY, n tinyint, items list<int>, note text")
    cassandra.execute(f"CREATE INDEX ON {name} (note)")
    reasons = {
        b"not json": "not one JSON object",
        b'{"n": 1}': "no value for 'k'",
        b'{"k": ""}': "partition key is empty",
        b'{"k": "a", "n": 128}': "for the column 'n', 128 is not of the type tinyint",
        b'{"k": "a", "items": [null]}': "is not of the type list<int>",
        json.dumps({"k": "b", "note": TOO_LONG_TO_INDEX}).encode(): "answered Invalid",
    }
    letters = tmp_path / "letters.jsonl"
    records = [{"k": "b", "note": "older"}, *reasons, {"k": "c", "colour": "red"}]
    log = land(cassandra.url(name), records, f"--dead-letters={letters}")
    assert {row["k"]: row["note"] for row in cassandra.rows(name)} == {"b": "older", "c": None}
    kept = {base64.b64decode(each["data"]): each["failure"] for each in map(json.loads, letters.open())}
    assert kept.keys() == reasons.keys()
    assert [reason for data, reason in reasons.items() if reason not in kept[data]] == []
    assert "no column for the field 'colour'" in log


@pytest.mark.parametrize("bad", [{}, {"k": 9, "note": TOO_LONG_TO_INDEX}])
def test_without_dead_letters_it_stops_its_shard_until_it_is_skipped(cassandra, worker, table, bad):
    name = cassandra.create_table("k int PRIMARY KEY, note text")
    cassandra.execute(f"CREATE INDEX ON {name} (note)")
    playlist = Playlist(as_payloads([{"k": 1}, bad, {"k": 3}]), per_read=1)
    stuck = worker(cassandra.url(name), playlist)
    wait_for("a second try", lambda: stuck.log.count("the shard stops here") >= 2)
    stuck.stop()
    assert checkpointed(table) == 1

    worker(cassandra.url(name), playlist, "--set=onHandlerFailure=skip", "--set=maxHandlerAttempts=1")
    wait_for("the last checkpoint", lambda: checkpointed(table) == 3)
    assert {row["k"] for row in cassandra.rows(name)} == {1, 3}


def test_a_changed_table_is_followed_and_a_dropped_one_sends_nothing_to_the_dead_letters(cassandra, worker, tmp_path):
    name = cassandra.create_table("k int PRIMARY KEY, old int")
    records = [{"k": 0, "old": 0}, {"k": 1, "new": 1}, {"k": 2, "old": 2, "new": 2}, {"k": 3}]
    playlist, letters = Playlist(as_payloads(records)), tmp_path / "letters"
    playlist.records = 0
    running = worker(cassandra.url(name), playlist, f"--dead-letters={letters}")
    for change in ("WITH comment = 'first'", "ADD new int", "DROP old"):
        cassandra.execute(f"ALTER TABLE {name} {change}")
        playlist.records += 1
        wait_for("the next row", lambda: len(cassandra.rows(name)) == playlist.records)
    assert {row["k"]: row["new"] for row in cassandra.rows(name)} == {0: None, 1: 1, 2: 2}
    cassandra.execute(f"DROP TABLE {name}")
    playlist.records += 1
    wait_for("the reason", lambda: f"table {KEYSPACE}.{name} does not exist" in running.log)
    assert not letters.exists()


def test_keyspaces_own_quotas_and_costs_apply_to_a_table_that_it_lists(cassandra, land, tmp_path):
    name = cassandra.create_table("k text PRIMARY KEY, v text")
    rows = [{"k": "k" * 2049}, {"k": "a", "v": "x" * 1010}]
    assert "used 6 write units" in land(cassandra.url(name), rows)
    list_in_keyspaces(cassandra, name, {"ttl": {"status": "enabled"}})
    log = land(cassandra.url(name), rows, f"--dead-letters={tmp_path / 'letters'}")
    assert "partition key bytes: 2049, where 2048 are allowed" in log
    assert "used 2 write units" in log


def test_tls_is_verified(cassandra, tailrace, land, readings):
    url, trusted = cassandra.url(readings), f"--ca-bundle={cassandra.ca_bundle}"
    rows = [{"site": "tls", "reading_id": n} for n in range(300)]
    land(url, rows, trusted, *SHARDED)
    assert len([row for row in cassandra.rows(readings) if row["site"] == "tls"]) == 300
    assert "self-signed certificate" in land(url, rows, "--tls=on", code=1)
    assert "hostname mismatch" in land(url.replace("127.0.0.1", "localhost"), rows, trusted, code=1)


def test_a_refused_sign_in_names_its_remedy_and_no_secret(cassandra, tailrace, readings):
    cassandra.execute("CREATE ROLE IF NOT EXISTS guest WITH PASSWORD = 'hush' AND LOGIN = true")
    with Keyspaces(cassandra) as proxy:

        def refusal(*flags, **env):
            url = cassandra.url(readings, proxy.port)
            return tailrace.run("keys", "read", url, "--key=site=a", "--write-shards=4", *flags, env=env, code=1).stderr

        wrong_password = refusal(*SIGN_IN, TAILRACE_CQL_PASSWORD="hush")
        assert "check the user name and the password" in wrong_password
        assert "hush" not in wrong_password
        assert "Invalid signature; check the AWS credentials" in refusal(AWS_SECRET_ACCESS_KEY="wrong")
        assert "allow cassandra:Select" in refusal("--username=guest", TAILRACE_CQL_PASSWORD="hush")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--column=valeu=a"], "did you mean 'value'?"),
        (["--column=value=@position"], "'value' of type double cannot hold @position"),
        (["--column=site=@nope"], "cannot come from '@nope'"),
        (["--write-shards=4"], "nothing chooses the shard"),
        (["--shard-by=reading_id"], "needs the number of shards"),
        (["--write-shards=4", "--shard-by=site"], "would spread nothing"),
        ([*SHARDED, "--shard-column=value"], "make it an int in the partition key"),
        (["--write-shards=10001", "--shard-by=reading_id"], "at most 10,000"),
        (["--bucket=big"], "need --to dynamodb://"),
        (["--ca-bundle=/nonexistent"], "cannot read certificates from '/nonexistent'"),
    ],
)
def test_a_wrong_flag_is_refused_before_anything_is_read(cassandra, land, readings, flags, message):
    assert message in land(cassandra.url(readings), [], *flags, code=2)


def test_a_table_of_counters_is_refused(cassandra, land):
    table = cassandra.create_table("k int PRIMARY KEY, hits counter")
    assert "would count twice" in land(cassandra.url(table), [], code=2)


def test_the_library_lands_several_shards_with_sigv4_and_reads_them_back(cassandra, aws, tailrace, name):
    table = cassandra.create_table(READINGS)
    aws.create_stream(name, shards=3)
    for number in range(30):
        aws.put(name, json.dumps({"site": "north", "readingId": number, "value": 0.5}), key=str(number))
    with Keyspaces(cassandra) as proxy:
        example = [BUILD / "bin/example_land_in_keyspaces", cassandra.url(table, proxy.port)]
        tailrace.adopt(Process("lander", [*example, "land", name], aws.environment()))
        wait_for("every row", lambda: len(cassandra.rows(table)) == 30)
        reader = tailrace.adopt(Process("reader", [*example, "read", "north"], aws.environment()))
        assert reader.wait() == 0
    assert [(row["reading_id"], row["value"]) for row in reader.records] == [(n, 0.5) for n in range(30)]
