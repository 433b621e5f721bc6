"""One worker at a time: what it checkpoints, and where the next one resumes."""

import fcntl
import signal
import time

import pytest

from harness.aws.environment import shard_id
from harness.aws.proxy import Proxy, refuse, server_error, throttle
from harness.base.processes import PROGRAM, Process
from harness.base.waiting import wait_for
from harness.source.backlog import FIRST_SEQUENCE_NUMBER, Backlog


def numbers(start, end):
    return b"".join(b"%d\n" % number for number in range(start, end))


@pytest.mark.parametrize("flags", [[], ["--aggregate"]], ids=["plain", "inside an aggregate"])
def test_each_run_resumes_after_the_last_record_printed(tailrace, name, table, flags):
    tailrace.run("produce", name, "--create", 1, *flags, stdin=numbers(0, 30))
    consume = ("consume", name, "--app", table.name, "--from", "oldest")
    assert tailrace.run(*consume, "--count", 1).stdout == numbers(0, 1)
    assert tailrace.run(*consume, "--count", 11).stdout == numbers(1, 12)
    assert table.checkpoint(shard_id(0))[1] == (11 if flags else 0)
    assert tailrace.run(*consume, "--until-caught-up").stdout == numbers(12, 30)
    assert tailrace.run(*consume, "--until-caught-up").stdout == b""


def test_a_count_over_several_shards_loses_and_repeats_nothing(tailrace, name, table):
    tailrace.run("produce", name, "--create", 4, stdin=numbers(0, 200))
    consume = ("consume", name, "--app", table.name, "--from", "oldest")
    first = tailrace.run(*consume, "--count", 70).stdout.split()
    rest = tailrace.run(*consume, "--until-caught-up").stdout.split()
    assert len(first) == 70
    assert sorted(map(int, first + rest)) == list(range(200))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP], ids=lambda how: how.name)
def test_a_clean_stop_checkpoints_and_leaves_only_free_leases(aws, tailrace, name, table, how):
    sequence_number = aws.put(aws.create_stream(name), b"only")["SequenceNumber"]
    worker = tailrace.worker(name, table.name, "a")
    worker.wait_for_lines(1)
    worker.stop(how)
    assert table.checkpoint(shard_id(0)) == (sequence_number, 0)
    assert table.owners() == {shard_id(0): None}
    assert table.items().keys() == {shard_id(0), "Migration3.0"}


def test_under_nohup_a_hang_up_stops_nothing(aws, tailrace, name, table):
    aws.put(aws.create_stream(name), b"before")
    command = ["nohup", PROGRAM, "consume", name, "--app", table.name, "--from", "oldest"]
    worker = tailrace.adopt(Process("a", command, aws.environment()))
    worker.wait_for_lines(1)
    worker.popen.send_signal(signal.SIGHUP)
    aws.put(name, b"after")
    worker.wait_for_lines(2)
    worker.stop()
    assert worker.output == [b"before", b"after"]


def test_latest_does_not_skip_what_arrives_between_two_workers(aws, tailrace, network, name, table):
    old = aws.put(aws.create_stream(name), b"old")["SequenceNumber"]
    time.sleep(2)
    first = tailrace.worker(name, table.name, "a", start="latest", aws=network.aws)
    wait_for("the first read", lambda: "GetRecords" in network.kinesis.operations())
    first.stop()
    assert table.checkpoint(shard_id(0)) == (old, 0), "Java would skip from LATEST"

    aws.put(name, b"between")
    time.sleep(1.1)
    assert tailrace.run("consume", name, "--app", table.name, "--until-caught-up").stdout == b"between\n"


@pytest.mark.parametrize(
    "fault", [refuse("ExpiredIteratorException"), throttle, server_error], ids=["expired", "throttled", "5xx"]
)
def test_latest_does_not_skip_what_arrives_while_reads_fail(aws, tailrace, network, name, fault):
    rule = network.kinesis.inject(fault, "GetRecords")
    reader = tailrace.start("consume", aws.create_stream(name), "--count", 1, aws=network.aws)
    wait_for("a failed read", lambda: rule.hits)
    aws.put(name, b"meanwhile")
    before = rule.hits
    wait_for("two more", lambda: rule.hits >= before + 2)
    network.heal()
    assert (reader.wait(), reader.output) == (0, [b"meanwhile"])


def test_a_closed_pipe_ends_the_worker_without_passing_what_it_could_not_write(aws, tailrace, table):
    with Proxy(Backlog(shards=1, records=5000, record_bytes=999)) as proxy:
        consume = ("consume", "backlog", "--app", table.name, "--from", "oldest", "--set", "maxRecords=50")
        worker = tailrace.start(*consume, aws=aws.but(kinesis=proxy.url), read=False)
        pipe = worker.popen.stdout
        taken = len(pipe.read(200_000)) + len(pipe.peek()) + fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)
        pipe.close()
        assert worker.wait() == 0

    finished = int(table.checkpoint(shard_id(0))[0]) - FIRST_SEQUENCE_NUMBER + 1
    assert 150 <= finished <= taken // 1000
    assert table.leader() is None


def test_a_blocked_pipe_holds_the_checkpoint_but_not_the_renewals(aws, tailrace, table):
    def counter():
        return int(table.leases().get(shard_id(0), {}).get("leaseCounter", {"N": 0})["N"])

    with Proxy(Backlog(shards=1, records=5000, record_bytes=999)) as proxy:
        worker = tailrace.worker("backlog", table.name, "a", aws=aws.but(kinesis=proxy.url), read=False)
        worker.popen.stdout.peek(1)
        before = counter()
        wait_for("two renewals", lambda: counter() >= before + 2, interval=0.2)
        position, _ = table.checkpoint(shard_id(0))
        assert position == "TRIM_HORIZON" or int(position) - FIRST_SEQUENCE_NUMBER < 70
        assert table.owners() == {shard_id(0): "a"}

        worker.reader.start()
        worker.wait_for_lines(5000)
        worker.stop()
    assert [int(record["sequenceNumber"]) - FIRST_SEQUENCE_NUMBER for record in worker.records] == list(range(5000))
