"""The strict server, as boto3 meets it. Limits are lowered where the real ones would make a test slow or racy."""

import contextlib
import math
import time

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from harness.aws.environment import REGION, SERVICES, shard_id
from harness.aws.proxy import Reply
from harness.aws.strict import Strict, units
from harness.base.waiting import wait_for

EXCEEDED = "ProvisionedThroughputExceededException"
KEY = {"pk": {"S": "a"}}


def impatient(strict, service):
    """A client that does not retry."""
    config = Config(proxies={}, retries={"total_max_attempts": 1}, s3={"addressing_style": "path"})
    session = boto3.Session(strict.aws.access_key, strict.aws.secret_key, region_name=REGION)
    return session.client(service, endpoint_url=getattr(strict.aws, service), config=config)


@pytest.fixture
def kinesis(strict):
    return impatient(strict, "kinesis")


@pytest.fixture
def dynamodb(strict):
    return impatient(strict, "dynamodb")


@contextlib.contextmanager
def refused(code):
    with pytest.raises(ClientError) as caught:
        yield caught
    assert caught.value.response["Error"]["Code"] == code


def succeeds(call, **request):
    with contextlib.suppress(ClientError):
        return call(**request)


def oldest(kinesis, stream, shard=0):
    reply = kinesis.get_shard_iterator(StreamName=stream, ShardId=shard_id(shard), ShardIteratorType="TRIM_HORIZON")
    return reply["ShardIterator"]


def summary(kinesis, stream):
    return kinesis.describe_stream_summary(StreamName=stream)["StreamDescriptionSummary"]


def throughput(read, write):
    return {"ProvisionedThroughput": {"ReadCapacityUnits": read, "WriteCapacityUnits": write}}


def create_table(dynamodb, name, **billing):
    keys = {
        "KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}],
        "AttributeDefinitions": [{"AttributeName": "pk", "AttributeType": "S"}],
    }
    return dynamodb.create_table(TableName=name, **keys, **billing)["TableDescription"]


def add_index(dynamodb, name, **billing):
    index = {
        "IndexName": "owners",
        "KeySchema": [{"AttributeName": "own", "KeyType": "HASH"}],
        "Projection": {"ProjectionType": "KEYS_ONLY"},
    }
    dynamodb.update_table(
        TableName=name,
        AttributeDefinitions=[{"AttributeName": each, "AttributeType": "S"} for each in ("pk", "own")],
        GlobalSecondaryIndexUpdates=[{"Create": index | billing}],
    )


def query_index(dynamodb, name):
    condition = {"KeyConditionExpression": "own = :own", "ExpressionAttributeValues": {":own": {"S": "x"}}}
    return dynamodb.query(TableName=name, IndexName="owners", **condition)


def item(key, size):
    return {"pk": {"S": key}, "v": {"S": "x" * (size - 3 - len(key))}}


def test_each_shard_limits_its_calls(aws, strict, kinesis, name):
    aws.create_stream(name, 2)
    strict.limits.reads = strict.limits.iterators = 0.1
    first, second = oldest(kinesis, name, 0), oldest(kinesis, name, 1)
    with refused(EXCEEDED):
        oldest(kinesis, name, 0)
    following = kinesis.get_records(ShardIterator=first)["NextShardIterator"]
    with refused(EXCEEDED):
        kinesis.get_records(ShardIterator=following)
    kinesis.get_records(ShardIterator=second)
    assert strict.throttled == {"GetShardIterator": 1, "GetRecords": 1}


def test_a_large_reply_closes_the_shard_for_as_long_as_its_bytes_take(aws, strict, kinesis, name):
    aws.put(aws.create_stream(name), bytes(2000))
    strict.limits.read_bytes = 1000
    iterator, began = oldest(kinesis, name), time.monotonic()
    iterator = kinesis.get_records(ShardIterator=iterator)["NextShardIterator"]
    wait_for("the shard to open", lambda: succeeds(kinesis.get_records, ShardIterator=iterator))
    assert time.monotonic() - began >= 2


@pytest.mark.parametrize("limit", [{"written_records": 3}, {"written_bytes": 250}])
def test_writes_past_a_shards_limit_fail_one_by_one(aws, strict, kinesis, name, limit):
    aws.create_stream(name, 2)
    vars(strict.limits).update(limit)
    hashes = [0] * 5 + [2**127 + 5]
    records = [
        {"PartitionKey": str(number), "ExplicitHashKey": str(key), "Data": bytes(99)}
        for number, key in enumerate(hashes)
    ]
    reply = kinesis.put_records(StreamName=name, Records=records)
    assert [each.get("ErrorCode") for each in reply["Records"]] == [None, None, None, EXCEEDED, EXCEEDED, None]
    assert reply["FailedRecordCount"] == strict.throttled["PutRecords"] == 2
    assert reply["Records"][5]["ShardId"] == shard_id(1)
    stored = kinesis.get_records(ShardIterator=oldest(kinesis, name))["Records"]
    assert [record["PartitionKey"] for record in stored] == ["0", "1", "2"]


def test_a_single_record_past_the_limit_fails_its_call(aws, strict, kinesis, name):
    aws.create_stream(name)
    strict.limits.written_records = 0.01
    kinesis.put_record(StreamName=name, PartitionKey="k", Data=b"first")
    with refused(EXCEEDED):
        kinesis.put_record(StreamName=name, PartitionKey="k", Data=b"second")


def test_control_plane_rates_hold_for_the_account_or_the_stream(aws, strict, kinesis, dynamodb, name):
    one, other = aws.create_stream(name), aws.create_stream(name + "-other")
    for rates in (strict.limits.kinesis_rates, strict.limits.dynamodb_rates):
        rates.update({operation: (0.1, members) for operation, (_, members) in rates.items()})
    summary(kinesis, one)
    with refused("LimitExceededException"):
        summary(kinesis, other)
    kinesis.list_shards(StreamName=one)
    kinesis.list_shards(StreamName=other)
    with refused("LimitExceededException"):
        kinesis.list_shards(StreamName=one)
    with refused("ResourceNotFoundException"):
        dynamodb.describe_table(TableName=name)
    with refused("ThrottlingException"):
        dynamodb.describe_table(TableName=name)
    assert strict.throttled == {"DescribeStreamSummary": 1, "ListShards": 1, "DescribeTable": 1}


def test_a_new_stream_is_creating_at_first(aws, strict, kinesis, name):
    strict.limits.stream_creation_seconds = math.inf
    kinesis.create_stream(StreamName=name, ShardCount=1)
    aws.wait_until_active(name)
    assert summary(kinesis, name)["StreamStatus"] == "CREATING"
    with refused("ResourceInUseException"):
        kinesis.list_shards(StreamName=name)
    with refused("ResourceNotFoundException"):
        kinesis.put_record(StreamName=name, PartitionKey="k", Data=b"early")
    strict.limits.stream_creation_seconds = 0
    assert summary(kinesis, name)["StreamStatus"] == "ACTIVE"
    kinesis.put_record(StreamName=name, PartitionKey="k", Data=b"in time")


def test_fan_out_consumers_are_creating_at_first_and_limited(aws, strict, kinesis, name):
    arn = summary(kinesis, aws.create_stream(name))["StreamARN"]
    vars(strict.limits).update(consumers=2, consumers_creating=1, consumer_creation_seconds=math.inf)
    strict.limits.kinesis_rates.clear()

    def register(consumer):
        return kinesis.register_stream_consumer(StreamARN=arn, ConsumerName=consumer)["Consumer"]["ConsumerARN"]

    def status(client):
        return client.describe_stream_consumer(ConsumerARN=first)["ConsumerDescription"]["ConsumerStatus"]

    first = register("first")
    wait_for("the emulator", lambda: status(aws.client("kinesis")) == "ACTIVE")
    assert status(kinesis) == "CREATING"
    with refused("ResourceNotFoundException"):
        kinesis.subscribe_to_shard(ConsumerARN=first, ShardId=shard_id(0), StartingPosition={"Type": "LATEST"})
    with refused("LimitExceededException"):
        register("second")
    strict.limits.consumer_creation_seconds = 0
    assert status(kinesis) == "ACTIVE"
    register("second")
    with refused("LimitExceededException"):
        register("third")
    with refused("ResourceInUseException"):
        register("first")
    assert not strict.throttled


def test_auto_distribution_ignores_keys(aws, strict, kinesis, name):
    strict.limits.stream_creation_seconds = 0
    with refused("InvalidArgumentException"):
        kinesis.create_stream(StreamName=name, ShardCount=1, RecordDistributionStrategy="AUTO")
    mode = {"StreamMode": "ON_DEMAND"}
    kinesis.create_stream(StreamName=name, StreamModeDetails=mode, RecordDistributionStrategy="AUTO")
    aws.wait_until_active(name)
    assert summary(kinesis, name)["RecordDistributionStrategy"] == "AUTO"

    def shards_of_one_key():
        reply = kinesis.put_records(StreamName=name, Records=[{"PartitionKey": "one", "Data": b"keyed"}] * 20)
        return {each["ShardId"] for each in reply["Records"]}

    assert len(shards_of_one_key()) > 1
    shard = int(kinesis.put_record(StreamName=name, Data=b"keyless")["ShardId"][-4:])
    stored = kinesis.get_records(ShardIterator=oldest(kinesis, name, shard))["Records"]
    assert [record.get("PartitionKey") for record in stored] == ["one"] * (len(stored) - 1) + [None]
    arn = summary(kinesis, name)["StreamARN"]
    kinesis.update_stream_record_distribution_strategy(StreamARN=arn, RecordDistributionStrategy="USER_PARTITION_KEY")
    assert len(shards_of_one_key()) == 1


def test_a_new_table_is_creating_and_a_new_index_backfills(strict, dynamodb, name):
    strict.limits.table_creation_seconds = strict.limits.index_creation_seconds = math.inf
    assert create_table(dynamodb, name, **throughput(10, 10))["TableStatus"] == "CREATING"
    with refused("ResourceNotFoundException"):
        dynamodb.put_item(TableName=name, Item=KEY)
    with refused("ResourceInUseException"):
        add_index(dynamodb, name, **throughput(10, 10))
    strict.limits.table_creation_seconds = 0
    with refused("ValidationException"):
        add_index(dynamodb, name)
    add_index(dynamodb, name, **throughput(10, 10))
    dynamodb.put_item(TableName=name, Item=KEY | {"own": {"S": "x"}})
    [index] = dynamodb.describe_table(TableName=name)["Table"]["GlobalSecondaryIndexes"]
    assert (index["IndexStatus"], index["Backfilling"]) == ("CREATING", True)
    with refused("ValidationException"):
        query_index(dynamodb, name)
    strict.limits.index_creation_seconds = 0
    assert query_index(dynamodb, name)["Count"] == 1


@pytest.mark.parametrize(
    ("value", "size"),
    [
        ({"S": "€😀"}, 7),
        ({"B": "AAE="}, 2),
        ({"N": "0"}, 1),
        ({"N": "100"}, 2),
        ({"N": "1.5"}, 3),
        ({"N": "-42"}, 3),
        ({"N": "3.14159"}, 5),
        ({"NS": ["1", "1.5", "-1"]}, 8),
        ({"L": [{"S": "ab"}, {"N": "1"}, {"NULL": True}]}, 11),
        ({"M": {"k": {"S": "v"}, "in": {"M": {"x": {"L": []}}}}}, 17),
    ],
)
def test_values_have_dynamodbs_sizes(value, size):
    assert units.value_bytes(value) == size


def test_calls_cost_what_their_items_do(aws, strict, dynamodb, name):
    create_table(aws.client("dynamodb"), name, **throughput(10, 10))
    add_index(aws.client("dynamodb"), name, **throughput(10, 10))

    def cost(call, **request):
        strict.consumed.clear()
        succeeds(call, **request)
        return {f"{part.removeprefix(name)} {kind}".strip(): n for (part, kind), n in (+strict.consumed).items()}

    def set_owner(owner):
        change = {"UpdateExpression": "SET own = :own", "ExpressionAttributeValues": {":own": {"S": owner}}}
        return cost(dynamodb.update_item, TableName=name, Key=KEY, **change)

    assert cost(dynamodb.put_item, TableName=name, Item=item("a", 10_000)) == {"write": 10}
    assert set_owner("y") == {"write": 10, "/owners write": 1}
    assert set_owner("y") == {"write": 10}
    assert set_owner("x") == {"write": 10, "/owners write": 2}
    assert cost(dynamodb.get_item, TableName=name, Key=KEY, ProjectionExpression="pk") == {"read": 1.5}
    assert cost(dynamodb.scan, TableName=name, ConsistentRead=True, Select="COUNT") == {"read": 3}
    assert cost(lambda: query_index(dynamodb, name)) == {"/owners read": 0.5}
    assert cost(dynamodb.delete_item, TableName=name, Key=KEY, ConditionExpression="pk = own") == {"write": 10}
    put = {"Put": {"TableName": name, "Item": item("b", 2048)}}
    assert cost(dynamodb.transact_write_items, TransactItems=[put]) == {"write": 4}
    reply = dynamodb.scan(TableName=name, ReturnConsumedCapacity="TOTAL")
    assert reply["ConsumedCapacity"]["CapacityUnits"] == 1.5


def test_a_provisioned_table_throttles_once_its_burst_is_spent(aws, strict, dynamodb, name):
    strict.limits.burst_seconds = 50
    create_table(aws.client("dynamodb"), name, **throughput(1, 1))
    puts = [{"PutRequest": {"Item": item(key, 40 * 1024)}} for key in "abc"]
    assert dynamodb.batch_write_item(RequestItems={name: puts})["UnprocessedItems"] == {name: puts[2:]}
    with refused(EXCEEDED) as caught:
        dynamodb.put_item(TableName=name, Item=KEY)
    assert caught.value.response["ThrottlingReasons"][0]["reason"] == "TableWriteProvisionedThroughputExceeded"
    with refused("TransactionCanceledException"):
        dynamodb.transact_write_items(TransactItems=[{"Put": {"TableName": name, "Item": KEY}}])

    strict.limits.burst_seconds = 0
    keys = [KEY, {"pk": {"S": "b"}}]
    reply = dynamodb.batch_get_item(RequestItems={name: {"Keys": keys, "ConsistentRead": True}})
    assert reply["UnprocessedKeys"][name]["Keys"] == keys[1:]
    with refused(EXCEEDED):
        dynamodb.scan(TableName=name)
    assert strict.throttled.total() == 5

    dynamodb.update_table(TableName=name, **throughput(40_000, 1))
    assert wait_for("the new capacity", lambda: succeeds(dynamodb.scan, TableName=name), timeout=5)["Count"] == 2


def test_a_full_partition_throttles_only_its_own_key(aws, strict, dynamodb, name):
    strict.limits.partition_write_units = 1
    create_table(aws.client("dynamodb"), name, **throughput(1000, 1000))
    dynamodb.put_item(TableName=name, Item=item("a", 100 * 1024))
    with refused(EXCEEDED) as caught:
        dynamodb.put_item(TableName=name, Item=item("a", 100))
    assert caught.value.response["ThrottlingReasons"][0]["reason"] == "TableWriteKeyRangeThroughputExceeded"
    puts = [{"PutRequest": {"Item": item(key, 100)}} for key in "ab"]
    assert dynamodb.batch_write_item(RequestItems={name: puts})["UnprocessedItems"] == {name: puts[:1]}


def test_an_on_demand_table_is_not_throttled(aws, strict, dynamodb, name):
    strict.limits.burst_seconds = 0
    create_table(aws.client("dynamodb"), name, BillingMode="PAY_PER_REQUEST")
    for key in "abc":
        dynamodb.put_item(TableName=name, Item=item(key, 100_000))
    assert not strict.throttled


def test_every_service_asks_the_hook_first(aws, minio_url):
    asked = []

    def deny(service, call):
        asked.append(service)
        return Reply(b"<Error><Code>AccessDenied</Code></Error>", 403, {})

    calls = ("list_streams", "list_tables", "list_buckets", "get_caller_identity", "list_metrics")
    with Strict(aws.but(s3=minio_url)) as strict:
        impatient(strict, "s3").list_buckets()
        strict.authorize = deny
        for service, call in zip(SERVICES, calls, strict=True):
            with pytest.raises(ClientError) as caught:
                getattr(impatient(strict, service), call)()
            assert caught.value.response["ResponseMetadata"]["HTTPStatusCode"] == 403
    assert asked == list(SERVICES)
