"""`tailrace::FanOutConsumers`, through its public header. tests/system/source has the commands that stand on it."""

import json
import subprocess

from harness.base.processes import BUILD


def test_the_example_lists_consumers_and_removes_only_the_leftover(aws, tailrace, name):
    aws.put(aws.create_stream(name), b"one")
    kinesis = aws.client("kinesis")
    arn = kinesis.describe_stream_summary(StreamName=name)["StreamDescriptionSummary"]["StreamARN"]
    kinesis.register_stream_consumer(StreamARN=arn, ConsumerName="billing")
    reader = tailrace.start("consume", name, "--fan-out", "--from", "oldest")
    reader.wait_for_lines(1)
    reader.kill()

    command = [BUILD / "bin/example_fan_out_consumers", name]
    result = subprocess.run(command, env=aws.environment(), capture_output=True, text=True, check=True, timeout=60)
    *listed, summary = result.stdout.splitlines()
    assert {(each["temporary"], each.get("reader")) for each in map(json.loads, listed)} == {
        (False, None),
        (True, "dead"),
    }
    assert summary == "1 removed" and "its reader has died" in result.stderr
    left = kinesis.list_stream_consumers(StreamARN=arn)["Consumers"]
    assert [each["ConsumerName"] for each in left if each["ConsumerStatus"] != "DELETING"] == ["billing"]
