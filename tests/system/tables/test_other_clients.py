"""What a plain client sees of large items, and what its writes do: the table in docs/large-items.md."""

import json

import pytest
from botocore.exceptions import ClientError

from harness.aws.environment import Aws
from harness.aws.proxy import Proxy
from harness.tables.items import KEY, Store, noise
from harness.tables.operations import index

FORMS = ["compressed", "partitioned", "offloaded"]
BODY = {"body": {"L": [{"S": "x" * 1000}]}}


@pytest.fixture
def store(tailrace, aws, minio_url, name):
    return Store(tailrace, aws.but(s3=minio_url), name)


def update(store, expression, **values):
    given = {"ExpressionAttributeValues": {f":{name}": value for name, value in values.items()}} if values else {}
    store.dynamodb.update_item(TableName=store.name, Key=KEY, UpdateExpression=expression, **given)


@pytest.mark.parametrize(
    "key", [KEY, {"pk": {"N": "7"}, "sk": {"B": b"a"}}, {"pk": {"B": b"a"}, "sk": {"S": "a"}}], ids=range(3)
)
def test_a_query_never_meets_a_chunk(store, key):
    assert store.create(key).put({"v": {"B": noise(900_000)}}) == {"v": "partitioned"}
    assert len(store.rows()) == 5
    (found,) = store.dynamodb.query(
        TableName=store.name,
        KeyConditionExpression="pk = :pk",
        ExpressionAttributeValues={":pk": key["pk"]},
        ScanIndexForward=False,
    )["Items"]
    assert found["sk"] == key["sk"] and found["v"]["S"].startswith("~tailrace#")
    store.run("delete", "--yes", "--write-rate=1e6")
    assert store.rows() == []


def test_with_a_bucket_a_scan_meets_only_items(store):
    assert store.create().put({"a": {"B": noise(300_000)}, "b": {"B": noise(200_000)}}, store.bucket) == {
        "a": "offloaded"
    }
    assert len(store.rows()) == 1


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "theirs", [{}, {"body": {"S": "theirs"}}, {"body": {"B": b"\x1f\x8b\x08theirs"}}], ids=range(3)
)
def test_a_set_or_a_remove_counts_and_the_old_value_is_collected(store, form, theirs):
    store.create().put(BODY | {"kept": {"S": "k"}}, store.bucket, f"--form=body={form}", "--form=kept=compressed")
    update(store, "SET body = :v", v=theirs["body"]) if theirs else update(store, "REMOVE body")
    item = KEY | {"kept": {"S": "k"}} | theirs
    store.expect(item)

    exists = "attribute_exists(body)"
    assert store.run("scan", "--count", f"--filter={exists}").stdout == (b"1\n" if theirs else b"0\n")
    assert (
        "does not hold" in store.run("delete", "--yes", f"--condition={'NOT ' * bool(theirs)}{exists}", code=1).stderr
    )
    store.run("gc", store.bucket, "--grace=0", "--yes", "--ignore=copy")
    assert (len(store.rows()), store.objects()) == (1, [])
    store.run("verify")
    store.expect(item)
    store.run("delete", "--yes", f"--condition={'NOT ' * (not theirs)}{exists}")


@pytest.mark.parametrize("form", FORMS)
def test_other_writes_keep_the_value_or_are_refused(store, form):
    store.create().put(BODY, store.bucket, f"--form=body={form}")
    update(store, "SET body = if_not_exists(body, :v) ADD visits :one", v={"S": "default"}, one={"N": "1"})
    with pytest.raises(ClientError, match="ValidationException"):
        update(store, "ADD body :v", v={"SS": ["a"]})
    read = store.dynamodb.get_item(TableName=store.name, Key=KEY)["Item"]
    store.dynamodb.put_item(TableName=store.name, Item=read | {"seen": {"BOOL": True}})
    store.expect(KEY | BODY | {"visits": {"N": "1"}, "seen": {"BOOL": True}})


def test_a_local_index_is_sent_no_filter_on_what_it_lacks_and_fetches_whole_items(
    tailrace, dynalite_url, minio_url, name
):
    store = Store(tailrace, Aws(dynamodb=dynalite_url, s3=minio_url), name)  # ministack ignores ALL_ATTRIBUTES.
    store.create(types={"r": "N"}, LocalSecondaryIndexes=[index("ranked", "pk", "r", "INCLUDE", "n")])
    store.put(item := BODY | {"r": {"N": "1"}, "n": {"N": "1"}}, "--form=body=compressed")
    with Proxy(store.aws.dynamodb) as proxy:
        store.aws = store.aws.but(dynamodb=proxy.url)
        for test, expected in (("attribute_exists", [KEY | item]), ("attribute_not_exists", [])):
            flags = [
                "--index=ranked",
                "--where=pk = :pk",
                "--values",
                json.dumps({":pk": KEY["pk"]}),
                f"--filter={test}(n)",
            ]
            assert list(map(json.loads, store.run("query", *flags, "--all-attributes").stdout.splitlines())) == expected
    assert [call.json.get("FilterExpression") for call in proxy.calls if call.operation == "Query"] == [None, None]


def test_what_an_index_projects_stays_inline_or_comes_back_whole(store):
    store.create(types={"g": "S"}, GlobalSecondaryIndexes=[index("summaries", "g", "sk", "INCLUDE", "summary")])

    def through_index(*flags, code=0):
        return store.run("scan", "--index=summaries", *flags, code=code)

    held = {"g": {"S": "g"}, "summary": {"S": "s" * 300_000}}
    assert store.put(held | {"body": {"S": "b" * 200_000}}) == {"body": "compressed"}
    assert store.dynamodb.scan(TableName=store.name, IndexName="summaries")["Items"] == [KEY | held]

    for summary, form in (("s" * 500_000, "compressed"), (noise(500_000).hex(), "partitioned")):
        held["summary"] = {"S": summary}
        assert store.put(held | {"body": {"S": "b"}}) == {"summary": form}
        same = json.loads(through_index().stdout) == KEY | held
        assert same
        assert "a filter cannot test 'summary'" in through_index("--filter=attribute_exists(summary)", code=2).stderr
    assert "does not hold 'body'" in through_index("--projection=body", code=2).stderr
