"""What a worker and `tailrace migrate` refuse to do, because it could split a fleet or lose its tables."""

import pytest

from harness.aws.environment import shard_id
from harness.aws.proxy import DYNAMODB_WRITES
from harness.fleet.application import LEASES_ONLY, PHASE_2, STATUS, THREE_TABLES, UPGRADED, VERSION
from harness.fleet.migration import Fleet
from harness.fleet.table import LeaseTable, text

NO_NAMES = {"coordinatorStateTableName": "", "workerMetricsTableName": ""}


@pytest.fixture
def fleet(aws, tailrace, name, table):
    return Fleet(tailrace, aws.create_stream(name, 2), table.name, {})


def remove_stamp(table):
    """Leaves `Migration3.0` as Java writes it."""
    table.put({name: value for name, value in table.items()[VERSION].items() if "tailrace" not in name})


class TestRefusedStart:
    @pytest.fixture
    def refusal(self, network):
        def run(fleet, **settings):
            (line,) = fleet.consume(code=1, aws=network.aws, **settings).splitlines()
            assert not DYNAMODB_WRITES & set(network.dynamodb.operations())
            return line

        return run

    def test_beside_a_stray_coordinator_table(self, fleet, refusal):
        fleet.consume()
        fleet.coordinator.create()
        assert f"delete '{fleet.coordinator.name}'" in refusal(fleet)

    def test_of_phase_2_before_the_first_bake_is_over(self, fleet, refusal):
        fleet.consume(**THREE_TABLES)
        fleet.put_status("INIT")
        assert "has not reached DEPLOYED" in refusal(fleet, **PHASE_2)

    def test_of_phase_2_beside_an_older_worker(self, fleet, refusal):
        fleet.consume(**THREE_TABLES)
        fleet.put_status("DEPLOYED")
        fleet.put_report(fleet.reports, "old")
        assert "old does not understand the single table" in refusal(fleet, **PHASE_2)

    def test_with_a_wrong_name_for_the_coordinator_table(self, fleet, refusal):
        fleet.consume(**THREE_TABLES)
        assert "correct coordinatorStateTableName" in refusal(fleet, coordinatorStateTableName="mistyped")

    def test_with_a_wrong_name_for_it_in_the_second_bake(self, fleet, refusal):
        fleet.reach_pending()
        assert "coordinatorStateTableName" in refusal(fleet, coordinatorStateTableName="mistyped", **PHASE_2)

    def test_without_the_name_that_the_fleet_uses_for_it(self, fleet, refusal):
        fleet.consume(**THREE_TABLES, coordinatorStateTableName=f"{fleet.name}-custom")
        fleet.put_report(fleet.reports, "old")
        assert "set coordinatorStateTableName" in refusal(fleet)

    def test_without_that_name_in_the_second_bake(self, fleet, refusal):
        fleet = fleet.renamed()
        fleet.reach_pending().stop()
        for forgotten in ({"coordinatorStateTableName": ""}, NO_NAMES):
            assert f"to '{fleet.coordinator.name}'" in refusal(fleet, **forgotten, **PHASE_2)

    def test_without_either_name_in_a_second_bake_that_java_began(self, fleet, refusal):
        fleet = fleet.renamed()
        fleet.reach_pending()
        fleet.table.wait_until_shared(["second"], 2)
        remove_stamp(fleet.table)
        assert "second works with three tables" in refusal(fleet, **NO_NAMES, **PHASE_2)
        fleet.consume(**PHASE_2)
        assert text(fleet.item(VERSION), "tailraceCoordinator") == fleet.coordinator.name

    def test_beside_a_stray_lock_spares_the_coordinator_table(self, fleet, refusal):
        fleet.reach_pending().kill()
        fleet.table.put({"leaseKey": {"S": "Leader"}} | fleet.coordinator.items()["Leader"])
        line = refusal(fleet, **PHASE_2)
        assert f"remove the item 'Leader' from '{fleet.name}'" in line
        assert "delete" not in line

    @pytest.mark.parametrize("settings", [THREE_TABLES, LEASES_ONLY], ids=["three tables", "leases only"])
    def test_as_3x_while_one_of_our_own_workers_renews(self, fleet, refusal, settings):
        fleet = fleet.renamed()
        fleet.worker("a", **settings)
        fleet.table.wait_until_shared(["a"], 2)
        assert "a is running" in refusal(fleet, **NO_NAMES, **UPGRADED)

    @pytest.mark.parametrize("key", [VERSION, STATUS])
    def test_on_a_state_that_cannot_be_read(self, fleet, refusal, key):
        fleet.consume(**THREE_TABLES)
        fleet.coordinator.put({"key": {"S": key}, "mb": {"S": "someone"}})
        assert key in refusal(fleet)

    def test_as_3x_only_while_a_2x_worker_renews(self, network, fleet, refusal):
        fleet.consume(**LEASES_ONLY)
        lease = {key: value for key, value in fleet.table.leases()[shard_id(0)].items() if "tailrace" not in key}

        def renew(call, forward):
            fleet.table.put(
                lease | {"leaseOwner": {"S": "old"}, "leaseCounter": {"N": str(len(network.dynamodb.calls))}}
            )
            return forward(call)

        network.dynamodb.inject(renew, "Scan")
        assert "belongs to a KCL 2.x application" in refusal(fleet)
        assert "old is running" in refusal(fleet, **UPGRADED)
        fleet.consume(**UPGRADED)
        assert fleet.version() == "3X"


class TestStartWithoutALock:
    """One table, whose leader has just left, and whose other worker has lately reported."""

    @pytest.fixture
    def lease(self, fleet):
        fleet.consume()
        fleet.put_report(fleet.table, "peer")
        fleet.table.put(fleet.table.items()["peer"] | {"entityType": {"S": "WORKER_METRIC_STATS"}})
        fleet.table.put(lease := fleet.table.leases()[shard_id(0)] | {"leaseOwner": {"S": "peer"}})
        return lease

    def test_waits_for_nothing_in_a_fleet_that_we_have_stamped(self, fleet, lease):
        fleet.worker("a", failoverTimeMillis=600_000)
        fleet.wait_until(fleet.leader, "a")

    def test_goes_ahead_if_a_java_fleet_has_stopped(self, fleet, lease):
        remove_stamp(fleet.table)
        fleet.worker("a", failoverTimeMillis=1000)
        fleet.wait_until(fleet.leader, "a")

    def test_goes_ahead_as_soon_as_a_java_fleet_has_a_leader(self, network, fleet, lease):
        def elect(call, forward):
            lock = {"leaseKey": "Leader", "entityType": "LEADER", "ownerName": "peer", "leaseDuration": "600000"}
            fleet.table.put({name: {"S": value} for name, value in lock.items()})
            return forward(call)

        remove_stamp(fleet.table)
        network.dynamodb.inject(elect, "GetItem", times=1)
        fleet.worker("a", network.aws, failoverTimeMillis=600_000)
        fleet.wait_until(lambda: "a" in fleet.table.items(), True)


class TestRefusedOperation:
    def check_refused(self, fleet, cause, remedy):
        before = fleet.contents()
        for command in ("rollback", "roll-forward", "cleanup"):
            assert cause in fleet.migrate(command, "--yes", code=1).stderr
        assert fleet.contents() == before
        briefing = fleet.briefing()
        (blocker,) = briefing["blockers"]
        assert cause in blocker
        assert remedy in briefing["nextStep"]
        assert briefing["status"] == "UNKNOWN"

    def test_beside_a_recreated_coordinator_table(self, fleet):
        fleet.consume()
        fleet.put_status("COMPLETE", home=fleet.table)
        fleet.coordinator.create()
        self.check_refused(fleet, "two leaders", f"delete '{fleet.coordinator.name}'")

    def test_without_the_fleets_table_names(self, fleet):
        fleet = fleet.renamed()
        fleet.reach_pending().stop()
        fleet.settings |= NO_NAMES
        self.check_refused(fleet, f"'{fleet.coordinator.name}'", "coordinatorStateTableName")

    @pytest.mark.parametrize("setting", NO_NAMES)
    def test_of_cleanup_with_another_table_named_as_an_old_one(self, aws, fleet, setting):
        fleet.consume()
        fleet.put_status("COMPLETE", home=fleet.table)
        other = LeaseTable(aws, f"{fleet.name}-other").create()
        fleet.settings[setting] = fleet.name
        assert f"are named '{fleet.name}'" in fleet.migrate("cleanup", "--yes", code=2).stderr
        fleet.settings[setting] = other.name
        assert f"correct {setting}" in fleet.migrate("cleanup", "--yes", code=1).stderr
        assert fleet.table.exists() and other.exists()
