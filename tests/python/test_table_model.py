"""Thousands of random calls on `tailrace.Table`, with nearly every item in parts, and on boto3's with plain items."""

import collections
import os

import boto3
import pytest
from botocore.exceptions import ClientError

from harness.aws.dynalite import compare_documents, split_transaction
from harness.aws.environment import Aws
from harness.aws.proxy import Proxy
from harness.tables.items import create_table
from harness.tables.operations import SCHEMA, Operations
from tailrace import Table

CALLS = int(os.environ.get("TAILRACE_MODEL_CALLS", "700"))
FIRST_SEED = int(os.environ.get("TAILRACE_MODEL_SEED", "1"))
FIXED = {"body": "partitioned", "blob": "compressed", "log": "offloaded", "total": "compressed"}
# Each with the forms that must turn up.
STORES = [
    ({"target_bytes": 1}, {"compressed", "partitioned"}),
    ({"target_bytes": 2500, "bucket": True, "compression": "zstd"}, {"compressed", "offloaded"}),
    ({"forms": FIXED, "bucket": True}, {"compressed", "partitioned", "offloaded"}),
]


@pytest.fixture
def local(dynalite_url, minio_url, use_aws):
    """Of the local servers, dynalite follows DynamoDB's expressions and paging most closely."""
    with Proxy(dynalite_url) as proxy:
        proxy.inject(split_transaction, "TransactWriteItems")
        proxy.inject(compare_documents, "PutItem", "UpdateItem")
        aws = Aws(dynamodb=proxy.url, s3=minio_url)
        use_aws(aws)
        yield aws


def outcome(table, batches, method, keywords):
    """The replies, with every page of a search, or the error's code."""
    if method == "batch_write_item":
        return [batches.batch_write_item(RequestItems={table.name: keywords["Writes"]})["UnprocessedItems"]]
    if method == "batch_get_item":
        items = batches.batch_get_item(RequestItems={table.name: keywords})["Responses"][table.name]
        return sorted(items, key=lambda item: (item["pk"], item["sk"]))
    replies = []
    while not replies or "LastEvaluatedKey" in replies[-1]:
        start = {"ExclusiveStartKey": replies[-1]["LastEvaluatedKey"]} if replies else {}
        try:
            replies.append(getattr(table, method)(**keywords, **start))
        except ClientError as error:
            return error.response["Error"]["Code"]
        del replies[-1]["ResponseMetadata"]
        if (
            table is not batches and replies[-1].get("Attributes") == {}
        ):  # DynamoDB leaves it out, and dynalite does not.
            del replies[-1]["Attributes"]
    return replies


def difference(ours, theirs):
    """The path to the first, and its two sides. None if there is none."""
    if isinstance(ours, list) and isinstance(theirs, list):
        ours, theirs = dict(enumerate(ours)), dict(enumerate(theirs))
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        return None if (type(ours), ours) == (type(theirs), theirs) else [f"{ours!r:.200}", f"{theirs!r:.200}"]
    found = ([step, difference(ours.get(step, ...), theirs.get(step, ...))] for step in ours | theirs)
    return next(([step, *rest] for step, rest in found if rest), None)


@pytest.mark.parametrize("number", range(len(STORES)))
def test_every_reply_agrees_with_boto3s(local, dynalite_url, name, number):
    options, expected_forms = STORES[number]
    for table in (name, f"{name}-plain"):
        create_table(local, table, **SCHEMA)
    local.client("s3").create_bucket(Bucket=name)
    ours = Table(
        name, **options | {"bucket": name if "bucket" in options else None}, partition_write_units_per_second=1e6
    )
    resource = boto3.Session().resource("dynamodb", endpoint_url=dynalite_url)
    theirs, other_client = resource.Table(f"{name}-plain"), resource.Table(name)

    operations, seen, forms = Operations(FIRST_SEED + number), collections.Counter(), set()
    for step in range(CALLS):
        if operations.chance(0.05):
            keywords = operations.plain_update()
            head = other_client.update_item(**keywords, ReturnValues="ALL_NEW")["Attributes"]
            forms |= {entry["form"] for entry in head.get("_tailrace", {}).get("attributes", {}).values()}
            theirs.update_item(**keywords)
        method, keywords = operations.next()
        expected = outcome(theirs, resource, method, keywords)
        assert not (found := difference(outcome(ours, ours, method, keywords), expected)), (step, found, keywords)
        if method == "update_item":
            left = (table.get_item(Key=keywords["Key"]).get("Item") for table in (ours, theirs))
            assert not (found := difference(*left)), (step, found, keywords)
        seen[expected if isinstance(expected, str) else method] += 1

    assert forms == expected_forms
    assert len(seen) == 8 + 2 and seen["update_item"] > CALLS / 5, seen
    assert ours.collect_garbage(apply=True, grace=0, ignore=["recovery-window", "backup", "change-stream", "copy"])
    assert outcome(ours, ours, "scan", {}) == outcome(theirs, resource, "scan", {})
    assert ours.verify()["problems"] == []
