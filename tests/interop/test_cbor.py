"""Our CBOR against the Java SDK's. A proxy turns an emulator's JSON into what the SDK's own marshaller writes."""

import base64
import dataclasses
import json
import random
import subprocess
import threading
import time

import cbor2
import pytest

from harness.aws.environment import shard_id
from harness.aws.proxy import Proxy, Reply
from harness.fleet.java import JAVA, LOOPBACK_ONLY, classpath_of
from harness.source.fan_out import FanOut, frame

pytestmark = pytest.mark.kcl("3.5")

CBOR = "application/x-amz-cbor-1.1"


class Sdk:
    def __init__(self, process):
        self.process = process
        self.lock = threading.Lock()

    def write(self, *words):
        with self.lock:
            print(*words, file=self.process.stdin, flush=True)
            return base64.b64decode(self.process.stdout.readline())

    def translate(self, kind, document):
        onward = document.get("NextShardIterator") or document.get("ContinuationSequenceNumber") or ""
        children = ";".join(
            f"{child['ShardId']},{child['ParentShards'][0]},{hashes['StartingHashKey']},{hashes['EndingHashKey']}"
            for child in document.get("ChildShards") or []
            for hashes in [child["HashKeyRange"]]
        )
        records = [
            f"{record['SequenceNumber']},{round(record['ApproximateArrivalTimestamp'] * 1000)},"
            f"{base64.b64encode(record['PartitionKey'].encode()).decode()},{record['Data']}"
            for record in document["Records"]
        ]
        return self.write(kind, onward, children, *records)

    def translate_frame(self, whole):
        if b"SubscribeToShardEvent" not in whole[:200]:
            return whole
        document = json.loads(whole[12 + int.from_bytes(whole[4:8]) : -4])
        headers = {":message-type": "event", ":event-type": "SubscribeToShardEvent", ":content-type": CBOR}
        return frame(headers, self.translate("event", document))

    def serve(self, call, forward):
        assert call.headers["content-type"] == CBOR
        request = cbor2.loads(call.body.replace(b"iTimestamp\xc1", b"iTimestamp"))  # cbor2 would take it for seconds.
        if "Timestamp" in request.get("StartingPosition", {}):
            request["StartingPosition"]["Timestamp"] /= 1000
        headers = call.headers | {"content-type": "application/x-amz-json-1.1"}
        reply = forward(dataclasses.replace(call, headers=headers, body=json.dumps(request).encode()))
        if reply.status != 200:
            return reply
        if call.operation == "SubscribeToShard":
            return dataclasses.replace(reply, body=map(self.translate_frame, reply.body))
        return Reply(self.translate("reply", json.loads(reply.body)), headers={"content-type": CBOR})


@pytest.fixture
def sdk(aws):
    command = [JAVA, *LOOPBACK_ONLY, "-XX:TieredStopAtLevel=1", "-cp", classpath_of("3.5"), "SdkCbor"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=aws.environment(), text=True, **pipes) as process:
        yield Sdk(process)


@pytest.mark.parametrize(("mode", "server"), [("POLLING", Proxy), ("FANOUT", FanOut)])
def test_what_the_sdk_writes_reads_as_json_does(aws, tailrace, sdk, name, mode, server):
    since = int(time.time()) - 5
    aws.create_stream(name)
    keys = ["k", "ключ", "🔑" * 64, "x" * 256]
    for number, size in enumerate([1, 23, 24, 255, 256, 4001, 65_535, 65_536, 900_000]):
        aws.put(name, random.Random(size).randbytes(size), key=keys[number % len(keys)])
    aws.split(name, shard_id(0))
    aws.put(name, b"in a child")

    def read(*flags, **options):
        start = time.strftime("%Y-%m-%dT%H:%M:%S.123Z", time.gmtime(since))
        result = tailrace.run("consume", name, "--from", start, "--until-caught-up", "--format=json", *flags, **options)
        assert "in JSON from now on" not in result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    in_json = read()
    with server(aws.kinesis) as kinesis:
        kinesis.inject(sdk.serve, "GetRecords", "SubscribeToShard")
        settings = ["--set", "kinesisEncoding=CBOR", "--set", f"retrievalMode={mode}"]
        in_cbor = read(*settings, aws=aws.but(kinesis=kinesis.url))
    assert len(in_json) == 10
    assert in_cbor == in_json

    ours = next(call.body for call in kinesis.calls if call.headers["content-type"] == CBOR)
    request = cbor2.loads(ours.replace(b"iTimestamp\xc1", b"iTimestamp"))
    if mode == "POLLING":
        assert ours == sdk.write("GetRecords", request["ShardIterator"], request["Limit"])
    else:
        assert ours == sdk.write("SubscribeToShard", request["ConsumerARN"], request["ShardId"], since * 1000 + 123)
