"""When `consume --app` takes a printed record for done, for each kind of stdout."""

import base64
import fcntl
import json
import os
import pty
import re
import select
import signal
import socket
import subprocess
import sys
import termios
import tty

import pytest

from harness.aws.environment import shard_id
from harness.aws.servers import PROGRAMS
from harness.base.processes import BUILD, PROGRAM, check_for_sanitizer_report, set_flags
from harness.base.waiting import wait_for

TO_THE_END = pytest.mark.parametrize("end", [["--count", "1000"], ["--until-caught-up"]], ids=["count", "caught up"])


def socket_ends():
    return [end.detach() for end in socket.socketpair()]


CHANNELS = pytest.mark.parametrize("channel", [os.pipe, socket_ends], ids=["pipe", "socket"])


def unread_bytes(descriptor):
    return int.from_bytes(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)), sys.byteorder)


def read_line(descriptor):
    """A byte at a time, as a shell does."""
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([descriptor], [], [], 60)[0], "nothing more was printed"
        byte = os.read(descriptor, 1)
        assert byte, "the output ended"
        line += byte
    return line


class Reading:
    """An application on a stream of 1,000 numbered lines."""

    def __init__(self, tailrace, stream, table):
        self.tailrace = tailrace
        self.stream = stream
        self.table = table
        self.arguments = ["consume", stream, "--app", table.name, "--from", "oldest"]
        self.workers = []

    def fill(self, width=0):
        self.lines = [b"%d%s\n" % (number, b"." * width) for number in range(1000)]
        self.tailrace.run("produce", self.stream, "--create", 1, "--aggregate", stdin=b"".join(self.lines))
        return self

    def start(self, stdout, *flags, under=(), **settings):
        """Closes our copy of the descriptor."""
        command = [*under, PROGRAM, *self.arguments, *flags, *set_flags(settings)]
        # The leak checker cannot run under a tracer.
        environment = self.tailrace.aws.environment(ASAN_OPTIONS="detect_leaks=0" if under else None)
        self.workers.append(subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, env=environment))
        os.close(stdout)

    def wait(self, code=0):
        log = self.workers[-1].communicate(timeout=60)[1].decode()
        check_for_sanitizer_report(log)
        assert self.workers[-1].returncode == code, log
        return log

    def stop(self):
        self.workers[-1].send_signal(signal.SIGTERM)
        return self.wait()

    def wait_for_renewals(self, count):
        def counter():
            return int(self.table.leases()[shard_id(0)]["leaseCounter"]["N"])

        before = counter()
        wait_for("renewals", lambda: counter() >= before + count, interval=0.2)

    def rest(self):
        """What the next worker prints."""
        return self.tailrace.run(*self.arguments, "--until-caught-up").stdout.splitlines(keepends=True)


@pytest.fixture
def reading(tailrace, name, table):
    made = Reading(tailrace, name, table)
    yield made
    for worker in made.workers:
        with worker:
            worker.kill()


@CHANNELS
@pytest.mark.parametrize("end", [[], ["--count", "1000"], ["--until-caught-up"]], ids=["endless", "count", "caught up"])
def test_what_head_took_and_did_not_print_comes_again(reading, channel, end):
    reader, writer = channel()
    reading.fill().start(writer, *end)
    with subprocess.Popen(["head", "-1"], stdin=reader, stdout=subprocess.PIPE) as head:
        os.close(reader)
        assert head.stdout.read() == b"0\n"
    wait_for(
        "the end, or a checkpoint", lambda: reading.workers[0].poll() == 0 or reading.table.checkpoint(shard_id(0))[1]
    )
    reading.stop()
    assert reading.rest() == reading.lines


def test_a_reader_that_leaves_at_once_is_told_that_its_record_will_come_again(reading):
    reader, writer = os.pipe()
    reading.fill().start(writer, "--count", "1")
    assert read_line(reader) == b"0\n"
    os.close(reader)
    assert "will be printed again" in reading.wait()
    assert reading.rest() == reading.lines


@CHANNELS
def test_a_reader_that_dies_long_after_its_last_read_loses_nothing(reading, channel):
    reader, writer = channel()
    reading.fill().start(writer, failoverTimeMillis=3000)
    assert os.read(reader, 65536).startswith(b"0\n1\n")
    reading.wait_for_renewals(2)
    os.close(reader)
    reading.stop()
    assert reading.rest() == reading.lines


@pytest.mark.parametrize("width", [0, 200], ids=["all in the pipe", "the pipe is full"])
def test_a_stop_checkpoints_as_far_as_a_slow_reader_has_got(reading, width):
    reader, writer = os.pipe()
    reading.fill(width).start(writer, shutdownGraceMillis=1000)
    taken = []
    while reading.table.checkpoint(shard_id(0)) in (None, ("TRIM_HORIZON", 0)) and len(taken) < 500:
        taken.append(read_line(reader))
        select.select([], [], [], 0.05)
    reading.stop()

    with open(reader, "rb") as pipe:
        printed = taken + pipe.readlines()
    assert printed == reading.lines[: len(printed)], "half a line was left"
    rest = reading.rest()
    assert 0 < 1000 - len(rest) <= len(taken)
    assert rest == reading.lines[-len(rest) :]


@CHANNELS
def test_a_stop_repeats_nothing_if_the_reader_drains_the_pipe(reading, channel):
    reader, writer = channel()
    reading.fill(500).start(writer)
    wait_for("output", lambda: unread_bytes(reader))
    reading.workers[0].send_signal(signal.SIGTERM)
    wait_for("the stop to begin", lambda: reading.table.leader() is None)
    with open(reader, "rb") as pipe:
        printed = pipe.readlines()
    reading.wait()
    assert 0 < len(printed) < 1000
    assert printed + reading.rest() == reading.lines


@TO_THE_END
@CHANNELS
def test_a_run_with_a_set_end_waits_for_a_slow_reader(reading, channel, end):
    reader, writer = channel()
    reading.fill().start(writer, *end, shutdownGraceMillis=2000, failoverTimeMillis=3000)
    wait_for("output", lambda: unread_bytes(reader))
    reading.wait_for_renewals(4)
    assert reading.table.checkpoint(shard_id(0)) == ("TRIM_HORIZON", 0)
    with open(reader, "rb") as pipe:
        assert pipe.readlines() == reading.lines
    reading.wait()
    assert reading.rest() == []


@TO_THE_END
def test_under_node_every_record_is_printed_once(aws, reading, end):
    script = """
        const [program, ...words] = process.argv.slice(1);
        const child = require('child_process').spawn(program, words, {stdio: ['ignore', 'pipe', 'inherit']});
        child.stdout.pipe(process.stdout);
        child.on('close', (code) => { process.exitCode = code; });
    """
    command = [PROGRAMS / "node", "-e", script, PROGRAM, *reading.fill(500).arguments, *end]
    assert subprocess.check_output(command, env=aws.environment(), timeout=60) == b"".join(reading.lines)
    assert reading.rest() == []


def test_a_terminal_needs_only_to_be_written_to(reading):
    screen, terminal = pty.openpty()
    tty.setraw(terminal)
    reading.fill(100).start(terminal, "--count", "1000")
    with open(screen, "rb") as shown:
        assert [shown.readline() for _ in reading.lines] == reading.lines
        reading.wait()
    assert reading.rest() == []


def test_a_terminal_that_is_held_up_holds_the_checkpoint_and_not_the_stop(reading):
    screen, terminal = pty.openpty()
    termios.tcflow(terminal, termios.TCOOFF)
    reading.fill().start(terminal, shutdownGraceMillis=500, failoverTimeMillis=3000)
    wait_for("the lease", lambda: any(reading.table.owners().values()))
    reading.wait_for_renewals(3)
    reading.stop()
    os.close(screen)
    assert reading.rest() == reading.lines


def traced(folder, *options):
    return [PROGRAMS / "strace", "-f", "-y", "-s", "2000", "-o", folder / "trace", *options]


def test_a_file_is_synced_before_its_checkpoint(reading, tmp_path):
    output = tmp_path / "output"
    tracer = traced(tmp_path, "-e", "trace=fsync,fdatasync,sendto")
    reading.fill().start(os.open(output, os.O_WRONLY | os.O_CREAT), "--count", "1000", under=tracer)
    reading.wait()
    assert output.read_bytes() == b"".join(reading.lines)
    assert reading.rest() == []

    before, checkpoint, _ = (tmp_path / "trace").read_text().partition(reading.table.checkpoint(shard_id(0))[0])
    assert checkpoint
    assert {str(output), str(tmp_path)} <= set(re.findall(r"sync\(\d+<([^>]*)>", before))


def test_a_file_that_cannot_be_synced_is_not_checkpointed(reading, tmp_path):
    tracer = traced(tmp_path, "-e", "trace=fdatasync", "-e", "inject=fdatasync:error=EIO:when=1")
    reading.fill().start(os.open(tmp_path / "output", os.O_WRONLY | os.O_CREAT), "--count", "1000", under=tracer)
    assert "cannot write to stdout: Input/output error" in reading.wait(code=1)
    assert reading.rest() == reading.lines


def test_the_example_of_a_printer_writes_to_any_descriptor(aws, reading, tmp_path):
    command = [BUILD / "bin/example_printing", reading.fill().stream, reading.table.name]
    assert subprocess.check_output(command, env=aws.environment(), cwd=tmp_path, timeout=60) == b""
    records = map(json.loads, (tmp_path / "records.jsonl").read_text().splitlines())
    assert [base64.b64decode(record["data"]) + b"\n" for record in records] == reading.lines
    assert reading.rest() == []


def test_a_full_disk_is_an_error(reading):
    reading.fill().start(os.open("/dev/full", os.O_WRONLY), "--count", "1000")
    assert "No space left" in reading.wait(code=1)
    assert reading.rest() == reading.lines
