"""`tailrace::Producer`, through its public header, and how `produce` reads its lines."""

import subprocess

import pytest

from harness.aws.proxy import access_denied
from harness.base.processes import BUILD, PROGRAM
from harness.base.waiting import wait_for

MARK = b"\xef\xbb\xbf"
LIMIT = 10 * 2**20


def run(aws, program, stream):
    command = [BUILD / "bin" / program, stream]
    return subprocess.run(command, env=aws.environment(), capture_output=True, text=True, check=True, timeout=60)


def stored(aws, stream):
    kinesis = aws.client("kinesis")
    records = []
    for shard in aws.shards(stream):
        start = kinesis.get_shard_iterator(StreamName=stream, ShardId=shard, ShardIteratorType="TRIM_HORIZON")
        records += kinesis.get_records(ShardIterator=start["ShardIterator"])["Records"]
    return [record["Data"] for record in records]


def test_the_example_creates_a_stream_and_writes_in_order(aws, name):
    run(aws, "example_produce", name)
    assert len(aws.shards(name)) == 2
    assert stored(aws, name) == [b"tea", b"milk", b"honey"]


def test_a_refused_record_holds_up_no_other_and_the_destructor_flushes(aws, name):
    refusals = run(aws, "drive_producer", aws.create_stream(name)).stdout.splitlines()
    assert refusals == [
        f"a record of {LIMIT + 1} bytes is over Kinesis's 10 MiB",
        *["a partition key is not UTF-8 text of at most 256 characters"] * 2,
    ]
    assert stored(aws, name) == [b"first", b"last"]


def test_the_destructor_logs_what_it_could_not_store(aws, network, name):
    network.kinesis.inject(access_denied, "PutRecords")
    assert (
        f"records for stream '{name}' were not stored"
        in run(network.aws, "drive_producer", aws.create_stream(name)).stderr
    )


def test_a_slow_pipes_line_is_stored_before_the_next_arrives(aws, name):
    command = [PROGRAM, "produce", aws.create_stream(name)]
    with subprocess.Popen(command, env=aws.environment(), stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"one\ntw")
        wait_for("the first line", lambda: stored(aws, name) == [b"one"])
        process.stdin.write(b"o\n")
    assert (process.returncode, stored(aws, name)) == (0, [b"one", b"two"])


def test_only_line_endings_blank_lines_and_the_first_mark_are_left_out(aws, tailrace, name):
    tailrace.run("produce", name, "--create", 1, stdin=MARK + b"a\rb\r\n \t\r\n" + MARK + b"c\r\r\nd\r")
    assert stored(aws, name) == [b"a\rb", MARK + b"c\r", b"d"]


@pytest.mark.parametrize("rest", [b"\n", b"x" * 2**20], ids=["just over", "without an end"])
def test_a_line_over_the_limit_is_named(aws, tailrace, name, rest):
    result = tailrace.run("produce", name, "--create", 1, stdin=b"a\n\n" + b"x" * (LIMIT + 1) + rest, code=2)
    assert f"line 3 of stdin is over {LIMIT} bytes long" in result.stderr
    assert stored(aws, name) == [b"a"]
