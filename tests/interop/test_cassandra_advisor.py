"""The key advisor on a live Cassandra table."""

import json
from collections import Counter

from harness.advisor.traffic import by_key, json_lines, shard_function, steady
from harness.tables.cassandra import KEYSPACE, SECRET, SIGN_IN

COLUMNS = "site text, id bigint, tags set<text>, photo blob, PRIMARY KEY (site, id)"


def analyze(tailrace, *arguments, rows=()):
    command = ["keys", "analyze", "--json", *SIGN_IN, *arguments]
    return json.loads(tailrace.run(*command, stdin=json_lines(rows).encode(), env=SECRET).stdout)


def test_a_scan_shows_what_the_same_rows_in_a_file_do(tailrace, cassandra, land):
    url = cassandra.url(cassandra.create_table(COLUMNS, "WITH default_time_to_live = 3600"))
    rows = [{"site": f"s{n % 7 // 5}", "id": n, "tags": ["a", "bc"], "photo": "0x" + "00" * n} for n in range(1, 250)]
    land(url, rows)
    scanned = analyze(tailrace, f"--schema={url}", "--scan")
    assert [(each["key"], each["items"]) for each in scanned["contents"]["largestPartitions"]] == [
        ([site], count) for site, count in Counter(row["site"] for row in rows).most_common()
    ]
    assert scanned["contents"] == analyze(tailrace, f"--schema={url}", "--format=items", rows=rows)["contents"]
    assert "default_time_to_live" in scanned["schema"]


def test_the_recommended_table_flags_and_python_agree(tailrace, cassandra, land):
    table = cassandra.create_table(COLUMNS)
    rows = steady(200, 1, place={"name": "hot"}, id=lambda n: n - 100)
    flags = [f"--schema={cassandra.url(table)}", "--via-sink", "--column=site=place.name", "--write-ceiling=60"]
    design = analyze(tailrace, *flags, rows=rows)["recommended"]

    cassandra.execute(f"DROP TABLE {KEYSPACE}.{table}")
    cassandra.execute(design["schema"])
    land(cassandra.url(table), rows, *design["sinkFlags"])
    shard_of, stored = shard_function(design), cassandra.rows(table)
    assert {row["id"]: row["shard"] for row in stored} == {row["id"]: shard_of(row["id"]) for row in rows}

    after = analyze(tailrace, flags[0], "--via-sink", *design["sinkFlags"], "--write-ceiling=60", rows=rows)
    assert by_key(after) == Counter(f"hot/{row['shard']}" for row in stored) and not after["problem"]
