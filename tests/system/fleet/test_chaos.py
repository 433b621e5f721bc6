"""Real workers under network faults and signals. A seed fixes the faults, but not their timing."""

import itertools
import random
import time

import pytest

from harness.aws import proxy
from harness.aws.environment import shard_id
from harness.base.processes import EVEN
from harness.base.waiting import wait_for
from harness.consumer.ledger import Ledger
from harness.source.traffic import Traffic

FAILOVER_SECONDS = 3
HASTY = EVEN | {"failoverTimeMillis": FAILOVER_SECONDS * 1000}


def check_that_the_fleet_recovers(traffic, ledger, table, workers, leases):
    ledger.settle()
    table.wait_until_shared(workers, leases)
    wait_for("a live leader", lambda: table.leader() in workers)
    traffic.send()
    ledger.settle()
    for worker in workers.values():
        worker.stop()


def test_lost_replies_cost_no_lease_and_repeat_no_record(aws, tailrace, network, name, table):
    traffic = Traffic(aws, aws.create_stream(name, 4))
    rules = network.inject(proxy.lose_reply, chance=0.25)
    with traffic:
        tailrace.worker(name, table.name, "a", settings=EVEN, aws=network.aws).wait_for_lines(1)
        tailrace.worker(name, table.name, "b", settings=EVEN, aws=network.aws).wait_for_lines(1)
        wait_for("many lost replies", lambda: all(rule.hits >= 30 for rule in rules))
    assert Ledger(traffic, tailrace.processes).settle().duplicates == 0


@pytest.mark.parametrize("fault", ["pause", "partition"])
def test_a_leader_that_comes_back_does_not_undo_its_successor(aws, tailrace, network, name, table, fault):
    traffic = Traffic(aws, aws.create_stream(name, 4))
    ledger = Ledger(traffic, tailrace.processes)
    positions = []

    def note_checkpoints(call, forward):
        reply = forward(call)
        positions.append({key: lease["checkpoint"]["S"] for key, lease in table.leases().items()})
        return reply

    with traffic:
        workers = {"a": tailrace.worker(name, table.name, "a", settings=HASTY, aws=network.aws)}
        workers["a"].wait_for_lines(1)
        workers["b"] = tailrace.worker(name, table.name, "b", settings=HASTY)
        table.wait_until_shared("ab", leases=4)
        if fault == "pause":
            workers["a"].pause()
        else:
            network.dynamodb.inject(proxy.blackhole)
        table.wait_until_shared("b", leases=4)
        taken = time.monotonic()
        wait_for("b to read every shard", lambda: len(ledger.shards_read(workers["b"], taken)) == 4)
        wait_for("checkpoints", lambda: all(table.checkpoint(shard)[0].isdigit() for shard in table.owners()))
        reached = {shard: int(table.checkpoint(shard)[0]) for shard in table.owners()}
        assert not ledger.shards_read(workers["a"], taken + 1), "a read on without its leases"

        network.heal()
        network.dynamodb.inject(note_checkpoints, "UpdateItem")
        workers["a"].resume()
        table.wait_until_shared("ab", leases=4)
    check_that_the_fleet_recovers(traffic, ledger, table, workers, leases=4)
    assert positions
    assert all(int(later[shard]) >= reached[shard] for later in positions for shard in reached)


@pytest.mark.parametrize("seed", [1, 2])
def test_no_mixture_of_faults_loses_a_record(aws, tailrace, name, table, seed):
    chance = random.Random(seed)
    traffic = Traffic(aws, aws.create_stream(name, 5))
    ledger = Ledger(traffic, tailrace.processes)
    worker_ids = (f"worker-{number}" for number in itertools.count())
    workers = {}

    def start(worker_id):
        workers[worker_id] = tailrace.worker(name, table.name, worker_id, settings=HASTY, aws=network.aws)

    def restart(worker):
        worker.kill()
        start(worker.name)

    def replace(worker):
        workers.pop(worker.name).kill()
        start(next(worker_ids))

    def freeze(worker):
        worker.pause()
        time.sleep(1.5 * FAILOVER_SECONDS)
        worker.resume()

    def reshard(_):
        aws.split(name, shard_id(0))
        aws.split(name, shard_id(5))
        aws.merge(name, shard_id(6), shard_id(1))

    with proxy.Network(aws, seed) as network:
        with traffic:
            for worker_id in itertools.islice(worker_ids, 3):
                start(worker_id)
            table.wait_until_shared(workers, leases=5)
            faults = [proxy.lose_reply, proxy.server_error, proxy.throttle, proxy.delay(0.5)]
            rules = [rule for fault in faults for rule in network.inject(fault, chance=0.08)]
            network.inject(proxy.delay(2 * FAILOVER_SECONDS), chance=0.02)
            network.inject(proxy.blackhole, chance=0.005)
            for blow in chance.sample([restart, replace, freeze, reshard], counts=[2, 2, 2, 1], k=7):
                blow(workers[chance.choice(sorted(workers))])
                time.sleep(chance.uniform(0.5, 3))
            network.heal()
        assert all(rule.hits for rule in rules)
        check_that_the_fleet_recovers(traffic, ledger, table, workers, leases=6)
