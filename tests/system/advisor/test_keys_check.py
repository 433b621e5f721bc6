"""`tailrace keys analyze --check` passes only what it has seen."""

import json

import pytest

from harness.aws.environment import Aws
from harness.aws.proxy import Proxy, Reply
from harness.base.processes import Tailrace
from harness.source.backlog import Playlist

START = 1_772_366_400_000
TABLE = "CREATE TABLE k.t (site text, id int, PRIMARY KEY (site, id))"


@pytest.fixture
def check(tmp_path):
    """Returns the JSON report. A row that is text is sent as it is."""
    with Tailrace(Aws()) as tailrace:

        def run(rows, *flags, schema=None, code):
            if schema:
                (tmp_path / "schema").write_text(schema if isinstance(schema, str) else json.dumps(schema))
                flags += (f"--schema={tmp_path / 'schema'}",)
            traffic = "\n".join(row if isinstance(row, str) else json.dumps(row) for row in rows).encode()
            text = tailrace.run("keys", "analyze", "--check", *flags, stdin=traffic, code=code).stdout
            assert text.startswith(b"No partition would be throttled") == (code == 0)
            return json.loads(tailrace.run("keys", "analyze", "--json", *flags, stdin=traffic).stdout)

        yield run


def traffic(count, step_ms=2, site=None, **fields):
    return [{"time": START + n * step_ms, "site": site or f"s{n}", "id": n} | fields for n in range(count)]


def key(*names):
    return [{"AttributeName": name, "KeyType": kind} for name, kind in zip(names, ("HASH", "RANGE"), strict=False)]


def units(writes, reads=1):
    return {"ProvisionedThroughput": {"WriteCapacityUnits": writes, "ReadCapacityUnits": reads}}


def provisioned(writes):
    mode = f"'throughput_mode': 'PROVISIONED', 'read_capacity_units': 1, 'write_capacity_units': {writes}"
    return f"WITH CUSTOM_PROPERTIES = {{'capacity_mode': {{{mode}}}}}"


@pytest.mark.parametrize("index", ["g=stauts", "g=status,stauts"])
def test_an_index_that_no_row_reaches(check, index):
    rows = traffic(10, status="new")
    [spot] = check(rows, "--key=site", f"--index={index}", code=3)["blindSpots"]
    assert "'stauts'" in spot


def test_a_local_index_that_no_row_reaches_fails_and_a_sparse_one_passes(check):
    local = [{"IndexName": "l", "KeySchema": key("site", "due")}]
    schema = {"KeySchema": key("site", "id"), "LocalSecondaryIndexes": local}
    check(traffic(10), schema=schema, code=3)
    check(traffic(10) + traffic(1, due=1), schema=schema, code=0)


@pytest.mark.parametrize(
    ("good", "bad", "code"),
    [(traffic(1), 5000, 3), (traffic(990, 1, "hot"), 20, 3), (traffic(990), 20, 0)],
    ids=["nearly all", "enough to tip a partition", "a few"],
)
def test_skipped_rows(check, good, bad, code):
    assert check(good + ["{broken"] * bad, "--skip-bad-rows", schema=TABLE, code=code)["skippedRows"] == bad


SCALING = " AND AUTOSCALING_SETTINGS = {'provisioned_write_capacity_autoscaling_update': {'maximum_units': 600}}"
ON_DEMAND = "; ALTER TABLE k.t WITH CUSTOM_PROPERTIES = {'capacity_mode': {'throughput_mode': 'PAY_PER_REQUEST'}}"
INDEX = {"IndexName": "g", "KeySchema": key("id")}
CAPACITIES = {
    "keyspaces": (f"{TABLE} {provisioned(1)}", 3),
    "keyspaces, just enough": (f"{TABLE} {provisioned(500)}", 0),
    "lowered later": (f"{TABLE} {provisioned(500)}; ALTER TABLE k.t {provisioned(499)}", 3),
    "auto scaling": (f"{TABLE} {provisioned(1)}{SCALING}", 0),
    "on demand later": (f"{TABLE} {provisioned(1)}{ON_DEMAND}", 0),
    "dynamodb": ({"KeySchema": key("site")} | units(1), 3),
    "its index": ({"KeySchema": key("site"), "GlobalSecondaryIndexes": [INDEX | units(1)]} | units(500), 3),
    "described on demand": ({"Table": {"KeySchema": key("site")} | units(0, 0)}, 0),
    "on demand, capped": ({"KeySchema": key("site"), "OnDemandThroughput": {"MaxWriteRequestUnits": 100}}, 3),
}


@pytest.mark.parametrize("case", CAPACITIES)
def test_500_writes_a_second_against_the_capacity_of_the_schema(check, case):
    schema, code = CAPACITIES[case]
    check(traffic(1000), schema=schema, code=code)


def test_reads_against_the_capacity_of_the_schema(check):
    capacity = check(traffic(1000, op="read"), schema=f"{TABLE} {provisioned(500)}", code=3)["readCapacity"]
    assert (capacity["allowed"], capacity["exceedsAllowed"]) == (1, True)


def test_a_column_that_is_added_later_counts(check):
    rows = traffic(600, 1, "hot", body="x" * 3000)
    report = check(rows, schema=f"{TABLE}; ALTER TABLE k.t ADD body text;", code=3)
    assert report["throttledRequests"] == 600 - 1000 // 3


def test_a_large_field_beside_a_column_that_has_none(check):
    schema, rows = f"{TABLE}; ALTER TABLE k.t ADD payload text", traffic(10, body="x" * 3000)
    [spot] = check(rows, schema=schema, code=3)["blindSpots"]
    assert "payload" in spot and "'body'" in spot
    check(rows, "--field=payload=body", schema=schema, code=0)
    check(rows, schema=TABLE, code=0)


def test_fields_that_are_large_together_beside_a_column_that_is_only_ever_null(check):
    rows = traffic(10, payload=None, **{f"f{n}": "x" * 500 for n in range(6)})
    [spot] = check(rows, schema=f"{TABLE}; ALTER TABLE k.t ADD payload text", code=3)["blindSpots"]
    assert "payload" in spot


def test_a_nested_field_of_a_columns_name_is_weighed_and_has_to_be_named(check):
    schema = f"{TABLE}; ALTER TABLE k.t ADD body text"
    rows = traffic(1, body=None) + traffic(600, 1, "hot", p={"body": "x" * 3000})
    report = check(rows, schema=schema, code=3)
    assert report["throttledRequests"] == 600 - 1000 // 3
    assert "--field body=p.body" in report["blindSpots"][0]
    check(rows[:9], "--field=body=p.body", schema=schema, code=0)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (provisioned(1)[:-1], "braces"),
        (provisioned(1) + "}", "braces"),
        (provisioned(1).replace("'", "\u2019"), "straight quotes"),
        (provisioned(1).replace("write_capacity_units", "write_capacity_unit"), "no setting 'write_capacity_unit'"),
    ],
    ids=["open", "closed twice", "curly quotes", "misspelt"],
)
def test_capacity_that_cannot_be_read_is_refused(tmp_path, options, complaint):
    (tmp_path / "schema").write_text(f"{TABLE} {options};")
    with Tailrace(Aws()) as tailrace:
        rows = json.dumps(traffic(1)[0]).encode()
        assert (
            complaint in tailrace.run("keys", "analyze", f"--schema={tmp_path / 'schema'}", stdin=rows, code=2).stderr
        )


@pytest.mark.parametrize(
    "statement",
    [
        "ALTR TABLE k.t ADD body text",
        "ALTER TABLE k.tt ADD body text",
        "SOURCE 'more.cql'",
        "CREATE INDEX ON k.t (id)",
        "CREATE MATERIALIZED VIEW v AS SELECT * FROM k.t WHERE id IS NOT NULL PRIMARY KEY (id, site)",
    ],
)
def test_a_statement_that_cannot_be_applied(check, statement):
    [spot] = check(traffic(10), schema=f"{TABLE};\n{statement};", code=3)["blindSpots"]
    assert spot.startswith("Line 2") and statement[:20] in spot


def test_a_table_whose_name_differs_by_a_word_is_another_table(check):
    schema = "CREATE TABLE backup_run_progress (site text PRIMARY KEY); ALTER TABLE repair_run_progress ADD a int;"
    assert check(traffic(10), schema=schema, code=0)["blindSpots"] == []


def test_records_without_a_key_are_spread_over_the_shards(check):
    report = check(traffic(3000, 0, partitionKey=""), "--shards=4", code=0)
    assert [shard["peakWriteUnits"] for shard in report["shards"]["hotPartitions"]] == [750] * 4
    check(traffic(3000, 0, partitionKey=""), "--shards=2", code=3)


class AutoPlaylist(Playlist):
    def describe(self, request):
        summary = json.loads(super().describe(request).body)["StreamDescriptionSummary"]
        return Reply.of({"StreamDescriptionSummary": summary | {"RecordDistributionStrategy": "AUTO"}})


@pytest.mark.parametrize(("kind", "code"), [(Playlist, 3), (AutoPlaylist, 0)])
def test_a_hot_key_is_no_problem_on_a_live_stream_that_ignores_keys(kind, code):
    stream = kind([])
    stream.shards = 4
    rows = "\n".join(map(json.dumps, traffic(3000, 0, partitionKey="hot"))).encode()
    with Proxy(stream) as kinesis, Tailrace(Aws().but(kinesis=kinesis.url)) as tailrace:
        tailrace.run("keys", "analyze", "-", "--stream=s", "--check", stdin=rows, code=code)
