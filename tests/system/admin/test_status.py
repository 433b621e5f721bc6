"""`tailrace status` as a program. tests/unit/admin/status provokes each kind of problem, in simulated time."""

import contextlib
import json
import threading
import time

import pytest

from harness.aws.environment import shard_id
from harness.aws.proxy import Reply, access_denied, throttle
from harness.base.processes import set_flags
from harness.base.terminal import Terminal
from harness.base.waiting import wait_for
from harness.fleet.application import THREE_TABLES
from harness.fleet.java_items import even_leases, java_lease

BRIEF = set_flags({"failoverTimeMillis": 1000})
ODD_NAME = "\x1b[2J\x1b]0;title\x07日本\nforged"
ESCAPED_NAME = r"\x1b[2J\x1b]0;title\x07日本\x0aforged"


def kinds(status):
    return {problem["kind"]: problem["subjects"] for problem in status["problemDetails"]}


@pytest.mark.parametrize(("layout", "settings"), [("single", {}), ("three", THREE_TABLES)])
def test_it_shows_a_healthy_fleet_and_writes_nothing(aws, tailrace, network, name, table, layout, settings):
    sequence_number = aws.put(aws.create_stream(name), b"only")["SequenceNumber"]
    tailrace.worker(name, table.name, "worker-one", settings=settings)
    wait_for("a checkpoint", lambda: table.checkpoint(shard_id(0)) == (sequence_number, 0))

    status = tailrace.status(table.name, "--stream", name)
    assert (status["layout"], status["leader"], status["problems"]) == (layout, "worker-one", [])
    assert [(worker["id"], worker["leases"]) for worker in status["workers"]] == [("worker-one", 1)]
    (lease,) = status["leases"]
    assert (lease["leaseKey"], lease["owner"], lease["checkpoint"]) == (shard_id(0), "worker-one", sequence_number)
    assert lease["millisBehindLatest"] == 0

    text = tailrace.run("status", table.name, "--check", aws=network.aws).stdout.decode()
    assert "worker-one" in text
    assert shard_id(0) in text
    assert set(network.dynamodb.operations()) <= {"DescribeTable", "GetItem", "Scan"}
    assert set(network.kinesis.operations()) == {
        "DescribeStreamSummary",
        "ListShards",
        "GetShardIterator",
        "GetRecords",
    }
    assert all(call.json["Limit"] <= 2 for call in network.kinesis.calls if call.operation == "GetRecords")


def test_check_fails_when_nobody_reads(aws, tailrace, name, table):
    tailrace.run("consume", aws.create_stream(name), "--app", table.name, "--until-caught-up")
    status = tailrace.status(table.name)
    assert status["leader"] is None
    assert kinds(status) == {"no_leader": [], "unowned_lease": [shard_id(0)]}
    assert "Problem: there is no leader" in tailrace.run("status", table.name, "--check", code=3).stdout.decode()


def test_a_worker_whose_output_is_blocked_has_stalled(aws, tailrace, name, table):
    aws.put(aws.create_stream(name), b"x" * 100_000)
    tailrace.worker(name, table.name, "blocked", read=False)
    table.wait_until_shared(["blocked"], 1)
    time.sleep(2)
    status = tailrace.status(table.name, "--stall-after", "1")
    assert kinds(status) == {"stalled": [shard_id(0)]}
    assert status["leases"][0]["millisBehindLatest"] > 2000


def test_a_java_table_needs_the_streams_name_for_its_lag(aws, tailrace, name, table):
    first = aws.put(aws.create_stream(name), b"read")["SequenceNumber"]
    time.sleep(1)
    before = time.time()
    aws.put(name, b"unread")
    table.create().put(java_lease(shard_id(0), first, leaseOwner="gone"))
    status = tailrace.status(table.name, *BRIEF)
    assert (status["stream"], status["leases"][0]["millisBehindLatest"]) == (None, None)
    assert kinds(status) == {"silent_lease": [shard_id(0)], "unmeasured": []}

    status = tailrace.status(table.name, "--stream", name, *BRIEF)
    assert 2000 < status["leases"][0]["millisBehindLatest"] < (time.time() - before) * 1000
    assert kinds(tailrace.status(table.name, "--stream", "misspelt", *BRIEF))["unreadable"] == ["misspelt"]


@contextlib.contextmanager
def renewing(table, lease):
    """A Java worker that keeps its lease, and never checkpoints."""

    def renew():
        while not stopping.wait(0.1):
            lease["leaseCounter"] = {"N": str(int(lease["leaseCounter"]["N"]) + 1)}
            table.put(lease)

    stopping = threading.Event()
    table.create().put(lease)
    worker = threading.Thread(target=renew)
    worker.start()
    try:
        yield
    finally:
        stopping.set()
        worker.join()


def in_an_empty_stretch(call, forward):
    return Reply.of({"Records": [], "NextShardIterator": call.json["ShardIterator"], "MillisBehindLatest": 86_400_000})


@pytest.mark.parametrize(
    ("fault", "names_stream", "complaint"),
    [
        (throttle, True, "Kinesis throttles every read"),
        (in_an_empty_stretch, True, "only an upper bound"),
        (None, False, "give it with --stream"),
    ],
    ids=["throttled", "under 24 h", "no stream"],
)
def test_check_fails_when_it_cannot_see_the_lag(aws, tailrace, network, name, table, fault, names_stream, complaint):
    first = aws.put(aws.create_stream(name), b"read")["SequenceNumber"]
    aws.put(name, b"unread")
    if fault:
        network.kinesis.inject(fault, "GetRecords")
    with renewing(table, java_lease(shard_id(0), first, leaseOwner="java")):
        tailrace.run("status", table.name, "--check", "--stream", name, *BRIEF)
        flags = ["--stream", name] if names_stream else []
        text = tailrace.run("status", table.name, "--check", *flags, *BRIEF, aws=network.aws, code=3).stdout.decode()
    (problem,) = (line for line in text.splitlines() if line.startswith("Problem: "))
    assert complaint in problem


def test_a_java_lease_at_latest_passes_only_while_no_old_record_could_be_waiting(aws, tailrace, name, table):
    check = ("status", table.name, "--check", "--json", "--stream", aws.create_stream(name), *BRIEF)
    with renewing(table, java_lease(shard_id(0), "LATEST", leaseOwner="java")):
        tailrace.run(*check, "--stall-after", 1)
        aws.put(name, b"perhaps unread")
        time.sleep(2)
        tailrace.run(*check)
        status = json.loads(tailrace.run(*check, "--stall-after", 1, code=3).stdout)
    assert kinds(status) == {"unmeasured": [shard_id(0)]}
    assert status["leases"][0]["lagIsUpperBound"]


def test_an_idle_shard_is_searched_from_where_our_worker_has_read_to(aws, tailrace, network, name, table):
    def slow_from_the_checkpoint(call, forward):
        start = [each.json for each in network.kinesis.calls if each.operation == "GetShardIterator"][-1]
        return forward(call) if start["ShardIteratorType"] == "AT_TIMESTAMP" else in_an_empty_stretch(call, forward)

    sequence_number = aws.put(aws.create_stream(name), b"only")["SequenceNumber"]
    tailrace.worker(name, table.name, "a")
    wait_for("a checkpoint", lambda: table.checkpoint(shard_id(0)) == (sequence_number, 0))
    wait_for("the time", lambda: "tailraceReadTo" in table.leases()[shard_id(0)])
    network.kinesis.inject(slow_from_the_checkpoint, "GetRecords")
    (lease,) = json.loads(tailrace.run("status", table.name, "--check", "--json", aws=network.aws).stdout)["leases"]
    assert (lease["millisBehindLatest"], lease["lagIsUpperBound"]) == (0, False)


def test_each_of_many_streams_is_measured(aws, tailrace, name, table):
    streams = [aws.create_stream(f"{name}-{letter}") for letter in "ab"]
    tailrace.run("consume", *streams, "--app", table.name, "--from", "oldest", "--until-caught-up")
    aws.put(streams[1], b"unread")
    time.sleep(1.5)
    status = tailrace.status(table.name)
    assert [lease["millisBehindLatest"] > 0 for lease in status["leases"]] == [False, True]
    assert kinds(status).keys() == {"no_leader", "unowned_lease"}
    (lease,) = tailrace.status(table.name, "--stream", streams[1])["leases"]
    assert lease["leaseKey"] == status["leases"][1]["leaseKey"]
    assert streams[0] in tailrace.run("status", table.name, "--stream", "other", code=2).stderr


def test_control_characters_are_escaped(tailrace, table):
    table.create().put(java_lease(ODD_NAME + "-key", leaseOwner=ODD_NAME))
    text = tailrace.run("status", table.name, *BRIEF).stdout.decode()
    assert text.replace("\n", "").isprintable()
    assert f"Problem: {ESCAPED_NAME}-key: the holder, {ESCAPED_NAME}, is silent" in text
    assert tailrace.status(table.name, *BRIEF)["leases"][0]["owner"] == ODD_NAME


def test_watch_without_a_terminal_prints_each_look_and_outlasts_a_failure(tailrace, network, table):
    table.create().put(java_lease(shard_id(0)))
    watch = tailrace.start("status", table.name, "--watch", "--json", *BRIEF, aws=network.aws)
    watch.wait_for_lines(1)
    network.dynamodb.inject(access_denied, "Scan", times=1)
    wait_for("the failure", lambda: "dynamodb:Scan" in watch.log)
    table.put(java_lease(shard_id(0), leaseOwner="newcomer"))
    wait_for("the change", lambda: json.loads(watch.output[-1])["leases"][0]["owner"] == "newcomer")


def test_watch_is_usable_with_a_thousand_shards(aws, table):
    table.create()
    leases = even_leases(1000, leaseOwner="a-worker-with-a-long-name-6f1c2d3e-5b7a-4c8d-9e0f-1a2b3c4d5e6f")
    del leases[700]["leaseOwner"]
    leases[701]["leaseOwner"] = {"S": ODD_NAME}
    for lease in leases:
        table.put(lease)

    with Terminal(aws, "status", table.name, "--watch", *BRIEF) as terminal:
        screen = terminal.wait_for("unowned_lease")
        first = screen[next(row for row, line in enumerate(screen) if line.startswith("SHARD")) + 1]
        assert first.startswith(shard_id(700))
        assert screen[-1].endswith("of 1000")
        terminal.press("End")
        assert terminal.wait_for("-1000 of 1000")[-2].startswith(shard_id(999))

        terminal.resize(200, 50)
        terminal.press("/", "0701", "Enter")
        screen = terminal.wait_for("1-1 of 1")
        assert any(line.split()[:3] == [shard_id(701), ESCAPED_NAME, "TRIM_HORIZON"] for line in screen)
        terminal.press("Escape")
        terminal.wait_for("of 1000")
        terminal.press("Tab")
        assert any(line.split()[1:2] == ["998"] for line in terminal.wait_for("WORKER"))
        terminal.press("q")
        assert "".join(terminal.wait_for("exit 0")) == "exit 0"
