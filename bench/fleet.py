"""Real workers under steady traffic, and how long their shards stand still."""

import random
import time
from typing import Any

from harness.base.processes import Process, Tailrace
from harness.base.waiting import wait_for
from harness.consumer.ledger import Ledger
from harness.fleet.java import peer_command
from harness.fleet.table import LeaseTable
from harness.source.traffic import Traffic

SHARDS = 6
PATIENCE = 400


class Fleet:
    def __init__(self, tailrace: Tailrace, name: str, java: bool = False) -> None:
        aws = tailrace.aws
        self.java = java
        self.tailrace = tailrace
        self.name = name
        self.table = LeaseTable(aws, name)
        self.traffic = Traffic(aws, aws.create_stream(name, SHARDS), interval=0.1)
        self.ledger = Ledger(self.traffic, tailrace.processes)
        self.workers: dict[str, Any] = {}

    def start(self) -> Any:
        name = f"worker-{len(self.tailrace.processes)}"
        if self.java:
            command = peer_command("3.5", self.name, self.name, name, {}, hurried=False)
            self.workers[name] = self.tailrace.adopt(Process(name, command, self.tailrace.aws.environment()))
        else:
            self.workers[name] = self.tailrace.worker(self.name, self.name, name)
        return self.workers[name]

    def settle(self) -> dict[str, str]:
        """Waits until every worker has joined and every shard flows. Returns the owners."""
        since = time.monotonic()

        def flowing() -> Any:
            owners = self.table.owners()
            readers = {name: self.ledger.shards_read(worker, since) for name, worker in self.workers.items()}
            # Java leaves a newcomer without leases for minutes, so its report must do.
            joined = self.table.other_keys() if self.java else set(owners.values())
            read = len(owners) == SHARDS and all(shard in readers.get(owner, ()) for shard, owner in owners.items())
            return read and joined >= self.workers.keys() and owners

        return dict(wait_for("every shard to flow", flowing, PATIENCE, interval=0.5 if self.java else 0.2))

    def wait_until_quiet(self) -> None:
        """Our fleet then looks at its table less often, so it is at its slowest to react. Java's has only one pace."""
        self.settle()
        if self.java:
            return
        wait_for("the fleet to be quiet", lambda: "tailraceQuiet" in self.table.items()["Leader"], PATIENCE, interval=1)
        # Otherwise the next event would always come at the same point between two heartbeats.
        time.sleep(random.uniform(2, 7))

    def longest_pause(self, since: float) -> float:
        """The longest time without a record on any shard. It includes the wait for the next poll."""
        self.settle()
        last: dict[str, float] = {}
        pauses = []
        for delivery in self.ledger.deliveries():
            if delivery.time > since and delivery.shard in last:
                pauses.append(delivery.time - last[delivery.shard])
            last[delivery.shard] = delivery.time
        return float(max(pauses))

    def join(self) -> float:
        since = time.monotonic()
        self.start()
        return self.longest_pause(since)

    def stop(self, name: str) -> float:
        since = time.monotonic()
        self.workers.pop(name).stop()
        return self.longest_pause(since)

    def kill(self, name: str) -> float:
        """The time until the last of the worker's shards gives a record again."""
        orphans = [shard for shard, owner in self.settle().items() if owner == name]
        killed = time.monotonic()
        self.workers.pop(name).kill()
        self.settle()
        later = [d for d in self.ledger.deliveries() if d.time > killed and d.worker.name != name]
        return float(max(next(d.time for d in later if d.shard == shard) for shard in orphans) - killed)


def measure_downtime(tailrace: Tailrace, name: str, java: bool) -> dict[str, float]:
    fleet = Fleet(tailrace, name, java)
    fleet.traffic.send()
    with fleet.traffic:
        first = fleet.start()
        fleet.settle()
        fleet.join()
        fleet.wait_until_quiet()
        assert fleet.table.leader() == first.name
        figures = {"first record s": first.lines[0][0] - first.started, "killed leader s": fleet.kill(first.name)}
        fleet.join()
        fleet.wait_until_quiet()
        pauses = [pause for old in list(fleet.workers) for pause in (fleet.join(), fleet.stop(old))]
    fleet.ledger.settle()
    return figures | {"deploy pause s": max(pauses)}
