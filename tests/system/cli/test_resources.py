"""When descriptors, memory or room for the output run out, the program says which, and how to get more."""

import bisect
import json
import os
import resource
import subprocess

import pytest

from harness.aws.proxy import Proxy
from harness.aws.servers import PROGRAMS
from harness.base.processes import PROGRAM, SANITIZED
from harness.base.waiting import wait_for
from harness.consumer.multilang import Scripted
from harness.source.backlog import Backlog, Playlist
from harness.tables.items import create_table

MIB = 1 << 20
READ = ["consume", "s", "--from=oldest", "--until-caught-up"]
unsanitized = pytest.mark.skipif(SANITIZED, reason="sanitizers need descriptors and address space of their own")


def run_under(limit, words, aws, **options):
    command = ["prlimit", limit, PROGRAM, *words]
    return subprocess.run(command, env=aws.environment(), capture_output=True, text=True, timeout=30, **options)


def sweep(limits, words, aws, message):
    """Raises the limit until the command works. Until then it must end, and say why."""
    refusals = 0
    for limit in limits:
        result = run_under(limit, words, aws, input='{"id": "a"}\n')
        if result.returncode == 0:
            assert refusals > 0
            return
        if result.returncode != 127:  # The loader's own failure, which it explains.
            refusals += 1
            assert result.returncode == 1, f"{limit}: {result.stderr}"
            assert all(part in result.stderr.splitlines()[-1] for part in message), f"{limit}: {result.stderr}"
            assert "network" not in result.stderr
    pytest.fail("it never worked")


@unsanitized
@pytest.mark.parametrize("command", ["reader", "item put"])
def test_under_each_limit_a_command_works_or_says_what_ran_out(aws, name, command):
    create_table(aws, name, {"id": {"S": ""}})
    words = [*READ, "--listen=127.0.0.1:0"] if command == "reader" else ["item", "put", name]
    with Proxy(Playlist([b"a"])) as kinesis:
        aws = aws.but(kinesis=kinesis.url)
        sweep((f"--nofile={count}" for count in range(4, 64)), words, aws, ["out of file descriptors", "ulimit -n"])
        sweep((f"--as={size * MIB}" for size in range(60, 900, 6)), words, aws, ["out of memory", "ulimit -v"])


@unsanitized
def test_a_reader_that_is_only_just_short_of_memory_ends_too(aws):
    def works(kib):
        result = run_under(f"--as={kib << 10}", READ, aws)
        assert result.returncode in (0, 127) or "out of memory" in result.stderr.splitlines()[-1]
        return result.returncode == 0

    with Proxy(Playlist([b"a"])) as kinesis:
        aws = aws.but(kinesis=kinesis.url)
        limits = range(60 << 10, 900 << 10, 32)
        assert 0 < bisect.bisect(limits, False, key=works) < len(limits)


@unsanitized
@pytest.mark.parametrize("first_refused", [1, 2, 3, 4])
def test_a_thread_that_cannot_start_is_named(aws, tmp_path, first_refused):
    refusal = f"inject=clone,clone3:error=EAGAIN:when={first_refused}+"
    command = [PROGRAMS / "strace", "-o", tmp_path / "trace", "-e", refusal, PROGRAM, *READ, "--listen=127.0.0.1:0"]
    result = subprocess.run(command, env=aws.environment(), capture_output=True, text=True, timeout=30)
    assert result.returncode == 1
    assert all(part in result.stderr for part in ("out of threads", "ulimit -u"))


@unsanitized
def test_a_worker_that_runs_out_of_descriptors_says_so_and_recovers(tailrace, aws):
    with Proxy(Playlist([b"a"])) as kinesis:

        def close_each_connection(call, forward):
            reply = forward(call)
            reply.headers["connection"] = "close"
            return reply

        kinesis.inject(close_each_connection)
        worker = tailrace.start("consume", "s", "--from=oldest", aws=aws.but(kinesis=kinesis.url))
        worker.wait_for_lines(1)
        _, most = resource.prlimit(worker.popen.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(worker.popen.pid, resource.RLIMIT_NOFILE, (8, most))
        wait_for("the warning", lambda: "out of file descriptors: the limit is 8 " in worker.log, timeout=20)
        kinesis.forward = Playlist([b"a", b"b"])
        resource.prlimit(worker.popen.pid, resource.RLIMIT_NOFILE, (most, most))
        worker.wait_for_lines(2)
    assert "network" not in worker.log


@unsanitized
def test_too_few_descriptors_for_the_processors_is_no_fault_of_theirs(aws, table, tmp_path):
    with Proxy(Backlog(12, 1, 10)) as kinesis:
        properties = Scripted(tmp_path, "s", table.name).properties()
        result = run_under("--nofile=48", ["multilang", properties], aws.but(kinesis=kinesis.url))
    assert result.returncode == 1
    assert "out of file descriptors: the limit is 48 " in result.stderr.splitlines()[-1]


@unsanitized
def test_memory_that_runs_out_midway_is_named(aws):
    result = run_under(f"--as={200 * MIB}", ["item", "size"], aws, input=json.dumps({"v": "x" * 100 * MIB}))
    assert result.returncode == 1
    assert "out of memory: the address space is limited to 200 MiB" in result.stderr


def test_a_command_whose_output_cannot_be_written_fails(tailrace, aws, name, table, tmp_path):
    aws.create_stream(name)
    aws.put(name, b"a")
    tailrace.run("consume", name, "--app", table.name, "--count=1")
    create_table(aws, name, {"id": {"S": ""}})
    (item := tmp_path / "item.json").write_text('{"id": "a"}')
    key = ["--key", '{"id": "a"}']
    commands = [
        ["--help"],
        ["--version"],
        ["consume", "--help"],
        ["settings"],
        ["consume", name, "--from=oldest", "--count=1"],
        ["multilang", Scripted(tmp_path, name, "app").properties(), "--print-settings"],
        ["status", table.name],
        ["status", table.name, "--watch", "--json"],
        ["checkpoints", "export", table.name],
        ["checkpoints", "reset", table.name, "--to=oldest"],
        ["migrate", "status", table.name],
        ["doctor", name, "--policy"],
        ["item", "size", item],
        ["item", "put", name, item, "--json"],
        ["item", "get", name, *key],
        ["item", "get", name, *key, "--raw=id"],
        ["item", "audit", name],
    ]
    for words in commands:
        for ending, why in [(">/dev/full", "No space left on device"), (">&-", "Bad file descriptor")]:
            command = ["sh", "-c", f'exec "$@" {ending}', "sh", PROGRAM, *words]
            result = subprocess.run(command, env=aws.environment(), stderr=subprocess.PIPE, text=True, timeout=30)
            assert (result.returncode, result.stderr.splitlines()[-1:]) == (
                1,
                [f"tailrace: cannot write to stdout: {why}"],
            ), words


def test_a_closed_pipe_ends_endless_output_cleanly_and_fails_any_other(tailrace, aws, name, table):
    aws.create_stream(name)
    tailrace.run("consume", name, "--app", table.name, "--until-caught-up")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        for words, code in [(["status", table.name, "--watch"], 0), (["checkpoints", "export", table.name], 1)]:
            assert subprocess.run([PROGRAM, *words], env=aws.environment(), stdout=pipe, timeout=30).returncode == code
