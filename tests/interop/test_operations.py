"""`status` and `checkpoints` on a fleet of Java workers alone."""

import base64
import hashlib
import itertools
import json
import time

import pytest

from harness.aws.environment import shard_id
from harness.base.processes import set_flags
from harness.base.waiting import wait_for
from harness.fleet.java import PATIENCE


def key_for(shard):
    """A partition key that goes to this one of six even shards."""
    keys = (f"key-{number}" for number in itertools.count())
    return next(key for key in keys if int(hashlib.md5(key.encode()).hexdigest(), 16) * 6 >> 128 == shard)


def labels_by_key(worker):
    delivered = {}
    for record in worker.records:
        delivered.setdefault(record["partitionKey"], []).append(json.loads(base64.b64decode(record["data"]))["label"])
    return delivered


@pytest.mark.parametrize(
    ("version", "layout"),
    [
        pytest.param("3.5", "single", marks=pytest.mark.kcl("3.5")),
        pytest.param("3.4", "three", marks=pytest.mark.kcl("3.4")),
    ],
)
def test_after_a_reset_both_kinds_deliver_exactly_the_records_from_that_time(
    aws, tailrace, fleet, tmp_path, version, layout
):
    sent = {}

    def send(label, *shards):
        """Each shard gets one aggregate of two records."""
        records = [{"key": key_for(shard), "label": f"{label}-{part}"} for shard in shards for part in (1, 2)]
        lines = "\n".join(map(json.dumps, records)).encode()
        tailrace.run("produce", fleet.stream, "--aggregate", "--key-field", "key", stdin=lines)
        for record in records:
            sent.setdefault(record["key"], []).append(record["label"])

    def is_caught_up():
        return {lease["millisBehindLatest"] for lease in tailrace.status(fleet.name, *flags)["leases"]} == {0}

    def expect_what_was_sent(worker):
        count = sum(map(len, sent.values()))
        wait_for(lambda: f"{count} records, not {labels_by_key(worker)}", lambda: len(worker.lines) >= count, PATIENCE)
        fleet.table.wait_until_shared([worker.name], 6, PATIENCE)
        wait_for("its checkpoints", is_caught_up, PATIENCE)
        status = tailrace.status(fleet.name, *flags)
        assert (status["layout"], status["leader"], status["problems"]) == (layout, worker.name, [])
        assert "is alive" in tailrace.run(*reset, code=1).stderr
        worker.stop()
        assert labels_by_key(worker) == sent

    # Shard 0 splits. 1 merges with 2, which has nothing from the time on. 3 is idle, 4 is busy and 5 is empty.
    send("old", 0, 1, 2, 3, 4)
    time.sleep(1.1)
    moment = time.time()
    time.sleep(1.1)
    send("wanted", 0, 1, 4)
    first = fleet.java(version, "first")
    # The local Kinesis lists a resharded stream in a way that Java cannot begin with.
    fleet.table.wait_until_shared(["first"], 6, PATIENCE)
    aws.split(fleet.stream, shard_id(0))
    aws.merge(fleet.stream, shard_id(1), shard_id(2))
    send("resharded", 0, 1, 2, 4)
    flags = ["--stream", fleet.stream, *set_flags(fleet.settings)]
    reset = ["checkpoints", "reset", fleet.name, "--to", moment, "--backup", tmp_path / "backup", "--yes", *flags]
    expect_what_was_sent(first)
    assert "tailrace" not in str(fleet.contents())
    assert "silent" in str(tailrace.status(fleet.name, *flags)["problems"])

    for labels in sent.values():
        del labels[:2]
    tailrace.run(*reset)
    send("later", *range(6))
    expect_what_was_sent(fleet.java(version, "second", initialPosition="LATEST"))

    tailrace.run(*reset)
    expect_what_was_sent(fleet.ours("ours"))
