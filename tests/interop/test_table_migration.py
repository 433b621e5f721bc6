"""An application that real Java KCL 3.4 created goes to one table, or part of the way and back, under traffic."""

import pytest

from harness.fleet.application import DAY, HOUR, PHASE_2, STATUS, VERSION
from harness.fleet.java import PATIENCE
from harness.fleet.table import text

pytestmark = pytest.mark.kcl("3.4", "3.5")
each_side_leads = pytest.mark.parametrize("leader", ["ours", "java"])


def deploy(fleet, leader, old, **settings):
    """Replaces the old workers, whose leader comes first, by one of each kind. The new leader starts beside the old
    one alone, and so is sure to get the lock."""
    start = {
        "ours": lambda name: fleet.ours(name, **settings),
        "java": lambda name: fleet.java("3.5", name, **settings),
    }
    (follower,) = start.keys() - {leader}
    number = len(fleet.tailrace.processes)
    for worker in old[1:]:
        worker.stop()
    first = start[leader](f"{leader}-{number}")
    fleet.wait_until(lambda: first.name in fleet.reports.items() | fleet.table.items(), True)
    old[0].stop()
    fleet.wait_until(fleet.leader, first.name)
    second = start[follower](f"{follower}-{number}")
    fleet.wait_for_each_to_read(first, second)
    assert fleet.leader() == first.name
    return [first, second]


def run_phase_1(fleet, leader):
    founder = fleet.java("3.4", "founder", streamInfoMode="TRACK_ONLY")
    fleet.wait_for_each_to_read(founder)
    briefing = fleet.briefing()
    assert (briefing["layout"], briefing["status"]) == ("three", "UNKNOWN")
    assert briefing["blockers"] == ["founder does not understand the single table"]

    workers = deploy(fleet, leader, [founder])
    fleet.wait_until(fleet.status, "INIT")
    fleet.wait_until(fleet.phases, {worker.name: 1 for worker in workers})
    assert not fleet.table.other_keys()
    return workers


def run_phase_2(fleet, leader, old):
    fleet.backdate(STATUS, HOUR)
    fleet.wait_until(fleet.status, "DEPLOYED")
    before = fleet.coordinator.items()
    workers = deploy(fleet, leader, old, **PHASE_2)
    fleet.wait_until(fleet.status, "PENDING")
    assert text(fleet.item(STATUS), "mb") == workers[0].name
    assert fleet.phases() == {worker.name: 2 for worker in workers}
    assert fleet.coordinator.items().keys() == {"Leader", STATUS}
    for key in before.keys() - {"Leader", STATUS}:
        assert content(fleet.table.items()[key]) == content(before[key])
    assert text(fleet.table.items()[VERSION], "entityType") == "CLIENT_VERSION_MIGRATION"
    return workers


def content(item):
    return {name: value for name, value in item.items() if name not in ("key", "leaseKey", "entityType")}


def return_to_3_4(fleet, workers):
    """Java 3.4 finishes a shard only if it can list the leases, which any other item in their table prevents."""
    assert not fleet.table.other_keys()
    for worker in workers[1:]:
        worker.stop()
    old = fleet.java("3.4", "returned", streamInfoMode="TRACK_ONLY")
    fleet.wait_for_each_to_read(workers[0], old)
    workers[0].stop()
    fleet.wait_for_each_to_read(old)
    assert fleet.leader() == "returned"
    fleet.tailrace.aws.split(fleet.stream, min(fleet.table.owners()))
    fleet.wait_for_each_to_read(old, leases=7)
    assert (fleet.version(), fleet.home_of(VERSION)) == ("3X", fleet.coordinator)
    assert not fleet.table.other_keys()


@each_side_leads
def test_the_migration_completes_and_both_kinds_restart_after_cleanup(fleet, leader):
    with fleet.traffic:
        workers = run_phase_2(fleet, leader, run_phase_1(fleet, leader))
        fleet.backdate(STATUS, DAY)
        fleet.wait_until(fleet.status, "COMPLETE")
        assert text(fleet.table.items()[STATUS], "mb") == workers[0].name
        fleet.wait_until(lambda: (fleet.coordinator.leader(), bool(fleet.table.leader())), (None, True))
        copies = [content(home.items()[STATUS]) for home in (fleet.table, fleet.coordinator)]
        if leader == "java":  # It reads the clock again for its second copy.
            first, second = (int(copy.pop("mts")["N"]) for copy in copies)
            assert abs(first - second) < 1000
        assert copies[0] == copies[1]
        fleet.wait_for_each_to_read(*workers)

        fleet.migrate_once_allowed("cleanup")
        assert fleet.contents().keys() == {fleet.name}
        fleet.wait_for_each_to_read(*workers)
        workers.sort(key=lambda worker: worker.name != fleet.leader())
        deploy(fleet, leader, workers)
        assert fleet.contents().keys() == {fleet.name}
        briefing = fleet.briefing()
        assert (briefing["layout"], briefing["status"], briefing["blockers"]) == ("single", "COMPLETE", [])
    fleet.ledger.settle(PATIENCE)


def test_phase_1_is_rolled_back_to_3_4(fleet):
    with fleet.traffic:
        return_to_3_4(fleet, run_phase_1(fleet, "ours"))
        assert fleet.status() == "UNKNOWN"
    fleet.ledger.settle(PATIENCE)


@each_side_leads
def test_phase_2_is_rolled_back_to_3_4(fleet, leader):
    with fleet.traffic:
        workers = run_phase_2(fleet, leader, run_phase_1(fleet, leader))
        assert "is in phase 2" in fleet.migrate("rollback", "--yes", code=1).stderr
        moved = {key: content(item) for key, item in fleet.table.items().items() if key in (VERSION, fleet.stream)}

        workers = deploy(fleet, leader, workers)
        fleet.wait_until(fleet.status, "DEPLOYED")
        fleet.migrate_once_allowed("rollback")
        assert {key: content(fleet.coordinator.items()[key]) for key in moved} == moved
        return_to_3_4(fleet, workers)
    fleet.ledger.settle(PATIENCE)
