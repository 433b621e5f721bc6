"""The advisor on DynamoDB's change records and CloudTrail's events, however they are stored."""

import base64
import csv
import gzip
import io
import json
import random
from collections import Counter
from datetime import UTC, datetime

import pytest

from harness.advisor.traffic import START, by_key, create_request, index, json_lines, typed
from harness.aws.environment import client
from harness.aws.strict import units

ORDERS = create_request(
    "orders",
    "customer",
    "id",
    indexes=[
        index("all", "state"),
        index("keys", "state", "id", projection="KEYS_ONLY"),
        index("some", "customer", projection=["total"]),
    ],
)
PLAIN = create_request("orders", "customer", "id")


def change(number, new=None, old=None, table="orders", rate=800):
    """As Kinesis Data Streams for DynamoDB writes it."""
    images = {name: typed(image) for name, image in [("NewImage", new), ("OldImage", old)] if image}
    keys = typed({name: (new or old)[name] for name in ("customer", "id")})
    return {
        "awsRegion": "us-east-1",
        "eventID": f"{number:036}",
        "eventName": "MODIFY" if new and old else "INSERT" if new else "REMOVE",
        "userIdentity": None,
        "recordFormat": "application/json",
        "tableName": table,
        "dynamodb": {"ApproximateCreationDateTime": START + number * 1000 // rate, "Keys": keys, **images},
        "eventSource": "aws:dynamodb",
    }


def inserts(count, **more):
    return [change(i, {"customer": "big", "id": f"{i:04}", "note": "n" * 689}, **more) for i in range(count)]


def test_change_records_need_no_flags_and_are_sized_by_their_item(analyze):
    records = inserts(1600)
    assert units.item_bytes(records[0]["dynamodb"]["NewImage"]) == 710
    report = analyze(records, "--check", schema=PLAIN)
    assert (report["peakWriteUnits"], report["rowSizes"]["largest"]["bytes"]) == (800, 710)

    paths = [f"--field={name}=dynamodb.Keys.{name}.S" for name in ("customer", "id")]
    paths.append("--time-field=dynamodb.ApproximateCreationDateTime")
    assert analyze(records, *paths, "--op-field", "", schema=PLAIN)["peakWriteUnits"] == 800
    assert analyze(records, *paths, "--format=requests", schema=PLAIN)["rowSizes"]["largest"]["bytes"] > 900


def history(seed, count=400):
    """Pairs of an item before and after a write."""
    rng, table = random.Random(seed), {}
    for number in range(count):
        key = (f"c{rng.randrange(3)}", f"o{rng.randrange(8)}")
        old = table.get(key)
        new = {"customer": key[0], "id": key[1], "version": number, "note": "n" * rng.randrange(3000)}
        new |= {"total": rng.randrange(2)} | rng.choice([{}, {"state": "open"}, {"state": "open"}, {"state": "paid"}])
        table[key] = new = None if old and rng.random() < 0.2 else new
        yield old, new


def charged(writes):
    """By the strict server's rules, for the table and for each index's keys."""
    totals = {"orders": Counter()} | {each["IndexName"]: Counter() for each in ORDERS["GlobalSecondaryIndexes"]}
    for old, new in ([it and typed(it) for it in pair] for pair in writes):
        totals["orders"][(new or old)["customer"]["S"]] += units.write_units(old, new)
        for each in ORDERS["GlobalSecondaryIndexes"]:
            for entry, amount in units.index_writes(ORDERS, each, old, new):
                totals[each["IndexName"]][entry[units.key_names(each)[0]]["S"]] += amount
    return totals


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shown", ["both images", "new images", "plain rows", "the later half"])
def test_a_write_is_charged_for_the_item_that_it_replaces(analyze, seed, shown):
    writes = list(history(seed))
    records = [change(number, new, old) for number, (old, new) in enumerate(writes)]
    if shown == "new images":
        for record in records:
            record["dynamodb"].pop("OldImage", None)
    if shown == "plain rows":
        for _, new in writes:
            new and new.update(time=START + new["version"])
        records = [
            new or {"op": "delete", "time": START + number, "customer": old["customer"], "id": old["id"]}
            for number, (old, new) in enumerate(writes)
        ]
    if shown == "the later half":
        writes, records = writes[200:], records[200:]
    random.Random(seed).shuffle(records)
    report = analyze(records, schema=ORDERS)
    assert {each["name"]: by_key(each) for each in [report, *report["indexes"]]} == charged(writes)
    assert report["rows"] == len(writes)


def test_typed_values_have_dynamodbs_sizes_and_names_match_exactly(analyze):
    item = {
        "customer": {"S": "größe"},
        "id": {"S": "1"},
        "State": {"S": "not the index's key"},
        "more": {"M": {"state": {"S": "nor this"}, "list": {"L": [{"NULL": True}, {"BOOL": False}, {"N": "-1.50"}]}}},
        "bytes": {"B": base64.b64encode(bytes(3000)).decode()},
        "sets": {"L": [{"SS": ["a", "bc"]}, {"NS": ["1", "1.5"]}, {"BS": ["AAEC"]}]},
    }
    record = inserts(1)[0]
    record["dynamodb"]["NewImage"] = item
    report = analyze([record], schema=ORDERS)
    assert report["rowSizes"]["largest"]["bytes"] == units.item_bytes(item)
    assert [each["requests"] for each in report["indexes"]] == [0, 0, 1]


def test_a_deletion_by_the_ttl_costs_nothing(analyze):
    expiry = change(1, old={"customer": "gone", "id": "1"})
    expiry["userIdentity"] = {"type": "Service", "principalId": "dynamodb.amazonaws.com"}
    assert by_key(analyze([*inserts(1), expiry], schema=PLAIN)) == {"big": 1}


def retimed(records, spell):
    for record in records:
        change = record["dynamodb"]
        yield record | {
            "dynamodb": change | {"ApproximateCreationDateTime": spell(change["ApproximateCreationDateTime"])}
        }


def wrapped(record):
    data = base64.b64encode(json.dumps(record).encode()).decode()
    return {"partitionKey": "k", "sequenceNumber": "1", "approximateArrivalTimestamp": START + 9000, "data": data}


FORMS = {
    "gzip": lambda records: gzip.compress(json_lines(records).encode()),
    "joined gzip": lambda records: b"".join(gzip.compress(json_lines([each]).encode()) for each in records),
    "windows": lambda records: "\ufeff" + json_lines(records).replace("\n", "\r\n\r\n"),
    "firehose": lambda records: "".join(map(json.dumps, records)),
    "lambda": lambda records: json_lines([{"Records": records[:7]}, {"Records": []}, {"Records": records[7:]}]),
    "indented": lambda records: (
        "\ufeff" + json.dumps({"Records": records, "NextShardIterator": ']"}'}, indent="\t").replace("\n", "\r\n")
    ),
    "indented objects": lambda records: "\n".join(json.dumps(each, indent=2) for each in records),
    "iterator first": lambda records: json.dumps({"NextShardIterator": "x", "Records": records}),
    "array": lambda records: json.dumps(records),
    "event bus": lambda records: [{"detail-type": "change", "time": "2020-01-01", "detail": each} for each in records],
    "consumed": lambda records: list(map(wrapped, records)),
    "kinesis to lambda": lambda records: json.dumps({"Records": [{"kinesis": wrapped(each)} for each in records]}),
    "microseconds": lambda records: list(retimed(records, lambda millis: millis * 1000)),
    "seconds": lambda records: list(retimed(records, lambda millis: millis / 1000)),
    "aws cli": lambda records: list(retimed(records, lambda at: datetime.fromtimestamp(at / 1000, UTC).isoformat())),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_the_records_gives_the_same_report(analyze, form):
    records = inserts(400, rate=4)  # More than one block of input.
    records[3]["dynamodb"]["NewImage"]["note"] = {"S": '{"Records":[ \\" ] }\\'}
    assert analyze(FORMS[form](records), schema=PLAIN) == analyze(records, schema=PLAIN)


@pytest.mark.parametrize("flags", [[], ["--skip-bad-rows"]])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: gzip.compress(text.encode())[:-30], "the gzip data is damaged, or cut short"),
        (lambda text: text[:-30], "the JSON is cut short"),
        (lambda text: text[:-2], "the JSON is cut short"),
        (lambda text: text + " and more", "the JSON has 'a' where an object should begin"),
        (lambda text: text.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_damaged_input_is_never_taken_for_its_beginning(run, damage, message, flags):
    text = json.dumps({"Records": inserts(900)})
    assert message in run(damage(text), *flags, schema=PLAIN, code=2).stderr


def test_a_folder_and_a_bucket_are_read_whole(tailrace, aws, minio_url, name, tmp_path):
    records = inserts(30)
    files = {
        "trail/2026/03/01/a.json.gz": gzip.compress(json.dumps({"Records": records[:10]}).encode()),
        "trail/2026/03/02/b.json": json_lines(records[10:]).encode() + b"\n" * (9 << 20),  # More than one range.
        "trail/2026/empty": b"",
        "trail/.DS_Store": b"\0\1",
        "trail/desktop.ini": b"[ViewState]",
        "trail/CloudTrail-Digest/d.json.gz": gzip.compress(b'{"digestStartTime": 1}'),
        "trail-of-another/c.json": json_lines(records).encode(),
    }
    through = aws.but(s3=minio_url)
    s3 = through.client("s3")
    s3.create_bucket(Bucket=name)
    for path, content in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(content)
        s3.put_object(Bucket=name, Key=path, Body=content)

    def analyze(*places, code=0):
        return tailrace.run("keys", "analyze", *places, "--key=customer,id", "--json", aws=through, code=code)

    for root in (tmp_path, f"s3://{name}"):
        assert json.loads(analyze(f"{root}/trail").stdout)["rows"] == 30
        assert (
            json.loads(analyze(f"{root}/trail/2026/03/01/a.json.gz", f"{root}/trail-of-another/").stdout)["rows"] == 40
        )
    assert "holds no file to read" in analyze(f"s3://{name}/nothing", code=2).stderr
    (tmp_path / "trail/2026/z.json").write_text('\n{"time": 1}\n')
    assert f"line 2 of '{tmp_path}/trail/2026/z.json'" in analyze(str(tmp_path / "trail"), code=2).stderr


def test_the_change_records_of_a_live_table_are_read(tailrace, aws, name):
    dynamodb, streams = aws.client("dynamodb"), client("dynamodbstreams", aws.dynamodb, aws.access_key, aws.secret_key)
    view = {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}
    table = dynamodb.create_table(**ORDERS | {"TableName": name, "StreamSpecification": view})["TableDescription"]
    writes = list(history(7, count=60))
    for old, new in writes:
        if new:
            dynamodb.put_item(TableName=name, Item=typed(new))
        else:
            dynamodb.delete_item(TableName=name, Key=typed({"customer": old["customer"], "id": old["id"]}))
    arn = table["LatestStreamArn"]
    [shard] = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]
    at = streams.get_shard_iterator(StreamArn=arn, ShardId=shard["ShardId"], ShardIteratorType="TRIM_HORIZON")
    reply = json.dumps(streams.get_records(ShardIterator=at["ShardIterator"]), indent=4, default=datetime.isoformat)

    printed = tailrace.run("keys", "analyze", f"--schema=dynamodb://{name}", "--json", stdin=reply.encode()).stdout
    report = json.loads(printed) | {"name": "orders"}
    assert {each["name"]: by_key(each) for each in [report, *report["indexes"]]} == charged(writes)


def test_change_records_in_a_live_stream_are_read(tailrace, aws, name):
    aws.create_stream(name)
    for record in inserts(5, rate=2):
        aws.put(name, json.dumps(record).encode())
    report = json.loads(tailrace.run("keys", "analyze", "--stream", name, "--key=customer,id", "--json").stdout)
    assert (by_key(report), report["peakWriteUnits"]) == ({"big": 5}, 2)


def event(name, second=0, **parameters):
    return {
        "eventVersion": "1.08",
        "userIdentity": {"type": "AssumedRole", "customer": "not a key"},
        "eventTime": f"2026-03-01T12:00:{second:02}Z",
        "eventSource": "dynamodb.amazonaws.com",
        "eventName": name,
        "errorCode": parameters.pop("error", None),
        "requestParameters": parameters,
        "resources": [{"type": "AWS::DynamoDB::Table", "ARN": "arn:aws:dynamodb:us-east-1:111122223333:table/orders"}],
        "eventCategory": "Data",
    }


def action(operation=None, table="orders", customer="a", **more):
    return {"operation": operation, "tableName": table, "key": {"customer": customer, "id": "1"}, **more}


A = action()
SELECT = "SELECT * FROM \"orders\" WHERE customer = 'a' AND \"id\"='it''s' AND note = ***(Redacted)"
UPDATE = "update orders SET customer.x = 'b' WHERE customer = 'a' AND id = 7"

# With the write and read units of the key `a`, for items of 5 KB.
EVENTS = [
    (event("PutItem", **A, item=["customer", "id"]), 5, 0),
    (event("UpdateItem", **A), 5, 0),
    (event("UpdateItem", **A, error="ConditionalCheckFailedException"), 5, 0),
    (event("UpdateItem", **A, error="AccessDenied"), 0, 0),
    (event("DeleteItem", **action(table="arn:aws:dynamodb:us-east-1:111122223333:table/orders")), 5, 0),
    (event("GetItem", **A), 0, 1),
    (event("GetItem", **A, consistentRead=True), 0, 2),
    (event("Query", tableName="orders", key={"customer": "a"}), 0, 1),
    (
        event(
            "Query",
            tableName="orders",
            keyConditionExpression="(#c=:c) AND id >= :i",
            expressionAttributeNames={"#c": "customer"},
            expressionAttributeValues={":c": {"S": "a"}},
        ),
        0,
        1,
    ),
    (event("BatchWriteItem", requestItems=[action("Put"), action("Delete"), action("Put", table="other")]), 10, 0),
    (event("BatchWriteItem", requestItems={"orders": [{"deleteRequest": {"key": A["key"]}}] * 3}), 15, 0),
    (event("BatchGetItem", requestItems=[{"tableName": "orders", "keys": [A["key"]] * 3}]), 0, 3),
    (event("BatchGetItem", requestItems=[action(consistentRead=True), action(customer="b")]), 0, 2),
    (event("TransactWriteItems", requestItems=[action("Update"), action("ConditionCheck")]), 20, 0),
    (
        event("TransactWriteItems", requestItems=[{"operation": "Delete", "TableName": "orders", "Key": A["key"]}]),
        10,
        0,
    ),
    (event("TransactWriteItems", requestItems=[action("Put")], error="TransactionCanceledException"), 10, 0),
    (event("TransactGetItems", requestItems=[action("Get")]), 0, 4),
    (event("ExecuteStatement", statement=SELECT), 0, 1),
    (event("ExecuteStatement", statement="INSERT INTO orders VALUE {'m': {'customer': 'b'}, 'customer': 'a'}"), 5, 0),
    (event("ExecuteStatement", statement=SELECT + " AND (a = 1 OR customer = 'b')"), 0, 1),
    (event("ExecuteStatement", statement="SELECT * FROM orders WHERE (customer IN ['a'])"), 0, 1),
    (event("ExecuteStatement", statement="SELECT * FROM orders WHERE NOT customer = 'a'"), 0, 0),
    (event("Select") | {"eventSource": "cassandra.amazonaws.com"}, 0, 0),
    (event("BatchExecuteStatement", requestItems=[{"statement": UPDATE}] * 2), 10, 0),
    (event("ExecuteTransaction", requestItems=[{"statement": UPDATE}, {"statement": f"EXISTS({SELECT})"}]), 20, 0),
    (event("DescribeTable", tableName="orders"), 0, 0),
    (event("GetRecords", shardIterator="x"), 0, 0),
    (event("GetItem", **A) | {"eventSource": "s3.amazonaws.com"}, 0, 0),
]


@pytest.mark.parametrize(("logged", "writes", "reads"), EVENTS, ids=lambda it: isinstance(it, dict) and it["eventName"])
def test_each_event_has_its_operation_and_price(analyze, logged, writes, reads):
    trail = json.dumps({"Records": [logged, event("PutItem", **action(customer="z"))]})
    report = analyze(trail, "--item-bytes=5000", schema=PLAIN)
    assert (by_key(report).get("a", 0), by_key(report, "totalReadUnits").get("a", 0)) == (writes, reads)


def test_athenas_results_give_the_same_report_from_a_spreadsheet(analyze):
    events = [each for each, *_ in EVENTS]
    text = io.StringIO()
    text.write("\ufeffData events of March\r\n\r\n")
    columns = ["eventTime", "eventSource", "eventName", "errorCode", "requestParameters"]
    rows = [[json.dumps(each[name]) if name == columns[-1] else each[name] for name in columns] for each in events]
    csv.writer(text, delimiter=";").writerows([map(str.lower, columns), *rows])
    assert analyze(text.getvalue(), schema=PLAIN) == analyze(events, schema=PLAIN)


def test_what_cloudtrail_does_not_show_is_not_passed(analyze):
    busy = [event("PutItem", **A)] * 200
    assert "--item-bytes" in analyze(busy, "--check", schema=PLAIN, code=3)["blindSpots"][0]
    assert analyze(busy, "--check", "--item-bytes=900", schema=PLAIN)["verdict"].startswith("No change is needed")
    item = {"Item": typed({"customer": "a", "id": "1", "note": "n" * 6000})}
    assert analyze([*busy, item], schema=PLAIN)["peakWriteUnits"] == 1200
    described = {"Table": PLAIN | {"ItemCount": 10, "TableSizeBytes": 25_000}}
    assert analyze(busy, schema=described)["peakWriteUnits"] == 600

    keyless = [event("Scan", tableName="orders"), event("ExecuteStatement", statement=SELECT + " OR customer = 'b'")]
    [spot] = analyze(busy[:10] + keyless, schema=PLAIN)["blindSpots"]
    assert spot.endswith("as for a Scan: 2.")

    query = event("Query", tableName="orders", indexName="keys", key={"state": "open"})
    report = analyze([query, *busy], "--item-bytes=900", schema=ORDERS)
    assert [by_key(each, "requests") for each in report["indexes"]] == [{}, {"open": 1}, {"a": 200}]
    assert "the index all was not checked" in report["blindSpots"][0]


def test_reads_of_unknown_size_and_a_burst_without_keys_are_not_passed(analyze):
    reads = [event("GetItem", **A, consistentRead=True)] * 1100
    assert "--item-bytes" in analyze(reads, schema=PLAIN)["blindSpots"][0]
    calm = [event("GetItem", second=i % 60, **action(customer=str(i))) for i in range(2000)]
    burst = [event("ExecuteStatement", statement="UPDATE orders SET a = ? WHERE customer = ?")] * 60
    assert analyze(calm + burst, "--item-bytes=9", schema=PLAIN)["blindSpots"] == []
    assert (
        "shows no key" in analyze(calm + burst, "--item-bytes=9", "--write-ceiling=50", schema=PLAIN)["blindSpots"][0]
    )


def test_an_export_gives_each_event_the_size_of_its_item(analyze):
    items = [{"customer": f"c{i}", "id": "1"} for i in range(200)]
    items += [{"customer": "a", "id": "1", "note": "n" * 50_000}, {"customer": "a", "id": "2", "note": "n" * 10_000}]
    unseen = event("PutItem", tableName="orders", key={"customer": "a", "id": "3"})
    keys = event("Query", tableName="orders", indexName="keys", key={"state": "open"}, consistentRead=True)
    report = analyze([{"Item": typed(item)} for item in items] + [event("UpdateItem", **A), unseen], schema=PLAIN)
    assert by_key(report) == {"a": 49 + 30}
    inverted = create_request("orders", "customer", "id", indexes=[index("inverted", "id", "customer")])
    report = analyze([{"Item": typed(item)} for item in items] + [event("UpdateItem", **A)], schema=inverted)
    assert by_key(report["indexes"][0]) == {"1": 49}
    assert analyze([keys], "--item-bytes=40000", schema=ORDERS)["indexes"][1]["totalReadUnits"] == 1


def test_records_with_one_image_leave_an_index_in_doubt(analyze):
    item = {"customer": "a", "state": "open"}
    removals = [change(0, item | {"id": "0"})] + [change(i, old=item | {"id": str(i)}) for i in range(1, 30)]
    flags = ["--write-ceiling=25", "--key=id", "--index=by-state=state"]
    assert by_key(analyze(removals, *flags, schema=None)["indexes"][0]) == {"open": 30}
    for record in removals:
        record["dynamodb"].pop("OldImage", None)
    assert "may get up to 29 more writes" in analyze(removals, "--check", *flags, schema=None, code=3)["blindSpots"][0]


def test_what_is_not_shown_is_weighed_by_its_size_speed_and_the_capacity(analyze):
    calm = [event("GetItem", second=i % 60, **action(customer=str(i))) for i in range(2000)]
    burst = [event("ExecuteStatement", statement="UPDATE orders SET a = ? WHERE customer = ?")] * 60
    assert "shows no key" in analyze(calm + burst, "--item-bytes=20000", schema=PLAIN)["blindSpots"][0]

    items = [{"customer": "a", "id": str(i), "state": f"s{i}"} for i in range(200)]
    updates = [change(i, item, item, rate=20) for i, item in enumerate(items)]
    for record in updates:
        del record["dynamodb"]["OldImage"]
    for units_allowed, flags, is_in_doubt in [(None, [], False), (None, ["--speedup=10"], True), (30, [], True)]:
        schema = create_request("orders", "id", indexes=[index("by-state", "state")], units=units_allowed)
        assert bool(analyze(updates, "--write-ceiling=100", *flags, schema=schema)["blindSpots"]) == is_in_doubt


@pytest.mark.parametrize("items", [[{"sku": "a" * 2000}], ["a" * 2000]])
@pytest.mark.parametrize("form", ["array", "firehose", "indented objects"])
def test_a_row_of_ones_own_may_begin_with_items(analyze, items, form):
    rows = [{"Items": items, "customer": "a", "time": START}] * 2
    assert by_key(analyze(FORMS[form](rows), schema=PLAIN)) == {"a": 4}


def test_tables_of_one_name_in_two_regions_are_not_passed_as_one(analyze):
    events = [event("PutItem", **A) | {"awsRegion": region} for region in ("eu-west-1", "us-east-1")]
    assert "in eu-west-1 and us-east-1" in analyze(events, schema=PLAIN)["blindSpots"][0]


def test_fields_that_the_flags_name_are_used_wherever_they_are(run, analyze):
    records = [change(i, {"customer": "a", "id": str(i), "at": START + 500 * i}) for i in range(40)]
    for record in records:
        record["dynamodb"]["SizeBytes"] = 3000
    for name in ("at", "dynamodb.NewImage.at.N"):
        assert analyze(records, f"--time-field={name}", schema=PLAIN)["peakWriteUnits"] == 2
    assert "no row has the field 'when'" in run(records, "--time-field=when", schema=PLAIN, code=2).stderr
    tried = analyze(records, "--try=dynamodb.Keys.id.S", "--write-ceiling=10", schema=PLAIN)
    assert tried["candidates"][0]["column"] == "id"

    flags = ["--key=pk", "--field=pk=dynamodb.Keys.customer.S", "--time-field=dynamodb.ApproximateCreationDateTime"]
    assert by_key(analyze(records, *flags, "--size-field=dynamodb.SizeBytes", schema=None)) == {"a": 120}
    flags = ["--key=pk", "--field=pk=requestParameters.key.customer", "--op-field=eventName"]
    assert by_key(analyze([event("PutItem", **A)], *flags, schema=None)) == {"a": 1}
    assert by_key(analyze([{"kinesis": wrapped(records[0])}], "--key=partitionKey", schema=None)) == {"k": 1}
    own = [{"Records": [{"a": 1}], "time": START, "customer": "a"}]
    assert by_key(analyze(own, "--format=requests", schema=PLAIN)) == {"a": 1}
    assert "--format requests" in run(records, "--key=eventID", schema=None, code=2).stderr


def test_joined_records_may_each_be_larger_than_a_block_of_input(analyze):
    records = [change(i, {"customer": "a", "id": str(i), "note": "n" * 300_000}) for i in range(3)]
    assert analyze(FORMS["firehose"](records), schema=PLAIN)["rows"] == 3


def test_the_table_is_chosen_by_the_schemas_name_or_by_being_the_only_one(run, analyze):
    def puts(table, count, key=None):
        return [event("PutItem", tableName=table, key=key or {"customer": table, "id": "1"})] * count

    unfit = puts("users", 1, {"user": "u"})
    assert by_key(analyze(unfit + puts("dev", 2) + puts("orders", 3) + puts("dev", 1), schema=PLAIN)) == {"orders": 3}
    assert by_key(analyze(puts("dev", 2) + puts("orders", 3), schema=PLAIN)) == {"orders": 3}
    report = analyze(puts("prod", 2), schema=PLAIN)
    assert by_key(report) == {"prod": 2} and "those of the table prod" in report["notes"][0]

    several = puts("prod", 2) + puts("dev", 1)
    assert "but of dev, prod" in run(several, schema=PLAIN, code=2).stderr
    assert by_key(analyze(several, "--traffic-table=dev", schema=PLAIN)) == {"dev": 1}
    assert "no field for the partition key 'customer'" in run(unfit, schema=PLAIN, code=2).stderr
    assert "denied or refused" in run([event("PutItem", **A, error="AccessDenied")], schema=PLAIN, code=2).stderr
    assert "no data event of DynamoDB" in run([event("DescribeTable")], schema=PLAIN, code=2).stderr
