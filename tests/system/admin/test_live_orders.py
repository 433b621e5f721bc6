"""`checkpoints skip`, `checkpoints reset`, `pause` and `resume` on a running fleet."""

import base64
import json

import pytest

from harness.aws.environment import shard_id
from harness.aws.proxy import access_denied
from harness.base.processes import set_flags
from harness.base.waiting import wait_for
from harness.consumer.ledger import Ledger
from harness.fleet.application import THREE_TABLES
from harness.fleet.java_items import even_leases
from harness.fleet.kcl_format import check_item
from harness.fleet.migration import Fleet
from harness.source.traffic import Traffic

FIRST, SECOND = shard_id(0), shard_id(1)


@pytest.fixture
def fleet(aws, tailrace, name, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Fleet(tailrace, aws.create_stream(name, shards=2), table.name, {})


def order(fleet, *words, flags=(), **options):
    return fleet.tailrace.run(*words, fleet.name, *flags, *set_flags(fleet.settings), **options)


def skip(fleet, *flags, **options):
    return order(fleet, "checkpoints", "skip", flags=flags, **options)


def reset(fleet, *flags, **options):
    return order(fleet, "checkpoints", "reset", flags=["--to", "oldest", *flags], **options)


def leases_in_status(fleet):
    return {
        lease["leaseKey"]: lease for lease in fleet.tailrace.status(fleet.name, *set_flags(fleet.settings))["leases"]
    }


def words_of(lines):
    return [base64.b64decode(json.loads(line)["data"]).decode() for line in lines]


def send(fleet, *words):
    """They all go to the first shard."""
    kinesis = fleet.tailrace.aws.client("kinesis")
    options = {"StreamName": fleet.stream, "PartitionKey": "key", "ExplicitHashKey": "0"}
    return [kinesis.put_record(Data=word.encode(), **options)["SequenceNumber"] for word in words]


def wait_for_renewals(fleet):
    def counters():
        return {key: int(lease["leaseCounter"]["N"]) for key, lease in fleet.table.leases().items()}

    before = counters()
    wait_for("two renewals", lambda: all(count >= before[key] + 2 for key, count in counters().items()))


@pytest.mark.parametrize("settings", [{}, THREE_TABLES], ids=["one table", "three tables"])
def test_a_pause_outlasts_its_worker_and_shows_in_status(aws, tailrace, fleet, settings):
    traffic = Traffic(aws, fleet.stream)
    ledger = Ledger(traffic, tailrace.processes)
    first = fleet.worker("first", **settings)
    fleet.table.wait_until_shared(["first"], 2)
    assert "Paused 2 shards" in order(fleet, "pause").stderr
    traffic.send()
    assert all(lease["pausedAt"] for lease in leases_in_status(fleet).values())
    assert order(fleet, "status").stdout.count(b"paused") == 2
    check_item(fleet.table.leases()[FIRST])

    first.kill()
    second = fleet.worker("second")
    fleet.table.wait_until_shared(["second"], 2)
    wait_for_renewals(fleet)
    assert not ledger.deliveries()

    order(fleet, "resume", flags=["--shard", 1])
    wait_for("the shard that was resumed", lambda: ledger.shards_read(second))
    wait_for_renewals(fleet)
    assert ledger.shards_read(second) == {SECOND}
    assert "Resumed 1 shard." in order(fleet, "resume").stderr
    assert ledger.settle().duplicates == 0
    assert "Nothing to do" in order(fleet, "resume").stderr


def test_one_shard_is_paused_while_the_other_flows(aws, tailrace, fleet):
    traffic = Traffic(aws, fleet.stream)
    worker = fleet.worker("only")
    fleet.table.wait_until_shared(["only"], 2)
    order(fleet, "pause", flags=["--shard", FIRST])
    traffic.send()
    worker.wait_for_lines(1)
    wait_for_renewals(fleet)
    assert Ledger(traffic, [worker]).shards_read(worker) == {SECOND}
    problems = json.loads(order(fleet, "status", flags=["--json", "--stall-after", 1]).stdout)["problemDetails"]
    assert problems == [{"kind": "paused", "subjects": [FIRST]}]


def test_a_live_reset_has_the_same_workers_read_again_across_a_split(aws, tailrace, fleet, tmp_path):
    traffic = Traffic(aws, fleet.stream, keys=8)
    ledger = Ledger(traffic, tailrace.processes)
    traffic.send()
    aws.split(fleet.stream, FIRST)
    traffic.send()
    workers = [fleet.worker(name) for name in "ab"]
    sent = ledger.settle().sent

    assert "the workers can keep running" in reset(fleet).stderr
    assert "tailraceResetting" not in str(fleet.contents())
    assert "The workers read on from there" in reset(fleet, "--yes").stderr
    wait_for("each record again", lambda: ledger.report().duplicates == sent)
    for worker in workers:
        worker.stop()
    for key in traffic.keys:
        assert [each.number for each in ledger.deliveries() if each.key == key] == [0, 1, 0, 1]
    (backup,) = tmp_path.glob("*-checkpoints-*.json")
    assert "TRIM_HORIZON" not in backup.read_text()


def test_a_pause_passes_to_the_parent_that_a_reset_reopens(aws, fleet):
    send(fleet, "a")
    worker = fleet.worker("only")
    worker.wait_for_lines(1)
    aws.split(fleet.stream, FIRST)
    fleet.table.wait_until_shared(["only"], 3)
    order(fleet, "pause", flags=["--shard", 2, "--shard", 3])
    reset(fleet, "--yes")
    fleet.table.wait_until_shared(["only"], 2)
    wait_for_renewals(fleet)
    assert words_of(worker.output) == ["a"]
    order(fleet, "resume")
    worker.wait_for_lines(2)


@pytest.mark.parametrize("remedy", ["reset", "resume"])
def test_an_interrupted_reset_holds_its_shards_and_shows_in_status(fleet, network, remedy):
    def refuse_edits(call, forward):
        return access_denied(call, forward) if b"TRIM_HORIZON" in call.body else forward(call)

    send(fleet, "a")
    worker = fleet.worker("only")
    worker.wait_for_lines(1)
    network.dynamodb.inject(refuse_edits, "UpdateItem")
    assert "run the same command again" in reset(fleet, "--yes", aws=network.aws, code=1).stderr
    send(fleet, "b")
    problems = json.loads(order(fleet, "status", flags=["--json"]).stdout)["problemDetails"]
    assert [problem["kind"] for problem in problems] == ["unfinished_reset"]
    assert words_of(worker.output) == ["a"]

    reset(fleet, "--yes") if remedy == "reset" else order(fleet, "resume")
    expected = ["a", "a", "b"] if remedy == "reset" else ["a", "b"]
    wait_for(lambda: f"{expected}, not {words_of(worker.output)}", lambda: words_of(worker.output) == expected)


def test_a_skip_saves_first_and_lasts_until_a_worker_has_passed_it(fleet, tmp_path):
    send(fleet, "a")
    fleet.consume()
    *_, through, _ = send(fleet, "b", "c", "d")
    flags = ["--shard", 0, "--through", through]
    before = fleet.contents()
    assert len(skip(fleet, *flags).stdout.splitlines()) == 3
    assert len(skip(fleet, "--shard", 0, "--record", through).stdout.splitlines()) == 2
    assert "cannot write" in skip(fleet, *flags, "--yes", "--dead-letters", tmp_path / "missing/file", code=2).stderr
    assert (fleet.contents(), list(tmp_path.iterdir())) == (before, [])

    skip(fleet, *flags, "--yes")
    (saved,) = tmp_path.iterdir()
    assert (words_of(saved.read_text().splitlines()), saved.stat().st_mode & 0o777) == (["b", "c"], 0o600)
    assert "Nothing to do" in skip(fleet, *flags, "--yes").stderr
    assert leases_in_status(fleet)[FIRST]["skippingThrough"] == f"{through}/0"

    worker = fleet.worker("next")
    worker.wait_for_lines(1)
    wait_for("the order to go", lambda: "tailraceSkips" not in fleet.table.leases()[FIRST])
    assert words_of(worker.output) == ["d"]


def test_a_wrong_shard_or_record_is_named_and_changes_nothing(fleet):
    fleet.consume()
    (number,) = send(fleet, "a")
    before = fleet.contents()
    for flags, complaint in [
        (["--shard", 7], "no lease for shard '7'"),
        (["--shard", 0], "is not held up by a record"),
        (["--shard", 0, "--through", "latest"], "is not a sequence number"),
        (["--shard", 0, "--through", number + "0"], "has no record"),
        (["--shard", 1, "--through", number], "has no record"),
    ]:
        assert complaint in skip(fleet, *flags, "--yes", code=2).stderr
    assert "no lease for shard" in order(fleet, "pause", flags=["--shard", "nine"], code=2).stderr
    assert fleet.contents() == before


def test_a_worker_of_ours_that_left_before_taking_a_lease_up_is_not_taken_for_java(fleet):
    fleet.consume()
    fleet.table.put(fleet.table.leases()[FIRST] | {"leaseOwner": {"S": "departed"}})
    assert "Paused 2 shards" in order(fleet, "pause").stderr


def test_a_lease_that_java_holds_takes_no_order(fleet):
    fleet.table.create()
    for lease in even_leases(2, leaseOwner="jvm"):
        fleet.table.put(lease)
    (number,) = send(fleet, "a")
    before = fleet.contents()
    for refusal in (
        skip(fleet, "--shard", 0, "--through", number, "--stream", fleet.stream, "--yes", code=1),
        order(fleet, "pause", code=1),
        order(fleet, "resume", code=1),
    ):
        assert "'jvm' is a Java KCL worker" in refusal.stderr
    assert fleet.contents() == before
