"""Java skips nothing from the positions that we store."""

import json
import time

import pytest

from harness.aws.environment import shard_id
from harness.aws.proxy import refuse
from harness.base.processes import Process
from harness.base.waiting import wait_for
from harness.fleet.java import PATIENCE, peer_command

pytestmark = pytest.mark.kcl("3.5")
QUICK = {"failoverTimeMillis": 6000, "leaseAssignmentIntervalMillis": 4000, "initialPosition": "LATEST"}


def sequence_numbers(worker, count):
    wait_for(f"{count} records from Java", lambda: len(worker.lines) >= count, PATIENCE)
    return [json.loads(line)["sequenceNumber"] for line in worker.output]


def test_java_goes_on_from_the_moment_that_latest_stood_for(aws, tailrace, java, name, table):
    old = aws.put(aws.create_stream(name), b"old")["SequenceNumber"]
    time.sleep(2)
    ours = tailrace.worker(name, table.name, "ours", start="latest")
    wait_for("a checkpoint at the old record", lambda: table.checkpoint(shard_id(0)) == (old, 0))
    ours.stop()
    between = aws.put(name, b"between")["SequenceNumber"]
    assert sequence_numbers(java(name, table.name, "java", settings=QUICK), 1) == [between]


def test_java_keeps_the_first_record_of_a_reset_when_its_first_iterator_expires(
    aws, tailrace, network, name, table, tmp_path
):
    aws.put(aws.create_stream(name), b"unwanted")
    time.sleep(1.1)
    moment = time.time()
    time.sleep(1.1)
    wanted = [aws.put(name, data)["SequenceNumber"] for data in (b"first", b"second")]
    tailrace.run("consume", name, "--app", table.name, "--from", "oldest", "--until-caught-up")
    tailrace.run("checkpoints", "reset", table.name, "--to", moment, "--backup", tmp_path / "backup", "--yes")

    rule = network.kinesis.inject(refuse("ExpiredIteratorException"), "GetRecords", times=1)
    command = peer_command("3.5", name, table.name, "java", QUICK, None)
    worker = tailrace.adopt(Process("java", command, network.aws.environment()))
    assert sequence_numbers(worker, 1)[0] == wanted[0]
    assert rule.hits == 1
