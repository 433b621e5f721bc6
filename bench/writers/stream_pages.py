"""How the Python sinks read their stream: with boto3, a page from each shard in turn."""

from collections.abc import Iterator
from typing import Any

import boto3

type Document = dict[str, Any]


def pages(stream: str) -> Iterator[tuple[Document, list[Document]]]:
    """Yields a shard and its next records. The stream has a backlog without end."""
    kinesis = boto3.client("kinesis")
    shards = kinesis.list_shards(StreamName=stream)["Shards"]
    start = {"StreamName": stream, "ShardIteratorType": "TRIM_HORIZON"}
    iterators = [kinesis.get_shard_iterator(ShardId=shard["ShardId"], **start)["ShardIterator"] for shard in shards]
    while True:
        for number, shard in enumerate(shards):
            reply = kinesis.get_records(ShardIterator=iterators[number])
            iterators[number] = reply["NextShardIterator"]
            yield shard, reply["Records"]


def position(stream: str, shard: Document, record: Document) -> str:
    """Sorts as the shard's records do."""
    sequence = record["SequenceNumber"]
    return f"{len(sequence):03}-{sequence}-0000000-{shard['ShardId']}-{stream}"
