"""The move from three tables to one with our workers alone, as its operator sees it: by command and in CloudWatch."""

import pytest

from harness.aws import servers
from harness.aws.dashboard import read_points
from harness.aws.environment import shard_id
from harness.aws.proxy import access_denied
from harness.base.waiting import wait_for
from harness.consumer.ledger import Ledger
from harness.fleet.application import DAY, HOUR, PHASE_2, STATUS, THREE_TABLES, UPGRADING, VERSION
from harness.fleet.migration import Fleet
from harness.fleet.table import text
from harness.source.traffic import Traffic

PUBLISHING = {"metricsLevel": "SUMMARY", "metricsBufferTimeMillis": 500}


@pytest.fixture(scope="module")
def moto_url():
    with servers.moto() as url:
        yield url


@pytest.fixture
def fleet(aws, tailrace, name, table):
    return Fleet(tailrace, aws.create_stream(name, 2), table.name, {})


class Dashboard:
    def __init__(self, aws, application):
        self.cloudwatch = aws.client("cloudwatch")
        self.application = application

    def points(self, path):
        return read_points(self.cloudwatch, self.application, path)

    def latest(self, path):
        """The value of the last second's samples, if they agree."""
        points = self.points(path)
        return points[-1]["Maximum"] if points and points[-1]["Minimum"] == points[-1]["Maximum"] else None

    def totals(self, path):
        """The number of samples and their sum."""
        points = self.points(path)
        return tuple(sum(point[statistic] for point in points) for statistic in ("SampleCount", "Sum"))

    def wait_for(self, read, path, wanted):
        wait_for(lambda: f"{path} to be {wanted}, not {read(path)}", lambda: read(path) == wanted, interval=0.3)

    def shows(self, ordinal, workers, support=1):
        gauges = dict(zip(("PrePhase1Worker", "Phase1Worker", "Phase2Worker"), workers, strict=True))
        for metric, value in (gauges | {"StatusOrdinal": ordinal}).items():
            self.wait_for(self.latest, f"TableMigration/{metric}", value)
        self.wait_for(self.latest, "WorkerMetrics/FleetMinSupportCode", support)

    def has_counted(self, path, samples, total):
        self.wait_for(self.totals, path, (samples, total))


def check_briefing(fleet, status, phases, next_step, blockers=(), bake=None):
    briefing = fleet.briefing()
    assert (briefing["layout"], briefing["status"]) == ("single" if status == "COMPLETE" else "three", status)
    assert {worker["id"]: worker["phase"] for worker in briefing["workers"]} == phases
    assert briefing["blockers"] == list(blockers)
    assert next_step in briefing["nextStep"]
    assert briefing["bakeSecondsLeft"] == (bake and pytest.approx(bake, abs=120))
    assert briefing["nextStep"] in fleet.migrate("status").stdout.decode()


def test_the_whole_migration_with_its_status_and_metrics(aws, tailrace, moto_url, fleet):
    fleet, watched = fleet.renamed(), aws.but(cloudwatch=moto_url)
    dashboard = Dashboard(watched, fleet.name)
    traffic = Traffic(aws, fleet.stream, interval=0.5)
    ledger = Ledger(traffic, tailrace.processes)
    fleet.put_report(fleet.reports.create(), "old")
    fleet.coordinator.create()
    with traffic:
        a = fleet.worker("a", watched, **PUBLISHING)
        fleet.wait_until(fleet.leader, "a")
        b = fleet.worker("b", watched, **PUBLISHING)
        fleet.table.wait_until_shared(["a", "b"], 2)
        dashboard.shows(0, workers=(1, 2, 0))
        blocker = "old does not understand the single table"
        check_briefing(fleet, "UNKNOWN", {"a": 1, "b": 1, "old": 0}, "phase 1", [blocker])

        fleet.delete_report("old")
        dashboard.shows(1, workers=(0, 2, 0))
        check_briefing(fleet, "INIT", {"a": 1, "b": 1}, "first bake", bake=HOUR)

        fleet.backdate(STATUS, HOUR)
        dashboard.shows(2, workers=(0, 2, 0))
        assert not fleet.table.other_keys()
        a.stop()
        fleet.wait_until(fleet.leader, "b")
        fleet.worker("c", watched, **PUBLISHING, **PHASE_2)
        fleet.table.wait_until_shared(["b", "c"], 2)
        dashboard.shows(2, workers=(0, 1, 1))
        blocker = "b has lately reported to the old metrics table"
        check_briefing(fleet, "DEPLOYED", {"b": 1, "c": 2}, "migrateAllEntitiesToLeaseTable=true", [blocker])

        version = fleet.coordinator.items()[VERSION]
        b.stop()
        dashboard.shows(3, workers=(0, 0, 1))
        check_briefing(fleet, "PENDING", {"c": 2}, "no way back", bake=DAY)
        assert fleet.coordinator.items().keys() == {"Leader", STATUS}
        assert fleet.table.items()[VERSION] == {"leaseKey": version.pop("key")} | version
        assert "not COMPLETE" in fleet.migrate("cleanup", "--yes", code=1).stderr

        fleet.backdate(STATUS, DAY)
        dashboard.wait_for(dashboard.latest, "TableMigration/StatusOrdinal", 4)
        check_briefing(fleet, "COMPLETE", {"c": 2}, "cleanup")
        assert (fleet.coordinator.leader(), fleet.table.leader()) == (None, "c")
        history = [text(entry["M"], "tm").rpartition("_")[2] for entry in fleet.table.items()[STATUS]["h"]["L"]]
        assert history == ["PENDING", "DEPLOYED", "INIT", "INIT"]
        assert "final" in fleet.migrate("rollback", "--yes", code=1).stderr

        fleet.migrate_once_allowed("cleanup")
        fleet.worker("d", watched, **PUBLISHING, **THREE_TABLES)
        fleet.table.wait_until_shared(["c", "d"], 2)
        check_briefing(fleet, "COMPLETE", {"c": 2, "d": 2}, "nothing")
        assert fleet.contents().keys() == {fleet.table.name}
    assert ledger.settle().duplicates == 0

    dashboard.has_counted("TableMigration/WriteFault", samples=3, total=0)
    dashboard.has_counted("TableMigration/CompletionFault", samples=1, total=0)
    dashboard.has_counted("TableMigration/DeleteFault", samples=0, total=0)
    dashboard.has_counted("TableMigrationInitialize/Success", samples=4, total=4)
    dashboard.has_counted("TableMigrationInitialize/ReadFault", samples=4, total=0)
    dashboard.has_counted("TableMigrationAsyncMove/Success", samples=1, total=1)
    dashboard.has_counted("TableMigrationAsyncMove/BatchCount", samples=1, total=1)
    steps, faults = dashboard.totals("TableMigration/ReadFault")
    assert steps > 0 and faults == 0
    for operation, samples in {"": steps, "Initialize": 4, "AsyncMove": 1}.items():
        count, milliseconds = dashboard.totals(f"TableMigration{operation}/Time")
        assert count == samples and milliseconds > 0


def test_each_failed_step_is_counted_and_tried_again(network, moto_url, fleet):
    watched = network.aws.but(cloudwatch=moto_url)
    dashboard = Dashboard(watched, fleet.name)
    settings = PUBLISHING | {"accessDeniedGraceMillis": 0}  # So that one denial is a failed step.

    def deny(operation, subject=STATUS):
        """Refuses the next such call about the subject."""
        denied = []

        def fault(call, forward):
            if denied or subject.encode() not in call.body:
                return forward(call)
            denied.append(call)
            return access_denied(call, forward)

        network.dynamodb.heal()
        network.dynamodb.inject(fault, operation)

    deny("DescribeTable", fleet.coordinator.name)
    assert "DescribeTable" in fleet.consume(code=1, aws=watched, **settings)
    dashboard.has_counted("TableMigrationInitialize/Success", samples=1, total=0)
    dashboard.has_counted("TableMigrationInitialize/ReadFault", samples=1, total=1)

    deny("PutItem")
    first = fleet.worker("first", watched, **settings, **THREE_TABLES)
    dashboard.has_counted("TableMigration/WriteFault", samples=2, total=1)
    deny("GetItem")
    wait_for("a read fault", lambda: dashboard.totals("TableMigration/ReadFault")[1] == 1, interval=0.3)
    assert (fleet.leader(), fleet.status()) == ("first", "INIT")

    deny("DeleteItem")
    fleet.put_report(fleet.reports, "old")
    dashboard.has_counted("TableMigration/DeleteFault", samples=2, total=1)
    assert fleet.status() == "UNKNOWN"
    first.stop()
    fleet.delete_report("old")

    fleet.put_status("DEPLOYED")
    for number in range(30):
        fleet.coordinator.put({"key": {"S": f"note-{number}"}, "entityType": {"S": "NOTE"}})
    deny("TransactWriteItems")
    fleet.worker("second", watched, **settings, **PHASE_2)
    dashboard.has_counted("TableMigrationAsyncMove/Success", samples=2, total=1)
    dashboard.has_counted("TableMigrationAsyncMove/BatchCount", samples=2, total=2)
    fleet.wait_until(fleet.status, "PENDING")

    deny("TransactWriteItems")
    fleet.backdate(STATUS, DAY)
    dashboard.has_counted("TableMigration/CompletionFault", samples=2, total=1)
    assert fleet.status() == "COMPLETE"


def test_an_owner_without_a_support_code_lowers_that_of_the_fleet(aws, moto_url, fleet):
    watched = aws.but(cloudwatch=moto_url)
    fleet.consume(**THREE_TABLES)
    fleet.put_report(fleet.reports, "old")
    fleet.table.put(fleet.table.leases()[shard_id(0)] | {"leaseOwner": {"S": "old"}})
    fleet.worker("new", watched, **PUBLISHING, failoverTimeMillis=120_000)
    Dashboard(watched, fleet.name).shows(0, workers=(1, 1, 0), support=0)


def test_no_metric_is_published_unless_asked_for(aws, moto_url, fleet):
    watched = aws.but(cloudwatch=moto_url)
    list_metrics = watched.client("cloudwatch").list_metrics
    fleet.consume(aws=watched, **THREE_TABLES)
    assert list_metrics(Namespace=fleet.name)["Metrics"] == []
    fleet.consume(aws=watched, **PUBLISHING)
    assert list_metrics(Namespace=fleet.name)["Metrics"] != []


class TestLayout:
    def test_of_a_new_application_is_one_table(self, fleet):
        fleet.consume(**PHASE_2)
        assert fleet.contents().keys() == {fleet.name}
        check_briefing(fleet, "COMPLETE", {}, "nothing")

    def test_is_three_tables_if_asked_for(self, fleet):
        fleet.consume(**THREE_TABLES)
        assert fleet.coordinator.describe()["KeySchema"] == [{"AttributeName": "key", "KeyType": "HASH"}]
        assert fleet.reports.describe()["KeySchema"] == [{"AttributeName": "wid", "KeyType": "HASH"}]
        assert VERSION in fleet.coordinator.items()
        assert not fleet.table.other_keys()

    def test_of_one_table_never_becomes_three(self, fleet):
        fleet.consume()
        fleet.consume(**THREE_TABLES)
        assert fleet.contents().keys() == {fleet.name}


class TestOperations:
    def test_cleanup_plans_first_and_waits_for_the_last_old_report(self, fleet):
        worker = fleet.reach_pending()
        fleet.backdate(STATUS, DAY)
        fleet.wait_until(fleet.table.leader, "second")
        worker.stop()
        fleet.put_report(fleet.reports, "straggler")
        assert "straggler still reports" in fleet.migrate("cleanup", "--yes", code=1).stderr
        fleet.delete_report("straggler")
        old_tables = (fleet.reports, fleet.coordinator)
        assert fleet.plan("cleanup") == [f"To do: delete table '{table.name}'" for table in old_tables]

        kept = fleet.table.items()
        fleet.migrate("cleanup", "--yes")
        assert fleet.contents() == {fleet.name: kept}
        assert "Nothing to do" in fleet.migrate("cleanup", "--yes").stderr

    def test_rollback_plans_first_and_undoes_phase_2(self, fleet):
        worker = fleet.reach_pending()
        assert "second is in phase 2" in fleet.migrate("rollback", "--yes", code=1).stderr
        worker.kill()
        wait_for("its report to age", lambda: fleet.migrate("rollback", code=None).returncode == 0, interval=0.5)
        plan = fleet.plan("rollback")
        assert f"To do: move '{VERSION}' back to '{fleet.coordinator.name}'" in plan
        assert f"To do: delete the report of second from '{fleet.name}'" in plan

        leases, version = fleet.table.leases(), fleet.table.items()[VERSION]
        fleet.migrate("rollback", "--yes")
        assert fleet.table.items() == leases
        assert fleet.coordinator.items()[VERSION] == {"key": version.pop("leaseKey")} | version
        assert "has not reached DEPLOYED" in fleet.consume(code=1, **PHASE_2)

    def test_the_upgrade_goes_back_and_forward_only_with_yes(self, fleet):
        fleet.consume(**UPGRADING)
        assert fleet.plan("rollback") == ["To do: change the client version from UPGRADE_FROM_2X to 2X"]
        fleet.migrate("rollback", "--yes")
        assert fleet.briefing()["clientVersion"] == "2X"
        assert "Run this again after" in fleet.migrate("rollback", "--to-2x", "--yes").stderr

        fleet.backdate(VERSION, 120)
        removals = ["To do: delete the owner index", f"To do: delete '{VERSION}' from '{fleet.name}'"]
        assert fleet.plan("rollback", "--to-2x") == removals
        assert fleet.plan("roll-forward") == ["To do: change the client version from 2X to UPGRADE_FROM_2X"]
        fleet.migrate("roll-forward", "--yes")
        assert fleet.version() == "UPGRADE_FROM_2X"


def test_status_lists_only_the_bakes_that_began_again(fleet):
    fleet.consume(**THREE_TABLES)
    history = [("DEPLOYED", "java"), ("PENDING", "b"), ("DEPLOYED", "b"), ("INIT", "b")]
    fleet.put_status("PENDING", history)
    at = int(fleet.item(STATUS)["mts"]["N"]) - 1000
    assert fleet.briefing()["bakeRestarts"] == [{"by": "java", "at": at}]
    assert b"Bake restarted:  after java stopped it" in fleet.migrate("status").stdout
    fleet.put_status("DEPLOYED", history[1:])
    assert fleet.briefing()["bakeRestarts"] == []


LOCK = "dynamoDbLockBasedLeaderLeaseDurationInMillis"
ELECTION = "leaseDiscoveryIntervalMillis"
SCAN = "leaseAssignmentIntervalMillis"
REPORT = "workerMetricsReporterFreqInMillis"


@pytest.mark.parametrize("pace", [{ELECTION: 100}, {LOCK: 3000}, {SCAN: 100, LOCK: 6000}, {REPORT: 1000}], ids=str)
def test_a_worker_that_has_missed_the_completion_outlives_the_cleanup(fleet, pace):
    """Only one of its duties comes round soon enough to find the old tables gone."""
    fleet.consume(**THREE_TABLES)
    if ELECTION in pace:
        lock = {"key": "Leader", "ownerName": "b", "leaseDuration": "600000", "recordVersionNumber": "1"}
        fleet.coordinator.put({name: {"S": value} for name, value in lock.items()})
    worker = fleet.worker("a", **dict.fromkeys(("failoverTimeMillis", LOCK, ELECTION, SCAN, REPORT), 600_000) | pace)
    wait_for("its report", lambda: "a" in fleet.reports.items())
    fleet.wait_until(fleet.leader, "b" if ELECTION in pace else "a")

    fleet.put_status("COMPLETE", home=fleet.table)
    fleet.coordinator.delete()
    fleet.reports.delete()
    key = "a" if REPORT in pace else "Leader"
    wait_for(f"'{key}' in the lease table", lambda: key in fleet.table.items() or not worker.running)
    worker.stop()
