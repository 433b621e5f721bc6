"""The other tests are only as good as the ledger and the servers."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from botocore.exceptions import ClientError

from harness.aws.environment import Aws, shard_id
from harness.aws.proxy import Proxy, lose_reply, throttle
from harness.base.processes import check_for_sanitizer_report
from harness.consumer.ledger import Ledger, Report
from harness.source.backlog import Backlog
from harness.source.traffic import payload


class Printed:
    """A worker that printed these pairs of time and record number."""

    def __init__(self, *deliveries):
        self.lines = [
            (time, json.dumps({"shardId": "s", "data": base64.b64encode(payload("k", number)).decode()}))
            for time, number in deliveries
        ]


@pytest.mark.parametrize(
    ("workers", "report"),
    [
        ([Printed((1, 0), (2, 1)), Printed((3, 1), (4, 2))], Report(3, [], [], [], 1)),
        ([Printed((1, 0), (2, 2))], Report(3, [("k", 1)], [], [], 0)),
        ([Printed((1, 0), (1, 1), (1, 2), (1, 3))], Report(3, [], [("k", 3)], [], 0)),
        ([Printed((1, 0), (1, 2), (1, 1))], Report(3, [], [], [("k", 2)], 0)),
        ([Printed((1, 0), (4, 1)), Printed((3, 2))], Report(3, [], [], [("k", 2)], 0)),
    ],
    ids=["repeated", "lost", "unknown", "swapped", "overtaken"],
)
def test_the_ledger_notices(workers, report):
    traffic = SimpleNamespace(sent={("k", 0), ("k", 1), ("k", 2)})
    assert Ledger(traffic, workers).report() == report


@pytest.mark.parametrize(
    "log",
    [
        "==7==ERROR: AddressSanitizer: heap-use-after-free",
        "==7==ERROR: LeakSanitizer: detected memory leaks",
        "WARNING: ThreadSanitizer: data race (pid=7)",
        "worker.cpp:1:2: runtime error: signed integer overflow",
    ],
)
def test_a_sanitizer_report_fails_the_test(log):
    with pytest.raises(AssertionError):
        check_for_sanitizer_report(log)


def test_the_local_dynamodb_lets_one_of_many_conditional_writes_win(table):
    table.create().put({"leaseKey": {"S": "k"}, "leaseCounter": {"N": "0"}})

    def swap(seen):
        try:
            return table.dynamodb.update_item(
                TableName=table.name,
                Key={"leaseKey": {"S": "k"}},
                ConditionExpression="leaseCounter = :seen",
                UpdateExpression="SET leaseCounter = :next",
                ExpressionAttributeValues={":seen": {"N": str(seen)}, ":next": {"N": str(seen + 1)}},
                ReturnValuesOnConditionCheckFailure="ALL_OLD",
            )
        except table.dynamodb.exceptions.ConditionalCheckFailedException as lost:
            assert lost.response["Item"]["leaseCounter"] == {"N": str(seen + 1)}
            return None

    with ThreadPoolExecutor(8) as pool:
        for seen in range(20):
            assert sum(map(bool, pool.map(swap, [seen] * 8))) == 1


def test_moto_and_minio_refuse_a_wrong_secret(signed_moto, minio_url):
    for aws, service, call in [(signed_moto, "kinesis", "list_streams"), (Aws(s3=minio_url), "s3", "list_buckets")]:
        getattr(aws.client(service), call)()
        with pytest.raises(ClientError) as refusal:
            getattr(aws.but(secret_key="wrong").client(service), call)()
        assert refusal.value.response["ResponseMetadata"]["HTTPStatusCode"] == 403


def test_the_proxy_can_apply_a_call_and_lose_its_reply(aws, network, name):
    aws.create_stream(name)
    network.kinesis.inject(throttle, "PutRecord", times=1)
    network.kinesis.inject(lose_reply, "PutRecord", times=1)
    network.aws.put(name, b"twice")

    kinesis = network.aws.client("kinesis")
    start = kinesis.get_shard_iterator(StreamName=name, ShardId=shard_id(0), ShardIteratorType="TRIM_HORIZON")
    stored = kinesis.get_records(ShardIterator=start["ShardIterator"])["Records"]
    assert [record["Data"] for record in stored] == [b"twice", b"twice"]
    assert network.kinesis.operations().count("PutRecord") == 3


def test_boto3_can_read_the_made_up_backlog():
    backlog = Backlog(shards=3, records=5, record_bytes=100)
    with Proxy(backlog) as proxy:
        kinesis = Aws(kinesis=proxy.url).client("kinesis")
        assert len(kinesis.list_shards(StreamName="any")["Shards"]) == 3
        start = kinesis.get_shard_iterator(StreamName="any", ShardId=shard_id(2), ShardIteratorType="TRIM_HORIZON")
        first = kinesis.get_records(ShardIterator=start["ShardIterator"], Limit=3)
        rest = kinesis.get_records(ShardIterator=first["NextShardIterator"])
    assert [record["Data"] for record in first["Records"] + rest["Records"]] == [backlog.data] * 5
    assert first["MillisBehindLatest"] > rest["MillisBehindLatest"] == 0
