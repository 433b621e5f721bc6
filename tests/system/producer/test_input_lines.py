"""How `produce` reads its lines, and how it says where to go on."""

import base64
import gzip
import json
import re
import signal
import subprocess
import time

import pytest

from harness.aws.proxy import blackhole, refuse
from harness.base.processes import PROGRAM
from harness.base.waiting import wait_for
from harness.consumer.monitoring import LISTEN, Endpoint
from harness.producer.writes import Gate, refusing, stored

MARK = b"\xef\xbb\xbf"
LIMIT = 10 * 2**20


@pytest.fixture
def file_of(tmp_path):
    def write(lines):
        (path := tmp_path / "input").write_bytes(b"".join(line + b"\n" for line in lines))
        return path

    return write


def next_line(message):
    return int(re.search(r"go on with --from-line (\d+)$", message.strip())[1])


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


@pytest.mark.parametrize("rest", [b"", b"x" * 2**20], ids=["just over", "far over"])
def test_a_line_over_the_limit_is_named_and_can_be_passed_over(aws, tailrace, name, rest):
    lines = b"a\n\n" + b"x" * (LIMIT + 1) + rest + b"\nb\n"
    result = tailrace.run("produce", name, "--create", 1, stdin=lines, code=2)
    assert f"line 3 of stdin is over {LIMIT} bytes long" in result.stderr
    assert (stored(aws, name), next_line(result.stderr)) == ([b"a"], 3)
    tailrace.run("produce", name, "--from-line", 4, stdin=lines)
    assert stored(aws, name) == [b"a", b"b"]


def test_a_line_over_the_streams_own_limit_is_named(aws, tailrace, name):
    result = tailrace.run("produce", name, "--create", 1, stdin=b"a\n" + b"x" * 2**21 + b"\nb", code=2)
    assert "line 2 of stdin cannot be sent" in result.stderr
    assert f"over the limit of {2**20} bytes" in result.stderr
    assert (stored(aws, name), next_line(result.stderr)) == ([b"a"], 2)


def test_a_pipe_is_not_promised_to_go_on_and_gzip_is_refused(aws, tailrace, name):
    lines = b'{"k": 1}\n{"k": 1e999}\n'
    message = tailrace.run("produce", name, "--create", 1, "--key-field", "k", stdin=lines, code=2).stderr
    assert "only if the input repeats the same lines in the same order, go on with --from-line 2" in message
    assert "compressed with gzip" in tailrace.run("produce", name, stdin=gzip.compress(lines), code=2).stderr
    assert stored(aws, name) == [b'{"k": 1}']


def test_a_failure_behind_a_slow_line_stops_the_reading(aws, tailrace, network, name, file_of):
    network.kinesis.inject(blackhole, "PutRecords", times=1)
    network.kinesis.inject(refuse("KMSDisabledException"), "PutRecords", times=1)
    path = file_of([b'{"k": %d}' % number for number in range(1000)])
    flags = ["--key-field", "k", "--rate", 10]
    message = tailrace.run("produce", aws.create_stream(name, 2), path, *flags, aws=network.aws, code=1).stderr
    assert "KMSDisabledException" in message
    assert len(stored(aws, name)) < 50


def test_a_first_line_beyond_the_end_is_refused(aws, tailrace, name):
    tailrace.run("produce", name, "--create", 1, "--from-line", 3, stdin=b"a\nb\n")
    assert "stdin ends at line 2" in tailrace.run("produce", name, "--from-line", 4, stdin=b"a\nb\n", code=2).stderr
    assert stored(aws, name) == []


def test_after_a_failure_going_on_from_the_line_that_it_names_loses_nothing(aws, tailrace, network, name, file_of):
    lines = [json.dumps({"k": number % 7, "n": number}).encode() for number in range(100)]
    lines.insert(3, b"")

    def refuse_one(call, forward):
        is_there = any(base64.b64decode(entry["Data"]) == lines[51] for entry in call.json["Records"])
        return (refuse("KMSDisabledException") if is_there else lambda *_: forward(call))(call, forward)

    network.kinesis.inject(refuse_one, "PutRecords")
    command = ["produce", aws.create_stream(name, 2), file_of(lines), "--key-field", "k"]
    (message,) = tailrace.run(*command, aws=network.aws, code=1).stderr.splitlines()
    line = next_line(message)
    assert "KMSDisabledException" in message
    assert 45 <= line <= 52
    assert set(filter(None, lines[: line - 1])) <= set(stored(aws, name))
    assert lines[line - 1] not in stored(aws, name)

    tailrace.run(*command, "--from-line", line)
    first_copies = [json.loads(data) for data in dict.fromkeys(stored(aws, name))]
    assert sorted(first_copies, key=lambda each: each["k"]) == sorted(
        map(json.loads, filter(None, lines)), key=lambda each: each["k"]
    )


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda how: how.name)
def test_an_interruption_stores_what_was_read_and_names_the_next_line(aws, tailrace, name, file_of, how):
    lines = [b"%d" % number for number in range(600)]
    command = ["produce", aws.create_stream(name), file_of(lines)]
    process = tailrace.start(*command, "--rate", 10)
    wait_for("some records", lambda: len(stored(aws, name)) > 2)
    process.popen.send_signal(how)
    assert process.wait() == -how
    assert "interrupted before the end" in process.log
    assert stored(aws, name) == lines[: next_line(process.log) - 1]
    tailrace.run(*command, "--from-line", next_line(process.log))
    assert stored(aws, name) == lines


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=lambda how: how.name)
def test_an_interruption_does_not_wait_for_a_silent_pipe_or_send_half_a_line(aws, name, how):
    command = [PROGRAM, "produce", aws.create_stream(name)]
    with subprocess.Popen(command, env=aws.environment(), stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"one\ntw")
        wait_for("the first line", lambda: stored(aws, name) == [b"one"])
        process.send_signal(how)
        assert process.wait(15) == -how
    assert stored(aws, name) == [b"one"]


def test_an_interruption_does_not_wait_for_a_silent_server(aws, tailrace, network, name, file_of):
    network.kinesis.inject(lambda call, forward: forward(call), "PutRecords", times=2)
    silent = network.kinesis.inject(blackhole, "PutRecords")
    path = file_of([b'{"k": "a"}'] * 5)
    process = tailrace.start("produce", aws.create_stream(name), path, "--key-field", "k", aws=network.aws)
    wait_for("the third call", lambda: silent.hits)
    process.popen.send_signal(signal.SIGINT)
    assert process.wait() == -signal.SIGINT
    assert "the 2 records before line 3 were sent, and up to 3 from there on" in process.log
    assert next_line(process.log) == 3


def test_the_rate_is_never_exceeded(aws, tailrace, name):
    began = time.monotonic()
    tailrace.run("produce", aws.create_stream(name), "--rate", 12.5, stdin=b"x\n" * 26)
    assert time.monotonic() - began >= 2
    assert len(stored(aws, name)) == 26


def test_it_serves_its_metrics_and_names_a_hot_key(aws, tailrace, network, name, file_of):
    gate = Gate()
    refuse_hot = refusing(lambda entry: entry["PartitionKey"] == 'h"t' and not gate.is_set())
    network.kinesis.inject(refuse_hot, "PutRecords")
    lines = [json.dumps({"k": key}).encode() for key in ['h"t'] * 20 + ["a", "b", "c"]]
    flags = ["--key-field", "k", *LISTEN]
    process = tailrace.start("produce", aws.create_stream(name, 2), file_of(lines), *flags, aws=network.aws)
    page = Endpoint(process).wait_for("tailrace_producer_hot_key_records_waiting", 20, key='h"t', stream=name)
    assert page.total("tailrace_producer_records_stored_total") == 3
    assert page.total("tailrace_producer_entries_throttled_total") > 0
    wait_for("the warning", lambda: "the key 'h\"t' of shardId-" in process.log)
    gate.set()
    assert process.wait() == 0
