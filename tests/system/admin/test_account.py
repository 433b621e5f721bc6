"""`apps`, and `migrate` on many applications. Each test has a DynamoDB of its own, since they see every table."""

import itertools
import json
import threading
import time

import pytest

from harness.aws import servers
from harness.aws.proxy import DYNAMODB_WRITES, Proxy, Reply, access_denied, server_error
from harness.base.processes import BUILD, Process, set_flags
from harness.base.waiting import wait_for
from harness.consumer.monitoring import LISTEN, Endpoint
from harness.fleet.account import make_java_application, make_large_account
from harness.fleet.application import STATUS, THREE_TABLES, VERSION
from harness.fleet.java_items import even_leases
from harness.fleet.migration import Fleet
from harness.fleet.table import LeaseTable, text

BRIEF = set_flags({"failoverTimeMillis": 1000, "workerMetricsReporterFreqInMillis": 1000})


@pytest.fixture
def aws(aws, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with servers.ministack() as url:
        yield aws.but(dynamodb=url)


def survey(tailrace, *flags, **options):
    status = json.loads(tailrace.run("apps", "--json", *BRIEF, *flags, **options).stdout)
    return status, {app["name"]: app for app in status["applications"]}


def next_steps(tailrace, *flags, code=0):
    lines = tailrace.run("migrate", "status", "--json", *flags, code=code).stdout.splitlines()
    return {status["application"]: status["nextStepCode"] for status in map(json.loads, lines)}


def checkpoints_of(app):
    return {key: app.table.checkpoint(key) for key in app.table.leases()}


def test_200_applications_are_listed_among_300_other_tables_which_are_not_read(tailrace, network):
    versions = make_large_account(tailrace)
    status, apps = survey(tailrace, aws=network.aws)
    expected = {
        "2": ("single", ["KCL 1-2"], "begin_upgrade"),
        "3.4": ("three", ["KCL 3.0-3.4"], "migrate_offline"),
        "3.5": ("single", ["KCL 3.5"], "none"),
    }
    found = {name: (app["layout"], app["versions"], app["nextStepCode"]) for name, app in apps.items()}
    assert found == {name: expected[version] for name, version in versions.items()}
    assert {(app["liveWorkers"], app["leases"], app["millisBehindLatest"]) for app in apps.values()} == {(0, 2, None)}
    assert (status["tables"], status["tableQuota"], status["tablesAMigrationWouldFree"]) == (700, 2500, 200)
    assert (status["problems"], status["leftoverTables"]) == ([], [])

    assert set(network.dynamodb.operations()) == {"ListTables", "DescribeTable", "Scan"}
    scanned = {call.json["TableName"] for call in network.dynamodb.calls if call.operation == "Scan"}
    assert {name[:7] for name in scanned} == versions.keys()


def test_live_workers_and_lag_are_shown_and_checked(aws, tailrace, name):
    aws.put(aws.create_stream(name), b"read")
    running, stopped = (Fleet(tailrace, name, app, {}) for app in ("running", "stopped"))
    stopped.consume(**THREE_TABLES)
    running.worker("only").wait_for_lines(1)
    tailrace.run("pause", "running", *set_flags(running.settings))
    aws.put(name, b"unread")

    def is_behind():
        return survey(tailrace, "--max-lag", 1, *set_flags(running.settings))[0]["problems"]

    assert [(each["kind"], each["subject"]) for each in wait_for("the lag", is_behind)] == [("behind", "running")]
    _, apps = survey(tailrace, *set_flags(running.settings))
    assert [(app["liveWorkers"], app["streams"], app["versions"]) for app in apps.values()] == [
        (1, [name], ["Tailrace"]),
        (0, [name], ["Tailrace"]),
    ]
    assert apps["stopped"]["millisBehindLatest"] > 1000
    assert b"No problems found" in tailrace.run("apps", "--check").stdout
    assert b"behind" in tailrace.run("apps", "--check", "--max-lag", 1, code=3).stdout


def test_a_worker_of_kcl_2_shows_itself_by_renewing(tailrace, network):
    def renew_first(call, forward):
        lease = next(iter(app.table.leases().values()))
        app.table.put(lease | {"leaseCounter": {"N": str(next(counter))}})
        return forward(call)

    app, counter = make_java_application(tailrace, "old", "2"), itertools.count(10)
    network.dynamodb.inject(renew_first, "Scan")
    assert survey(tailrace, aws=network.aws)[1]["old"]["liveWorkers"] == 1


def test_side_tables_are_left_over_only_if_no_application_claims_them(aws, tailrace):
    make_java_application(tailrace, "gone", "3.4").table.delete()
    make_java_application(tailrace, "renamed", "3.4", {"tableName": "its-leases"})
    LeaseTable(aws, "rentals").create().put({"leaseKey": {"S": "flat-7"}, "tenant": {"S": "someone"}})
    status, apps = survey(tailrace, "--check", code=3)
    assert {name: (app["leaseTable"], app["layout"]) for name, app in apps.items()} == {
        "renamed": ("its-leases", "three")
    }
    assert status["leftoverTables"] == [
        {"name": "gone-CoordinatorState", "abandoned": True},
        {"name": "gone-WorkerMetricStats", "abandoned": True},
    ]


def test_side_tables_are_not_given_to_a_table_of_kcl_2_for_a_shared_worker_id(tailrace):
    make_java_application(tailrace, "trial", "3.4").table.delete()
    old = make_java_application(tailrace, "billing", "2", leases=even_leases(2, leaseOwner="trial-jvm"))
    before = old.contents()
    assert "Nothing to do" in tailrace.run("migrate", "offline", "--all", "--yes").stderr
    refusal = tailrace.run("migrate", "offline", "trial", "--set=tableName=billing", "--yes", code=1)
    assert "has no owner index" in refusal.stderr
    assert old.contents() == before


def test_all_leaves_out_an_application_that_has_moved_on_to_another_lease_table(tailrace):
    app = make_java_application(tailrace, "billing", "3.4")
    successor = make_java_application(tailrace, "next", "3.4", leases=even_leases(2, leaseOwner="billing-jvm"))
    successor.coordinator.delete()
    successor.reports.delete()
    before = app.contents()
    log = tailrace.run("migrate", "offline", "--all", "--yes", code=1).stderr
    assert ("Left out billing: it is not certain" in log, "Left out next" in log, app.contents()) == (
        True,
        True,
        before,
    )
    assert next_steps(tailrace, "--all")["next"] == "mend_tables"
    assert "Left out next" in tailrace.run("migrate", "cleanup", "--all", code=1).stderr


def test_side_tables_are_not_left_over_while_their_lease_table_is_being_restored(tailrace, network):
    def still_creating(call, forward):
        reply = forward(call)
        return Reply(reply.body.replace(b"ACTIVE", b"CREATING")) if call.json["TableName"] == "app" else reply

    make_java_application(tailrace, "app", "3.4")
    network.dynamodb.inject(still_creating, "DescribeTable")
    status, _ = survey(tailrace, aws=network.aws)
    assert [table["abandoned"] for table in status["leftoverTables"]] == [False, False]


def test_a_fleet_that_starts_on_3_4_after_the_move_is_reported(tailrace):
    app = make_java_application(tailrace, "app", "3.4", leases=[])
    tailrace.run("migrate", "offline", "app", "--yes")
    app.reports.put({"wid": {"S": "old-jar"}, "lut": {"N": str(int(time.time()) + 60)}})
    assert [each["kind"] for each in survey(tailrace)[0]["problems"]] == ["stranded_worker"]
    assert "old-jar reports to the old table" in app.briefing()["blockers"][0]


def test_a_table_that_is_denied_is_a_problem_and_keeps_all_from_meaning_some(tailrace, network):
    def deny_one(call, forward):
        return access_denied(call, forward) if b'"secret"' in call.body else forward(call)

    for name in ("open", "secret"):
        make_java_application(tailrace, name, "3.4")
    network.dynamodb.inject(deny_one)
    status, apps = survey(tailrace, aws=network.aws)
    assert (list(apps), [(each["kind"], each["subject"]) for each in status["problems"]]) == (
        ["open"],
        [("unreadable", "secret")],
    )
    assert not any(table["abandoned"] for table in status["leftoverTables"])
    assert "name the applications" in tailrace.run("migrate", "status", "--all", aws=network.aws, code=1).stderr


def test_the_quota_is_the_accounts_own(tailrace):
    make_java_application(tailrace, "app", "3.4")
    with Proxy(lambda call: Reply.of({"Quota": {"Value": 3.0}})) as quotas:
        status, _ = survey(tailrace, env={"AWS_ENDPOINT_URL_SERVICE_QUOTAS": quotas.url})
    assert (status["tableQuota"], status["quotaIsAssumed"], status["problems"][0]["kind"]) == (3, False, "near_quota")
    assert quotas.calls[0].json == {"ServiceCode": "dynamodb", "QuotaCode": "L-F98FE922"}


def test_prometheus_is_served_the_last_survey_and_never_a_stale_one(tailrace, network):
    make_java_application(tailrace, "app", "3.4")
    endpoint = Endpoint(tailrace.start("apps", *LISTEN, "--interval", 1, *BRIEF, aws=network.aws))
    wait_for("the first survey", lambda: endpoint.request("/readyz")[0] == 200)
    page = endpoint.scrape()
    assert page.total("tailrace_application_info", application="app", layout="three", next_step="migrate_offline") == 1
    assert page.total("tailrace_account_freeable_tables") == 2
    make_java_application(tailrace, "new", "2")
    endpoint.wait_for("tailrace_account_tables", 4)
    network.dynamodb.inject(access_denied)
    wait_for("the failure to show", lambda: endpoint.request("/metrics")[0] == 503)
    assert endpoint.request("/livez")[0] == 200


def test_a_script_takes_every_stopped_application_to_one_table(aws, tailrace, name, tmp_path):
    first = aws.put(aws.create_stream(name), b"read")["SequenceNumber"]
    ours, busy = (Fleet(tailrace, name, app, {}) for app in ("ours", "busy"))
    ours.consume(**THREE_TABLES)
    busy.worker("alive", **THREE_TABLES).wait_for_lines(1)
    java = make_java_application(tailrace, "java", "3.4", {"tableName": "java-leases"})
    make_java_application(tailrace, "done", "3.5")
    steps = next_steps(tailrace, "--all", "--check", code=3)
    assert steps == {"busy": "wait", "done": "none", "java": "migrate_offline", "ours": "migrate_offline"}

    before = [app.contents() for app in (ours, java)]
    assert "KCL 3.0-3.4 cannot run" in tailrace.run("migrate", "offline", "--all", code=1).stderr
    assert ([app.contents() for app in (ours, java)], list(tmp_path.iterdir())) == (before, [])

    moved = tailrace.run(
        "migrate", "offline", "--all", "--backup", "backups", "--yes", *set_flags(busy.settings), code=1
    )
    assert "busy: the worker 'alive' is alive" in moved.stderr
    assert moved.stdout == b"Done: ours has one table\n"
    confirmed = ["migrate", "offline", "java", "--set", "tableName=java-leases"]
    assert " ".join(confirmed) in moved.stderr
    tailrace.run(*confirmed, "--backup", "backups", "--yes", *BRIEF)
    assert (busy.table.other_keys(), busy.leader()) == (set(), "alive")
    (backup,) = (tmp_path / "backups").glob("java-leases-items-*.json")
    saved = [request["PutRequest"]["Item"] for request in json.loads(backup.read_text())[java.coordinator.name]]
    kinds = {text(item, "key"): item.pop("entityType") for item in saved}
    assert dict(zip(kinds, saved, strict=True)) == before[1][java.coordinator.name]
    assert next_steps(tailrace, "ours", "done", "--check", code=3) == {"ours": "cleanup", "done": "none"}

    tailrace.run("migrate", "cleanup", "--all", "--yes")
    assert [list(app.contents()) for app in (ours, java)] == [["ours"], ["java-leases"]]
    assert next_steps(tailrace, "ours", "java-leases", "--check") == {"ours": "none", "java-leases": "none"}
    assert list(checkpoints_of(ours).values()) == [(first, 0)]
    aws.put(name, b"next")
    assert tailrace.run("consume", name, "--app", "ours", "--until-caught-up").stdout == b"next\n"


def test_one_application_that_cannot_be_moved_does_not_stop_the_others(tailrace):
    make_java_application(tailrace, "old", "2")
    app = make_java_application(tailrace, "app", "3.4")
    result = tailrace.run("migrate", "offline", "missing", "old", "app", "--yes", *BRIEF, code=1)
    assert ("missing: " in result.stderr, app.status()) == (True, "COMPLETE")
    assert next_steps(tailrace, "missing", "app", code=1) == {"app": "cleanup"}
    assert "but not both" in tailrace.run("migrate", "offline", "app", "--all", code=2).stderr


@pytest.mark.parametrize("lands", [False, True], ids=["before it", "after it"])
def test_offline_all_survives_a_crash_at_each_write(aws, tailrace, lands):
    def crash_at_write(number):
        """Returns whether the command got that far."""
        writes, started = itertools.count(), threading.Event()

        def strike(call, forward):
            if (count := next(writes)) < number:
                return forward(call)
            if count == number:
                lands and forward(call)
                started.wait()
                process.kill()
            return server_error(call, forward)

        with Proxy(aws.dynamodb) as dynamodb:
            dynamodb.inject(strike, *DYNAMODB_WRITES)
            process = tailrace.start(*command, aws=aws.but(dynamodb=dynamodb.url))
            started.set()
            return process.wait() != 0

    command = ["migrate", "offline", "--all", "--yes", *set_flags({"failoverTimeMillis": 1000}), *BRIEF]
    for number in itertools.count():
        apps = [make_java_application(tailrace, name, "3.4") for name in ("first", "second")]
        before = [checkpoints_of(app) for app in apps]
        crashed = crash_at_write(number)
        for app in apps:
            is_complete = app.status() == "COMPLETE"
            assert app.table.other_keys() == ({STATUS, VERSION} if is_complete else set())
            assert (VERSION in app.coordinator.items()) != is_complete

        tailrace.run(*command)
        assert [(app.status(), app.version(), app.home_of(VERSION)) for app in apps] == [
            ("COMPLETE", "3X", app.table) for app in apps
        ]
        assert [checkpoints_of(app) for app in apps] == before
        if not crashed:
            break
        for app in apps:
            for table in (app.table, app.coordinator, app.reports):
                table.delete()
    assert number == 8, "for each application: the lock, two leases and the transaction"


def test_the_account_example(aws, tailrace, tmp_path):
    app = make_java_application(tailrace, "app", "3.4", leases=[])
    make_java_application(tailrace, "done", "3.5")
    command = [BUILD / "bin/example_migrate_account", tmp_path]
    example = tailrace.adopt(Process("example", command, aws.environment(TAILRACE_FAILOVER_TIME_MILLIS=1000)))
    assert (example.wait(), example.output, app.status()) == (0, [b"app: moved"], "COMPLETE")
