"""Our workers beside real Java KCL 3.4 on three tables, and beside 2.7."""

import base64
import time

import pytest

from harness.aws.environment import shard_id
from harness.base.processes import set_flags
from harness.base.waiting import wait_for
from harness.fleet.application import LEASES_ONLY, THREE_TABLES, UPGRADING, VERSION
from harness.fleet.java import PATIENCE


def check_that_nothing_moves(fleet):
    """For over twice the failover time: long enough to mistake a slow peer for a dead one."""
    before = fleet.leader(), fleet.table.owners()
    time.sleep(15)
    assert (fleet.leader(), fleet.table.owners()) == before


@pytest.mark.kcl("3.4")
def test_3_4_joins_our_three_tables_and_inherits_them(fleet):
    with fleet.traffic:
        ours = fleet.ours("ours", **THREE_TABLES)
        fleet.wait_for_each_to_read(ours)
        theirs = fleet.java("3.4", "java")
        fleet.wait_for_each_to_read(ours, theirs)
        wait_for("an even split", lambda: list(fleet.table.owners().values()).count("java") == 3, PATIENCE)
        fleet.wait_for_each_to_read(ours, theirs)
        check_that_nothing_moves(fleet)
        assert (fleet.leader(), fleet.status(), fleet.phases()) == ("ours", "UNKNOWN", {"ours": 1, "java": 0})
        assert not fleet.table.other_keys()

        ours.stop()
        fleet.wait_for_each_to_read(theirs)
        assert fleet.leader() == "java"
    assert fleet.ledger.settle(PATIENCE).duplicates == 0


@pytest.mark.kcl("3.4")
def test_we_join_a_3_4_application_and_inherit_it(tailrace, fleet):
    with fleet.traffic:
        theirs = fleet.java("3.4", "java", streamInfoMode="TRACK_ONLY")
        fleet.wait_for_each_to_read(theirs)
        ours = fleet.ours("ours")
        fleet.wait_for_each_to_read(theirs, ours)
        status = tailrace.status(fleet.name, *set_flags(fleet.settings))
        assert (status["layout"], status["leader"], status["problems"]) == ("three", "java", [])
        assert fleet.reports.items().keys() == {"java", "ours"}
        assert not fleet.table.other_keys()

        theirs.stop()
        fleet.wait_for_each_to_read(ours)
        assert fleet.leader() == "ours"
    assert fleet.ledger.settle(PATIENCE).duplicates == 0


@pytest.mark.kcl("2.7")
def test_2_7_joins_our_application_and_inherits_it(fleet):
    with fleet.traffic:
        ours = fleet.ours("ours", **LEASES_ONLY)
        fleet.wait_for_each_to_read(ours)
        theirs = fleet.java("2.7", "java")
        wait_for("an even split", lambda: list(fleet.table.owners().values()).count("java") == 3, PATIENCE)
        fleet.wait_for_each_to_read(ours, theirs)
        check_that_nothing_moves(fleet)
        assert not fleet.table.other_keys()
        assert not fleet.table.describe().get("GlobalSecondaryIndexes")

        ours.stop()
        fleet.wait_for_each_to_read(theirs)
    fleet.ledger.settle(PATIENCE)


@pytest.mark.kcl("2.7")
@pytest.mark.parametrize("our_name", ["a-ours", "z-ours"], ids=["we lead", "Java leads"])
def test_we_join_a_2_7_application_and_follow_a_reshard(aws, tailrace, fleet, our_name):
    """Of two workers without a lock, the one whose name sorts first leads."""
    with fleet.traffic:
        theirs = fleet.java("2.7", "java")
        fleet.wait_for_each_to_read(theirs)
        assert "2.x" in tailrace.run("consume", fleet.stream, "--app", fleet.name, code=1).stderr
        ours = fleet.ours(our_name, **UPGRADING)
        fleet.wait_for_each_to_read(theirs, ours)

        shard_of = {owner: shard for shard, owner in fleet.table.owners().items()}
        for worker in (theirs, ours):
            aws.split(fleet.stream, shard_of[worker.name])
        children = {shard_id(number) for number in range(6, 10)}
        wait_for("the children", lambda: children <= fleet.table.owners().keys(), PATIENCE)
        fleet.wait_for_each_to_read(theirs, ours, leases=8)
        assert not fleet.table.other_keys()
        assert "java may be a KCL 2.x worker" in fleet.briefing()["blockers"]
    fleet.ledger.settle(PATIENCE)
    assert VERSION not in fleet.table.items()


@pytest.mark.parametrize(
    ("version", "settings"),
    [
        pytest.param("3.4", THREE_TABLES, marks=pytest.mark.kcl("3.4"), id="3.4"),
        pytest.param("2.7", LEASES_ONLY, marks=pytest.mark.kcl("2.7"), id="2.7"),
    ],
)
def test_each_side_resumes_inside_an_aggregate(tailrace, java, name, table, version, settings):
    lines = [b"record %d" % number for number in range(30)]
    tailrace.run("produce", name, "--create", 1, "--aggregate", stdin=b"\n".join(lines))
    consume = ("consume", name, "--app", table.name, "--from", "oldest", *set_flags(settings))
    assert tailrace.run(*consume, "--count", 7).stdout.splitlines() == lines[:7]

    # Java halts with the lock in hand, so it is told to ask for a short one.
    lock = {"dynamoDbLockBasedLeaderLeaseDurationInMillis": 10_000} if version == "3.4" else {}
    theirs = java(name, table.name, "java", version, lock, count=10)
    assert theirs.wait(PATIENCE) == 0
    assert [base64.b64decode(record["data"]) for record in theirs.records] == lines[7:17]
    assert table.checkpoint(shard_id(0))[1] == 16
    assert tailrace.run(*consume, "--count", 13).stdout.splitlines() == lines[17:]
