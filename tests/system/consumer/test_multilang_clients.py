"""The daemon with AWS's own client packages and their launchers, on a PATH that has no Java."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import samples

from harness.aws.environment import shard_id
from harness.aws.servers import NODE_MODULES, PROGRAMS
from harness.base.processes import PROGRAM
from harness.base.waiting import wait_for
from harness.consumer.ledger import Ledger
from harness.consumer.multilang import PROCESSORS, Scripted, children_of, write_properties
from harness.source.fan_out import FanOut
from harness.source.traffic import Traffic

COMMANDS = {"python": f"python {PROCESSORS / 'on_kclpy.py'}", "node": f"node {PROCESSORS / 'on_aws_kcl.js'}"}
NO_JAVA = {"PATH": PROGRAMS, "NODE_PATH": NODE_MODULES}


@pytest.mark.parametrize("mode", ["POLLING", "FANOUT"])
@pytest.mark.parametrize("client", COMMANDS)
def test_nothing_is_lost_through_a_reshard_a_killed_child_and_a_stop(
    aws, name, table, tailrace, tmp_path, client, mode
):
    assert not shutil.which("java", path=PROGRAMS)
    traffic = Traffic(aws, aws.create_stream(name, shards=2), keys=8)
    ledger = Ledger(traffic, tailrace.processes)
    properties = write_properties(
        tmp_path / "app.properties",
        executableName=COMMANDS[client],
        streamName=name,
        applicationName=table.name,
        initialPositionInStream="TRIM_HORIZON",
        **({"idleTimeBetweenReadsInMillis": 200} if mode == "POLLING" else {}),
    )
    with FanOut(aws.kinesis, life=2, exclusive_for=1) as kinesis:
        options = {"aws": aws.but(kinesis=kinesis.url), "env": NO_JAVA}
        first = tailrace.start("multilang", properties, **options)
        with traffic:
            wait_for("both shards to be read", lambda: len(ledger.shards_read(first)) == 2)
            survivor, victim = (children_of(first)[shard_id(number)] for number in (0, 1))
            os.kill(victim, signal.SIGKILL)
            aws.split(name, shard_id(0))
            wait_for("the new shards to be read", lambda: len(ledger.shards_read(first)) == 4)
            wait_for("the repeats that the killed child caused", lambda: ledger.report().duplicates > 0)
        ledger.settle()
        first.stop()
        assert children_of(first)[shard_id(0)] == survivor
        assert first.log.count("says goodbye") == 3

        repeats = ledger.report().duplicates
        traffic.send(2)
        second = tailrace.start("multilang", properties, **options)
        assert ledger.settle().duplicates == repeats, "the checkpoints of the stop were not kept"
        second.stop()
    assert ("SubscribeToShard" in kinesis.operations()) == (mode == "FANOUT")
    assert ("GetRecords" in kinesis.operations()) == (mode == "POLLING")


def test_node_ends_a_shard_by_naming_the_aggregate_that_came_last(aws, name, table, tailrace, tmp_path):
    tailrace.run("produce", name, "--create", 1, "--aggregate", stdin=b"a\nb\nc\n")
    aws.split(name, shard_id(0))
    aws.put(name, b"d")
    properties = Scripted(tmp_path, name, table.name).properties(
        executableName=f"node {PROCESSORS / 'naming_on_aws_kcl.js'}", stopWhenCaughtUp="true"
    )
    result = tailrace.run("multilang", properties, env=NO_JAVA)
    assert result.stdout.split() == [b"a", b"b", b"c", b"d"]
    assert table.checkpoint(shard_id(0)) == ("SHARD_END", 0)


def test_the_launcher_of_kcl_1_polls_and_takes_its_client_through_a_reshard(name, table, network, tailrace, tmp_path):
    traffic = Traffic(tailrace.aws, tailrace.aws.create_stream(name), keys=8)
    ledger = Ledger(traffic, tailrace.processes)
    properties = write_properties(
        tmp_path / "app.properties",
        executableName=f"node {PROCESSORS / 'on_aws_kcl_1.js'}",
        streamName=name,
        applicationName=table.name,
        initialPositionInStream="TRIM_HORIZON",
    )
    traffic.send()
    tailrace.aws.split(name, shard_id(0))
    traffic.send()
    launcher = ["-cp", ".", "com.amazonaws.services.kinesis.multilang.MultiLangDaemon", properties]
    daemon = tailrace.start(*launcher, aws=network.aws, env=NO_JAVA)
    ledger.settle()
    daemon.stop()
    assert ledger.report().duplicates == 0
    assert sorted(re.findall(r"(\d) shuts down: (\w+)", daemon.log)) == [
        ("0", "TERMINATE"),
        ("1", "ZOMBIE"),
        ("2", "ZOMBIE"),
    ]
    assert " error: " not in daemon.log
    assert "RegisterStreamConsumer" not in network.kinesis.operations()


def test_the_python_sample_runs_unchanged_from_its_own_launcher(aws, tailrace):
    aws.put(aws.create_stream("kclpysample"), b"word")
    helper = [sys.executable, Path(samples.__file__).with_name("amazon_kclpy_helper.py")]
    words = subprocess.check_output([*helper, "--print_command", "--java", PROGRAM, "--sample"], text=True).split()
    assert words[:2] == [str(PROGRAM), "-cp"]
    with FanOut(aws.kinesis) as kinesis:
        result = tailrace.run(*words[1:], "--set=stopAfterRecords=1", aws=aws.but(kinesis=kinesis.url), env=NO_JAVA)
    assert "enhanced fan-out" in result.stderr
    assert "not a known key" not in result.stderr
    lease = aws.client("dynamodb").get_item(TableName="PythonKCLSample", Key={"leaseKey": {"S": shard_id(0)}})
    assert lease["Item"]["checkpoint"]["S"].isdigit()


def test_the_node_launcher_takes_it_for_java(aws, name, table, tmp_path):
    app = Scripted(tmp_path, aws.create_stream(name), table.name)
    aws.put(name, b"one")
    # The launcher downloads each jar that it does not find.
    package = NODE_MODULES / "aws-kcl"
    pom = ElementTree.parse(package / "pom.xml")
    versions = {f"${{{entry.tag.rpartition('}')[2]}}}": entry.text for entry in pom.find("{*}properties")}
    for dependency in pom.findall("{*}dependencies/{*}dependency"):
        version = dependency.findtext("{*}version")
        (tmp_path / f"{dependency.findtext('{*}artifactId')}-{versions.get(version, version)}.jar").touch()

    launcher = [PROGRAMS / "node", package / "bin/kcl-bootstrap", "--jar-path", tmp_path, "--java", PROGRAM, "-e"]
    command = [*launcher, "-p", app.properties(stopAfterRecords=1)]
    subprocess.run(command, env=aws.environment(**NO_JAVA), capture_output=True, timeout=60, check=True)
    assert len(app.records()) == 1


@pytest.fixture
def run_raising(aws, name, table, tailrace, tmp_path):
    """Runs a Python processor that raises once, over two records and a split. Returns the daemon's log."""

    def run(action, redirection=""):
        aws.put(aws.create_stream(name), b"one")
        aws.put(name, b"two")
        aws.split(name, shard_id(0))
        script = tmp_path / "start.sh"
        script.write_text(f"exec python {PROCESSORS / 'raising_on_kclpy.py'} {tmp_path} {action} {redirection}\n")
        app = Scripted(tmp_path, name, table.name)
        properties = app.properties(executableName=f"/bin/sh {script}", maxRecords=1, stopWhenCaughtUp="true")
        log = tailrace.run("multilang", properties, env=NO_JAVA).stderr
        assert (tmp_path / "done").read_text().split() == ["one", "two"]
        return log

    return run


@pytest.mark.parametrize("action", ["initialize", "processRecords", "shardEnded", "shutdownRequested", "leaseLost"])
def test_an_exception_that_pythons_library_swallows_is_a_failure(run_raising, action):
    log = run_raising(action)
    assert f"raised an exception during {action}" in log
    assert "RuntimeError: the database is down" in log


def test_it_is_found_when_stderr_is_joined_to_stdout(run_raising):
    assert "raised an exception during processRecords" in run_raising("processRecords", "2>&1")
