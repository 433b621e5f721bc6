"""An application on its way through the migrations: its three tables as boto3 sees them, and `tailrace migrate`."""

import json

from harness.base.processes import set_flags
from harness.base.waiting import wait_for
from harness.fleet.table import LeaseTable, text

STATUS = "TableMigration3.5"
VERSION = "Migration3.0"
HOUR = 3600
DAY = 24 * HOUR

THREE_TABLES = {"createThreeTables": "true"}
PHASE_2 = {"migrateAllEntitiesToLeaseTable": "true"}
LEASES_ONLY = {"clientVersionConfig": "CLIENT_VERSION_CONFIG_COMPATIBLE_WITH_2X_PHASE1"}
UPGRADING = {"clientVersionConfig": "CLIENT_VERSION_CONFIG_COMPATIBLE_WITH_2X"}
UPGRADED = {"clientVersionConfig": "CLIENT_VERSION_CONFIG_3X"}


class Application:
    def __init__(self, tailrace, name, settings, patience=60):
        """`settings` are those that the fleet and its operator share."""
        self.tailrace = tailrace
        self.name = name
        self.settings = settings
        self.patience = patience
        self.table = LeaseTable(tailrace.aws, settings.get("tableName", name))
        self.coordinator = LeaseTable(
            tailrace.aws, settings.get("coordinatorStateTableName", f"{name}-CoordinatorState"), "key"
        )
        self.reports = LeaseTable(
            tailrace.aws, settings.get("workerMetricsTableName", f"{name}-WorkerMetricStats"), "wid"
        )

    def contents(self):
        """The items of each table that exists."""
        return {table.name: table.items() for table in (self.table, self.coordinator, self.reports) if table.exists()}

    def home_of(self, key):
        return self.coordinator if key in self.coordinator.items() else self.table

    def item(self, key):
        return self.coordinator.items().get(key) or self.table.items().get(key, {})

    def leader(self):
        return text(self.item("Leader"), "ownerName")

    def status(self):
        return (text(self.item(STATUS), "tm") or "UNKNOWN").removeprefix("TABLE_MIGRATION_STATUS_")

    def version(self):
        return (text(self.item(VERSION), "cv") or "INIT").removeprefix("CLIENT_VERSION_")

    def wait_until(self, probe, wanted):
        wait_for(lambda: f"{wanted}, not {probe()}", lambda: probe() == wanted, self.patience, interval=0.3)

    def backdate(self, key, seconds):
        """Ages a migration's state, which is the only way to shorten a bake."""
        home = self.home_of(key)
        home.dynamodb.update_item(
            TableName=home.name,
            Key={home.key: {"S": key}},
            UpdateExpression="ADD mts :change",
            ConditionExpression="attribute_exists(mts)",
            ExpressionAttributeValues={":change": {"N": str(-1000 * seconds)}},
        )

    def migrate(self, command, *flags, code=0):
        return self.tailrace.run("migrate", command, self.name, *flags, *set_flags(self.settings), code=code)

    def migrate_once_allowed(self, command):
        def done():
            return self.migrate(command, "--yes", code=None).returncode == 0

        wait_for(lambda: f"{command}: {self.migrate(command, code=None).stderr}", done, self.patience, interval=2)

    def briefing(self):
        return json.loads(self.migrate("status", "--json").stdout)

    def phases(self):
        return {worker["id"]: worker["phase"] for worker in self.briefing()["workers"]}
