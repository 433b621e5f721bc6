"""The advisor on what a table holds: an export, a scan, or rows without times."""

import gzip
import json
import subprocess
import time

import pytest

from harness.advisor.traffic import START, by_key, create_request, create_table, index, json_lines, typed
from harness.aws.proxy import Proxy
from harness.aws.strict import units
from harness.base.processes import BUILD

ORDERS = create_request("orders", "customer", "id", indexes=[index("by-state", "state", projection="KEYS_ONLY")])
PLAIN = create_request("orders", "customer", "id")
# The customer `big` has half of them, and a third have no state.
ITEMS = [
    {"customer": "big" if i % 2 else f"c{i}", "id": f"{i:04}", "note": "n" * 100}
    | ({"state": "open" if i % 5 else "paid"} if i % 3 else {})
    for i in range(600)
]


def exported(items):
    return [{"Item": typed(item)} for item in items]


def write_export(folder, items, promised=None, **summary):
    (folder / "data").mkdir(parents=True)
    for part in range(3):
        (folder / f"data/{part}.json.gz").write_bytes(gzip.compress(json_lines(exported(items[part::3])).encode()))
    (folder / "data/empty.json.gz").write_bytes(gzip.compress(b""))
    (folder / "manifest-summary.json").write_text(json.dumps({"itemCount": promised or len(items)} | summary))
    for name in ("_started", "manifest-files.json", "manifest-files.md5", "manifest-summary.md5"):
        (folder / name).write_text("not items")


def test_an_export_shows_its_largest_partitions_and_keys_with_few_values(analyze, run, tmp_path):
    write_export(tmp_path / "AWSDynamoDB/01", ITEMS)
    report = analyze("", str(tmp_path / "AWSDynamoDB"), "--check", schema=ORDERS, code=3)
    assert (report["rates"], report["start"], report["monthlyCost"], report["hotPartitions"]) == (
        "none",
        None,
        None,
        [],
    )

    sizes = [(item["customer"], units.item_bytes(typed(item))) for item in ITEMS]
    largest, total = sum(size for key, size in sizes if key == "big"), sum(size for _, size in sizes)
    table = report["contents"]
    assert table["largestPartitions"][0] == {"key": ["big"], "items": 300, "bytes": largest}
    assert (table["items"], table["bytes"], table["partitions"], table["hasFewValues"]) == (600, total, 301, False)
    assert (table["largestShare"], table["writesAtCeiling"]) == (pytest.approx(largest / total), 2000)
    each = [largest] + [size for key, size in sizes if key != "big"]
    assert table["gini"] == pytest.approx(sum(abs(a - b) for a in each for b in each) / (2 * len(each) * total))

    by_state = report["indexes"][0]["contents"]
    assert [(each["key"], each["items"]) for each in by_state["largestPartitions"]] == [(["open"], 320), (["paid"], 80)]
    assert report["warnings"] == [
        "The key of the index by-state has only 2 values. If writes are spread as the items are, 1,875 a second fill a "
        "partition."
    ]
    assert "No change is needed" not in report["verdict"] and "--writes" in report["verdict"]
    text = run("", str(tmp_path / "AWSDynamoDB/01/manifest-summary.json"), schema=ORDERS).stdout.decode()
    assert "600 items, which have no times" in text and "1970" not in text


def test_an_export_is_checked_against_its_manifest(analyze, run, tmp_path):
    write_export(tmp_path / "all/01", ITEMS, promised=900)
    assert analyze("", str(tmp_path / "all"), schema=PLAIN)["blindSpots"] == [
        "The export's manifest counts 900 items, but 600 were read."
    ]
    write_export(tmp_path / "all/02", ITEMS)
    assert "holds several exports" in run("", str(tmp_path / "all"), schema=PLAIN, code=2).stderr
    assert "Amazon Ion" in run('$ion_1_0 {Item:{customer:"a"}}\n', schema=PLAIN, code=2).stderr


def test_an_incremental_export_is_traffic_with_gaps(analyze, tmp_path):
    lines = [
        {"Metadata": {"WriteTimestampMicros": {"N": f"{START}000"}}, "Keys": typed(item), "NewImage": typed(item)}
        for item in ITEMS
    ]
    for folder in ("01", "data"):
        (tmp_path / folder).mkdir()
    for name in ("own", "another"):
        (tmp_path / f"data/{name}.json.gz").write_bytes(gzip.compress(json_lines(lines).encode()))
    (tmp_path / "01/manifest-summary.json").write_text('{"exportType": "INCREMENTAL_EXPORT", "itemCount": 600}')
    (tmp_path / "01/manifest-files.json").write_text('{"dataFileS3Key": "x/AWSDynamoDB/data/own.json.gz"}\r\n')
    report = analyze("", str(tmp_path / "01"), schema=PLAIN)
    assert report["hotPartitions"][0]["peakWriteUnits"] == 300 and "only the last write" in report["blindSpots"][0]


def test_items_with_a_time_of_their_own_can_be_replayed(analyze, tmp_path):
    write_export(tmp_path / "01", [item | {"placed": START + 10 * number} for number, item in enumerate(ITEMS)])
    report = analyze("", str(tmp_path / "01"), "--time-field=placed", "--check", schema=PLAIN)
    assert report["hotPartitions"][0]["peakWriteUnits"] == 50
    beside_a_log = analyze([{"at": START, "customer": "a"}], "-", str(tmp_path / "01"), "--time-field=at", schema=PLAIN)
    assert (beside_a_log["requests"], beside_a_log["contents"]["items"]) == (1, 600)


def test_items_that_the_design_could_not_hold_are_not_passed(analyze):
    items = exported(ITEMS)
    assert analyze(items, "--key=customer,ID", schema=None)["blindSpots"] == ["No item has the table's sort key, 'ID'."]
    assert analyze(items, "--key=customer", schema=None)["warnings"] == [
        "Items that have the primary key of another, and would replace it: 299."
    ]
    one_more = exported({"customer": "a", "id": str(i % 5000)} for i in range(5001))
    assert analyze(one_more, schema=PLAIN)["warnings"][0].endswith("would replace it: 1.")
    long_key = exported([{"customer": "c" * 3000, "id": "1"}])
    [violation] = analyze([*long_key, {"time": START, "customer": "a"}], schema=PLAIN)["violations"]
    assert violation["quota"] == "partition key bytes"


def test_a_scans_reply_may_be_long_or_partial(analyze):
    items = [typed({"customer": str(i), "id": "1", "note": "n" * 200_000}) for i in range(100)]
    report = analyze(
        json.dumps({"Items": items, "Count": 1, "ScannedCount": 1, "NextToken": "x"}, indent=4), schema=PLAIN
    )
    assert (report["rows"], report["blindSpots"]) == (100, ["The scan's last page says that more items follow."])
    pages = [{"Items": [typed(item)], "ScannedCount": 1, "LastEvaluatedKey": None} for item in ITEMS[:2]]
    pages[1]["LastEvaluatedKey"] = typed(ITEMS[1])
    assert analyze(pages, schema=PLAIN)["blindSpots"] == []


def spreadsheet(items):
    rows = [["Customer", "ID", "Note", "State"], *([*item.values(), ""][:4] for item in items)]
    return "\ufeffcustomer;;;\r\n;;;\r\n" + "".join(";".join(row) + "\r\n" for row in rows)


@pytest.mark.parametrize(
    ("form", "flags"),
    [
        (lambda items: json.dumps({"Items": list(map(typed, items)), "Count": 1, "ScannedCount": 1}, indent=4), []),
        (lambda items: list(map(typed, items)), []),
        (lambda items: "\ufeff" + json_lines(exported(items)).replace("\n", "\r\n"), []),
        (list, ["--format=items"]),
        (spreadsheet, ["--format=items"]),
    ],
    ids=["aws dynamodb scan", "typed", "windows", "plain", "spreadsheet"],
)
def test_each_form_of_the_items_gives_the_same_contents(analyze, form, flags):
    items = [item | {"id": "o" + item["id"]} for item in ITEMS]
    clean, other = analyze(exported(items), schema=ORDERS), analyze(form(items), *flags, schema=ORDERS)
    assert (other["contents"], other["indexes"]) == (clean["contents"], clean["indexes"])


def test_items_near_the_limit_are_named(analyze):
    large = [{"customer": "c", "id": str(size), "note": "n" * size} for size in (320_000, 330_000, 400_000)]
    chunk = {"customer": "~tailrace#1", "id": "0", "_tailrace_part": "1", "note": "n" * 350_000}
    report = analyze(exported([*large, chunk]), "--check", schema=PLAIN, code=3)
    assert report["itemsNearLimit"] == 2
    assert [(each["key"], each["bytes"]) for each in report["largestItems"]] == [
        (["c", item["id"]], units.item_bytes(typed(item))) for item in large[:0:-1]
    ]


def test_an_item_collection_near_10_gb_counts_its_local_index(analyze):
    rows = "customer,id,day,size\n" + "".join(
        f"{key},{i},1,150000\n" for key in "ab" for i in range(29_000 + (key == "a"))
    )
    rows = rows.replace("b,28", "c,28")
    flags = ["--format=items", "--size-field=size"]
    local = create_request("orders", "customer", "id", local=[index("by-day", "customer", "day")])
    report = analyze(rows, *flags, schema=local)
    assert report["contents"]["largestPartitions"][0]["bytes"] == 29_001 * (2 * 150_000 + 100)
    assert [each for each in report["warnings"] if "10 GB" in each] == [
        "The item collection a holds 8.1 GB. With a local index, writes that take one past 10 GB are refused."
    ]
    assert not any(
        "10 GB" in each for each in analyze(rows.replace("150000", "300000"), *flags, schema=PLAIN)["warnings"]
    )


def test_a_rate_is_spread_as_the_items_are_and_called_an_assumption(analyze, run):
    report = analyze(exported(ITEMS), "--writes=3000", "--reads=500", "--check", schema=ORDERS, code=3)
    assert (report["rates"], report["peakWriteUnits"], report["peakReadUnits"]) == ("assumed", 3000, 500)
    assert (by_key(report, "peakWriteUnits")["big"], by_key(report, "peakReadUnits")["big"]) == (1500, 250)
    assert by_key(report["indexes"][0], "peakWriteUnits") == {"open": 1600, "paid": 400}
    assert report["assumptions"][0].startswith("The rates are an assumption: 3,000 writes and 500 reads")
    assert (report["candidates"][0]["column"], report["candidates"][0]["recommended"]) == ("id", True)
    assert report["warnings"] == [] and report["monthlyCost"]["storage"] > 0

    text = run(ITEMS, "--writes=0.5", "--reads=0", "--check", schema=ORDERS).stdout.decode()
    assert text.startswith("No partition would be throttled at the assumed rates.") and "1970" not in text
    record = {"dynamodb": {"ApproximateCreationDateTime": START, "Keys": typed(ITEMS[0])}}
    for timed in (record, ITEMS[0] | {"time": START}):
        assert "need not be assumed" in run([timed], "--writes=5", "--skip-bad-rows", schema=PLAIN, code=2).stderr


@pytest.fixture
def filled(aws, dynalite_url, name):
    """A table on the server that reports true capacity."""
    through = aws.but(dynamodb=dynalite_url)
    dynamodb = through.client("dynamodb")
    create_table(dynamodb, ORDERS | {"TableName": name})
    for start in range(0, len(ITEMS), 25):
        dynamodb.batch_write_item(RequestItems={name: [{"PutRequest": each} for each in exported(ITEMS[start:][:25])]})
    return through


def test_a_scan_shows_what_an_export_does_and_keeps_to_its_rate(tailrace, analyze, filled, name):
    def scan(*arguments, code=0):
        return tailrace.run("keys", "analyze", "--json", *arguments, aws=filled.but(dynamodb=proxy.url), code=code)

    with Proxy(filled.dynamodb) as proxy:
        started = time.monotonic()
        report = json.loads(scan(f"--schema=dynamodb://{name}", "--scan", "--read-rate=4").stdout)
        elapsed = time.monotonic() - started
        scans = [call.json for call in proxy.calls if call.operation == "Scan"]
        clean = analyze(exported(ITEMS), schema=ORDERS)
        assert (report["contents"], report["indexes"]) == (clean["contents"], clean["indexes"])
        # Every page but the last is paid for by a pause, and none has much more than a second's units.
        assert elapsed >= (report["contents"]["bytes"] / 8192 - 5) / 4
        assert len(scans) >= 3 and not any(each.get("ConsistentRead") for each in scans)

        other_key = json.loads(scan(f"dynamodb://{name}", "--scan", "--scan-limit=70", "--key=id").stdout)
        assert other_key["contents"]["partitions"] == 70 and "ended after 70 items" in other_key["blindSpots"][0]
        proxy.calls.clear()
        assert "give --scan" in scan(f"dynamodb://{name}", code=2).stderr and not proxy.calls
        assert "does not exist" in scan("--schema=dynamodb://absent", "--scan", code=1).stderr


def test_the_library_example_scans_a_live_table(filled, name):
    command = [BUILD / "bin/example_analyze_table", name]
    report = subprocess.run(command, env=filled.environment(), capture_output=True, text=True, check=True).stdout
    assert report.startswith(f"Table {name}. Spread each key over") and "Index by-state." in report
