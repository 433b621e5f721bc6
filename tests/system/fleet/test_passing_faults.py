"""Faults that pass by themselves must not end or stall a worker. Those that take minutes are in the simulator."""

import math
import zlib

import pytest

from harness.aws.proxy import DYNAMODB_WRITES, Proxy, Reply, access_denied, server_error, throttle
from harness.base.waiting import wait_for
from harness.consumer.monitoring import LISTEN, Endpoint

EVERYTHING = ("--from", "oldest", "--until-caught-up")


def web_page(status):
    return lambda call, forward: Reply(b"<html><body>Blocked</body></html>", status, {"content-type": "text/html"})


@pytest.fixture
def stream(aws, name):
    aws.put(aws.create_stream(name), b"first")
    return name


@pytest.mark.parametrize(
    ("service", "fault"),
    [("dynamodb", throttle), ("dynamodb", server_error), ("kinesis", server_error)],
    ids=["dynamodb-throttled", "dynamodb-500", "kinesis-500"],
)
def test_a_start_waits_for_a_service_that_refuses(tailrace, network, stream, table, service, fault):
    getattr(network, service).inject(fault, times=6)
    result = tailrace.run("consume", stream, "--app", table.name, *EVERYTHING, aws=network.aws)
    assert result.stdout == b"first\n"
    assert "waiting to start" in result.stderr


def test_a_start_gives_up_at_its_limit(tailrace, network, stream, table):
    network.dynamodb.inject(throttle)
    flags = ["--app", table.name, "--set", "startupTimeoutMillis=1000"]
    last = tailrace.run("consume", stream, *flags, aws=network.aws, code=1).stderr.splitlines()[-1]
    assert "could not start" in last
    assert "startupTimeoutMillis" in last


def test_a_start_waits_for_a_stream_that_is_being_created(aws, tailrace, strict, name):
    strict.limits.stream_creation_seconds = 2
    strict.aws.client("kinesis").create_stream(StreamName=name, ShardCount=1)
    reader = tailrace.start("consume", name, "--from", "oldest", aws=strict.aws)
    aws.wait_until_active(name)
    aws.put(name, b"first")
    reader.wait_for_lines(1)
    assert "still being created" in reader.log


@pytest.mark.parametrize("fault", [access_denied, web_page(403), web_page(404)], ids=["denied", "403", "404"])
def test_a_running_worker_outlasts_refusals_and_is_not_ready_meanwhile(aws, tailrace, network, stream, table, fault):
    flags = ["--app", table.name, "--set", "failoverTimeMillis=2000", *LISTEN]
    worker = tailrace.start("consume", stream, *flags, aws=network.aws)
    worker.wait_for_lines(1)
    endpoint = Endpoint(worker)
    network.inject(fault)
    wait_for("readiness to fail", lambda: endpoint.request("/readyz")[0] == 503)
    assert endpoint.request("/livez")[0] == 200
    network.heal()
    aws.put(stream, b"second")
    wait_for("the next record", lambda: b"second" in worker.output or not worker.running)
    worker.stop()


def test_a_denial_that_lasts_ends_the_worker(tailrace, network, stream):
    reader = tailrace.start(
        "consume", stream, "--from", "oldest", "--set=accessDeniedGraceMillis=1500", aws=network.aws
    )
    reader.wait_for_lines(1)
    network.kinesis.inject(access_denied, "GetRecords")
    assert reader.wait() == 1
    assert "is retried for another" in reader.log
    assert reader.log.splitlines()[-1].endswith("allow kinesis:GetRecords on it in the IAM policy")


def test_a_start_waits_for_a_sinks_table_that_is_being_created(tailrace, strict, stream, name):
    strict.limits.table_creation_seconds = math.inf
    strict.aws.client("dynamodb").create_table(
        TableName=name,
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        BillingMode="PAY_PER_REQUEST",
    )
    sink = tailrace.start(
        "consume", stream, *EVERYTHING, "--to", f"dynamodb://{name}", "--key=id=@position", aws=strict.aws
    )
    wait_for("it to wait", lambda: "still being created" in sink.log)
    strict.limits.table_creation_seconds = 0
    assert sink.wait() == 0
    assert strict.aws.client("dynamodb").scan(TableName=name)["Count"] == 1


def test_a_start_waits_for_the_containers_agent(tailrace, stream):
    keys = {"AccessKeyId": "key", "SecretAccessKey": "secret", "Expiration": "2099-01-01T00:00:00+0000"}
    with Proxy(lambda call: Reply.of(keys)) as agent:
        agent.inject(lambda call, forward: None, times=4)
        env = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
        env["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = agent.url
        result = tailrace.run("consume", stream, *EVERYTHING, env=env)
    assert result.stdout == b"first\n"
    assert "waiting to start" in result.stderr


def test_a_reply_that_was_damaged_on_the_way_is_not_believed(tailrace, network, stream, table):
    def damage(call, forward):
        reply = forward(call)
        reply.headers["x-amz-crc32"] = zlib.crc32(reply.body)
        reply.body = reply.body.replace(b"leaseKey", b"leaseKex")
        return reply

    tailrace.run("consume", stream, "--app", table.name, *EVERYTHING)
    rule = network.dynamodb.inject(damage, "DescribeTable", times=2)
    assert tailrace.run("consume", stream, "--app", table.name, *EVERYTHING, aws=network.aws).stdout == b""
    assert rule.hits == 2


@pytest.mark.parametrize("fleet", [True, False])
def test_a_start_in_the_future_is_refused_before_anything_is_written(tailrace, network, stream, table, fleet):
    flags = ["--app", table.name] if fleet else []
    log = tailrace.run("consume", stream, *flags, "--from", "2099-01-01", aws=network.aws, code=2, timeout=20).stderr
    assert "2099-01-01" in log
    assert "future" in log
    assert not DYNAMODB_WRITES & set(network.dynamodb.operations())
    assert tailrace.run("consume", stream, *flags, *EVERYTHING).stdout == b"first\n"
