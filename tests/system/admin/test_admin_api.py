"""The admin API, through its example and drive_admin.cpp. The tests of the commands cover the rest, as its clients."""

import json

import pytest

from harness.aws.environment import shard_id
from harness.base.processes import BUILD, Process, set_flags
from harness.base.waiting import wait_for
from harness.fleet.application import UPGRADING
from harness.fleet.table import LeaseTable

SHARD = shard_id(0)


@pytest.fixture
def run(aws, tailrace):
    def run(program, *arguments, code=0):
        process = tailrace.adopt(Process(program, [BUILD / "bin" / program, *arguments], aws.environment()))
        assert process.wait() == code
        return [line.decode() for line in process.output]

    return run


@pytest.fixture
def checkpoint(aws, tailrace, name, table):
    """That of a stopped application, which has read its stream's one record."""
    number = aws.put(aws.create_stream(name), b"only")["SequenceNumber"]
    tailrace.run("consume", name, "--app", table.name, "--until-caught-up")
    return number


def test_the_example_rewinds_a_stopped_application(tailrace, run, name, table, checkpoint, tmp_path):
    backup = tmp_path / "backup.json"
    assert run("example_rewind", table.name, backup) == [
        "problem: no_leader",
        "problem: unowned_lease",
        f"{SHARD}: from the oldest record",
        f"backup: {backup}",
    ]
    assert [lease["checkpoint"] for lease in json.loads(backup.read_text())["leases"]] == [checkpoint]
    assert tailrace.run("consume", name, "--app", table.name, "--until-caught-up").stdout == b"only\n"


def test_the_example_rewinds_a_running_application(tailrace, run, name, table, checkpoint, tmp_path):
    worker = tailrace.worker(name, table.name, "worker-one")
    wait_for("the lease to be taken up", lambda: "took up" in worker.log)
    assert run("example_rewind", table.name, tmp_path / "backup.json")[-1].startswith("backup: ")
    worker.wait_for_lines(1)
    assert worker.records[0]["sequenceNumber"] == checkpoint


def test_a_reset_that_was_overtaken_is_refused(run, table, checkpoint, tmp_path):
    first, second = run("drive_admin", "overtaken_reset", table.name, tmp_path)
    assert first == "done"
    assert second.startswith("conflict: ")
    assert len(list(tmp_path.glob("*-checkpoints-*.json"))) == 1


def test_an_import_is_refused_if_its_new_table_has_got_leases_meanwhile(aws, run, table, checkpoint):
    copy = LeaseTable(aws, table.name + "-copy")
    assert run("drive_admin", "overtaken_import", table.name, copy.name) == [
        f"{copy.name} is new",
        "done",
        f"conflict: someone else has just created table '{copy.name}', so nothing was changed",
    ]
    assert copy.checkpoint(SHARD) == (checkpoint, 0)


def test_a_migration_plan_that_was_kept_is_checked_again(aws, tailrace, run, name, table):
    tailrace.run("consume", aws.create_stream(name), "--app", table.name, "--until-caught-up", *set_flags(UPGRADING))
    assert run("drive_admin", "kept_migration_plans", table.name, "") == [
        "change the client version from UPGRADE_FROM_2X to 2X",
        "done",
        "conflict: the tables have changed since the plan was made",
        "2X",
    ]


def test_a_monitor_stops_when_asked_and_can_go_on(run, table, checkpoint):
    first, stop, second = run("drive_admin", "monitor", table.name, "")
    assert stop == "stopped"
    first, second = json.loads(first), json.loads(second)
    assert first["time"] < second["time"]
    assert [status["leases"][0]["checkpoint"] for status in (first, second)] == [checkpoint] * 2


def test_threads_share_an_application(run, table, checkpoint):
    assert run("drive_admin", "threads", table.name, "") == [checkpoint] * 4


def test_the_doctor_describes_a_job_and_writes_its_policy(tailrace, run, name, table, checkpoint):
    summary, *policy = run("drive_admin", "doctor", table.name, name)
    assert summary == "1 shard, 1 lease"
    printed = tailrace.run("doctor", name, "--app", table.name, "--policy").stdout
    assert json.loads("".join(policy)) == json.loads(printed)


def test_wrong_options_are_refused(run):
    setting, *rest = run("drive_admin", "wrong_options", "billing", "orders")
    assert setting.startswith("invalid: ")
    assert "tableNam" in setting
    assert rest == [
        "invalid: a reset needs to know where reading is to resume",
        "invalid: cannot import the text: it is empty",
        "other: the text is over 64 MiB",
        "invalid: a job needs a stream",
        "invalid: a job has at most one sink",
    ]
