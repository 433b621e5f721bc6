"""A consumer inside someone's program: in the background, pulled from, and with a sink."""

import os
import time

import pytest

from harness.aws.environment import shard_id
from harness.aws.proxy import Proxy, blackhole
from harness.base.processes import BUILD, EVEN, Process
from harness.base.waiting import wait_for
from harness.source.backlog import Backlog
from harness.tables.items import create_table

SHARD = shard_id(0)
NOTHING = ("TRIM_HORIZON", 0)
QUICK = {
    **EVEN,
    "maxRecords": 1,
    "taskBackoffTimeMillis": 20,
    "leaseDiscoveryIntervalMillis": 100,
    "leaseAssignmentIntervalMillis": 100,
}


class Driver:
    """Each call sends drive_consumer a line, and returns its reply."""

    def __init__(self, process, pipe):
        self.process = process
        self.pipe = pipe

    def __call__(self, line):
        count = len(self.process.lines)
        os.write(self.pipe, f"{line}\n".encode())
        self.process.wait_for_lines(count + 1)
        return self.process.output[count].decode()

    def do(self, *lines):
        assert [self(line) for line in lines] == ["ok"] * len(lines)

    def next(self):
        return self("next 30000").removeprefix(f"{SHARD} ")

    def has_nothing(self):
        return self("next 600") == "timeout"


@pytest.fixture
def stream(aws, name):
    return aws.create_stream(name)


@pytest.fixture
def put(aws, stream):
    """Returns the checkpoint that would cover each record."""
    return lambda *payloads: [(aws.put(stream, each.encode())["SequenceNumber"], 0) for each in payloads]


@pytest.fixture
def drive(aws, tailrace, stream, table, tmp_path):
    pipes = []

    def start(*commands, through=aws, stream=stream, **settings):
        os.mkfifo(path := tmp_path / f"pipe{len(pipes)}")
        pipes.append(os.open(path, os.O_RDWR))
        assignments = [f"{key}={value}" for key, value in (QUICK | settings).items()]
        command = [BUILD / "bin/drive_consumer", path, stream, table.name, *assignments]
        driver = Driver(tailrace.adopt(Process("drive_consumer", command, through.environment())), pipes[-1])
        driver.do(*commands)
        return driver

    yield start
    for pipe in pipes:
        os.close(pipe)


def stored(table):
    return table.checkpoint(SHARD), table.owners().get(SHARD)


def test_a_started_consumer_stops_by_its_token_and_can_start_again(drive, put, table):
    driver = drive(failoverTimeMillis=3000)
    for payload in "ab":
        (end,) = put(payload)
        driver.do("start")
        assert "already running" in driver("start")
        wait_for("the checkpoint", lambda end=end: table.checkpoint(SHARD) == end)
        assert (driver("wait_for 0"), driver("running")) == ("not yet", "yes")
        driver.do("stop", "wait")
        assert (stored(table), driver("running")) == ((end, None), "no")


def test_a_failure_in_the_background_is_thrown_or_else_logged(drive):
    waited, pulled, destroyed = (drive(how, stream="missing") for how in ("start", "pull", "start"))
    assert "'missing'" in waited("wait")
    assert "'missing'" in pulled.next()
    wait_for("the failure", lambda: destroyed("running") == "no")
    for driver in (waited, destroyed):
        driver.do("destroy")
    assert ["'missing'" in driver.process.log for driver in (waited, destroyed)] == [False, True]


def test_a_stuck_handler_is_left_behind_with_its_batch_and_never_checkpointed(drive, put, table):
    first, _ = put("a", "stuck")
    driver = drive("start", "await_blocked", "stop", shutdownGraceMillis=200)
    assert "a handler has not returned" in driver("wait")
    assert (stored(table), driver("running")) == ((first, None), "yes")
    driver.do("destroy")
    assert driver("unblock") == f"stuck: this worker no longer holds the lease of {SHARD}"
    assert table.checkpoint(SHARD) == first


def test_a_blocked_log_does_not_hold_up_the_wait(drive, put):
    put("bad")
    driver = drive("start", "block_log", "await_blocked", "stop")
    assert "is blocked" in driver("wait")
    assert driver("running") == "yes"
    driver.do("unblock")
    wait_for("its thread to end", lambda: driver("running") == "no")


def test_a_silent_lease_table_does_not_either(aws, drive, put):
    put("a")
    with Proxy(aws.dynamodb) as dynamodb:
        driver = drive("pull", through=aws.but(dynamodb=dynamodb.url))
        assert driver.next() == "a"
        dynamodb.inject(blackhole)
        assert "DynamoDB has not answered" in driver("close")
        assert driver("running") == "no"


@pytest.mark.parametrize("ending", ["close", "destroy_reader"])
def test_only_what_is_acknowledged_is_checkpointed(drive, put, table, ending):
    first, _, _ = put("a", "b", "c")
    driver = drive("pull", maxHandlerAttempts=1, onHandlerFailure="skip")
    assert driver.next() == "a"
    assert driver.has_nothing()
    driver.do("acknowledge")
    for _ in range(2):
        assert driver.next() == "b"
        driver.do("drop")
    assert driver.next() == "b"
    driver.do(ending)
    assert stored(table) == (first, None)
    assert "did not finish in time" not in driver.process.log


def test_a_stop_waits_for_the_batch_in_hand_and_hands_out_no_other(drive, put, table):
    first, _ = put("a", "b")
    driver = drive("pull")
    assert driver.next() == "a"
    driver.do("stop")
    assert driver.has_nothing()
    driver.do("acknowledge")
    assert (driver.next(), stored(table)) == ("ended", (first, None))


def test_reading_waits_for_the_caller_and_what_waits_is_in_the_budget(aws, drive):
    with Proxy(Backlog(1, 100, 100_000)) as kinesis:
        driver = drive("pull", through=aws.but(kinesis=kinesis.url), stream="s")
        wait_for("a batch in the queue and one behind it", lambda: int(driver("memory")) >= 200_000)
        time.sleep(1)
        assert sum(call.operation == "GetRecords" for call in kinesis.calls[:]) == 2


def test_a_failed_batch_comes_under_the_settings_for_failures(drive, put, table):
    _, last = put("a", "b")
    driver = drive("pull", maxHandlerAttempts=2, onHandlerFailure="deadLetter")
    for _ in range(2):
        assert driver.next() == "a"
        driver.do("fail unreadable")
    assert driver.next() == "b"
    driver.do("acknowledge", "destroy")
    assert "dead letter a: unreadable" in driver.process.log
    assert (stored(table), driver.next()) == ((last, None), "ended")


def test_children_wait_for_the_deferred_batches_of_their_parent(aws, stream, drive, put, table):
    put("a", "b")
    aws.split(stream, SHARD)
    put("c")
    driver = drive("pull")
    for expected in "ab":
        assert driver.next() == expected
        driver.do("defer")
    assert driver.next() == "(ended)"
    driver.do("acknowledge", "finish_deferred 1")
    assert driver.has_nothing()
    assert table.checkpoint(SHARD) == NOTHING
    driver.do("finish_deferred 0")
    assert driver.next().endswith(" c")


def test_explicit_mode_asks_for_a_checkpoint_at_each_ending(aws, stream, drive, put, table):
    put("a")
    aws.split(stream, SHARD)
    (last,) = put("b")
    driver = drive("pull", checkpointMode="explicit")
    assert driver.next() == "a"
    for _ in range(2):
        driver.do("acknowledge")
        assert driver.next() == "(ended)"
    driver.do("checkpoint", "acknowledge")
    child, data = driver.next().split()
    driver.do("acknowledge", "stop")
    assert (data, driver.next()) == ("b", f"{child} (shutdown)")
    driver.do("checkpoint", "acknowledge")
    assert (driver.next(), table.checkpoint(child)) == ("ended", last)


def test_a_set_end_comes_after_the_last_acknowledgement(drive, put, table):
    first, _ = put("a", "b")
    driver = drive("pull", stopAfterRecords=1)
    for answer in ("drop", "acknowledge"):
        assert driver.next() == "a"
        driver.do(answer)
    assert (driver.next(), stored(table)) == ("ended", (first, None))


def test_a_slow_caller_keeps_its_lease_but_gets_no_batch_once_that_is_lost(aws, drive, put, table):
    put("a")
    with Proxy(aws.dynamodb) as dynamodb:
        driver = drive("pull", through=aws.but(dynamodb=dynamodb.url), failoverTimeMillis=3000)
        wait_for("the lease", lambda: stored(table)[1])
        time.sleep(4)
        assert driver.next() == "a"
        assert "lost the lease" not in driver.process.log
        driver.do("drop")
        dynamodb.inject(blackhole)
        wait_for("the loss", lambda: "lost the lease" in driver.process.log)
        assert driver.has_nothing()


def test_a_batch_whose_lease_is_lost_can_still_be_deferred_to_no_effect(aws, drive, put, table):
    put("a")
    with Proxy(aws.dynamodb) as dynamodb:
        driver = drive("pull", through=aws.but(dynamodb=dynamodb.url), failoverTimeMillis=3000)
        assert driver.next() == "a"
        dynamodb.inject(blackhole)
        wait_for("the loss", lambda: "lost the lease" in driver.process.log)
        assert [driver("defer"), driver("finish_deferred 0")] == ["ok", "ok"]
        assert stored(table)[0] == ("TRIM_HORIZON", 0)


def test_a_handoff_does_not_wait_for_a_caller_that_takes_nothing(aws, name, drive, table):
    stream = aws.create_stream(f"{name}-2", 2)
    for key in range(10):
        aws.put(stream, b"x", key=str(key))
    idle = drive("pull", stream=stream)
    wait_for("both leases", lambda: sum(map(bool, table.owners().values())) == 2)
    assert drive("pull", stream=stream).next().endswith(" x")
    assert "did not finish in time" not in idle.process.log


def test_a_sink_is_checked_before_any_lease_is_taken(drive, table):
    assert "'missing'" in drive("sink missing", "start_sink")("wait")
    assert not table.exists()


@pytest.mark.parametrize("start", ["start_sink", "start_sink_as_factory"])
def test_the_stop_of_one_consumer_leaves_a_shared_sink_to_the_other(aws, name, drive, put, table, start):
    create_table(aws, name, {"id": {"S": ""}})
    (first,) = put('{"id": "a"}')
    driver = drive(f"sink {name}", start, "start_twin", shutdownGraceMillis=500)
    wait_for("both writes", lambda: driver("written") == "2")
    driver.do("stop", "wait")
    assert stored(table) == (first, None)
    time.sleep(0.5)
    put('{"id": "b"}')
    wait_for("the other's write", lambda: driver("written") == "3")
