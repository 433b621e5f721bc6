"""An application that real Java KCL 3.4 left goes to one table while it is stopped."""

import itertools

import pytest

from harness.aws import servers
from harness.aws.proxy import DYNAMODB_WRITES, Proxy, server_error
from harness.base.processes import set_flags
from harness.base.waiting import wait_for
from harness.fleet.account import make_java_application
from harness.fleet.java import PATIENCE

pytestmark = pytest.mark.kcl("3.4", "3.5")


@pytest.fixture
def aws(aws, tmp_path, monkeypatch):
    """With a DynamoDB of its own, since `--all` finds every application."""
    monkeypatch.chdir(tmp_path)
    with servers.ministack() as url:
        yield aws.but(dynamodb=url)


def crash_after_one_write(tailrace, command):
    """Returns whether there was one to make. A run begins with the lock, so that does not count."""

    def strike(call, forward):
        if b'"Leader"' in call.body and call.operation == "PutItem":
            return forward(call)
        if next(writes) == 0:
            forward(call)
            process.kill()
        return server_error(call, forward)

    writes = itertools.count()
    with Proxy(tailrace.aws.dynamodb) as dynamodb:
        dynamodb.inject(strike, *DYNAMODB_WRITES)
        process = tailrace.start(*command, aws=tailrace.aws.but(dynamodb=dynamodb.url), read=False)
        code = process.wait(PATIENCE)
    assert code <= 0, process.log
    return code != 0


def test_java_3_5_resumes_from_its_checkpoints_after_a_move_that_crashed_at_each_write(tailrace, fleet):
    settings = set_flags(fleet.settings)
    command = ["migrate", "offline", "--all", "--yes", *settings]
    fleet.traffic.send(2)
    founder = fleet.java("3.4", "founder", streamInfoMode="TRACK_ONLY")
    fleet.ledger.settle(PATIENCE)
    wait_for("its checkpoints", lambda: all(fleet.table.checkpoint(key)[0].isdigit() for key in fleet.table.leases()))

    listing = tailrace.run("apps", *settings).stdout.decode().splitlines()[1].split()
    assert listing[:7] == [fleet.name, "three", "KCL", "3.0-3.4", "UNKNOWN", "1", "6"]
    assert "'founder' is alive" in tailrace.run(*command, code=1).stderr
    for words in (["pause"], ["checkpoints", "reset", "--to=oldest", "--yes"]):
        refusal = tailrace.run(*words, fleet.name, "--stream", fleet.stream, *settings, code=1)
        assert "'founder' is a Java KCL worker" in refusal.stderr

    founder.kill()
    fleet.traffic.send(2)
    other = make_java_application(tailrace, "other", "3.4")
    crashes = sum(1 for _ in itertools.takewhile(bool, (crash_after_one_write(tailrace, command) for _ in range(20))))
    assert crashes == 10, "the leases of both applications, and their transactions"
    assert (fleet.status(), other.status()) == ("COMPLETE", "COMPLETE")

    successor = fleet.java("3.5", "successor")
    assert fleet.ledger.settle(PATIENCE).duplicates == 0
    assert fleet.table.leader() == "successor"
    fleet.migrate_once_allowed("cleanup")
    with fleet.traffic:
        fleet.wait_for_each_to_read(successor, fleet.ours("ours"))
    fleet.ledger.settle(PATIENCE)
    assert fleet.contents().keys() == {fleet.name}
