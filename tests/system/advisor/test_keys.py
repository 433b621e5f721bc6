"""`tailrace keys analyze`, checked against counts made here by brute force."""

import hashlib
import json
import random
import subprocess
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta, timezone
from html.parser import HTMLParser

import pytest

from harness.advisor.traffic import SCHEMA, START, json_lines, steady
from harness.aws.environment import Aws
from harness.base.processes import BUILD


def peak(requests, second=1000):
    """Tries every window that starts at a request."""
    return max((sum(units for t, units in requests if start <= t < start + second) for start, _ in requests), default=0)


def iso(millis, zone=UTC):
    return datetime.fromtimestamp(millis / 1000, zone).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@pytest.mark.parametrize("speedup", [1, 0.5, 7])
def test_peaks_equal_a_brute_force_count(analyze, speedup):
    rng = random.Random(speedup)
    rows, writes, reads = [], defaultdict(list), defaultdict(list)
    for i in range(3000):
        site, time, size = f"site-{int(rng.expovariate(0.3))}", START + rng.randrange(20_000), rng.randrange(1, 9000)
        is_read = rng.random() < 0.3
        rows.append({"time": time, "site": site, "id": i, "op": "read" if is_read else "write", "size": size})
        (reads if is_read else writes)[site].append((time, -(-size // (4096 if is_read else 1024))))

    report = analyze(rows, "--size-field", "size", "--speedup", str(speedup), "--top", "1000")

    sites, second = {row["site"] for row in rows}, 1000 * speedup
    assert (report["rows"], report["partitions"]) == (3000, len(sites))
    found = {each["key"][0]: (each["peakWriteUnits"], each["peakReadUnits"]) for each in report["hotPartitions"]}
    assert found == {site: (peak(writes[site], second), peak(reads[site], second)) for site in sites}
    heat = [each["utilisation"] for each in report["hotPartitions"]]
    assert heat == sorted(heat, reverse=True)
    assert report["writeCapacity"]["withoutBurst"] == peak([it for each in writes.values() for it in each], second)
    counts = Counter(row["site"] for row in rows).values()
    assert report["gini"] == pytest.approx(sum(abs(a - b) for a in counts for b in counts) / (2 * len(sites) * 3000))


def test_a_burst_across_two_clock_seconds_is_one_peak(analyze):
    rows = [{"time": START + 700 + i // 2, "site": "a", "id": i} for i in range(1200)]
    [hot] = analyze(rows, "--check", code=3)["hotPartitions"]
    assert (hot["peakWriteUnits"], hot["throttledRequests"], hot["suggestedShards"]) == (1200, 200, 2)
    assert hot["peakWriteUnitsAt"] == iso(START + 1299)


def test_a_key_exactly_at_the_ceiling_passes_the_check(analyze):
    assert analyze(steady(1000, site="a", id=str), "--check")["throttledRequests"] == 0


def test_the_recommended_key_holds_the_rate(analyze):
    rows = steady(240, 5, site="hot", id=str, kind=lambda i: f"k{i % 2}") + steady(60, 5, site=str, id="x", kind="k0")
    report = analyze(rows, "--write-ceiling", "100")
    assert report["throttledRequests"] == 140 * 5

    best = report["candidates"][0]
    assert (best["kind"], best["column"], best["recommended"]) == ("calculatedShard", "id", True)
    assert best["peakWriteUnits"] <= 80
    assert (best["throttledRequests"], best["queriesPerKeyRead"], best["queriesPerRowRead"]) == (0, best["shards"], 1)
    assert "PRIMARY KEY ((site, shard), id)" in best["definition"]

    by_column = next(
        each for each in report["candidates"] if each["kind"] == "addedColumn" and each["column"] == "kind"
    )
    assert (by_column["peakWriteUnits"], by_column["queriesPerKeyRead"]) == (120, 2)
    rerun = analyze(rows, "--write-ceiling", "100", schema=by_column["definition"])
    assert rerun["hotPartitions"][0]["peakWriteUnits"] == 120
    assert rerun["throttledRequests"] == by_column["throttledRequests"]

    bucket = report["candidates"][-1]
    assert (bucket["kind"], bucket["peakWriteUnits"], bucket["helps"]) == ("timeBucket", 240, False)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"id": "one", "kind": "same"}, "no column tried differs"),
        ({"id": "one", "kind": str}, "replace one another"),
        ({"op": "read"}, "Cache them"),
    ],
)
def test_it_says_when_no_key_helps(analyze, fields, reason):
    rows = steady(200, site="hot", **fields) + steady(1, site="cold", id="x", kind="y")
    report = analyze(rows, "--write-ceiling", "100", "--read-ceiling", "100")
    assert report["verdict"].startswith("No key change helps") and reason in report["verdict"]
    assert not any(each["recommended"] for each in report["candidates"])


def test_eventual_reads_cost_half(analyze):
    rows = steady(11, site="a", op="SELECT", size=8192)
    for level, units in {"LOCAL_QUORUM": 22, "LOCAL_ONE": 11}.items():
        assert analyze(rows, "--size-field", "size", "--consistency", level)["peakReadUnits"] == units


def test_rows_over_a_quota_fail_the_check(analyze):
    rows = steady(1, 3, site=lambda i: "k" * (2047 + i), id="x") + steady(1, 1, site="a", id="x", note="n" * 2**20)
    found = {
        each["quota"]: (each["rows"], each["firstLine"]) for each in analyze(rows, "--check", code=3)["violations"]
    }
    assert found == {"partition key bytes": (1, 3), "row bytes, with metadata": (1, 4)}


def test_spellings_of_one_key_are_one_partition(analyze):
    schema = "CREATE TABLE t (n int, day timestamp, PRIMARY KEY ((n, day)))"
    traffic = f"time,n,day\n{START},7,{START}\n{START},007,2026-03-01 13:00+01\n{START},7.0,{iso(START)}\n"
    [only] = analyze(traffic, schema=schema)["hotPartitions"]
    assert (only["key"], only["peakWriteUnits"]) == (["7", iso(START)], 3)


def test_a_hot_index_fails_a_cool_table(analyze):
    def key(*names):
        return [{"AttributeName": name, "KeyType": kind} for name, kind in zip(names, ("HASH", "RANGE"), strict=False)]

    table = {
        "TableName": "orders",
        "KeySchema": key("order", "line"),
        "GlobalSecondaryIndexes": [
            {"IndexName": "by-state", "KeySchema": key("state"), "Projection": {"ProjectionType": "KEYS_ONLY"}}
        ],
        "LocalSecondaryIndexes": [
            {"IndexName": "by-time", "KeySchema": key("order", "time"), "Projection": {"ProjectionType": "ALL"}}
        ],
    }
    rows = steady(300, order=str, line=1, state=lambda i: "open" if i % 2 else None, text="x" * 1500)
    report = analyze(rows, "--write-ceiling", "100", "--check", schema=json.dumps({"Table": table}), code=3)
    assert report["hotPartitions"][0]["peakWriteUnits"] == 2 + 2
    [index] = report["indexes"]
    assert [(each["key"], each["peakWriteUnits"]) for each in index["hotPartitions"]] == [(["open"], 150)]
    assert (index["candidates"][0]["column"], index["candidates"][0]["recommended"]) == ("order", True)

    by_flags = analyze(rows, "--key", "order,line", "--index", "by-state=state", schema=None)
    assert by_flags["indexes"][0]["hotPartitions"][0]["peakWriteUnits"] == 2 * 150


def test_keys_that_share_a_shard_add_up(analyze):
    rows = steady(3000, 1, user=lambda i: f"user-{i % 7}", size=100)
    report = analyze(rows, "--shards", "3", "--key-field", "user", "--size-field", "size", schema=None)
    expected = Counter(int(hashlib.md5(row["user"].encode()).hexdigest(), 16) * 3 >> 128 for row in rows)
    found = {int(each["key"][0][-3:]): each for each in report["shards"]["hotPartitions"]}
    assert {shard: each["peakWriteUnits"] for shard, each in found.items()} == expected
    assert {shard: each["peakBytes"] for shard, each in found.items()} == {s: n * 106 for s, n in expected.items()}
    assert report["partitionsOverCeiling"] == 0
    assert report["shards"]["verdict"].startswith("Split the hot shards")


ROWS = [(START + 37 * i, f"sïte {i % 3}", f"id{i}") for i in range(60)]


def table(separator=",", header=("time", "site", "id"), time=str, rows=ROWS, quote=""):
    lines = [header, *((time(t), site, name) for t, site, name in rows)]
    return "".join(separator.join(quote + cell + quote for cell in line) + "\n" for line in lines)


EXPORTS = {
    "semicolons": table(";", quote='"'),
    "tabs": table("\t"),
    "padded": table(" | "),
    "windows": "\ufeff" + table().replace("\n", "\r\n"),
    "blank rows": table().replace("\n", "\n\n,,\n"),
    "title": 'Export of "site" data, by time\nsep=,\n\n' + table(),
    "header case": table(header=("TIME", " Site", "Id")),
    "joined files": table(rows=ROWS[:9]) + table(rows=ROWS[9:]),
    "unsorted": table(rows=ROWS[::-1]),
    "iso": table(time=iso),
    "offset": table(time=lambda t: iso(t, timezone(timedelta(hours=-5.5))).replace("T", " ")),
    "epoch seconds": table(time=lambda t: f"{t / 1000:.3f}"),
    "epoch nanoseconds": table(time=lambda t: f"{t}000000"),
    "nested json": [{"at": {"time": t}, "id": name, "body": {"Site": site, "id": 0}} for t, site, name in ROWS],
}


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_gives_the_same_report_as_a_clean_file(analyze, export):
    clean, exported = (analyze(it, "--write-ceiling", "5") | {"notes": None} for it in (table(), EXPORTS[export]))
    assert clean["rows"] == len(ROWS) and clean["candidates"]
    if export == "nested json":
        assert "--field site=body.Site" in exported["blindSpots"].pop()
        assert exported["recommended"]["sinkFlags"][:2] == ["--column", "site=body.Site"]
        del exported["recommended"]["sinkFlags"][:2]
        exported["verdict"] = exported["verdict"].removesuffix(" What could not be checked may need more.")
    assert exported == clean


@pytest.mark.parametrize(
    ("traffic", "message"),
    [
        ("time,site\n\n01/02/2026 10:00,a\n", "line 3 of the traffic: '01/02/2026 10:00' in 'time' is not a time"),
        ("time,site\n12.5,a\n", "--time-unit"),
        (f"time,site\n{START},\n", "line 2 of the traffic: the partition key 'site' is empty"),
        (f"time,site\n{START},a,b\n", "3 cells under 2 headings"),
        (f'time,site\n{START},"a\n{START},b\n', "line 2 of the traffic: a quoted cell is never closed"),
        (f"time,site,op\n{START},a,scan\n", "'scan' in 'op' is neither read nor write"),
        (f"time,place\n{START},a\n", "no header that names 'site' and a time; line 1 is 'time,place'"),
        ([{"time": START, "place": "a"}], "no field for the partition key 'site'; its fields are time, place"),
        ([{"time": START, "a": {"site": 1}, "b": {"site": 2}}], "both 'a.site' and 'b.site'"),
        ('{"time":\n', "line 1 of the traffic: this is not one JSON object"),
        ('{"a":' * 100 + "1" + "}" * 100, "nested more than 64 deep"),
        (table().encode("utf-16"), "save it as UTF-8"),
        (table().encode("latin-1"), "line 2 of the traffic: the text is not UTF-8"),
        ("time,site\n", "no rows"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_traffic_is_refused_by_line_and_cause(run, traffic, message):
    assert message in run(traffic, code=2).stderr


def test_bad_rows_can_be_skipped_and_are_counted(analyze):
    report = analyze(table() + "Total,,60\n", "--skip-bad-rows")
    assert (report["rows"], report["skippedRows"]) == (60, 1)
    assert any("line 62" in note for note in report["notes"])


def test_keys_stay_text_in_the_page_and_the_terminal(run, tmp_path):
    key, column = "<img src=x onerror='alert(1)'>&amp;", "</pre><script>"
    schema = f'CREATE TABLE t (site text, "{column}" text, PRIMARY KEY (site, "{column}"))'
    rows = steady(20, site=key, **{column: str}) + steady(1, site="\x1b[2J", **{column: "x"})
    summary = run(rows, "--write-ceiling", "10", "--html", str(tmp_path / "page.html"), schema=schema).stdout

    tags, text = set(), []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), text.append
    parser.feed((tmp_path / "page.html").read_text())
    assert not tags & {"img", "script", "link", "a"}
    assert key in text and any(f'"{column}" text' in each for each in text)
    assert key.encode() in summary and b"\x1b" not in summary


def test_a_live_stream_is_sampled_across_a_split(tailrace, aws, name, tmp_path):
    aws.create_stream(name, shards=2)
    for i in range(60):
        if i == 30:
            aws.split(name, "shardId-000000000000")
        aws.put(name, json.dumps({"time": START + i, "site": f"site-{i % 2}", "id": i}).encode(), key=f"key-{i % 6}")

    def analyze(*arguments, **options):
        return json.loads(tailrace.run("keys", "analyze", "--stream", name, "--json", *arguments, **options).stdout)

    report = analyze()
    assert {each["key"][0]: each["requests"] for each in report["hotPartitions"]} == {f"key-{i}": 10 for i in range(6)}
    starts = {
        int(shard["HashKeyRange"]["StartingHashKey"]): shard["ShardId"]
        for shard in aws.client("kinesis").list_shards(StreamName=name)["Shards"]
        if "EndingSequenceNumber" not in shard["SequenceNumberRange"]
    }
    hashes = [int(hashlib.md5(f"key-{i % 6}".encode()).hexdigest(), 16) for i in range(60)]
    expected = Counter(starts[max(start for start in starts if start <= each)] for each in hashes)
    assert {each["key"][0]: each["requests"] for each in report["shards"]["hotPartitions"]} == expected

    (tmp_path / "table.cql").write_text(SCHEMA)
    as_rows = analyze("--schema", str(tmp_path / "table.cql"), "--from", "oldest", "--time-field", "time")
    assert [each["peakWriteUnits"] for each in as_rows["hotPartitions"]] == [30, 30]

    from_file = analyze("-", "--key-field", "site", stdin=table().encode())
    assert from_file["rows"] == len(ROWS) and from_file["shards"]["requests"] == len(ROWS)
    assert "has no record" in tailrace.run("keys", "analyze", "--stream", name, "--until", "2020-01-01", code=2).stderr


def test_the_library_example_reports_what_is_hot_at_ten_times_the_speed(tmp_path):
    traffic = tmp_path / "traffic.jsonl"
    traffic.write_text(json_lines(steady(200, 10, site="north", id=str)))
    command = [BUILD / "bin/example_analyze_keys", SCHEMA, traffic]
    report = subprocess.run(command, env=Aws().environment(), capture_output=True, text=True, check=True).stdout
    assert "1 partition of readings would go over the ceiling, throttling 50% of requests" in report


def test_the_library_example_samples_a_live_stream(aws, name):
    aws.create_stream(name)
    for _ in range(3):
        aws.put(name, b"data", key="customer-7")
    command = [BUILD / "bin/example_analyze_stream", name]
    report = subprocess.run(command, env=aws.environment(), capture_output=True, text=True, check=True).stdout
    assert "3 rows from" in report and "customer-7" in report and "shardId-000000000000" in report


@pytest.mark.parametrize("start", ["", "\ufeff"], ids=["plain", "byte-order mark"])
def test_a_schema_over_the_limit_is_refused_and_not_cut_short(run, start):
    schema = start + SCHEMA + " " * 2**22 + "DROP TABLE readings;"
    assert "the schema is larger than 4 MiB" in run(steady(1, site="north"), schema=schema, code=2).stderr
