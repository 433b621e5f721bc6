"""Lands a stream in DynamoDB with boto3. Takes STREAM TABLE `batched`|`newest-wins`."""

import contextlib
import functools
import itertools
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import boto3
from boto3.dynamodb.types import TypeSerializer
from botocore.config import Config
from stream_pages import Document, pages, position

THREADS = 8

stream, table, mode = sys.argv[1:]
dynamodb = boto3.client("dynamodb", config=Config(max_pool_connections=THREADS, parameter_validation=False))
serialize = TypeSerializer().serialize


def origin(shard: Document, record: Document) -> Document:
    return {
        "stream": stream,
        "shardId": shard["ShardId"],
        "sequenceNumber": record["SequenceNumber"],
        "subSequenceNumber": 0,
        "partitionKey": record["PartitionKey"],
        "approximateArrivalTimestamp": round(record["ApproximateArrivalTimestamp"].timestamp() * 1000),
    }


def item(record: Document, **attributes: object) -> Document:
    return dict(serialize(json.loads(record["Data"], parse_float=Decimal) | attributes)["M"])


def put_batch(shard: Document, records: tuple[Document, ...]) -> None:
    items = (item(each, position=position(stream, shard, each), _kinesis=origin(shard, each)) for each in records)
    unprocessed = {table: [{"PutRequest": {"Item": each}} for each in items]}
    while unprocessed := dynamodb.batch_write_item(RequestItems=unprocessed)["UnprocessedItems"]:
        time.sleep(0.1)


def put_if_newer(shard: Document, record: Document) -> None:
    place, hashes = position(stream, shard, record), shard["HashKeyRange"]
    bounds = {"hashFrom": f"{int(hashes['StartingHashKey']):032x}", "hashTo": f"{int(hashes['EndingHashKey']):032x}"}
    with contextlib.suppress(dynamodb.exceptions.ConditionalCheckFailedException):
        dynamodb.put_item(
            TableName=table,
            Item=item(record, _kinesis=origin(shard, record) | bounds | {"position": place}),
            ConditionExpression="attribute_not_exists(#k) OR #k.#p < :p",
            ExpressionAttributeNames={"#k": "_kinesis", "#p": "position"},
            ExpressionAttributeValues={":p": {"S": place}},
        )


with ThreadPoolExecutor(THREADS) as pool:
    for shard, records in pages(stream):
        if mode == "batched":
            list(pool.map(functools.partial(put_batch, shard), itertools.batched(records, 25)))
        else:
            list(pool.map(functools.partial(put_if_newer, shard), records))
