"""Several workers on one table, under traffic, at the default failover time."""

import json

from harness.aws.environment import shard_id
from harness.aws.proxy import DYNAMODB_WRITES
from harness.base.processes import EVEN
from harness.base.waiting import wait_for
from harness.consumer.ledger import Ledger
from harness.fleet.kcl_format import check_item, check_table
from harness.fleet.table import text
from harness.source.traffic import Traffic


def test_joining_and_leaving_repeats_no_record(aws, tailrace, name, table):
    traffic = Traffic(aws, aws.create_stream(name, 6))
    ledger = Ledger(traffic, tailrace.processes)
    with traffic:
        first = tailrace.worker(name, table.name, "a", settings=EVEN)
        first.wait_for_lines(1)
        others = [tailrace.worker(name, table.name, worker_id, settings=EVEN) for worker_id in "bc"]
        table.wait_until_shared("abc", leases=6)
        for worker in others:
            worker.wait_for_lines(1)
        assert table.leader() == "a"
        first.stop()
        table.wait_until_shared("bc", leases=6)
        wait_for("a new leader", lambda: table.leader() in ("b", "c"))
    assert ledger.settle().duplicates == 0
    assert "a" not in table.items()


def test_the_default_strategy_gives_a_new_worker_a_share(aws, tailrace, name, table):
    traffic = Traffic(aws, aws.create_stream(name, 4))
    with traffic:
        tailrace.worker(name, table.name, "a").wait_for_lines(1)
        tailrace.worker(name, table.name, "b").wait_for_lines(1)
    assert Ledger(traffic, tailrace.processes).settle().duplicates == 0


def test_the_fleet_outlives_its_leader_and_a_reshard_meanwhile(aws, tailrace, name, table):
    traffic = Traffic(aws, aws.create_stream(name, 3))
    with traffic:
        workers = {worker_id: tailrace.worker(name, table.name, worker_id, settings=EVEN) for worker_id in "abc"}
        table.wait_until_shared("abc", leases=3)
        killed = table.leader()
        workers.pop(killed).kill()
        aws.split(name, shard_id(0))
        aws.merge(name, shard_id(1), shard_id(2))
        wait_for("the parents to end", lambda: table.owners().keys() == {shard_id(3), shard_id(4), shard_id(5)})
    Ledger(traffic, tailrace.processes).settle()
    assert table.leader() in workers
    assert all(worker.log.count(f"{killed} holds the leader lock") == 1 for worker in workers.values())


def test_no_worker_takes_more_than_its_cap(aws, tailrace, name, table):
    traffic = Traffic(aws, aws.create_stream(name, 3))
    traffic.send()
    ledger = Ledger(traffic, tailrace.processes)
    capped = EVEN | {"maxLeasesForWorker": 2}
    first = tailrace.worker(name, table.name, "a", settings=capped)
    wait_for("two shards to flow", lambda: len(ledger.shards_read(first)) >= 2)
    assert sorted(table.owners().values(), key=str) == [None, "a", "a"]
    tailrace.worker(name, table.name, "b", settings=capped)
    assert ledger.settle().duplicates == 0


def test_every_item_is_one_that_java_could_have_written(aws, tailrace, network, name, table):
    seen = {}

    def look_after_each_write(call, forward):
        reply = forward(call)
        seen.update((json.dumps(item, sort_keys=True), item) for item in table.items().values())
        return reply

    def any_seen(*attributes):
        return any(item.keys() >= set(attributes) for item in list(seen.values()))

    network.dynamodb.inject(look_after_each_write, *DYNAMODB_WRITES)
    with Traffic(aws, aws.create_stream(name, 2)):
        tailrace.worker(name, table.name, "a", settings=EVEN, aws=network.aws).wait_for_lines(1)
        tailrace.worker(name, table.name, "b", settings=EVEN, aws=network.aws).wait_for_lines(1)
        aws.merge(name, shard_id(0), shard_id(1))
        wait_for("the child to be read", lambda: any_seen("parentShardId", "throughputKBps"))
        for worker in tailrace.processes:
            worker.stop()

    check_table(table.describe())
    shards = aws.shards(name)
    for item in seen.values():
        check_item(item)
        if shard := shards.get(text(item, "leaseKey")):
            assert text(item, "startingHashKey") == shard["HashKeyRange"]["StartingHashKey"]
            assert text(item, "endingHashKey") == shard["HashKeyRange"]["EndingHashKey"]
            parents = {shard.get("ParentShardId"), shard.get("AdjacentParentShardId")} - {None}
            assert set(item.get("parentShardId", {"SS": []})["SS"]) == parents
        if text(item, "checkpoint") == "SHARD_END":
            assert item["childShardIds"] == {"SS": [shard_id(2)]}

    assert {text(item, "leaseKey") for item in seen.values()} == {*shards, "a", "b", "Leader", "Migration3.0"}
    assert any_seen("checkpointOwner")
    assert any_seen("childShardIds")
    assert network.dynamodb.operations().count("CreateTable") == 1
    assert [other for other in table.dynamodb.list_tables()["TableNames"] if table.name in other] == [table.name]


def test_items_and_attributes_of_others_are_left_alone(aws, tailrace, name, table):
    traffic = Traffic(aws, aws.create_stream(name))
    consume = ("consume", name, "--app", table.name, "--from", "oldest", "--until-caught-up")
    tailrace.run(*consume)
    foreign = {"leaseKey": {"S": "notes"}, "entityType": {"S": "SOMETHING_NEW"}, "text": {"S": "keep"}}
    table.put(foreign)
    table.put(table.leases()[shard_id(0)] | {"team": {"S": "billing"}})

    traffic.send()
    assert len(tailrace.run(*consume).stdout.splitlines()) == len(traffic.sent)
    assert table.items()["notes"] == foreign
    assert text(table.leases()[shard_id(0)], "team") == "billing"
