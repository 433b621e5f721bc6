"""`tailrace::Producer`, through its public header."""

import base64
import json
import subprocess

from harness.aws.proxy import access_denied, blackhole, refuse
from harness.base.processes import BUILD, check_for_sanitizer_report
from harness.producer.writes import entries_of, stored

MIB = 2**20


def run(aws, program, *arguments):
    command = [BUILD / "bin" / program, *arguments]
    result = subprocess.run(command, env=aws.environment(), capture_output=True, text=True, timeout=90)
    check_for_sanitizer_report(result.stderr)
    assert result.returncode == 0, result.stderr
    return result


def test_the_example_creates_a_stream_and_writes_in_order(aws, name):
    shard, sequence_number = run(aws, "example_produce", name).stdout.split()
    assert len(aws.shards(name)) == 2
    assert stored(aws, name) == [b"tea", b"milk", b"honey", b"jam"]
    assert list(entries_of(aws, name, shard))[-1]["SequenceNumber"] == sequence_number


def test_a_refused_record_holds_up_no_other_and_the_destructor_flushes(aws, name):
    refusals = run(aws, "drive_producer", aws.create_stream(name), "refusals").stdout.splitlines()
    assert refusals == [
        *(
            f"a record of {size} bytes, with its key, is over the limit of {MIB} bytes of stream '{name}'"
            for size in (MIB + 1, 11 * MIB + 3)
        ),
        *["a partition key is not UTF-8 text of at most 256 characters"] * 2,
    ]
    assert stored(aws, name) == [b"first", b"last"]


def test_the_destructor_logs_what_it_could_not_store(aws, network, name):
    network.kinesis.inject(access_denied, "PutRecords")
    log = run(network.aws, "drive_producer", aws.create_stream(name), "refusals").stderr
    assert f"for stream '{name}' failed: Kinesis refused PutRecords" in log


def test_threads_share_a_small_budget_and_each_receipt_is_right(aws, tailrace, name):
    receipts = run(aws, "drive_producer", aws.create_stream(name, 3), "threads").stdout.splitlines()
    output = tailrace.run("consume", name, "--from=oldest", "--until-caught-up", "--format=json").stdout
    read = [
        record | {"data": base64.b64decode(record["data"]).decode()} for record in map(json.loads, output.splitlines())
    ]
    assert sorted(receipts) == sorted("{data} {shardId} {sequenceNumber} {subSequenceNumber}".format(**r) for r in read)
    for key in map(str, range(8)):
        assert [r["data"] for r in read if r["partitionKey"] == key] == [f"{key}:{number}" for number in range(500)]


def test_closing_in_a_hurry_fails_what_is_left_and_a_delivery_outlives_its_producer(aws, network, name):
    network.kinesis.inject(blackhole, "PutRecords")
    result = run(network.aws, "drive_producer", aws.create_stream(name), "timeouts")
    cause = "the producer was closed before Kinesis had confirmed the record, which may be stored"
    assert result.stdout.splitlines() == [
        "00",
        f"2 records for stream '{name}' failed: {cause}",
        f"the producer of stream '{name}' is closed",
        cause,
    ]
    assert result.stderr == ""


def test_a_producer_that_its_own_callback_destroys_logs_a_failure(aws, network, name):
    network.kinesis.inject(lambda call, forward: forward(call), "PutRecords", times=1)
    network.kinesis.inject(refuse("KMSDisabledException"), "PutRecords")
    assert "1 record for stream" in run(network.aws, "drive_producer", aws.create_stream(name), "callback").stderr


def test_a_producer_that_its_own_callback_destroys_finishes_its_queue(aws, name):
    result = run(aws, "drive_producer", aws.create_stream(name), "callback")
    assert result.stdout == "a callback of a producer cannot close it\n"
    assert stored(aws, name) == [b"first", b"second"]
