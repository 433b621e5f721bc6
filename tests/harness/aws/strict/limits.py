"""The numbers that the strict server enforces. The rates and sizes are those that AWS documents."""

import dataclasses

MIB = 1 << 20

# Calls a second, and the members of the request that have a quota each. With none, the account has one quota.
STREAM = ("Stream",)
KINESIS_RATES = {
    "CreateStream": (5, ()),
    "DeleteStream": (5, ()),
    "DescribeLimits": (1, ()),
    "DescribeStream": (10, ()),
    "DescribeStreamSummary": (20, ()),
    "ListStreams": (5, ()),
    "MergeShards": (5, ()),
    "SplitShard": (5, ()),
    "ListShards": (1000, STREAM),
    "RegisterStreamConsumer": (5, ()),
    "DeregisterStreamConsumer": (5, STREAM),
    "DescribeStreamConsumer": (20, STREAM),
    "ListStreamConsumers": (5, STREAM),
    "SubscribeToShard": (1, ("ConsumerARN", "ShardId")),
}
DYNAMODB_RATES = {
    "CreateTable": (2500, ()),
    "DeleteTable": (2500, ()),
    "DescribeTable": (2500, ()),
    "UpdateTable": (2500, ()),
    "DescribeContinuousBackups": (10, ()),
    "ListTagsOfResource": (10, ()),
    "TagResource": (5, ()),
}


@dataclasses.dataclass
class Limits:
    # For each shard, in a second.
    reads: float = 5
    read_bytes: float = 2 * MIB
    iterators: float = 5
    written_records: float = 1000
    written_bytes: float = MIB

    kinesis_rates: dict = dataclasses.field(default_factory=KINESIS_RATES.copy)
    dynamodb_rates: dict = dataclasses.field(default_factory=DYNAMODB_RATES.copy)

    consumers: int = 20
    consumers_creating: int = 5

    # For each partition key of a provisioned table or of one of its global indexes, in a second.
    partition_write_units: float = 1000

    # How much unused capacity a provisioned table or index saves up. It starts with that much. AWS promises none.
    burst_seconds: float = 300

    # How long each stays CREATING, which on AWS is seconds or, for an index, minutes. To decide the moment yourself,
    # set math.inf, and later 0.
    stream_creation_seconds: float = 2
    consumer_creation_seconds: float = 2
    table_creation_seconds: float = 2
    index_creation_seconds: float = 4
