"""Keys, index keys and the TTL of a DynamoDB sink, in a table that holds several kinds of item."""

import json

import pytest

from harness.aws.proxy import Proxy
from harness.base.waiting import wait_for
from harness.source.backlog import Playlist
from harness.tables.items import create_table, global_index

SECONDS = 4_102_444_800


@pytest.fixture
def dynamodb(aws):
    return aws.client("dynamodb")


def expire_by(dynamodb, name, attribute):
    dynamodb.update_time_to_live(TableName=name, TimeToLiveSpecification={"Enabled": True, "AttributeName": attribute})


def in_index(dynamodb, name, index):
    return sorted(row["id"]["S"] for row in dynamodb.scan(TableName=name, IndexName=index)["Items"])


def test_templates_fill_the_keys_of_the_table_and_of_an_index(aws, name, land):
    index, types = global_index("GSI1PK", "GSI1SK"), {"GSI1PK": "S", "GSI1SK": "N"}
    create_table(aws, name, {"PK": {"S": ""}, "SK": {"S": ""}}, types=types, GlobalSecondaryIndexes=[index])
    record = {"p": {"net": "uw", "time": 1517363399650, "mag": "2.5"}, "xy": [-122.5, 46], "kind": "mine"}
    sources = ["GSI1PK=DAY#{p.time|date}", "GSI1SK=p.mag", "lat=xy[1]", "kind=@const:quake", "raw={{{p.net}}}"]
    flags = ["--key=PK=NET#{p.net}", "--key=SK=@const:LATEST", *(f"--attribute={each}" for each in sources)]
    log, [row] = land([record], *flags)
    assert row.pop("_kinesis")["M"]["displaced"] == {"M": {"kind": {"S": "mine"}}}
    assert row.pop("p") and row.pop("xy")
    assert row == {
        "PK": {"S": "NET#uw"},
        "SK": {"S": "LATEST"},
        "GSI1PK": {"S": "DAY#2018-01-31"},
        "GSI1SK": {"N": "2.5"},
        "lat": {"N": "46"},
        "kind": {"S": "quake"},
        "raw": {"S": "{uw}"},
    }
    assert "no record so far" not in log


@pytest.mark.parametrize("flags", [[], ["--merge"], ["--attribute=coupon=coupon"]], ids=str)
def test_a_null_or_empty_index_key_leaves_the_row_out_of_the_index_only(aws, dynamodb, name, land, flags):
    indexes, types = [global_index("coupon"), global_index("tag")], {"coupon": "S", "tag": "S"}
    create_table(aws, name, {"id": {"S": ""}}, types=types, GlobalSecondaryIndexes=indexes)
    records = [{"id": each, "coupon": "X"} for each in "abc"]
    records += [{"id": "b", "coupon": None}, {"id": "c", "coupon": ""}, {"id": "d"}, {"id": "e", "coupon": None}]
    _, rows = land(records, "--attribute=tag=COUPON#{coupon}", *flags)
    assert sorted(row["id"]["S"] for row in rows) == list("abcde")
    assert in_index(dynamodb, name, "coupon") == in_index(dynamodb, name, "tag") == ["a"]


def test_an_index_that_is_added_during_a_run_refuses_no_null(tailrace, aws, dynamodb, name):
    create_table(aws, name, {"id": {"S": ""}})
    aws.create_stream(name)
    aws.put(name, json.dumps({"id": "a", "coupon": "X"}))
    tailrace.start("consume", name, "--from=oldest", f"--to=dynamodb://{name}")
    wait_for("the first row", lambda: dynamodb.scan(TableName=name)["Count"] == 1)
    dynamodb.update_table(
        TableName=name,
        AttributeDefinitions=[{"AttributeName": each, "AttributeType": "S"} for each in ("id", "coupon")],
        GlobalSecondaryIndexUpdates=[{"Create": global_index("coupon")}],
    )
    aws.put(name, json.dumps({"id": "b", "coupon": None}))
    wait_for("the second row", lambda: dynamodb.scan(TableName=name)["Count"] == 2)


def test_an_index_key_of_another_type_is_converted_when_asked(aws, name, land):
    create_table(aws, name, {"id": {"S": ""}}, types={"zip": "S"}, GlobalSecondaryIndexes=[global_index("zip")])
    log, rows = land([{"id": "a", "zip": 10115}], "--set=maxHandlerAttempts=1", code=1)
    assert rows == [] and "--attribute zip=zip" in log
    _, [row] = land([{"id": "a", "zip": 10115}], "--attribute=zip=zip")
    assert row["zip"] == {"S": "10115"}


@pytest.mark.parametrize(
    ("source", "value", "flags"),
    [
        ("until", SECONDS, []),
        ("until", SECONDS * 1000 + 999, []),
        ("{until}", "2100-01-01T01:00:00+01:00", []),
        ("until+2w", (SECONDS - 14 * 86_400) * 1000, []),
        ("until", SECONDS // 86_400, ["--time-unit=expires=d"]),
    ],
)
def test_the_ttl_ends_as_epoch_seconds(aws, dynamodb, name, land, source, value, flags):
    create_table(aws, name, {"id": {"S": ""}})
    expire_by(dynamodb, name, "expires")
    _, rows = land([{"id": "a", "until": value}, {"id": "b", "until": None}], f"--attribute=expires={source}", *flags)
    assert {row["id"]["S"]: row.get("expires") for row in rows} == {"a": {"N": str(SECONDS)}, "b": None}


def test_a_time_after_arrival_is_in_seconds_before_the_ttl_is_turned_on(aws, name, land):
    create_table(aws, name, {"id": {"S": ""}})
    _, [row] = land([{"id": "a"}], "--attribute=expires=@arrivalTime+30d")
    arrived = int(row["_kinesis"]["M"]["approximateArrivalTimestamp"]["N"])
    assert row["expires"] == {"N": str(arrived // 1000 + 30 * 86_400)}


def test_a_ttl_that_would_never_expire_and_a_misspelt_field_are_told_of(aws, dynamodb, name, land):
    create_table(aws, name, {"id": {"S": ""}})
    expire_by(dynamodb, name, "expires")
    log, [row] = land([{"id": "a", "expires": SECONDS * 1000}], "--attribute=x={typo}", "--attribute=y={rare?}")
    assert row["expires"] == {"N": str(SECONDS * 1000)}
    assert "--attribute expires=expires" in log and "has had 'typo'" in log and "'rare'" not in log


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--attribute=expires=@position"], "is the table's TTL"),
        (["--attribute=expires=until|iso"], "is the table's TTL"),
        (["--attribute=_kinesis=a"], "is reserved"),
        (["--attribute=a=A#{b"], "put each field between"),
        (["--attribute=a=b", "--attribute=a=c"], "two sources"),
        (["--attribute=id=a", "--key=id=b"], "both as a key and as an attribute"),
        (["--time-unit=a=s"], "no source that reads a time"),
        (["--write-shards=4"], "nothing chooses the shard"),
        (["--write-shards=4", "--shard-by=id"], "would spread nothing"),
        (["--write-shards=4", "--shard-by=n", "--shard-column=other"], "cannot hold a write shard"),
        (["--write-shards=4", "--shard-by=@random", "--merge"], "would scatter"),
    ],
    ids=str,
)
def test_flags_that_do_not_suit_the_table_are_refused(aws, dynamodb, name, land, flags, message):
    create_table(aws, name, {"id": {"S": ""}})
    expire_by(dynamodb, name, "expires")
    log, rows = land([{"id": "a", "n": 1}], *flags, code=2)
    assert rows == [] and message in log


def test_a_record_without_a_field_of_its_keys_template_is_not_stored(aws, name, land):
    create_table(aws, name, {"id": {"S": ""}})
    log, rows = land([{"a": 1}], "--key=id={a}#{b}", "--set=maxHandlerAttempts=1", code=1)
    assert rows == [] and "it has no field 'b'" in log


@pytest.mark.parametrize("origin", ["full", "compact"])
def test_a_merge_keeps_the_rows_other_attributes_through_a_replay(aws, dynamodb, name, land, origin):
    create_table(aws, name, {"id": {"S": ""}})
    dynamodb.put_item(TableName=name, Item={"id": {"S": "a"}, "owner": {"S": "theirs"}})
    records = [{"id": "a", "status": "new", "total": 5}, {"id": "a", "status": "paid"}]
    for delivered in (records, records[:1]):
        _, [row] = land(delivered, "--merge", f"--origin={origin}")
        assert ("p" in row.pop("_kinesis")["M"]) == (origin == "compact")
        assert row == {"id": {"S": "a"}, "owner": {"S": "theirs"}, "status": {"S": "paid"}, "total": {"N": "5"}}


@pytest.mark.parametrize(("origin", "units"), [("full", 2), ("compact", 1)])
def test_the_compact_origin_keeps_an_805_byte_record_within_one_write_unit(
    tailrace, aws, dynalite_url, name, origin, units
):
    aws = aws.but(dynamodb=dynalite_url)
    create_table(aws, name, {"id": {"S": ""}})
    with Proxy(Playlist([json.dumps({"id": "a", "text": "x" * 798}).encode()])) as kinesis:
        flags = ["--from=oldest", "--until-caught-up", f"--to=dynamodb://{name}", f"--origin={origin}"]
        log = tailrace.run("consume", "s", *flags, aws=aws.but(kinesis=kinesis.url)).stderr
    assert f"the sink used {units} write units" in log
