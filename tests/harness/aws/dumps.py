"""Tables, buckets and streams as JSON, and back again."""

import base64
import contextlib
import hashlib
import json

from harness.aws.proxy import Reply, refuse

INDEX_FIELDS = ("IndexName", "KeySchema", "Projection")


def to_base64(data):
    return base64.b64encode(data).decode()


def digest(item):
    """Of an item in DynamoDB's typed JSON, whatever the order of its attributes."""
    return hashlib.sha256(json.dumps(item, sort_keys=True, default=to_base64).encode()).hexdigest()


def dump_table(aws, name):
    dynamodb = aws.client("dynamodb")
    table = dynamodb.describe_table(TableName=name)["Table"]
    definition = {field: table[field] for field in ("TableName", "KeySchema", "AttributeDefinitions")}
    if indexes := table.get("GlobalSecondaryIndexes"):
        definition["GlobalSecondaryIndexes"] = [{field: index[field] for field in INDEX_FIELDS} for index in indexes]
    pages = dynamodb.get_paginator("scan").paginate(TableName=name, ConsistentRead=True)
    return {"definition": definition, "items": [item for page in pages for item in page["Items"]]}


def with_bytes(value):
    """A typed value as boto3 wants it."""
    [(kind, content)] = value.items()
    convert = {
        "B": base64.b64decode,
        "BS": lambda members: [base64.b64decode(each) for each in members],
        "L": lambda elements: [with_bytes(each) for each in elements],
        "M": lambda entries: {name: with_bytes(each) for name, each in entries.items()},
    }
    return {kind: convert[kind](content)} if kind in convert else value


@contextlib.contextmanager
def loaded_tables(aws, tables):
    """The tables keep their names, which their items may refer to, and so are deleted afterwards."""
    dynamodb = aws.client("dynamodb")
    with contextlib.ExitStack() as created:
        for table in tables:
            name = table["definition"]["TableName"]
            dynamodb.create_table(BillingMode="PAY_PER_REQUEST", **table["definition"])
            created.callback(dynamodb.delete_table, TableName=name)
            for item in table["items"]:
                dynamodb.put_item(TableName=name, Item=with_bytes({"M": item})["M"])
        yield


def dump_bucket(aws, name):
    s3 = aws.client("s3")
    keys = [each["Key"] for each in s3.list_objects_v2(Bucket=name).get("Contents", [])]
    replies = {key: s3.get_object(Bucket=name, Key=key) for key in keys}
    objects = [{"key": key, "metadata": each["Metadata"], "body": each["Body"].read()} for key, each in replies.items()]
    return {"name": name, "objects": objects}


@contextlib.contextmanager
def loaded_bucket(aws, bucket):
    s3, name = aws.client("s3"), bucket["name"]
    s3.create_bucket(Bucket=name)
    try:
        for each in bucket["objects"]:
            s3.put_object(Bucket=name, Key=each["key"], Metadata=each["metadata"], Body=base64.b64decode(each["body"]))
        yield
    finally:
        for each in dump_bucket(aws, name)["objects"]:
            s3.delete_object(Bucket=name, Key=each["key"])
        s3.delete_bucket(Bucket=name)


def dump_stream(aws, name):
    kinesis = aws.client("kinesis")
    summary = kinesis.describe_stream_summary(StreamName=name)["StreamDescriptionSummary"]
    summary["StreamCreationTimestamp"] = summary["StreamCreationTimestamp"].timestamp()

    def records(shard):
        start = kinesis.get_shard_iterator(StreamName=name, ShardId=shard, ShardIteratorType="TRIM_HORIZON")
        return [
            record | {"ApproximateArrivalTimestamp": record["ApproximateArrivalTimestamp"].timestamp()}
            for record in kinesis.get_records(ShardIterator=start["ShardIterator"])["Records"]
        ]

    shards = aws.shards(name)
    return {"summary": summary, "shards": list(shards.values()), "records": {each: records(each) for each in shards}}


def replay_stream(stream):
    """A `Proxy`'s upstream that serves a dump. No server lets a new stream have the sequence numbers of an old one."""
    # However old the dump has become, none of it has aged out.
    summary = stream["summary"] | {"RetentionPeriodHours": 100 * 365 * 24}

    def get_shard_iterator(request):
        numbers = [record["SequenceNumber"] for record in stream["records"][request["ShardId"]]]
        kind = request["ShardIteratorType"]
        start = 0 if kind == "TRIM_HORIZON" else numbers.index(request["StartingSequenceNumber"])
        return {"ShardIterator": f"{request['ShardId']} {start + (kind == 'AFTER_SEQUENCE_NUMBER')}"}

    def get_records(request):
        shard, start = request["ShardIterator"].split()
        records = stream["records"][shard][int(start) :][: request.get("Limit")]
        end = int(start) + len(records)
        children = [
            {"ShardId": each["ShardId"], "ParentShards": [shard], "HashKeyRange": each["HashKeyRange"]}
            for each in stream["shards"]
            if each.get("ParentShardId") == shard
        ]
        ended = children and end == len(stream["records"][shard])
        sequel = {"ChildShards": children} if ended else {"NextShardIterator": f"{shard} {end}"}
        return {"Records": records, "MillisBehindLatest": 0} | sequel

    operations = {
        "DescribeStreamSummary": lambda _: {"StreamDescriptionSummary": summary},
        "ListShards": lambda _: {"Shards": stream["shards"]},
        "GetShardIterator": get_shard_iterator,
        "GetRecords": get_records,
    }

    def answer(call):
        if call.operation not in operations:
            return refuse("UnknownOperationException")(call, None)
        return Reply.of(operations[call.operation](call.json))

    return answer
