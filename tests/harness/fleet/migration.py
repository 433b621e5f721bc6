"""A fleet of our own workers, at a brisk pace, that a test can put at any stage of the move to one table."""

import time

from harness.base.processes import EVEN, set_flags
from harness.fleet.application import PHASE_2, STATUS, THREE_TABLES, Application

BRISK = {"failoverTimeMillis": 3000, "workerMetricsReporterFreqInMillis": 2000, "leaseAssignmentIntervalMillis": 500}
CUSTOM_NAMES = ("tableName", "coordinatorStateTableName", "workerMetricsTableName")


class Fleet(Application):
    def __init__(self, tailrace, stream, name, settings):
        super().__init__(tailrace, name, BRISK | settings)
        self.stream = stream

    def renamed(self):
        """The same application, with a name of its own for each table."""
        return Fleet(self.tailrace, self.stream, self.name, {key: f"{self.name}.{key}" for key in CUSTOM_NAMES})

    def worker(self, name, aws=None, **settings):
        return self.tailrace.worker(self.stream, self.name, name, settings=self.settings | EVEN | settings, aws=aws)

    def consume(self, code=0, aws=None, **settings):
        """Runs a worker until it has caught up, and returns its log."""
        flags = ["--app", self.name, "--until-caught-up", *set_flags(self.settings | settings)]
        return self.tailrace.run("consume", self.stream, *flags, code=code, aws=aws).stderr

    def put_report(self, home, worker):
        """One that stays fresh, and has no support code, as from KCL 3.4."""
        report = {"lut": {"N": str(int(time.time()) + 600)}, "sts": {"M": {"C": {"L": [{"N": "-1"}]}}}}
        home.put({home.key: {"S": worker}, "opr": {"M": {"C": {"L": [{"N": "100"}]}}}} | report)

    def delete_report(self, worker):
        self.reports.dynamodb.delete_item(TableName=self.reports.name, Key={"wid": {"S": worker}})

    def put_status(self, status, history=(), home=None):
        """`history` has pairs of a status and its writer, newest first, which are stored a second apart."""
        now = round(time.time())
        states = [
            {"tm": {"S": f"TABLE_MIGRATION_STATUS_{name}"}, "mb": {"S": by}, "mts": {"N": f"{now - age}000"}}
            for age, (name, by) in enumerate([(status, "a"), *history])
        ]
        home = home or self.coordinator
        item = {home.key: {"S": STATUS}, "entityType": {"S": "TABLE_MIGRATION"}} | states[0]
        home.put(item | {"h": {"L": [{"M": state} for state in states[1:]]}})

    def reach_pending(self, **settings):
        """Returns the running worker."""
        self.consume(**THREE_TABLES)
        self.put_status("DEPLOYED")
        worker = self.worker("second", **PHASE_2, **settings)
        self.wait_until(self.status, "PENDING")
        return worker

    def plan(self, command, *flags):
        """What the command would do. Call it while no worker runs."""
        before = self.contents()
        result = self.migrate(command, *flags)
        assert "--yes" in result.stderr
        assert self.contents() == before
        return result.stdout.decode().splitlines()
