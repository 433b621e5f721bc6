"""Enhanced fan-out over real HTTP/2. The simulator has the faults that need time."""

import itertools
import json
import subprocess
import time

import pytest

from harness.aws.environment import shard_id
from harness.aws.proxy import Reply
from harness.aws.servers import NODE_MODULES, PROGRAMS
from harness.base.processes import SANITIZED, set_flags
from harness.base.waiting import wait_for
from harness.consumer.ledger import Ledger
from harness.source.backlog import MIB, Backlog
from harness.source.fan_out import FanOut, exception
from harness.source.traffic import Traffic

FAN_OUT = {"retrievalMode": "FANOUT"}
SDK_READER = """
    const { KinesisClient, SubscribeToShardCommand } = require('@aws-sdk/client-kinesis');
    const [ConsumerARN, ShardId] = process.argv.slice(1);
    const client = new KinesisClient({});
    client.send(new SubscribeToShardCommand({ ConsumerARN, ShardId, StartingPosition: { Type: 'TRIM_HORIZON' } }))
      .then(async ({ EventStream }) => {
        for await (const { SubscribeToShardEvent: { Records, ChildShards = [] } } of EventStream) {
          for (const { Data } of Records) console.log(Buffer.from(Data).toString());
          for (const child of ChildShards) console.log(child.ShardId);
        }
      })
      .catch(error => console.log(error.name))
      .finally(() => client.destroy());
"""


@pytest.fixture
def kinesis(aws):
    with FanOut(aws.kinesis, life=1.5, exclusive_for=1) as server:
        server.aws = aws.but(kinesis=server.url)
        yield server


def consumers(tailrace, stream):
    return [json.loads(line) for line in tailrace.run("consumers", "list", stream, "--json").stdout.splitlines()]


def altering(change):
    """A fault that passes a subscription's frames through `change`."""

    def fault(call, forward):
        reply = forward(call)
        return Reply(change(reply.body), headers=reply.headers) if reply.status == 200 else reply

    return fault


def test_the_official_sdk_accepts_the_test_servers_stream(aws, kinesis, name, tailrace):
    client = aws.client("kinesis")
    aws.put(aws.create_stream(name), b"x" * 100_000)
    aws.split(name, shard_id(0))
    stream = client.describe_stream_summary(StreamName=name)["StreamDescriptionSummary"]["StreamARN"]
    consumer = client.register_stream_consumer(StreamARN=stream, ConsumerName="sdk")["Consumer"]["ConsumerARN"]
    wait_for("the consumer", lambda: consumers(tailrace, name)[0]["status"] == "ACTIVE")
    kinesis.life = 300

    def read(shard):
        command = [PROGRAMS / "node", "-e", SDK_READER, consumer, shard]
        environment = kinesis.aws.environment(NODE_PATH=NODE_MODULES)
        return subprocess.check_output(command, env=environment, text=True, timeout=60).split()

    assert read(shard_id(0)) == ["x" * 100_000, shard_id(1), shard_id(2)]
    kinesis.inject(altering(lambda frames: [next(frames), exception("InternalFailureException")]), "SubscribeToShard")
    assert read(shard_id(1)) == ["InternalFailureException"]


def test_a_plain_reader_on_kinesis_locals_own_stream_removes_its_consumer(aws, name, tailrace):
    aws.create_stream(name)
    for payload in (b"one", b"two"):
        aws.put(name, payload)
    reader = tailrace.start("consume", name, "--fan-out", "--from", "oldest")
    reader.wait_for_lines(2)
    aws.put(name, b"three")
    reader.wait_for_lines(3)
    reader.stop()
    assert reader.output == [b"one", b"two", b"three"]
    assert "AWS bills" in reader.log
    assert all(consumer["status"] == "DELETING" for consumer in consumers(tailrace, name))


def test_renewals_and_broken_streams_cause_no_gap_or_repeat(aws, kinesis, name, table, tailrace):
    def corrupt(frames):
        return (piece[:-1] + bytes([piece[-1] ^ 1]) if index == 2 else piece for index, piece in enumerate(frames))

    def cut_short(frames):
        return [next(frames), next(frames)[:40]]

    def fall_silent(frames):
        yield from itertools.islice(frames, 2)
        time.sleep(90)

    kinesis.life = 300
    kinesis.inject(altering(corrupt), "SubscribeToShard")
    kinesis.exclusive_for = 0
    traffic = Traffic(aws, aws.create_stream(name), keys=4)
    settings = FAN_OUT | {"fanoutConfig.idleTimeoutMillis": 2000}
    worker = tailrace.worker(name, table.name, "a", settings=settings, aws=kinesis.aws)
    with traffic:
        for complaint, fault in [("wrong checksum", cut_short), ("middle of an event", fall_silent), ("silent", None)]:
            seen = len(worker.log)
            wait_for(complaint, lambda complaint=complaint, seen=seen: complaint in worker.log[seen:])
            kinesis.heal()
            if fault:
                kinesis.inject(altering(fault), "SubscribeToShard")
        kinesis.life = 0.7
        so_far = kinesis.operations().count("SubscribeToShard")
        wait_for("two renewals", lambda: kinesis.operations().count("SubscribeToShard") >= so_far + 3)
    assert Ledger(traffic, [worker]).settle().duplicates == 0


def test_a_removed_consumer_is_not_a_shards_end(aws, kinesis, name, table, tailrace):
    traffic = Traffic(aws, aws.create_stream(name), keys=4)
    worker = tailrace.worker(name, table.name, "a", settings=FAN_OUT, aws=kinesis.aws)
    traffic.send()
    worker.wait_for_lines(4)

    (consumer,) = consumers(tailrace, name)
    assert consumer.keys() == {"name", "status", "createdAt", "arn", "temporary"}
    assert isinstance(consumer["createdAt"], int)
    assert "Would remove" in tailrace.run("consumers", "remove", name, table.name).stderr
    assert consumers(tailrace, name) == [consumer]
    tailrace.run("consumers", "remove", name, table.name, "--yes")
    wait_for("a new registration", lambda: worker.log.count("registered the consumer") == 2)
    traffic.send()
    assert Ledger(traffic, [worker]).settle().duplicates == 0
    worker.stop()
    assert table.checkpoint(shard_id(0))[0].isdigit()

    by_arn = set_flags(FAN_OUT | {"fanoutConfig.consumerArn": consumer["arn"].replace(table.name, "gone")})
    result = tailrace.run("consume", name, "--app", table.name, *by_arn, aws=kinesis.aws, code=1)
    assert "is not registered" in result.stderr
    assert table.checkpoint(shard_id(0))[0].isdigit()
    assert "has no consumer 'gone'" in tailrace.run("consumers", "remove", name, "gone", code=1).stderr


def test_a_consumer_of_another_accounts_stream_of_that_name_is_refused(aws, kinesis, name, tailrace):
    foreign = f"arn:aws:kinesis:us-east-1:999999999999:stream/{aws.create_stream(name)}/consumer/c:1"
    flags = set_flags({"fanoutConfig.consumerArn": foreign})
    result = tailrace.run("consume", name, "--fan-out", *flags, aws=kinesis.aws, code=2)
    assert "is not the ARN of a consumer of arn:" in result.stderr
    assert "SubscribeToShard" not in kinesis.operations()


def test_a_blocked_reader_holds_the_memory_budget(aws, tailrace):
    shards, records, budget = 16, 100, 32
    backlog = Backlog(shards, records, 100_000)

    def upstream(call):
        active = Reply.of({"ConsumerDescription": {"ConsumerStatus": "ACTIVE"}})
        return active if call.operation == "DescribeStreamConsumer" else backlog(call)

    settings = {
        "fanoutConfig.consumerArn": "arn:aws:kinesis:us-east-1:000000000000:stream/s/consumer/c:1",
        "memoryBudgetMiB": budget,
    }
    with FanOut(upstream, records_per_event=3) as server:
        flags = ["consume", "s", "--fan-out", *set_flags(settings), "--from"]
        options = {"aws": aws.but(kinesis=server.url), "read": False}
        idle = tailrace.start(*flags, "latest", **options)
        wait_for("every shard's first event", lambda: len(server.places) >= shards)
        baseline = idle.status_field("VmHWM")
        idle.stop()

        server.places.clear()
        server.exclusive_for = 0
        reader = tailrace.start(*flags, "oldest", **options)

        def stalled():
            events = len(server.places)
            time.sleep(1)
            return events == len(server.places) > shards

        wait_for("the server to be held back", stalled)
        growth = (reader.status_field("VmHWM") - baseline) * 1024
        for _ in range(shards * records):
            assert reader.popen.stdout.readline() == backlog.data + b"\n"
        assert server.operations().count("SubscribeToShard") == 2 * shards, "holding back cost a subscription"
    if SANITIZED:
        pytest.skip("a sanitizer's own memory hides the program's")
    assert growth < budget * MIB
