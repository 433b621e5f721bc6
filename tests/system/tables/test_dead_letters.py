"""Where a record goes that can never be stored, and what becomes of the run when it has nowhere to go."""

import base64
import json
import os
import socket
import subprocess

import pytest

from harness.aws.environment import shard_id
from harness.aws.proxy import Proxy, Reply, refuse, server_error, throttle
from harness.base.processes import PROGRAM
from harness.base.waiting import wait_for
from harness.source.backlog import FIRST_SEQUENCE_NUMBER, Playlist
from harness.tables.items import MIB, create_table, noise

# The second is larger than a pipe.
BAD = [b'{"no": "key"}', json.dumps({"long": "x" * 200_000}).encode()]
PAYLOADS = [b'{"id": "a"}', BAD[0], b'{"id": "b"}', BAD[1], b'{"id": "c"}']


class Run:
    def __init__(self, tailrace, aws, name, table, kinesis):
        self.tailrace, self.table, self.kinesis = tailrace, table, kinesis
        self.aws = aws.but(kinesis=kinesis.url)
        self.words = ["consume", "s", f"--app={table.name}", f"--to=dynamodb://{name}"]

    def __call__(self, *flags, code=0, **servers):
        return self.tailrace.run(*self.words, *flags, aws=self.aws.but(**servers), code=code, timeout=40)

    def in_shell(self, ending, code=0, **streams):
        command = ["bash", "-c", f'"$@" --until-caught-up {ending}', "bash", PROGRAM, *self.words]
        result = subprocess.run(command, env=self.aws.environment(), timeout=40, **streams)
        assert result.returncode == code, result.stderr
        return result

    def play(self, payloads):
        self.kinesis.forward = Playlist(payloads, 1)

    def checkpointed(self):
        number = (self.table.checkpoint(shard_id(0)) or ["TRIM_HORIZON"])[0]
        return 0 if number == "TRIM_HORIZON" else int(number) - FIRST_SEQUENCE_NUMBER + 1


@pytest.fixture
def run(tailrace, aws, name, table):
    create_table(aws, name, {"id": {"S": ""}})
    with Proxy(Playlist(PAYLOADS, 5)) as kinesis:
        yield Run(tailrace, aws, name, table, kinesis)


def letters_in(output):
    return [base64.b64decode(json.loads(line)["data"]) for line in output.splitlines() if line.startswith(b"{")]


@pytest.mark.parametrize(
    ("place", "why"),
    [
        ("missing/letters", "No such file"),
        ("link", "No such file"),
        (".", "Is a directory"),
        ("/dev/full", "No space left"),
        ("/dev/stdin", "Bad file descriptor"),
        ("/dev/fd/4", "Bad file descriptor"),
        ("pipe", "nothing reads that pipe"),
    ],
)
def test_a_place_that_cannot_be_written_is_found_before_anything_is_read(run, tmp_path, place, why):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("missing/letters")
    log = run("--dead-letters", tmp_path / place, code=2).stderr
    assert f"cannot write dead letters to '{tmp_path / place}': {why}" in log
    assert (run.kinesis.calls, run.table.exists()) == ([], False)


def test_so_is_a_bucket_that_is_missing_or_denied(run, minio_url):
    assert "does not exist" in run("--dead-letters=s3://no-such-bucket/x", s3=minio_url, code=2).stderr
    with Proxy(lambda call: Reply(b"<Error><Code>AccessDenied</Code></Error>", 403, {})) as s3:
        assert "allow s3:PutObject" in run("--dead-letters=s3://letters/x", s3=s3.url, code=2).stderr
    assert (run.kinesis.calls, run.table.exists()) == ([], False)


def test_trying_a_place_leaves_nothing_in_it(run, name, minio_url, tmp_path):
    run.play([b'{"id": "a"}'])
    run("--until-caught-up", "--dead-letters", tmp_path / "letters")
    assert list(tmp_path.iterdir()) == []

    s3 = run.aws.but(s3=minio_url).client("s3")
    s3.create_bucket(Bucket=name)
    s3.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
    with Proxy(minio_url) as proxy:
        run("--until-caught-up", f"--dead-letters=s3://{name}/x", s3=proxy.url)
    assert set(proxy.operations()) == {"PUT"}
    assert not {"Versions", "DeleteMarkers"} & s3.list_object_versions(Bucket=name).keys()


@pytest.mark.parametrize(
    "ending",
    [
        "--dead-letters >(cat)",
        "--dead-letters pipe & cat pipe; wait $!",
        "--dead-letters /dev/stdout",
        "--dead-letters /dev/stderr 2>&1",
        "--dead-letters /dev/stderr 2>log && cat log",
    ],
    ids=["process substitution", "named pipe", "stdout", "stderr", "stderr in a file"],
)
def test_a_pipe_gets_every_letter_whole(run, tmp_path, ending):
    os.mkfifo(tmp_path / "pipe")
    assert letters_in(run.in_shell(ending, cwd=tmp_path, capture_output=True).stdout) == BAD
    assert run.checkpointed() == len(PAYLOADS)


def test_so_does_a_socket_as_under_systemd(run):
    run.play(PAYLOADS[:3])
    ours, theirs = socket.socketpair()
    with ours, ours.makefile("rb") as journal:
        with theirs:
            run.in_shell("--dead-letters /dev/stderr", stderr=theirs)
        assert letters_in(journal.read()) == BAD[:1]


def test_a_letter_that_its_reader_left_behind_is_not_checkpointed(run):
    run.play(PAYLOADS[:3])
    result = run.in_shell("--dead-letters >(head -c 1 >/dev/null)", code=2, capture_output=True)
    assert b"its reader has gone" in result.stderr
    assert run.checkpointed() == 1


def test_a_full_pipe_holds_the_checkpoint_and_not_the_stop(run, tailrace, tmp_path):
    run.play(PAYLOADS[2:])
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as reader:
        worker = tailrace.start(*run.words, "--dead-letters", pipe, aws=run.aws)
        wait_for("the letter to begin", lambda: reader.read(1))
        worker.popen.terminate()
        assert worker.wait(15) == 0
    assert run.checkpointed() == 1


@pytest.mark.parametrize("end", ["--until-caught-up", "--count=3"])
@pytest.mark.parametrize(
    ("payload", "why"),
    [
        (b'{"no": "key"}', "'id'"),
        (json.dumps({"id": "big", "v": noise(MIB // 2).hex()}).encode(), "give a bucket"),
        (b'{"id": "refused"}', "Type mismatch"),
    ],
    ids=["no key", "too large", "refused by the table"],
)
def test_a_run_that_is_to_finish_fails_at_a_record_that_can_never_be_stored(run, end, payload, why):
    run.play([b'{"id": "a"}', payload, b'{"id": "c"}'])
    refusal = refuse("ValidationException", "Type mismatch for Index Key colour")
    with Proxy(run.aws.dynamodb) as dynamodb:
        dynamodb.inject(lambda call, forward: refusal(call, forward) if b"refused" in call.body else forward(call))
        last_line = run(end, dynamodb=dynamodb.url, code=1).stderr.splitlines()[-1]
    for part in (f"record {FIRST_SEQUENCE_NUMBER + 1}/0 of {shard_id(0)}", why, "--dead-letters"):
        assert part in last_line
    assert run.checkpointed() == 1
    assert not any(run.table.owners().values())


@pytest.mark.parametrize("fault", [server_error, refuse("AccessDeniedException")], ids=["outage", "denial"])
def test_it_outlasts_a_fault_that_passes(run, fault):
    run.play([b'{"id": "a"}'])
    faults = [fault] * 2
    with Proxy(run.aws.dynamodb) as dynamodb:
        dynamodb.inject(
            lambda call, forward: faults.pop()(call, forward) if faults and b"_kinesis" in call.body else forward(call)
        )
        run("--until-caught-up", dynamodb=dynamodb.url)
    assert (faults, run.checkpointed()) == ([], 1)


def test_a_throttled_table_is_waited_for_at_the_start(run, name):
    run.play([b'{"id": "a"}'])
    with Proxy(run.aws.dynamodb) as dynamodb:
        throttling = dynamodb.inject(throttle, "DescribeTable")
        worker = run.tailrace.start(*run.words, "--until-caught-up", aws=run.aws.but(dynamodb=dynamodb.url))
        wait_for("the progress line", lambda: "waiting to start" in worker.log or not worker.running)
        assert (run.kinesis.calls, name in worker.log) == ([], True)
        throttling.times = 0
        assert worker.wait() == 0
