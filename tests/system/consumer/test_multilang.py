"""The daemon's protocol, and the daemon as a parent."""

import base64
import os
import signal
import subprocess

import pytest
from aws_kinesis_agg.aggregator import AggRecord

from harness.aws.environment import shard_id
from harness.aws.proxy import access_denied, throttle
from harness.base.processes import BUILD, PROGRAM, Process
from harness.base.waiting import wait_for
from harness.consumer.multilang import Scripted, alive, children_of

FIRST = shard_id(0)
# A grandchild that only SIGKILL ends.
STUBBORN_HELPER = """
    import signal, subprocess, time
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    note({"helper": subprocess.Popen(["sleep", "120"]).pid})
    def processRecords(message):
        time.sleep(120)
"""
PYTHON_REPORT = b"Caught exception from action dispatch: boom"
RUBY_REPORT = b"RuntimeError: boom\n\tapp.rb:9:in `process_records'\n"
ENLARGE_STDERR = "import fcntl; fcntl.fcntl(2, fcntl.F_SETPIPE_SZ, 1 << 20)"


@pytest.fixture
def app(aws, name, table, tmp_path):
    return Scripted(tmp_path, aws.create_stream(name), table.name)


def put(aws, app, *payloads):
    return [aws.put(app.stream, payload)["SequenceNumber"] for payload in payloads]


def data(records):
    return [base64.b64decode(record["data"]) for record in records]


def reply(sequence=None, sub=None, error=None):
    return {"action": "checkpoint", "sequenceNumber": sequence, "subSequenceNumber": sub, "error": error}


def test_a_whole_life_and_the_next(aws, app, table, tailrace):
    sequence = aws.put(app.stream, b"\xff\x00", key="cl\u00e9 \U0001f600")["SequenceNumber"]
    daemon = tailrace.start("multilang", app.properties())
    app.wait_for("checkpoint")
    daemon.stop(signal.SIGINT)

    (record,) = app.records()
    arrival = record["approximateArrivalTimestamp"]
    assert isinstance(arrival, int) and arrival > 10**12
    expected = {"action": "record", "data": "/wA=", "partitionKey": "cl\u00e9 \U0001f600", "sequenceNumber": sequence}
    assert app.messages() == [
        {"action": "initialize", "shardId": FIRST, "sequenceNumber": "TRIM_HORIZON", "subSequenceNumber": 0},
        {
            "action": "processRecords",
            "records": [expected | {"subSequenceNumber": 0, "approximateArrivalTimestamp": arrival}],
            "millisBehindLatest": 0,
        },
        reply(),
        {"action": "shutdownRequested"},
        reply(),
        {"action": "leaseLost"},
        {"action": "end of input"},
    ]
    assert daemon.output == []
    assert table.owners() == {FIRST: None}

    put(aws, app, b"second")
    tailrace.run("multilang", app.properties(stopAfterRecords=1))
    assert app.messages("initialize")[1]["sequenceNumber"] == sequence
    assert data(app.records()) == [b"\xff\x00", b"second"]


def test_the_example_runs_the_daemon_without_blocking_sigchld(aws, app, table, tailrace):
    (sequence,) = put(aws, app, b"one")
    script = """
        def processRecords(message):
            os._exit(3) if first_time("failing") else checkpoint()
    """
    command = [BUILD / "bin/example_child_processes", app.properties(script)]
    host = tailrace.adopt(Process("host", command, aws.environment()))
    assert host.wait() == 0
    assert "exited with code 3 during processRecords" in host.log
    assert "terminated" not in host.log
    assert data(app.records()) == [b"one", b"one"]
    assert table.checkpoint(FIRST) == (sequence, 0)


def test_checkpoints_are_refused_with_javas_names(aws, app, table, tailrace):
    aggregate = AggRecord()
    for inner in (b"a", b"b", b"c"):
        aggregate.add_user_record("key", inner)
    (sequence,) = put(aws, app, aggregate.get_contents()[2])
    script = """
        def initialize(message):
            checkpoint()
        leaseLost = initialize
        def processRecords(message):
            sequence = message["records"][0]["sequenceNumber"]
            for position in [("x", None), (sequence, -1), (sequence, 3), (int(sequence), "1"), (sequence, None)]:
                checkpoint(*position)
        def shutdownRequested(message):
            pass
    """
    tailrace.run("multilang", app.properties(script, stopAfterRecords=3))
    assert app.messages("checkpoint") == [
        reply(error="InvalidStateException"),
        reply("x", None, "IllegalArgumentException"),
        reply(sequence, -1, "IllegalArgumentException"),
        reply(sequence, 3, "IllegalArgumentException"),
        reply(sequence, 1),
        reply(sequence, None, "IllegalArgumentException"),
        reply(error="InvalidStateException"),
    ]
    assert table.checkpoint(FIRST) == (sequence, 1)


def test_a_checkpoint_that_outlasts_the_lease_is_a_shutdown_exception(aws, app, network, tailrace):
    tailrace.start("multilang", app.properties(failoverTimeMillis=3000), aws=network.aws)
    app.wait_for("initialize")
    script_saw = len(app.messages())
    network.dynamodb.inject(throttle, "UpdateItem")
    put(aws, app, b"one")
    app.wait_for("end of input")
    assert app.actions()[script_saw:] == ["processRecords", "checkpoint", "leaseLost", "end of input"]
    assert app.messages("checkpoint") == [reply(error="ShutdownException")]


def test_a_request_between_actions_does_not_cover_the_next_batch(aws, app, table, tailrace):
    (first,) = put(aws, app, b"one")
    script = """
        import threading
        def ask():
            say({"action": "checkpoint"})
            os.write(1, b"asked\\n")
        def processRecords(message):
            threading.Timer(0.3, ask).start() if first_time("asking") else hear()
    """
    daemon = tailrace.start("multilang", app.properties(script))
    daemon.wait_for_lines(1)
    put(aws, app, b"two")
    app.wait_for("checkpoint")
    assert table.checkpoint(FIRST) == (first, 0)


def test_a_request_while_a_batch_is_being_written_does_not_cover_it(aws, app, table, tailrace):
    put(aws, app, b"x" * 500_000)
    script = """
        import select
        if first_time("asking"):
            hear()
            say({"action": "status", "responseFor": "initialize"})
            select.select([0], [], [])
            say({"action": "checkpoint"})
            sys.stdin.buffer.readline()
            hear()
            os._exit(1)
    """
    tailrace.start("multilang", app.properties(script))
    app.wait_for("initialize", 2)
    assert app.messages("initialize")[1]["sequenceNumber"] == "TRIM_HORIZON"
    app.wait_for("processRecords")


def test_other_output_passes_through_unchanged(aws, app, tailrace):
    noise = b'plain\n\n\xff\x00\x1b[31m\r\n{"action":"checkpoint","level":"info"}\n' + b"x" * 3_000_000 + b"\n"
    (app.folder / "noise").write_bytes(noise)
    put(aws, app, b"r" * 300_000)
    script = """
        def initialize(message):
            for stream in (sys.stdout, sys.stderr):
                stream.buffer.write((folder / "noise").read_bytes())
                stream.flush()
            note({"descriptors": len(os.listdir("/proc/self/fd")), "status": Path("/proc/self/status").read_text()})
    """
    command = [PROGRAM, "multilang", app.properties(script, stopAfterRecords=1, logLevel="error")]
    result = subprocess.run(command, env=aws.environment(), capture_output=True, timeout=60, check=True)
    assert result.stdout == noise
    assert result.stderr == noise
    assert data(app.records()) == [b"r" * 300_000]
    assert app.notes("descriptors") == [5], "the three pipes, the journal and the listing's own"
    assert "SigBlk:\t0000000000000000" in app.notes("status")[0]


@pytest.mark.parametrize(
    ("misdeed", "complaint"),
    [
        ("os._exit(3)", "exited with code 3 during processRecords"),
        ("time.sleep(60)", "exceeded timeoutInSeconds (3)"),
        ("say({'action': 'status', 'responseFor': 'initialize'})", "sent the status for 'initialize'"),
        ("os.close(1); time.sleep(60)", "closed its stdout"),
        (f"os.write(2, {PYTHON_REPORT!r})", "raised an exception during processRecords"),
        (f"os.write(2, {RUBY_REPORT!r})", "raised an exception during processRecords"),
        # More than the daemon reads at once is ahead of the report, so the request overtakes it.
        (
            f"{ENLARGE_STDERR}; os.write(2, b'noise\\n' * 150_000 + {PYTHON_REPORT!r}); checkpoint()",
            "raised an exception",
        ),
    ],
)
def test_a_failed_child_begins_again_at_its_checkpoint(aws, app, tailrace, misdeed, complaint):
    first, *_ = put(aws, app, b"1", b"2", b"3")
    script = f"""
        import base64, time
        def processRecords(message):
            payload = base64.b64decode(message["records"][0]["data"])
            if payload == b"1":
                checkpoint()
            if payload == b"3" and first_time("failing"):
                {misdeed}
    """
    daemon = tailrace.start("multilang", app.properties(script, maxRecords=1, timeoutInSeconds=3))
    app.wait_for("processRecords", 5)
    daemon.stop()
    assert data(app.records()) == [b"1", b"2", b"3", b"2", b"3"]
    assert [message["sequenceNumber"] for message in app.messages("initialize")] == ["TRIM_HORIZON", first]
    assert complaint in daemon.log
    assert not any(alive(pid) for pid in app.notes("pid"))


def test_on_request_a_failing_child_ends_the_daemon_and_the_others_checkpoint(aws, name, table, tailrace, tmp_path):
    app = Scripted(tmp_path, aws.create_stream(name, shards=2), table.name)
    script = """
        import time
        def initialize(message):
            while shard.endswith("0") and not (folder / "other").exists():
                time.sleep(0.05)
            os._exit(7) if shard.endswith("0") else first_time("other")
    """
    result = tailrace.run("multilang", app.properties(script, onHandlerFailure="stop"), code=1)
    assert f"the processor of {FIRST} failed 5 times in a row" in result.stderr
    assert app.actions(FIRST) == ["initialize"] * 5
    assert app.actions(shard_id(1)) == ["initialize", "shutdownRequested", "checkpoint", "leaseLost", "end of input"]


def test_a_shard_ends_only_with_the_childs_checkpoint(aws, app, table, tailrace):
    put(aws, app, b"last")
    aws.split(app.stream, FIRST)
    script = """
        def shardEnded(message):
            first_time("forgetting") or checkpoint()
    """
    daemon = tailrace.start("multilang", app.properties(script))
    app.wait_for("initialize", shard=shard_id(1))
    app.wait_for("end of input", shard=FIRST)
    assert app.actions(FIRST) == [
        *("initialize", "processRecords", "checkpoint", "shardEnded"),
        *("initialize", "shardEnded", "checkpoint", "end of input"),
    ]
    assert table.checkpoint(FIRST) == ("SHARD_END", 0)
    assert "without the final checkpoint" in daemon.log


def test_another_accounts_arn_does_not_read_our_stream_of_that_name(aws, app, network, tailrace):
    def not_shared(call, forward):
        return access_denied(call, forward) if arn in call.body.decode() else forward(call)

    put(aws, app, b"ours")
    arn = f"arn:aws:kinesis:us-east-1:111122223333:stream/{app.stream}"
    network.kinesis.inject(not_shared)
    properties = app.properties(streamArn=arn, stopAfterRecords=1)
    assert "AccessDeniedException" in tailrace.run("multilang", properties, aws=network.aws, code=1).stderr
    assert app.records() == []
    assert f"streamArn = {arn}" in tailrace.run("multilang", properties, "--print-settings").stdout.decode()


def test_another_regions_arn_does_not_read_our_stream_of_that_name(aws, app, tailrace):
    put(aws, app, b"ours")
    properties = app.properties(
        streamArn=f"arn:aws:kinesis:eu-west-1:111122223333:stream/{app.stream}", stopAfterRecords=1
    )
    assert "kinesisClient.region to eu-west-1" in tailrace.run("multilang", properties, code=2).stderr
    tailrace.run("multilang", properties, "--set", "kinesisClient.region=eu-west-1", "--print-settings")


def test_a_program_that_cannot_be_started_ends_the_daemon(app, table, tailrace):
    missing = tailrace.run("multilang", app.properties(executableName="no-such-processor"), code=2)
    assert "no executable of that name is on PATH" in missing.stderr
    assert table.items() == {}

    program = app.folder / "saved-on-windows"
    program.write_bytes(b"#!/bin/sh\r\n")
    program.chmod(0o755)
    assert "CRLF" in tailrace.run("multilang", app.properties(executableName=program), code=1).stderr


@pytest.mark.parametrize("how", [signal.SIGHUP, signal.SIGKILL])
def test_nothing_outlives_the_daemon(aws, app, table, tailrace, how):
    put(aws, app, b"one")
    wrapper = app.folder / "wrapper"  # With no #! line, which Java allows.
    wrapper.write_text(f"{app.command}\nexit\n")
    wrapper.chmod(0o755)
    daemon = tailrace.start(
        "multilang", app.properties(STUBBORN_HELPER, executableName=wrapper, shutdownGraceMillis=200)
    )
    app.wait_for("processRecords")
    family = [children_of(daemon)[FIRST], app.notes("pid")[0], *app.notes("helper")]
    assert {os.getpgid(pid) for pid in family} == {family[0]}

    daemon.popen.send_signal(how)
    assert daemon.wait() == (0 if how == signal.SIGHUP else -signal.SIGKILL)
    wait_for("the whole group to end", lambda: not any(map(alive, family)), timeout=10)
    assert table.checkpoint(FIRST) == ("TRIM_HORIZON", 0)


def test_a_blocked_stdout_holds_up_neither_the_lease_nor_the_stop(app, table, tailrace):
    script = """
        def initialize(message):
            print("x" * 3_000_000)
    """
    daemon = tailrace.start("multilang", app.properties(script, shutdownGraceMillis=200), read=False)
    app.wait_for("initialize")
    counter = table.leases()[FIRST]["leaseCounter"]
    wait_for("a renewal", lambda: table.leases()[FIRST]["leaseCounter"] != counter)
    daemon.stop()


def test_as_pid_1_it_reaps_orphans_and_stops_on_sigterm(aws, app, tailrace):
    unshare = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--kill-child"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode != 0:
        pytest.skip("this machine allows no PID namespace")
    script = """
        import time
        def initialize(message):
            orphan = int(os.popen("sleep 0.1 >/dev/null & echo $!").read())
            try:
                while True:
                    os.kill(orphan, 0)  # Which a zombie still takes.
                    time.sleep(0.05)
            except ProcessLookupError:
                note({"parent": os.getppid()})
    """
    # The leak checker cannot stop threads in a PID namespace that has no /proc of its own.
    environment = aws.environment(ASAN_OPTIONS="detect_leaks=0")
    outer = tailrace.adopt(Process("init", [*unshare, PROGRAM, "multilang", app.properties(script)], environment))
    assert wait_for("the orphan to be reaped", lambda: app.notes("parent")) == [1]
    with open(f"/proc/{outer.popen.pid}/task/{outer.popen.pid}/children") as children:
        os.kill(int(children.read()), signal.SIGTERM)
    assert outer.wait() == 0
    assert app.actions() == ["initialize", "shutdownRequested", "checkpoint", "leaseLost", "end of input"]
