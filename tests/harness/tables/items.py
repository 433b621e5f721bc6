"""Tables and buckets for the item store, and a reader that shares no code with it."""

import base64
import json
import random
import runpy
from pathlib import Path

from harness.base.waiting import wait_for

read_item = runpy.run_path(str(Path(__file__).parents[3] / "examples/read_large_item.py"))["read_item"]

MIB = 1 << 20
KEY = {"pk": {"S": "größe/€ 😀"}, "sk": {"S": "../a b&c"}}


def typed(item):
    return json.dumps(item, default=lambda data: base64.b64encode(data).decode())


def noise(size):
    return random.Random(size).randbytes(size)


def create_table(aws, name, key=KEY, **more):
    types = {attribute: next(iter(value)) for attribute, value in key.items()} | more.pop("types", {})
    dynamodb = aws.client("dynamodb")
    dynamodb.create_table(
        TableName=name,
        BillingMode="PAY_PER_REQUEST",
        KeySchema=[
            {"AttributeName": each, "KeyType": role} for each, role in zip(key, ["HASH", "RANGE"], strict=False)
        ],
        AttributeDefinitions=[{"AttributeName": each, "AttributeType": kind} for each, kind in types.items()],
        **more,
    )
    wait_for("the table", lambda: dynamodb.describe_table(TableName=name)["Table"]["TableStatus"] == "ACTIVE")


def global_index(*keys):
    """It is named after its partition key."""
    schema = [{"AttributeName": name, "KeyType": kind} for name, kind in zip(keys, ("HASH", "RANGE"), strict=False)]
    return {"IndexName": keys[0], "KeySchema": schema, "Projection": {"ProjectionType": "ALL"}}


class Store:
    """A table and a bucket of one name."""

    def __init__(self, tailrace, aws, name):
        self.tailrace, self.aws, self.name = tailrace, aws, name
        self.dynamodb, self.s3 = aws.client("dynamodb"), aws.client("s3")
        self.s3.create_bucket(Bucket=name)
        self.bucket = f"--bucket={name}"

    def create(self, key=KEY, **more):
        self.key = key
        create_table(self.aws, self.name, key, **more)
        return self

    def run(self, command, *flags, item=None, code=0):
        key = ["--key", typed(self.key)] if command in ("get", "update", "delete") else []
        arguments = ["item", command, self.name, "--dynamodb-json", *key, *flags]
        return self.tailrace.run(*arguments, stdin=typed(item).encode(), aws=self.aws, code=code)

    def put(self, attributes, *flags):
        """Checks that both readers give the item back, and returns the forms of its attributes."""
        item = self.key | attributes
        report = json.loads(self.run("put", "--json", "--write-rate=1e6", *flags, item=item).stdout)
        self.expect(item)
        return {each["attribute"]: each["form"] for each in report["placements"]}

    def expect(self, item):
        same = json.loads(self.run("get").stdout) == json.loads(typed(item))
        assert same, "item get gave something else"
        same = read_item(self.dynamodb, self.s3, self.name, self.key) == item
        assert same, "the Python reader gave something else"

    def rows(self):
        pages = self.dynamodb.get_paginator("scan").paginate(TableName=self.name, ConsistentRead=True)
        return [row for page in pages for row in page["Items"]]

    def objects(self):
        return [each["Key"] for each in self.s3.list_objects_v2(Bucket=self.name).get("Contents", [])]
