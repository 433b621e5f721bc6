"""Our daemon and Java's, with one properties file and one processor."""

import base64
import json
import signal

import pytest
from aws_kinesis_agg.aggregator import AggRecord

from harness.aws.environment import NOWHERE, REGION, shard_id
from harness.aws.proxy import Reply
from harness.base.waiting import wait_for
from harness.consumer.multilang import Scripted
from harness.source.fan_out import FanOut

JAVA_PATIENCE = 300
PROBING = """
    def initialize(message):
        checkpoint()
    leaseLost = initialize
    def processRecords(message):
        print("a stray line", flush=True)
        first, last = (message["records"][index] for index in (0, -1))
        checkpoint("x")
        checkpoint(last["sequenceNumber"], -1)
        checkpoint(int(last["sequenceNumber"]) + 1)
        checkpoint(last["sequenceNumber"], 1)
        checkpoint(first["sequenceNumber"])
        checkpoint()
"""


def filter_as_aws_does(call, forward):
    """kinesis-local lists the children too for AT_TRIM_HORIZON, and Java refuses hash ranges that overlap."""
    reply = forward(call)
    if call.json.get("ShardFilter", {}).get("Type") != "AT_TRIM_HORIZON":
        return reply
    return Reply.of({"Shards": [shard for shard in json.loads(reply.body)["Shards"] if not shard.get("ParentShardId")]})


@pytest.fixture
def kinesis(aws):
    with FanOut(aws.kinesis) as server:
        server.inject(filter_as_aws_does, "ListShards")
        yield server


@pytest.fixture
def properties(aws, kinesis):
    def write(app, script="", **changes):
        on_loopback = {
            "regionName": REGION,
            "kinesisEndpoint": kinesis.url,
            "dynamoDBEndpoint": aws.dynamodb,
            "cloudWatchClient.endpointOverride": NOWHERE,
            "metricsLevel": "NONE",
            "disableWorkerMetrics": "true",
        }
        pace = {"shutdownGraceMillis": 30_000, "shardSyncIntervalMillis": 1000, "parentShardPollIntervalMillis": 1000}
        return app.properties(script, **on_loopback, **pace, **changes)

    return write


def stop(daemon):
    daemon.popen.send_signal(signal.SIGTERM)
    daemon.wait()


@pytest.mark.parametrize("mode", ["POLLING", "FANOUT"])
def test_the_processor_sees_the_same_messages(aws, java_daemon, mode, name, properties, tailrace, tmp_path_factory):
    aggregate = AggRecord()
    for inner in (b"a", b"b", b"c"):
        aggregate.add_user_record("inner", inner)
    aws.put(aws.create_stream(name), b"\xff\x00", key='cl\u00e9 "\U0001f600"')
    aws.put(name, aggregate.get_contents()[2])
    aws.split(name, shard_id(0))

    def story(who, start):
        app = Scripted(tmp_path_factory.mktemp(who), name, f"{name}-{who}")
        daemon = start(properties(app, PROBING, retrievalMode=mode))
        for child in (1, 2):
            app.wait_for("checkpoint", shard=shard_id(child), timeout=JAVA_PATIENCE)
        stop(daemon)
        app.wait_for("end of input", count=3)
        return [app.messages(shard=shard_id(number)) for number in range(3)]

    ours = story("ours", lambda file: tailrace.start("multilang", file))
    assert [len(messages) for messages in ours] == [12, 7, 7]
    # While it stops, Java sometimes starts one more process for a shard, and ends it at once.
    last = {"action": "end of input"}
    assert [messages[: messages.index(last) + 1] for messages in story("java", java_daemon)] == ours


def test_an_application_goes_from_java_to_ours_and_back(aws, java_daemon, name, properties, table, tailrace, tmp_path):
    app = Scripted(tmp_path, aws.create_stream(name), table.name)
    file = properties(app, retrievalMode=None, idleTimeBetweenReadsInMillis=None)
    for turn, start in enumerate([java_daemon, lambda file: tailrace.start("multilang", file), java_daemon]):
        sequence = aws.put(name, b"%d" % turn)["SequenceNumber"]
        daemon = start(file)
        wait_for(f"turn {turn}", lambda stored=(sequence, 0): table.checkpoint(shard_id(0)) == stored, JAVA_PATIENCE)
        stop(daemon)
    assert [base64.b64decode(record["data"]) for record in app.records()] == [b"0", b"1", b"2"]
