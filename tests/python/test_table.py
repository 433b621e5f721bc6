"""`tailrace.Table`, beside boto3's on a table of its own."""

import dataclasses
import decimal
import json
import os
import pickle
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import boto3
import pytest
from boto3.dynamodb.conditions import Attr, Key
from boto3.dynamodb.types import Binary
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

import tailrace as package
from harness.aws.proxy import Proxy, Reply
from harness.base.waiting import wait_for
from harness.tables.items import create_table
from tailrace import ConditionFailedError, InvalidArgumentError, Table, _native

KEY = {"id": "a", "part": "b"}
EVERY_TYPE = {
    "text": "é\x00",
    "empty": "",
    "number": Decimal("-1.2345678901234567890123456789012345678"),
    "whole": 10**37,
    "tiny": Decimal("1E-128"),
    "bytes": b"\x00\xff",
    "array": bytearray(b"x"),
    "binary": Binary(b"y"),
    "flag": True,
    "nothing": None,
    "texts": {"a", "b"},
    "numbers": frozenset({1, Decimal("2.5")}),
    "binaries": {b"a", Binary(b"b")},
    "list": [1, "a", (False, {})],
    "map": {"a": {"b": [b"c", 0, 1]}, "z": []},
}


@pytest.fixture
def create(aws, name):
    def make(suffix=""):
        create_table(aws, name + suffix, {each: {"S": value} for each, value in KEY.items()})
        return name + suffix

    return make


@pytest.fixture
def session():
    return boto3.Session()


@pytest.fixture
def ours(create, session):
    return Table(create(), session=session)


@pytest.fixture
def theirs(create, session):
    return session.resource("dynamodb").Table(create("-boto3"))


@pytest.fixture
def both(ours, theirs):
    """Makes one call on each table, checks that they agree, and returns the reply or the error's code."""

    def outcome(table, method, arguments):
        try:
            reply = getattr(table, method)(**arguments)
        except ClientError as error:
            assert isinstance(error, theirs.meta.client.exceptions.from_code(error.response["Error"]["Code"]))
            return error.response["Error"]["Code"], error.operation_name
        assert reply.pop("ResponseMetadata")["HTTPStatusCode"] == 200
        return reply

    def call(method, **arguments):
        expected = outcome(theirs, method, arguments)
        assert typed(outcome(ours, method, arguments)) == typed(expected)
        return expected

    return call


def typed(value):
    """So that 1, True and Decimal(1) differ, and so do bytes and Binary."""
    if isinstance(value, dict):
        return {name: typed(each) for name, each in value.items()}
    return type(value), type(value)(map(typed, value)) if isinstance(value, list | set) else value


def test_every_type_comes_back_as_boto3_gives_it(both):
    assert both("get_item", Key=KEY) == {}
    both("put_item", Item=KEY | EVERY_TYPE)
    assert len(both("get_item", Key=KEY, ConsistentRead=True)["Item"]) == len(KEY | EVERY_TYPE)
    both("delete_item", Key=KEY)
    both("delete_item", Key=KEY)
    assert both("get_item", Key=KEY) == {}


def random_value(rng, depth):
    scalars = [None, rng.random() < 0.5, rng.randbytes(rng.randrange(1, 5)), chr(rng.randrange(0xD800))]
    scalars.append(Decimal(rng.randrange(-(10**20), 10**20)).scaleb(rng.randrange(-60, 15)))
    kind = rng.randrange(8 if depth else 6)
    if kind < 6:
        return scalars[kind] if kind < 5 else {rng.choice(scalars[2:])}
    members = [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return members if kind == 6 else {f"m{index}": member for index, member in enumerate(members)}


@pytest.mark.parametrize("forms", [{}, {"value": "compressed"}, {"value": "partitioned"}], ids=str)
def test_random_values_come_back_as_boto3_gives_them_in_any_form(create, theirs, forms):
    table, rng = Table(create(), forms=forms), random.Random(1)
    for _ in range(15):
        item = KEY | {"value": [random_value(rng, 4) for _ in range(10)]}
        table.put_item(Item=item)
        theirs.put_item(Item=item)
        assert typed(table.get_item(Key=KEY)["Item"]) == typed(theirs.get_item(Key=KEY)["Item"])


def test_projections(both, ours):
    both("put_item", Item=KEY | EVERY_TYPE)
    both("get_item", Key=KEY, AttributesToGet=["id", "flag"])
    both("get_item", Key=KEY, ProjectionExpression="flag, #t,nowhere", ExpressionAttributeNames={"#t": "text"})
    names = {"#m": "map", "#l": "list"}
    nested = ours.get_item(
        Key=KEY, ProjectionExpression="#m.a.b[2], #m.a.b[0], #l[9], flag.x", ExpressionAttributeNames=names
    )
    assert nested["Item"] == {"map": {"a": {"b": [b"c", 1]}}}
    assert ours.get_item(Key=KEY, ProjectionExpression="nowhere")["Item"] == {}
    assert both("get_item", Key=KEY, ProjectionExpression="#x")[0] == "ValidationException"


@pytest.mark.parametrize(
    "condition",
    [
        {"ConditionExpression": Attr("id").not_exists()},
        {"ConditionExpression": Attr("version").eq(1) | Attr("tags").contains("x")},
        {"ConditionExpression": Attr("version").between(2, 3) | ~Attr("inner.flag").exists()},
        {"ConditionExpression": "(attribute_not_exists(id) OR #v > :v)", "ExpressionAttributeNames": {"#v": "version"}},
        {"ConditionExpression": "(attribute_exists(id)) OR (version = :v)"},
    ],
    ids=range(5),
)
def test_conditions(both, condition):
    values = {":v": 1} if ":v" in str(condition["ConditionExpression"]) else {}
    arguments = condition | ({"ExpressionAttributeValues": values} if values else {})
    update = {"UpdateExpression": "SET version = :new", "ExpressionAttributeValues": values | {":new": 3}}
    outcomes = set()
    for stored in (None, {"version": 1, "inner": {"flag": True}}, {"version": 2, "tags": {"x"}}):
        for method, given in (
            ("put_item", {"Item": KEY}),
            ("delete_item", {"Key": KEY}),
            ("update_item", {"Key": KEY} | update),
        ):
            both("put_item", Item=KEY | stored) if stored else both("delete_item", Key=KEY)
            outcomes.add(bool(both(method, **arguments | given)))
            both("get_item", Key=KEY)
    assert outcomes == {True, False}


def test_an_update_sets_one_attribute_and_makes_a_missing_item(both, ours):
    for value in ({1, 2}, b"x"):
        names = {"ExpressionAttributeNames": {"#n": "a.b"}, "ExpressionAttributeValues": {":v": value}}
        both("update_item", Key=KEY, UpdateExpression="set #n=:v", ReturnValues="UPDATED_NEW", **names)
        assert both("get_item", Key=KEY)["Item"] == KEY | {"a.b": value}


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("update_item", {"Key": KEY, "UpdateExpression": "SET a = :v, a.b = :v"}, "two paths in 'a' that overlap"),
        ("update_item", {"Key": KEY, "UpdateExpression": "SET a = a * :v"}, r"syntax error at '\*'"),
        ("update_item", {"Key": KEY, "UpdateExpression": "SET part = :v"}, "the key 'part' cannot change"),
        ("delete_item", {"Key": KEY, "ReturnValues": "ALL_NEW"}, "cannot be ALL_NEW"),
        ("put_item", {"Item": KEY}, ":v is given, but no expression uses it"),
        ("put_item", {"Item": KEY, "ConditionExpression": " "}, "is empty"),
        ("put_item", {"Item": KEY, "ConditionExpression": "attribute_not_exists(#id)"}, "#id, which is not in"),
    ],
)
def test_what_it_cannot_do_is_refused_and_changes_nothing(ours, method, arguments, message):
    ours.put_item(Item=KEY | {"a": 1})
    with pytest.raises(InvalidArgumentError, match=message):
        getattr(ours, method)(ExpressionAttributeValues={":v": 1}, **arguments)
    assert ours.get_item(Key=KEY)["Item"] == KEY | {"a": 1}


@pytest.mark.parametrize(
    ("value", "error"),
    [
        (1.5, TypeError),
        (Decimal("NaN"), TypeError),
        (Decimal("0." + "1" * 39), decimal.Inexact),
        ({1, "a"}, TypeError),
        (object(), TypeError),
    ],
    ids=range(5),
)
def test_a_value_that_boto3_refuses_is_refused_alike(ours, theirs, value, error):
    for table in (theirs, ours):
        with pytest.raises(error):
            table.put_item(Item=KEY | {"value": value})


def test_a_value_that_holds_itself_or_an_empty_set_is_refused(ours):
    endless = []
    endless.append(endless)
    for value in (endless, set()):
        with pytest.raises(ClientError) as raised:
            ours.put_item(Item=KEY | {"value": value})
        assert raised.value.response["Error"]["Code"] == "ValidationException"


def test_a_wrong_key_is_a_validation_error(both):
    assert both("put_item", Item={"id": "a"}) == ("ValidationException", "PutItem")
    assert both("get_item", Key={"id": 1, "part": "b"}) == ("ValidationException", "GetItem")


def test_boto3s_condition_objects_serve_a_query(both):
    for part in "abc":
        both("put_item", Item=KEY | {"part": part, "size": ord(part)})
    conditions = {
        "KeyConditionExpression": Key("id").eq("a") & Key("part").gt("a"),
        "FilterExpression": Attr("size").ne(98),
    }
    names = {"ProjectionExpression": "#s", "ExpressionAttributeNames": {"#s": "size"}}
    assert both("query", **conditions, **names) == {"Items": [{"size": 99}], "Count": 1, "ScannedCount": 2}


def test_a_batch_writer_takes_any_number_and_size_and_the_last_of_a_key_counts(create, aws):
    large = os.urandom(500_000)

    def leave_some(call, forward):
        request = call.json
        ((name, asked),) = request["RequestItems"].items()
        entries = asked["Keys"] if call.operation == "BatchGetItem" else asked
        left = [entries.pop() for _ in range(len(entries) // 2)]
        reply = json.loads(forward(dataclasses.replace(call, body=json.dumps(request).encode())).body)
        return Reply.of(reply | {"UnprocessedKeys": {name: {"Keys": left}}, "UnprocessedItems": {name: left}})

    with Proxy(aws.dynamodb) as proxy:
        table = Table(create(), endpoints={"dynamodb": proxy.url})
        rule = proxy.inject(leave_some, "BatchGetItem", "BatchWriteItem")
        keys = [KEY | {"part": f"{number:03}"} for number in range(130)]
        with table.batch_writer() as batch:
            batch.put_item(Item=keys[0] | {"scan": large})
            batch.put_item(Item=keys[1] | {"scan": large})
            batch.delete_item(Key=keys[1])
            for key in keys[2:]:
                batch.put_item(Item=key)
            batch.delete_item(Key=keys[2])
            batch.put_item(Item=keys[3] | {"scan": large})
        found = table.batch_get_item(RequestItems={table.name: {"Keys": keys}})["Responses"][table.name]
    assert found == [keys[0] | {"scan": large}, keys[3] | {"scan": large}, *keys[4:]]
    assert 20 < rule.hits < 60


def test_threads_that_add_to_one_large_item_lose_no_count(create):
    table = Table(create(), forms={"log": "partitioned"}, partition_write_units_per_second=1e6)
    table.put_item(Item=KEY | {"log": []})

    def work(number):
        for step in range(5):
            table.update_item(Key=KEY, UpdateExpression="ADD visits :one", ExpressionAttributeValues={":one": 1})
            table.update_item(
                Key=KEY,
                UpdateExpression="SET #log = list_append(#log, :entry)",
                ExpressionAttributeNames={"#log": "log"},
                ExpressionAttributeValues={":entry": [number * 5 + step]},
            )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    item = table.get_item(Key=KEY)["Item"]
    assert (item["visits"], sorted(item["log"])) == (20, list(range(20)))


def test_the_jobs_take_a_table_in_and_out(create, aws, minio_url, name, use_aws, tmp_path):
    use_aws(aws := aws.but(s3=minio_url))
    aws.client("s3").create_bucket(Bucket=name)
    item = KEY | {"notes": "n" * 100_000, "tags": {"a"}}
    Table(create()).put_item(Item=item)
    table = Table(name, bucket=name, forms={"notes": "offloaded"})
    assert table.audit()["compressible"] == ["notes"]

    plan = table.rewrite(prices={"million_write_units": 2})
    assert (plan["applied"], plan["before"]["writingOnce"]) == (False, Decimal("0.000196"))
    assert table.rewrite(apply=True, resume_file=tmp_path / "place")["moves"] == plan["moves"]
    counts = []
    assert table.verify(progress=counts.append) == {"items": 1, "values": 1, "bytes": 100_000, "problems": []}
    assert counts == [1]
    assert table.adopt()["changed"] == 0

    assert table.export_file(tmp_path / "items") == 1
    copy = Table(create("-copy"))
    assert copy.import_files(tmp_path / "items") == 1
    assert copy.get_item(Key=KEY)["Item"] == item
    assert table.rewrite(apply=True, inline=True)["changed"] == 1
    assert table.collect_garbage(apply=True, grace=0, ignore=["copy"])["objects"] == 1
    assert boto3.resource("dynamodb").Table(name).get_item(Key=KEY)["Item"] == item


def test_existing_except_clauses_catch_its_errors(create, monkeypatch):
    monkeypatch.setattr(boto3, "DEFAULT_SESSION", None)
    resource, table = boto3.resource("dynamodb"), Table(create())
    with pytest.raises(resource.meta.client.exceptions.ConditionalCheckFailedException) as raised:
        table.put_item(Item=KEY, ConditionExpression=Attr("id").exists())
    assert isinstance(raised.value, table.meta.client.exceptions.ConditionalCheckFailedException)
    assert isinstance(raised.value, ConditionFailedError) and table.name in str(raised.value)
    copied = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(copied, ClientError) and copied.response == raised.value.response

    for call in (
        lambda missing: missing.get_item(Key=KEY),
        lambda missing: missing.update_item(
            Key=KEY, UpdateExpression="SET a = :v", ExpressionAttributeValues={":v": 1}
        ),
    ):
        with pytest.raises(boto3.client("dynamodb").exceptions.ResourceNotFoundException):
            call(Table("missing"))


def test_missing_credentials_are_botocores_error_too(aws, use_aws):
    use_aws(aws, AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None)
    with pytest.raises(NoCredentialsError) as raised:
        Table("orders").get_item(Key=KEY)
    assert isinstance(raised.value, package.NoCredentialsError)


def test_a_service_that_cannot_be_reached_is_botocores_error_too(aws, use_aws):
    use_aws(type(aws)(), AWS_MAX_ATTEMPTS=1)
    with pytest.raises(BotoCoreError) as raised:
        Table("orders").get_item(Key=KEY)
    assert isinstance(raised.value, package.UnavailableError) and not isinstance(raised.value, ClientError)


def test_it_works_without_boto3(create, python):
    source = f"""if True:
        import sys
        sys.modules.update(boto3=None, botocore=None)
        import tailrace
        table = tailrace.Table({create()!r})
        table.put_item(Item={KEY | {"scan": b"x"}})
        scan = table.get_item(Key={KEY})["Item"]["scan"]
        try:
            table.delete_item(Key={KEY}, ConditionExpression="attribute_not_exists(id)")
        except table.meta.client.exceptions.ConditionalCheckFailedException as error:
            print(scan, scan.value, error.response["Error"]["Code"])
        """
    process = python("-c", source)
    assert (process.wait(), process.output) == (0, [b"b'x' b'x' ConditionalCheckFailedException"])


def test_large_items_from_many_threads_are_those_that_the_program_reads(
    aws, create, minio_url, name, tailrace, use_aws
):
    aws = aws.but(s3=minio_url)
    use_aws(aws)
    aws.client("s3").create_bucket(Bucket=name)
    table = Table(create(), bucket=name, compression="zstd", object_prefix="mine/")

    def round_trip(number):
        item = KEY | {"id": str(number), "scan": os.urandom(2_000_000)}
        table.put_item(Item=item)
        assert table.get_item(Key=KEY | {"id": str(number)})["Item"] == item
        return item["scan"]

    with ThreadPoolExecutor(4) as pool:
        scans = list(pool.map(round_trip, range(4)))
    key = '{"id": "3", "part": "b"}'
    assert (
        tailrace.run("item", "get", name, "--key", key, "--bucket", name, "--raw", "scan", aws=aws).stdout == scans[3]
    )
    objects = aws.client("s3").list_objects_v2(Bucket=name, Prefix="mine/")["Contents"]
    assert len(objects) == 4


@pytest.mark.parametrize("condition", [{}, {"ConditionExpression": Attr("id").exists()}], ids=["plain", "conditional"])
def test_an_update_does_not_take_a_missing_bucket_for_a_missing_item(aws, create, minio_url, use_aws, condition):
    use_aws(aws.but(s3=minio_url))
    table = Table(create(), bucket="no-such-bucket", forms={"scan": "offloaded"})
    table.put_item(Item=KEY)
    update = {"UpdateExpression": "SET scan = :v", "ExpressionAttributeValues": {":v": os.urandom(500_000)}}
    with pytest.raises(package.NotFoundError, match="no-such-bucket"):
        table.update_item(Key=KEY, **update, **condition)


def test_an_interrupted_write_does_not_go_on_to_replace_a_later_one(aws, create):
    caller, released = threading.get_ident(), threading.Event()

    def interrupt_and_hold(call, forward):
        signal.pthread_kill(caller, signal.SIGUSR1)
        released.wait(60)
        return forward(call)

    def time_out(*_):
        raise TimeoutError

    before = signal.signal(signal.SIGUSR1, time_out)
    with Proxy(aws.dynamodb) as proxy:
        table = Table(create(), endpoints={"dynamodb": proxy.url})
        proxy.inject(interrupt_and_hold, "PutItem", "BatchWriteItem", "TransactWriteItems", times=1)
        with pytest.raises(TimeoutError):
            table.put_item(Item=KEY | {"version": 1, "scan": os.urandom(500_000)})
        signal.signal(signal.SIGUSR1, before)
        table.put_item(Item=KEY | {"version": 2})
        released.set()
        wait_for("every call to end", lambda: not _native.is_busy())
        assert table.get_item(Key=KEY)["Item"] == KEY | {"version": 2}
