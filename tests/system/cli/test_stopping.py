"""SIGTERM and Ctrl-C stop every command at every stage, and never checkpoint what is not stored."""

import concurrent.futures
import contextlib
import dataclasses
import fcntl
import json
import os
import signal
import socket
import subprocess
import sys
import termios
import time

import pytest

from harness.aws.environment import Aws, shard_id
from harness.aws.proxy import Proxy, blackhole, throttle
from harness.base.processes import BUILD, PROGRAM, SANITIZED, check_for_sanitizer_report
from harness.base.waiting import wait_for
from harness.consumer.multilang import Scripted
from harness.source.backlog import FIRST_SEQUENCE_NUMBER, Backlog, Playlist
from harness.tables.items import create_table

# This only catches a hang. Each wait that a stop has to cut short is 25 s or more.
PATIENCE = 15
KEY = ["--key", '{"id": "a"}']
TO_TABLE = ["consume", "s", "--to=dynamodb://things"]
TO_KEYSPACES = ["consume", "s", "--to=keyspaces://{host}:{port}/space/things", "--tls=off", "--username=u"]

# Each is given a server that accepts a connection and never answers.
SILENT_SERVER = [
    ["consume", "s"],
    ["consume", "s", "--fan-out"],
    ["consume", "s", "--app=app"],
    TO_TABLE,
    [*TO_TABLE, "--dead-letters=s3://letters/"],
    TO_KEYSPACES,
    ["multilang", "{properties}"],
    ["produce", "s", "{item}"],
    ["status", "app"],
    ["status", "app", "--watch"],
    ["consumers", "list", "s"],
    ["consumers", "remove", "s", "reader"],
    ["checkpoints", "export", "app"],
    ["checkpoints", "reset", "app", "--to=oldest"],
    ["checkpoints", "skip", "app", "--shard=0"],
    ["pause", "app"],
    ["resume", "app"],
    ["apps"],
    ["apps", "--listen=127.0.0.1:0"],
    ["migrate", "offline", "--all"],
    ["migrate", "status", "app"],
    ["doctor", "s"],
    ["item", "put", "things", "{item}"],
    ["item", "get", "things", *KEY],
    ["item", "update", "things", "{item}", "--key", '{"k": "a"}'],
    ["item", "delete", "things", *KEY],
    ["item", "audit", "things"],
    ["item", "gc", "things"],
    ["keys", "analyze", "--schema=dynamodb://things", "--scan"],
    ["keys", "analyze", "s3://things/trail", "--key=id"],
    ["keys", "read", "keyspaces://{host}:{port}/space/things", "--tls=off", "--username=u", "--key=id=a"],
]
WORKERS = [["consume", "s"], ["consume", "s", "--app=app"], TO_TABLE, ["multilang", "{properties}"]]
OTHERS = [["status", "app"], ["item", "get", "things", *KEY]]
# `produce` needs an answer from Kinesis before it reads, so tests/system/producer has its case.
SILENT_STDIN = [
    ["item", "size"],
    ["item", "put", "things"],
    ["consume", "s", "--config=/dev/stdin"],
]


@dataclasses.dataclass
class Stuck:
    """A command in a session of its own, with a silent server for every service."""

    folder: object
    words: list

    def __post_init__(self):
        self.folder.mkdir()
        self.server = socket.create_server(("127.0.0.1", 0))
        self.server.settimeout(60)
        self.port = self.server.getsockname()[1]
        self.log = self.folder / "log"
        self.connections = []

    def start(self, host="127.0.0.1", **variables):
        url = f"http://127.0.0.1:{self.port}"
        environment = Aws(url, url, url, url).environment(TAILRACE_CQL_PASSWORD="p", **variables)
        environment = {name: value.replace(url, f"http://{host}:{self.port}") for name, value in environment.items()}
        (item := self.folder / "item.json").write_text('{"id": "a"}\n')
        values = {"host": host, "port": self.port, "item": item}
        values["properties"] = Scripted(self.folder, "s", "app").properties()
        words = [word if '"' in word else word.format(**values) for word in self.words]
        with self.log.open("wb") as log:
            self.popen = subprocess.Popen(
                [PROGRAM, *words], env=environment, stdin=subprocess.PIPE, stdout=log, stderr=log, process_group=0
            )

    def with_profile(self, text, **variables):
        (config := self.folder / "config").write_text(text)
        self.start(AWS_CONFIG_FILE=config, AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None, **variables)

    def on_server(self):
        self.start()
        self.connections.append(self.server.accept()[0])

    def on_sts(self):
        keys = "aws_access_key_id = testkey\naws_secret_access_key = testsecret"
        role = "role_arn = arn:aws:iam::123456789012:role/reader\nsource_profile = keys"
        self.with_profile(f"[default]\n{role}\n[profile keys]\n{keys}\n")
        self.connections.append(self.server.accept()[0])

    def on_credential_process(self):
        (script := self.folder / "slow.sh").write_text(f"touch {self.folder}/begun\nexec sleep 40\n")
        self.with_profile(f"[default]\ncredential_process = /bin/sh {script}\n")
        wait_for("the credential process", (self.folder / "begun").exists)

    def on_dns(self):
        self.start("silent.invalid", LD_PRELOAD=BUILD / "bin/libsilent_dns.so")
        wait_for("a look-up", lambda: "being looked up" in self.log.read_text())

    def on_stdin(self):
        self.start()
        os.write(self.popen.stdin.fileno(), b" ")
        wait_for("stdin to be read", lambda: unread_bytes(self.popen.stdin) == 0)

    def close(self):
        self.popen.kill()
        self.popen.communicate()
        for each in (self.server, *self.connections):
            each.close()


def unread_bytes(pipe):
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


STAGES = {
    "server": (Stuck.on_server, SILENT_SERVER),
    "sts": (Stuck.on_sts, WORKERS + OTHERS),
    "credential process": (Stuck.on_credential_process, WORKERS + OTHERS),
    "dns": (Stuck.on_dns, [*WORKERS, TO_KEYSPACES, *OTHERS]),
    "stdin": (Stuck.on_stdin, SILENT_STDIN),
}


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT], ids=lambda how: how.name)
@pytest.mark.parametrize("stage", STAGES)
def test_a_command_that_waits_at_its_start_stops(tmp_path, stage, how):
    if stage == "dns" and SANITIZED:
        pytest.skip("a sanitizer's runtime must be the first library")
    get_stuck, commands = STAGES[stage]

    def outcome(number):
        with contextlib.closing(Stuck(tmp_path / str(number), commands[number])) as command:
            get_stuck(command)
            command.popen.send_signal(how)
            with contextlib.suppress(subprocess.TimeoutExpired):
                command.popen.wait(PATIENCE)
            check_for_sanitizer_report(command.log.read_text())
            return " ".join(command.words), command.popen.returncode

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        codes = dict(pool.map(outcome, range(len(commands))))
    assert codes == {" ".join(words): 0 if words[0] in ("consume", "multilang") else -how for words in commands}


def test_every_command_is_in_that_table(tailrace):
    described = json.loads(tailrace.run("--describe-commands").stdout)["commands"]
    assert {command["name"] for command in described} - {"settings", "permissions"} == {
        words[0] for words in SILENT_SERVER
    }


def checkpointed(table):
    number = (table.checkpoint(shard_id(0)) or ["TRIM_HORIZON"])[0]
    return 0 if number == "TRIM_HORIZON" else int(number) - FIRST_SEQUENCE_NUMBER + 1


def stop(worker):
    worker.popen.terminate()
    return worker.wait(PATIENCE)


@pytest.mark.parametrize(
    ("fault", "flags"),
    [(blackhole, []), (blackhole, ["--until-caught-up"]), (throttle, [])],
    ids=["silent", "set end", "throttled"],
)
def test_a_sink_whose_table_takes_nothing_more_checkpoints_what_is_stored(tailrace, aws, name, table, fault, flags):
    create_table(aws, name, {"id": {"S": ""}})
    payloads = [b'{"id": "a"}', b'{"id": "stuck"}', b'{"id": "c"}']
    with Proxy(Playlist(payloads, 1)) as kinesis, Proxy(aws.dynamodb) as dynamodb:
        dynamodb.inject(lambda call, forward: fault(call, forward) if b"stuck" in call.body else forward(call))
        through = aws.but(kinesis=kinesis.url, dynamodb=dynamodb.url)
        worker = tailrace.start("consume", "s", "--app", table.name, f"--to=dynamodb://{name}", *flags, aws=through)
        wait_for("the write", lambda: any(b"stuck" in call.body for call in dynamodb.calls[:]))
        wait_for("the first row", lambda: aws.client("dynamodb").scan(TableName=name)["Items"])
        assert stop(worker) == 0
    assert "will be read again" in worker.log
    assert checkpointed(table) == 1
    assert not any(table.owners().values())


def test_a_silent_kinesis_does_not_hold_up_the_checkpoint(tailrace, aws, table):
    with Proxy(Playlist([b"a", b"b"])) as kinesis:
        worker = tailrace.start("consume", "s", "--app", table.name, aws=aws.but(kinesis=kinesis.url))
        worker.wait_for_lines(2)
        silence = kinesis.inject(blackhole)
        wait_for("a read", lambda: silence.hits)
        assert stop(worker) == 0
    assert checkpointed(table) == 2
    assert not any(table.owners().values())


@pytest.mark.parametrize("command", ["consume", "multilang"])
@pytest.mark.parametrize(
    ("signals", "why"), [(1, "DynamoDB has not answered"), (2, "a second signal")], ids=["one signal", "two"]
)
def test_a_silent_lease_table_ends_the_stop_with_a_failure(tailrace, aws, table, tmp_path, command, signals, why):
    app = Scripted(tmp_path, "s", table.name)
    words = ["consume", "s", "--app", table.name] if command == "consume" else ["multilang", app.properties()]
    with Proxy(Playlist([b"a"])) as kinesis, Proxy(aws.dynamodb) as dynamodb:
        worker = tailrace.start(*words, aws=aws.but(kinesis=kinesis.url, dynamodb=dynamodb.url))
        wait_for("the record", lambda: worker.lines or app.records())
        dynamodb.inject(blackhole)
        if signals == 2:
            worker.popen.send_signal(signal.SIGINT)
            time.sleep(1)
        assert stop(worker) == 1
    assert why in worker.log


@pytest.mark.parametrize("has_app", [True, False], ids=["worker", "plain reader"])
def test_a_full_stdout_holds_the_checkpoint_and_not_the_stop(tailrace, aws, table, has_app):
    flags = ["--app", table.name] if has_app else ["--from=oldest"]
    with Proxy(Backlog(1, 1000, 1000)) as kinesis:
        worker = tailrace.start("consume", "s", *flags, aws=aws.but(kinesis=kinesis.url), read=False)
        wait_for("a full pipe", lambda: unread_bytes(worker.popen.stdout) > 30_000)
        assert stop(worker) == 0
    assert not has_app or (checkpointed(table), any(table.owners().values())) == (0, False)


def test_a_full_stderr_does_not_hold_up_the_stop(aws):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    with Proxy(Playlist([b"a"])) as kinesis:
        environment = aws.but(kinesis=kinesis.url).environment()
        with subprocess.Popen([PROGRAM, "consume", "s"], env=environment, stderr=writer) as worker:
            try:
                wait_for("a call", lambda: kinesis.calls)
                time.sleep(0.5)
                worker.terminate()
                assert worker.wait(PATIENCE) in (0, 1)
            finally:
                worker.kill()
                os.close(reader)
                os.close(writer)
