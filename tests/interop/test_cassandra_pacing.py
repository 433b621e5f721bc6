"""300 writes a second, 80% of them on one key, against a partition ceiling of 100."""

import collections
import json
import subprocess
import time

import pytest
from cassandra import ConsistencyLevel, WriteTimeout
from cassandra.policies import FallthroughRetryPolicy

from harness.base.processes import BUILD, check_for_sanitizer_report
from harness.tables.cassandra import KEYSPACE, READINGS, as_payloads, connect
from harness.tables.keyspaces import Keyspaces

RATE, SECONDS, CEILING = 300, 8, 100
UNSHARDED = "site text, reading_id bigint, value double, PRIMARY KEY (site, reading_id)"
ROWS = [{"site": "hot" if n % 5 else f"cold-{n % 100}", "reading_id": n, "value": n / 4} for n in range(RATE * SECONDS)]


@pytest.fixture
def advise(tailrace, tmp_path):
    schema = tmp_path / "schema.cql"
    schema.write_text(f"CREATE TABLE readings ({UNSHARDED})")

    def run(times):
        traffic = as_payloads(row | {"time": 1_772_366_400 + at} for row, at in zip(ROWS, times, strict=True))
        flags = [f"--schema={schema}", f"--write-ceiling={CEILING}", "--try=reading_id", "--json"]
        return json.loads(tailrace.run("keys", "analyze", *flags, stdin=b"\n".join(traffic)).stdout)

    return run


@pytest.fixture
def advice(advise):
    return advise(number / RATE for number in range(len(ROWS)))


@pytest.fixture
def feed(cassandra, aws):
    """Returns the sink's totals and its table, once the Python driver has found every row."""

    def run(proxy, key_rate, shards=0):
        table = cassandra.create_table(READINGS if shards else UNSHARDED)
        sharding = [str(shards), "reading_id" if shards else ""]
        command = [BUILD / "bin/feed_sink", cassandra.url(table, proxy.port), str(RATE), str(key_rate), *sharding]
        lines = b"\n".join(as_payloads(ROWS))
        result = subprocess.run(command, input=lines, env=aws.environment(), capture_output=True, timeout=180)
        check_for_sanitizer_report(result.stderr.decode())
        assert result.returncode == 0, result.stderr
        stored = cassandra.execute(f"SELECT site, reading_id, value FROM {table}")
        assert sorted(stored, key=lambda row: row["reading_id"]) == ROWS
        return json.loads(result.stdout) | {"table": table}

    return run


def test_the_python_driver_without_retries_is_throttled_as_the_advisor_predicts(cassandra, advise):
    table = cassandra.create_table(UNSHARDED)
    with Keyspaces(cassandra, partition=CEILING) as proxy, (session := connect(proxy.port)).cluster:
        insert = session.prepare(f"INSERT INTO {KEYSPACE}.{table} (site, reading_id, value) VALUES (?, ?, ?)")
        insert.consistency_level, insert.retry_policy = ConsistencyLevel.LOCAL_QUORUM, FallthroughRetryPolicy()
        start, replies, timeouts = time.monotonic(), [], 0
        for number, row in enumerate(ROWS):
            time.sleep(max(0, start + number / RATE - time.monotonic()))
            replies.append(session.execute_async(insert, row))
        for reply in replies:
            try:
                reply.result()
            except WriteTimeout:
                timeouts += 1
    # A busy machine slows the driver, so the advisor is given the times at which the writes really came.
    assert 0 < timeouts == pytest.approx(advise(at for at, _ in proxy.offered)["throttledRequests"], rel=0.02)


def test_an_unpaced_sink_falls_behind_by_what_the_advisor_predicts(cassandra, feed, advice):
    with Keyspaces(cassandra, partition=CEILING) as proxy:
        totals = feed(proxy, key_rate=1e9)
    assert totals["throttled"] == proxy.throttled["partition"] > 0
    assert totals["waiting"] == pytest.approx(advice["throttledRequests"], rel=0.25)


def test_a_paced_sink_is_never_throttled(cassandra, feed):
    with Keyspaces(cassandra, partition=CEILING) as proxy:
        totals = feed(proxy, key_rate=0.9 * CEILING)
    assert not proxy.throttled
    assert totals["written"] == totals["units"] == len(ROWS)
    last_cold = max(index for index, (_, key) in enumerate(proxy.writes) if key != (b"hot",))
    assert last_cold < 0.7 * len(ROWS)


def test_the_suggested_shards_hold_the_full_rate(cassandra, feed, advice):
    better = next(each for each in advice["candidates"] if each["shards"])
    assert better["column"] == "reading_id"
    with Keyspaces(cassandra, partition=CEILING) as proxy:
        totals = feed(proxy, key_rate=0.9 * CEILING, shards=better["shards"])
    assert not proxy.throttled
    assert totals["written"] == len(proxy.writes) == len(ROWS)
    # Where the rows really went, no second of the feed gives a partition more than its pace, so none has to wait.
    # PacedSink's unit tests show, on a simulated clock, that such writes are not held back.
    partitions = collections.defaultdict(list)
    for row in cassandra.execute(f"SELECT site, shard, reading_id FROM {totals['table']}"):
        partitions[row["site"], row["shard"]].append(row["reading_id"])
    assert sum(site == "hot" for site, _ in partitions) == better["shards"]
    peak = max(sum(first <= n < first + RATE for n in numbers) for numbers in partitions.values() for first in numbers)
    assert peak <= 0.8 * CEILING
    assert peak == pytest.approx(better["peakWriteUnits"], abs=1)


def test_each_connection_and_the_table_are_paced(cassandra, land):
    table, rows = cassandra.create_table("k int PRIMARY KEY"), [{"k": k} for k in range(900)]
    with Keyspaces(cassandra, connection=100, table=250) as proxy:
        land(cassandra.url(table, proxy.port), rows, "--connection-rate=100", "--connections=4", "--table-rate=250")
        assert not proxy.throttled
        assert 2 <= proxy.connections <= 4
        land(cassandra.url(table, proxy.port), rows[:300])
        assert proxy.throttled["connection"] > 0
    assert len(cassandra.rows(table)) == 900
