"""An application that real Java KCL 2.7 created is upgraded in place, or part of the way and back, under traffic."""

import pytest

from harness.fleet.application import LEASES_ONLY, UPGRADED, UPGRADING, VERSION
from harness.fleet.java import PATIENCE


def upgrade(fleet):
    founder = fleet.java("2.7", "founder")
    fleet.wait_for_each_to_read(founder)
    ours = fleet.ours("a-ours", **UPGRADING)  # The first name leads where there is no lock.
    fleet.wait_for_each_to_read(founder, ours)
    assert not fleet.table.other_keys()

    founder.stop()
    fleet.wait_until(fleet.version, "3X_WITH_ROLLBACK")
    fleet.wait_until(fleet.leader, ours.name)
    return ours


@pytest.mark.kcl("2.7", "3.5")
def test_3_5_follows_the_upgrade_through_a_rollback_and_a_roll_forward(fleet):
    with fleet.traffic:
        ours = upgrade(fleet)
        theirs = fleet.java("3.5", "java", **UPGRADING)
        fleet.wait_for_each_to_read(ours, theirs)

        fleet.migrate("rollback", "--yes")
        assert fleet.version() == "2X"
        # Java looks at the client version once a minute. In 2.x mode nobody reports, and nobody holds the lock.
        fleet.wait_until(lambda: (fleet.leader(), fleet.phases()), (None, {ours.name: 0, theirs.name: 0}))
        fleet.wait_for_each_to_read(ours, theirs)
        fleet.backdate(VERSION, 120)
        fleet.migrate("rollback", "--yes")
        assert fleet.table.other_keys() == {VERSION}
        assert not fleet.table.describe().get("GlobalSecondaryIndexes")

        fleet.migrate("roll-forward", "--yes")
        fleet.wait_until(fleet.version, "3X_WITH_ROLLBACK")
        assert {ours.name, theirs.name} <= fleet.table.other_keys()
        fleet.wait_until(fleet.leader, ours.name)
        fleet.wait_for_each_to_read(ours, theirs)

        ours.stop()
        fleet.wait_until(fleet.leader, theirs.name)
        final = fleet.ours("final", **UPGRADED)
        fleet.wait_for_each_to_read(final, theirs)
        assert (fleet.version(), fleet.contents().keys()) == ("3X", {fleet.name})
        assert "final" in fleet.migrate("rollback", "--yes", code=1).stderr
    fleet.ledger.settle(PATIENCE)


@pytest.mark.kcl("2.7")
def test_the_upgrade_is_rolled_back_to_2_7(fleet):
    with fleet.traffic:
        upgraded = upgrade(fleet)
        fleet.migrate("rollback", "--yes")
        fleet.wait_until(fleet.table.other_keys, {VERSION})
        ours = fleet.ours("ours", **LEASES_ONLY)
        upgraded.stop()
        fleet.wait_for_each_to_read(ours)
        fleet.backdate(VERSION, 120)
        fleet.migrate("rollback", "--to-2x", "--yes")
        assert not fleet.table.other_keys()

        returned = fleet.java("2.7", "returned")
        fleet.wait_for_each_to_read(ours, returned)
        ours.stop()
        fleet.wait_for_each_to_read(returned)
        assert not fleet.table.other_keys()
    fleet.ledger.settle(PATIENCE)
