"""Our workers and real Java KCL 3.5 on one table. Java needs up to a minute to start a new application."""

import base64
import time

import pytest

from harness.aws.environment import shard_id
from harness.base.processes import EVEN
from harness.base.waiting import wait_for
from harness.consumer.ledger import Ledger
from harness.fleet.java import PATIENCE, wait_for_each_to_read
from harness.fleet.kcl_format import check_item, check_table
from harness.source.traffic import Traffic

pytestmark = pytest.mark.kcl("3.5")


def check_items(table):
    check_table(table.describe())
    for item in table.items().values():
        check_item(item)


def test_java_joins_our_application_and_inherits_it(aws, tailrace, java, name, table):
    traffic = Traffic(aws, aws.create_stream(name, 4), interval=0.5)
    ledger = Ledger(traffic, tailrace.processes)
    with traffic:
        ours = tailrace.worker(name, table.name, "ours", settings=EVEN)
        ours.wait_for_lines(1)
        theirs = java(name, table.name, "java")
        wait_for_each_to_read(ledger, table, ours, theirs, leases=4)

        shared = table.owners()
        time.sleep(25)  # Over twice the failover time: long enough to mistake a slow peer for a dead one.
        assert (table.leader(), table.owners()) == ("ours", shared)
        check_items(table)

        ours.stop()
        table.wait_until_shared(["java"], 4, PATIENCE)
        wait_for("Java to lead", lambda: table.leader() == "java", PATIENCE)
    assert ledger.settle(PATIENCE).duplicates == 0


def test_we_join_a_java_application_and_inherit_it(aws, tailrace, java, name, table):
    traffic = Traffic(aws, aws.create_stream(name, 4), interval=0.5)
    ledger = Ledger(traffic, tailrace.processes)
    with traffic:
        theirs = java(name, table.name, "java")
        wait_for("Java to read", lambda: len(ledger.shards_read(theirs)) == 4, PATIENCE)
        check_items(table)
        ours = tailrace.worker(name, table.name, "ours", settings=EVEN)
        wait_for_each_to_read(ledger, table, ours, theirs, leases=4)

        shared = table.owners()
        time.sleep(25)
        assert (table.leader(), table.owners()) == ("java", shared)
        status = tailrace.status(table.name)
        assert (status["layout"], status["leader"], status["problems"]) == ("single", "java", [])

        theirs.stop()
        table.wait_until_shared(["ours"], 4, PATIENCE)
        assert table.leader() == "ours"
    assert ledger.settle(PATIENCE).duplicates == 0


def test_we_hand_over_when_a_java_leader_asks(aws, tailrace, java, name, table):
    traffic = Traffic(aws, aws.create_stream(name, 6), interval=0.5)
    ledger = Ledger(traffic, tailrace.processes)
    with traffic:
        founder = tailrace.worker(name, table.name, "founder", settings=EVEN)
        founder.wait_for_lines(1)
        founder.stop()
        leader = java(name, table.name, "java")
        wait_for("Java to read", lambda: leader.lines, PATIENCE)
        ours = tailrace.worker(name, table.name, "ours", settings=EVEN)
        wait_for("an even split", lambda: list(table.owners().values()).count("ours") == 3, PATIENCE)
        owners = table.wait_until_shared(["java", "ours"], 6, PATIENCE)

        latecomer = java(name, table.name, "java-2")
        wait_for_each_to_read(ledger, table, leader, ours, latecomer, leases=6)
        handed = [shard for shard, owner in owners.items() if owner == "ours"]
        wait_for("Java to read a shard of ours", lambda: ledger.shards_read(latecomer) & set(handed), PATIENCE)
        assert table.leader() == "java"
    assert ledger.settle(PATIENCE).duplicates == 0


def test_a_mixed_fleet_follows_a_reshard_and_java_outlives_our_leader(aws, tailrace, java, name, table):
    traffic = Traffic(aws, aws.create_stream(name, 2), interval=0.5)
    ledger = Ledger(traffic, tailrace.processes)
    with traffic:
        ours = tailrace.worker(name, table.name, "ours", settings=EVEN)
        ours.wait_for_lines(1)
        theirs = java(name, table.name, "java")
        wait_for_each_to_read(ledger, table, ours, theirs, leases=2)
        aws.merge(name, shard_id(0), shard_id(1))
        aws.split(name, shard_id(2))
        wait_for("the children", lambda: table.owners().keys() == {shard_id(3), shard_id(4)}, PATIENCE)
        wait_for_each_to_read(ledger, table, ours, theirs, leases=2)
        wait_for("the fleet to be quiet", lambda: "tailraceQuiet" in table.items()["Leader"], PATIENCE)
        check_items(table)

        ours.kill()
        table.wait_until_shared(["java"], 2, PATIENCE)
    ledger.settle(PATIENCE)


@pytest.mark.parametrize("flags", [[], ["--aggregate"]], ids=["plain", "inside an aggregate"])
def test_each_side_resumes_from_the_checkpoint_of_the_other(tailrace, java, name, table, flags):
    lines = [b"record %d" % number for number in range(30)]
    tailrace.run("produce", name, "--create", 1, *flags, stdin=b"\n".join(lines))
    consume = ("consume", name, "--app", table.name, "--from", "oldest")
    assert tailrace.run(*consume, "--count", 7).stdout.splitlines() == lines[:7]

    # Java halts with the lock in hand, so it is told to ask for a short one.
    theirs = java(name, table.name, "java", count=10, settings={"dynamoDbLockBasedLeaderLeaseDurationInMillis": 10_000})
    assert theirs.wait(PATIENCE) == 0
    assert [base64.b64decode(record["data"]) for record in theirs.records] == lines[7:17]
    assert table.checkpoint(shard_id(0))[1] == (16 if flags else 0)
    assert tailrace.run(*consume, "--count", 13).stdout.splitlines() == lines[17:]


def test_both_sides_print_the_same_records(tailrace, java, name, table):
    lines = "".join(f'{{"key": "ключ-{number % 7}", "n": {number}}}\n' for number in range(100)).encode()
    tailrace.run("produce", name, "--create", 3, "--key-field", "key", stdin=lines)
    tailrace.run("produce", name, "--aggregate", "--key-field", "key", stdin=lines)
    theirs = java(name, table.name, "java")
    ours = tailrace.start("consume", name, "--from", "oldest", "--until-caught-up", "--format", "json")
    assert ours.wait() == 0
    wait_for("Java to read", lambda: len(theirs.lines) >= 200, PATIENCE)

    def comparable(worker):
        return sorted([record[field] for field in theirs.records[0]] for record in worker.records)

    assert comparable(ours) == comparable(theirs)
