"""The advisor's verdict, costs and design, and whether they hold when the sink really writes."""

import datetime
import decimal
import json
import random
import uuid

import pytest

from harness.advisor.traffic import (
    START,
    by_key,
    create_request,
    create_table,
    index,
    json_lines,
    shard_function,
    steady,
)
from harness.aws.proxy import Proxy
from harness.aws.strict import Strict
from harness.source.backlog import Playlist

ORDERS = create_request("orders", "order", indexes=[index("by-state", "state")])


def test_there_is_one_verdict_for_the_table_and_its_indexes(analyze, run, tmp_path):
    rows = steady(1500, order=str, state="open")
    report = analyze(rows, schema=ORDERS)
    assert report["verdict"].startswith("Index by-state. Spread each key over 2 write shards, calculated from order")
    page = tmp_path / "page.html"
    text = run(rows, f"--html={page}", schema=ORDERS).stdout.decode()
    assert "No change is needed" not in text + page.read_text() + json.dumps(report)

    calm = steady(500, order=str, state="open")
    assert analyze(calm, schema=ORDERS)["verdict"] == (
        "No change is needed: the busiest partition peaks at 50% of the ceiling, in the index by-state."
    )
    assert analyze(calm, schema=ORDERS)["recommended"] is None
    small = create_request("orders", "order", indexes=[index("by-state", "state")], units=100)
    for rows, schema in [
        (calm, small),
        (steady(5, order=str), ORDERS),
        (steady(1, order="x" * 3000, state="a"), ORDERS),
    ]:
        report = analyze(rows, "--check", schema=schema, code=3)
        assert "No change is needed" not in report["verdict"]


def test_costs_follow_the_units_and_the_prices(analyze):
    writes = steady(1500, order=lambda i: f"{i:04}", state="open", note="n" * 990)
    rows = writes + steady(100, op="read", state="open")
    report = analyze(rows, schema=ORDERS)
    assert report["rowSizes"]["largest"]["bytes"] == 1024

    def cost(write_units, read_units, write_price=0.625):
        on_demand = 730 * 3600 * (write_units * write_price + read_units * 0.125) / 1e6
        return {"onDemand": on_demand, "provisioned": 730 * (write_units * 0.00065 + (read_units + 1) * 0.00013)}

    def figures(design):
        return pytest.approx({name: design["monthlyCost"][name] for name in ("onDemand", "provisioned")})

    assert figures(report) == cost(3000, 100)
    # The shard takes each item past a kilobyte, in the table too, and each read asks every shard.
    best = report["indexes"][0]["candidates"][0]
    assert figures(best) == figures(report["recommended"]).expected == cost(6000, 100 * best["shards"])
    assert all((each["monthlyCost"] is not None) == each["helps"] for each in report["indexes"][0]["candidates"])

    dearer = analyze(rows, "--price=Million_Write_Units=2", schema=ORDERS)
    assert dearer["prices"]["million-write-units"] == 2 and figures(dearer) == cost(3000, 100, write_price=2)
    stored = analyze(rows, schema={"Table": ORDERS | {"ItemCount": 2**20, "TableSizeBytes": 924 * 2**20}})
    assert stored["monthlyCost"]["storage"] == 0.25


@pytest.mark.parametrize("price", ["write-units=1", "million-write-units=-1", "million-write-units=1,5"])
def test_a_wrong_price_is_refused(run, price):
    assert "price" in run(steady(1, site="a"), f"--price={price}", code=2).stderr


VALUES = {
    "text": (lambda rng: "".join(rng.choices("aü€😀", k=rng.randrange(1, 20))), str),
    "tinyint": (lambda rng: rng.randrange(-128, 128), int),
    "int": (lambda rng: rng.randrange(-(2**31), 2**31), int),
    "bigint": (lambda rng: rng.randrange(-(2**63), 2**63), int),
    "varint": (lambda rng: rng.choice([1, -1]) * 2 ** rng.randrange(70) + rng.randrange(-1, 2), int),
    "uuid": (lambda rng: str(uuid.UUID(int=rng.getrandbits(128))), uuid.UUID),
    "timestamp": (lambda rng: START + rng.randrange(10**9), int),
    "date": (lambda rng: str(datetime.date(1960, 1, 1) + datetime.timedelta(rng.randrange(40_000))), str),
    "inet": (lambda rng: f"10.0.{rng.randrange(256)}.{rng.randrange(256)}", str),
    "double": (lambda rng: rng.random(), float),
    "N": (
        lambda rng: rng.choice([rng.randrange(-999, 999) * 10, rng.randrange(999) / 4]),
        lambda it: decimal.Decimal(it),
    ),
}


@pytest.mark.parametrize("kind", VALUES)
def test_the_python_gives_the_shard_that_the_sink_does(analyze, kind):
    rng, (draw, convert) = random.Random(kind), VALUES[kind]
    rows = steady(300, 1, site="hot", id=lambda _: draw(rng))
    schema = f"CREATE TABLE t (site text, id {kind}, PRIMARY KEY (site, id))"
    if kind == "N":
        schema = create_request("things", "site", "id", types={"id": "N"})
    design = analyze(rows, "--write-ceiling=60", "--time-field=time", schema=schema)["recommended"]
    shard_of = shard_function(design)

    # Each row is given a site of its own, so that the report shows its shard.
    flags = design["sinkFlags"]
    apart = [row | {"site": f"s{number}"} for number, row in enumerate(rows)]
    stored = analyze(apart, "--via-sink", *flags, "--top=1000", "--time-field=time", schema=design["schema"])
    expected = {f"{row['site']}{'#' if kind == 'N' else '/'}{shard_of(convert(row['id']))}" for row in apart}
    assert set(by_key(stored)) == expected


def test_names_stay_text_in_the_python_and_the_command(analyze, run):
    column = "id\nraise SystemExit\r'$(x)"
    rows = steady(30, site="hot", **{column: str})
    schema = create_request("things", "site", column)
    assert shard_function(analyze(rows, "--write-ceiling=10", schema=schema)["recommended"])("1") in range(99)
    assert r"""'\''$(x)'""" in run(rows, "--write-ceiling=10", schema=schema).stdout.decode()


def land(tailrace, aws, name, rows, *flags):
    """From a stream that is called `s`."""
    with Proxy(Playlist([json.dumps(row).encode() for row in rows], per_read=len(rows))) as kinesis:
        arguments = ["consume", "s", "--from=oldest", "--until-caught-up", f"--to=dynamodb://{name}", *flags]
        tailrace.run(*arguments, aws=aws.but(kinesis=kinesis.url), timeout=90)


def orders(count, rate):
    """Nine in ten are open. The sizes lie on both sides of one and of two kilobytes, with or without `_kinesis`."""
    rng = random.Random(count)
    return [
        {
            "time": START + i * 1000 // rate,
            "order": {"number": i},
            "state": "open" if rng.random() < 0.9 else "paid",
            "note": "n" * rng.randrange(400, 1900),
        }
        for i in range(count)
    ]


def test_following_the_advice_ends_the_throttling_of_a_hot_index(tailrace, aws, dynalite_url, name):
    """The partition ceiling is scaled down to what a local server can exceed."""
    ceiling, rows = 20, orders(120, rate=20)
    local = aws.but(dynamodb=dynalite_url)
    dynamodb = local.client("dynamodb")

    def create_and_land(request, flags):
        create_table(dynamodb, request)
        arguments = ["keys", "analyze", f"--schema=dynamodb://{request['TableName']}", "--json", "--stream=s", "-"]

        stdin = json_lines(rows).encode()
        printed = tailrace.run(*arguments, "--via-sink", *flags, f"--write-ceiling={ceiling}", stdin=stdin, aws=local)
        report = json.loads(printed.stdout)
        with Strict(local, partition_write_units=ceiling) as strict:
            land(tailrace, strict.aws, request["TableName"], rows, *flags)
        assert dynamodb.scan(TableName=request["TableName"], Select="COUNT")["Count"] == len(rows)
        for part, predicted in [("", report), ("/by-state", report["indexes"][0])]:
            charged = strict.consumed[request["TableName"] + part, "write"]
            assert predicted["totalWriteUnits"] == pytest.approx(charged, rel=0.05)
        return report, strict.throttled.total()

    today = create_request(name, "order", indexes=[index("by-state", "state", "time")], types={"time": "N"}, units=200)
    report, throttled = create_and_land(today, ["--key", "order=order.number"])
    assert throttled > 0 and report["indexes"][0]["partitionsOverCeiling"] == 1

    design = report["recommended"]
    report, throttled = create_and_land(json.loads(design["schema"]) | {"TableName": name + "-2"}, design["sinkFlags"])
    assert throttled == 0 and report["verdict"].startswith("No change is needed")
    shard_of, column = shard_function(design), design["sinkFlags"][design["sinkFlags"].index("--shard-by") + 1]
    for item in dynamodb.scan(TableName=name + "-2")["Items"]:
        [value] = item[column].values()
        assert item["state_shard"]["S"] == f"{item['state']['S']}#{shard_of(value)}"


@pytest.mark.parametrize(
    "flags",
    [[], ["--origin=compact"], ["--attribute=expires=@arrivalTime+30d"], ["--merge"], ["--target-bytes=1500"]],
    ids=str,
)
def test_via_sink_predicts_the_units_that_a_server_reports(tailrace, aws, dynalite_url, analyze, name, flags):
    rows, flags = orders(150, rate=50), ["--key=order=order.number", *flags]
    local = aws.but(dynamodb=dynalite_url)
    request = create_request(name, "order")
    create_table(local.client("dynamodb"), request)
    reported = []

    def count_units(call, forward):
        reply = forward(call)
        if call.operation in ("PutItem", "UpdateItem") and reply.status == 200:
            reported.append(json.loads(reply.body)["ConsumedCapacity"]["CapacityUnits"])
        return reply

    with Proxy(dynalite_url) as proxy:
        forward, proxy.forward = proxy.forward, lambda call: count_units(call, forward)
        land(tailrace, aws.but(dynamodb=proxy.url), name, rows, *flags)
    predicted = analyze(rows, "--via-sink", "--stream=s", "-", *flags, schema=request)
    assert predicted["totalWriteUnits"] == pytest.approx(sum(reported), rel=0.05)
    if len(flags) == 1:
        assert analyze(rows, "--field=order=order.number", schema=request)["totalWriteUnits"] < 0.9 * sum(reported)


@pytest.mark.parametrize(
    ("schema", "flags", "message"),
    [
        (ORDERS, ["--attribute=a=b"], "need --via-sink"),
        (ORDERS, ["--via-sink"], "the sink could not store the record: it has no field 'order'"),
        (ORDERS, ["--via-sink", "--key=order=id"], "has the type N in place of S"),
        (ORDERS, ["--via-sink", "--key=order=@shardId"], "the record's place in its stream"),
        (ORDERS, ["--via-sink", "--writes=5"], "not a table's items"),
        (None, ["--via-sink", "--shards=2"], "--via-sink is for a table"),
    ],
)
def test_via_sink_refuses_what_the_sink_would(run, schema, flags, message):
    assert message in run(steady(1, id="a", state=7), *flags, schema=schema, code=2).stderr


def replayed_under(analyze, design, rows, *flags):
    return analyze(rows, "--via-sink", *design["sinkFlags"], *flags, schema=design["schema"])


def test_a_hot_table_and_index_change_together(analyze):
    rows = steady(90, site={"name": "hot"}, id=str, Kind=lambda i: f"k{i % 2}", state="open", size=7)
    hot = index("by-state", "state", "size")
    schema = create_request("things", "pk", "id", indexes=[hot], local=[index("local", "pk", "kind")], units=50)
    flags = ["--write-ceiling=100", "--try=id"]
    design = analyze(rows, "--field=pk=site.name", *flags, schema=schema)["recommended"]
    assert any("each record must bring its own field state_shard" in step for step in design["steps"])

    shard_of = shard_function(design, "shard_of_2")
    rows = [row | {"state_shard": f"open#{shard_of(row['id'])}"} for row in rows]
    report = replayed_under(analyze, design, rows, *flags)
    assert report["verdict"].startswith("No change is needed") and report["indexes"][0]["requests"] == len(rows)


def flag(design, name):
    return design["sinkFlags"][design["sinkFlags"].index(name) + 1]


def test_a_column_that_changes_is_not_put_in_an_indexs_key(analyze):
    rows = steady(318, 4, order=lambda i: str(i % 318), state="open", kind=lambda i: "abcd"[(i // 318 + i) % 4])
    report = analyze(rows, "--write-ceiling=100", schema=ORDERS)
    assert "kind" not in {each["column"] for each in report["indexes"][0]["candidates"]}
    assert not replayed_under(analyze, report["recommended"], rows, "--write-ceiling=100")["problem"]


def test_the_table_rate_goes_by_the_worst_stretch_of_the_writes(analyze):
    unindexed = steady(500, 1, order=lambda i: f"u{i}")
    rows = unindexed + [row | {"time": row["time"] + 1000} for row in steady(120, 10, order=str, state="open")]
    design = analyze(rows, "--write-ceiling=100", schema=ORDERS)["recommended"]
    assert 1700 / 11 < int(flag(design, "--table-rate")) <= 90 * int(flag(design, "--write-shards"))

    rows = steady(50, order=str, state=lambda i: f"s{i % 50}") + steady(900, op="read", state="s1")
    design = analyze(
        rows,
        "--read-ceiling=300",
        schema=create_request("orders", "order", indexes=ORDERS["GlobalSecondaryIndexes"], units=100),
    )["recommended"]
    assert flag(design, "--table-rate") == "100"


@pytest.mark.parametrize("today", ["--shard-by=id", "--shard-by=@random", "--shard-by=kind"])
@pytest.mark.parametrize(
    "schema",
    [
        create_request("things", "site_shard", "id"),
        "CREATE TABLE t (site text, shard int, id text, kind text, PRIMARY KEY ((shard, site), id))",
    ],
    ids=["dynamodb", "keyspaces"],
)
def test_too_few_shards_are_replaced_by_one_number(analyze, schema, today):
    rows = steady(250, site="a", id=str, kind="same") + steady(20, op="read", site="a")
    report = analyze(rows, "--via-sink", "--write-shards=2", today, "--write-ceiling=100", schema=schema)
    design, best = report["recommended"], report["candidates"][0]
    assert f"over {flag(design, '--write-shards')} write shards" in report["verdict"]
    after = replayed_under(analyze, design, rows, "--write-ceiling=100")
    assert after["hotPartitions"][0]["peakWriteUnits"] == best["peakWriteUnits"] <= 80
    assert after["monthlyCost"] == pytest.approx(design["monthlyCost"])
    assert set(by_key(after, "peakReadUnits").values()) == {20} and after["rows"] == len(rows)


def test_other_shards_must_be_better_than_todays_and_keep_the_rows(analyze):
    flags = ["--via-sink", "--write-shards=50", "--shard-by=id", "--write-ceiling=100"]
    one_hot_row = steady(90, site="a", id="hot") + steady(25, site="a", id=str)
    assert analyze(one_hot_row, *flags, schema=create_request("things", "site_shard", "id"))["recommended"] is None

    shared = create_request("things", "site_shard", "id", indexes=[index("by-at", "site_shard", "at")])
    rewritten = steady(200, site="a", id=lambda i: str(i % 100), at=str)
    flags = ["--via-sink", "--write-shards=5", "--shard-by=id", "--write-ceiling=70"]
    report = analyze(rewritten, *flags, schema=shared)
    assert report["recommended"] is None and "the same write shards as things" in report["verdict"]


def test_a_read_of_another_index_meets_no_shards(analyze):
    schema = create_request("things", "id", indexes=[index("by-customer", "customer"), index("all", "every")])
    rows = steady(1, id=str, customer="c") + steady(50, op="read", customer="c")
    flags = ["--attribute=every=@const:ALL", "--write-shards=10", "--shard-by=id", "--shard-column=every"]
    assert analyze(rows, "--via-sink", *flags, schema=schema)["indexes"][0]["peakReadUnits"] == 50


def test_a_read_of_one_item_goes_to_its_shard(analyze):
    rows = steady(1, 1, site="a", id="7") + steady(5, 1, op="read", site="a", id="7")
    flags = ["--via-sink", "--key=PK=SITE#{site}", "--write-shards=50", "--shard-by=id"]
    [only] = analyze(rows, *flags, schema=create_request("things", "PK", "id"))["hotPartitions"]
    assert (only["totalWriteUnits"], only["totalReadUnits"]) == (1, 5)


@pytest.mark.parametrize(
    ("schema", "fields", "flags"),
    [
        (create_request("things", "PK", "SK", indexes=[index("inverted", "SK", "PK")]), {"pk": 7, "sk": str}, []),
        (create_request("things", "site", "id"), {"site": "a", "at": lambda i: [i, 0]}, ["--field=id=at[0]"]),
        (
            create_request("things", "site", "id", indexes=[index("by-size", "size")]),
            {"site": "a", "id": str, "size": lambda i: i or "0"},
            [],
        ),
    ],
    ids=["inverted index", "array", "mixed types"],
)
def test_the_flags_fill_every_key(analyze, schema, fields, flags):
    rows = steady(100, **fields)
    design = analyze(rows, *flags, "--write-ceiling=40", schema=schema)["recommended"]
    after = replayed_under(analyze, design, rows, "--write-ceiling=40")
    assert not after["problem"] and all(each["requests"] == len(rows) for each in after["indexes"])


def test_a_key_that_the_sink_made_is_not_paid_for_twice(analyze):
    rows, schema = (
        steady(150, site="a" * 40, id=lambda i: f"{i:03}", note="n" * 490),
        create_request("things", "PK", "id"),
    )
    report = analyze(rows, "--via-sink", "--key=PK=SITE#{site}", "--write-ceiling=100", schema=schema)
    assert 1024 - 40 < report["rowSizes"]["largest"]["bytes"] <= 1024 - 8
    after = replayed_under(analyze, report["recommended"], rows, "--write-ceiling=100")
    assert after["monthlyCost"] == report["recommended"]["monthlyCost"] == report["monthlyCost"]


def test_the_new_schema_provisions_the_peak_and_not_auto_scalings_maximum(analyze):
    target = {
        "ResourceId": "table/things",
        "ScalableDimension": "dynamodb:table:WriteCapacityUnits",
        "MaxCapacity": 40000,
    }
    resources = {
        "Things": {"Type": "AWS::DynamoDB::Table", "Properties": create_request("things", "site", "id", units=5)},
        "Scaling": {"Type": "AWS::ApplicationAutoScaling::ScalableTarget", "Properties": target},
    }
    design = analyze(steady(1500, site="a", id=str), schema={"Resources": resources})["recommended"]
    assert json.loads(design["schema"])["ProvisionedThroughput"] == {"ReadCapacityUnits": 5, "WriteCapacityUnits": 1500}


def test_a_capacity_that_the_schema_lacks_is_not_made_up(analyze):
    schema = create_request("orders", "order", units=5000) | {"GlobalSecondaryIndexes": [index("by-state", "state")]}
    report = analyze(steady(1500, order=str, state="open"), schema=schema)
    assert "ProvisionedThroughput" not in json.loads(report["schema"])["GlobalSecondaryIndexes"][0]
    assert "by-state has no capacity" in report["notes"][0]
    [advised] = json.loads(report["recommended"]["schema"])["GlobalSecondaryIndexes"]
    assert advised["ProvisionedThroughput"]["WriteCapacityUnits"] == 1500


def test_a_keyspaces_table_gets_the_capacity_that_it_needs(analyze):
    mode = "{'throughput_mode': 'PROVISIONED', 'read_capacity_units': 20, 'write_capacity_units': 20}"
    schema = f"CREATE TABLE t (site text PRIMARY KEY) WITH CUSTOM_PROPERTIES = {{'capacity_mode': {mode}}}"
    rows = steady(100, site=str)
    design = analyze(rows, schema=schema)["recommended"]
    assert analyze(rows, "--check", schema=design["schema"])["writeCapacity"]["allowed"] == 100
    assert "no room to catch up" in design["steps"][-1]


@pytest.mark.parametrize("shards", [1, 2, 4])
def test_a_streams_new_keys_are_checked_against_its_shards(analyze, shards):
    flags = [f"--shards={shards}", "--key-field=site", "--write-ceiling=100"]
    for site in "abcdef":
        rows = steady(150, site=site, id=str)
        design = analyze(rows, *flags, schema=None)["recommended"]
        shard_of = shard_function(design)
        after = analyze([row | {"site": f"{site}#{shard_of(row['id'])}"} for row in rows], *flags, schema=None)
        assert after["problem"] == (len(design["steps"]) == 2)


def test_a_merge_is_charged_for_all_that_its_row_has_gathered(tailrace, aws, dynalite_url, analyze, name):
    rows = [{"time": START + i, "order": str(i % 20), "state": "open", f"part{i // 20}": "n" * 600} for i in range(80)]
    request, local = (
        create_request(name, "order", indexes=[index("by-state", "state")], units=9000),
        aws.but(dynamodb=dynalite_url),
    )
    create_table(local.client("dynamodb"), request)
    with Strict(local) as strict:
        land(tailrace, strict.aws, name, rows, "--merge")
    report = analyze(rows, "--via-sink", "--merge", "--stream=s", "-", schema=request)
    assert report["totalWriteUnits"] == pytest.approx(strict.consumed[name, "write"], rel=0.05)
    assert report["indexes"][0]["totalWriteUnits"] == pytest.approx(
        strict.consumed[f"{name}/by-state", "write"], rel=0.05
    )


def test_a_key_of_several_attributes_is_one_partition(analyze):
    schema = create_request("things", "id", indexes=[index("pair", "tenant", "region")])
    schema["GlobalSecondaryIndexes"][0]["KeySchema"][1]["KeyType"] = "HASH"
    rows = steady(300, id=str, tenant=lambda i: f"t{i % 2}", region=lambda i: "eu" if i % 3 else None)
    report = analyze(rows, "--write-ceiling=80", schema=schema)
    assert by_key(report["indexes"][0], "peakWriteUnits") == {"t0/eu": 100, "t1/eu": 100}
    after = replayed_under(analyze, report["recommended"], rows, "--write-ceiling=80")
    assert after["indexes"][0]["partitionKey"] == ["tenant", "region_shard"] and not after["problem"]


def test_an_added_column_becomes_a_template_for_the_sink(analyze):
    rows = steady(100, site="hot", id=str, kind=lambda i: "abc"[i % 3])
    flags = ["--write-ceiling=45", "--try=kind", "--via-sink", "--key=PK=SITE#{site}"]
    design = analyze(rows, *flags, schema=create_request("things", "PK", "id"))["recommended"]
    after = replayed_under(analyze, design, rows, "--write-ceiling=45")
    assert set(by_key(after)) == {"SITE#hot#a", "SITE#hot#b", "SITE#hot#c"} and not after["problem"]
