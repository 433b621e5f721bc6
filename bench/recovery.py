"""Measures start, failover, handoff and memory of real workers at default settings, and prints a Markdown table.

Exits with 1 if a target is missed.
"""

import argparse
import itertools
import statistics
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from fleet import Fleet
from harness.aws import servers
from harness.aws.environment import Aws
from harness.aws.proxy import Proxy
from harness.base.processes import Tailrace
from harness.fleet.table import LeaseTable
from harness.source.backlog import Backlog
from targets import BUDGET_MB


@dataclass
class Figure:
    name: str
    unit: str
    limit: float
    values: list[float] = field(default_factory=list)

    @property
    def met(self) -> bool:
        return max(self.values) <= self.limit

    def row(self) -> str:
        def amount(value: float) -> str:
            return f"{value:.{1 if self.unit == 's' else 0}f} {self.unit}".rstrip()

        measured = [amount(statistics.median(self.values)), amount(max(self.values)), str(len(self.values))]
        return "| " + " | ".join([self.name, *measured, amount(self.limit), "yes" if self.met else "**no**"]) + " |"


class Figures:
    def __init__(self) -> None:
        self.first_record = Figure("Launch to first record, new application", "s", 2)
        self.killed_worker = Figure("A killed worker's shards flow again", "s", 13)
        self.killed_leader = Figure("A killed leader's shards flow again", "s", 14)
        self.rebalance = Figure("Longest pause of a shard in a rebalance", "s", 3)
        self.clean_stop = Figure("Longest pause of a shard when the leader stops cleanly", "s", 3)
        self.repeats = Figure("Records repeated by a rebalance and a clean stop", "", 0)
        self.idle_memory = Figure("Resident memory, idle on 64 shards", "MB", 50)
        self.extra_threads = Figure("Extra threads on 64 shards, against 4", "", 0)
        self.blocked_memory = Figure("Peak memory, 100 backlogged shards, stdout blocked", "MB", BUDGET_MB + 50)
        self.blocked_losses = Figure("Leases lost or left unrenewed meanwhile", "", 0)

    def __iter__(self) -> Iterator[Figure]:
        return iter(vars(self).values())


def measure_fleet(aws: Aws, name: str, figures: Figures) -> None:
    with Tailrace(aws) as tailrace:
        fleet = Fleet(tailrace, name)
        fleet.traffic.send()
        with fleet.traffic:
            first = fleet.start()
            fleet.settle()
            figures.first_record.values.append(first.lines[0][0] - first.started)
            figures.rebalance.values.append(fleet.join())
            fleet.wait_until_quiet()
            figures.rebalance.values.append(fleet.join())
            fleet.wait_until_quiet()
            figures.clean_stop.values.append(fleet.stop(fleet.table.leader()))
            figures.repeats.values.append(fleet.ledger.report().duplicates)

            follower = fleet.start()
            fleet.wait_until_quiet()
            figures.killed_worker.values.append(fleet.kill(follower.name))
            fleet.start()
            fleet.wait_until_quiet()
            figures.killed_leader.values.append(fleet.kill(fleet.table.leader()))
        fleet.ledger.settle()


def megabytes(worker: Any, field: str) -> float:
    return float(worker.status_field(field)) * 1024 / 1e6


def measure_idle(aws: Aws, figures: Figures) -> None:
    with Tailrace(aws) as tailrace:
        for shards in (4, 64):
            name = aws.create_stream(f"idle-{shards}", shards)
            tailrace.worker(name, name, "idle")
            LeaseTable(aws, name).wait_until_shared(["idle"], shards)
        time.sleep(8)
        few, many = tailrace.processes
        figures.idle_memory.values.append(megabytes(many, "VmRSS"))
        figures.extra_threads.values.append(many.status_field("Threads") - few.status_field("Threads"))


def measure_blocked(aws: Aws, figures: Figures) -> None:
    table = LeaseTable(aws, "blocked")
    with Proxy(Backlog(shards=100, records=10**6, record_bytes=1024)) as kinesis, Tailrace(aws) as tailrace:
        worker = tailrace.worker("backlog", table.name, "blocked", aws=aws.but(kinesis=kinesis.url), read=False)
        table.wait_until_shared([worker.name], 100)
        # Each look is less than the failover time after the last, so a counter that stood still risks its lease.
        looks = [table.leases()]
        for _ in range(3):
            time.sleep(8)
            looks.append(table.leases())
        lost = {
            shard
            for earlier, later in itertools.pairwise(looks)
            for shard, lease in later.items()
            if lease.get("leaseOwner") != {"S": worker.name} or lease["leaseCounter"] == earlier[shard]["leaseCounter"]
        }
        assert worker.popen.stdout.peek(1), "the worker printed nothing"
        figures.blocked_memory.values.append(megabytes(worker, "VmHWM"))
        figures.blocked_losses.values.append(len(lost))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="how often to measure the times")
    rounds = parser.parse_args().rounds

    figures = Figures()
    # Nothing is resharded here, so Kinesis can be ministack too. kinesis-local is slow enough to show in the times.
    with servers.ministack() as kinesis, servers.ministack() as dynamodb:
        aws = Aws(kinesis=kinesis, dynamodb=dynamodb)
        for number in range(1, rounds + 1):
            print(f"Start, handoff and failover: round {number} of {rounds}", file=sys.stderr)
            measure_fleet(aws, f"fleet-{number}", figures)
        print("Memory", file=sys.stderr)
        measure_idle(aws, figures)
        measure_blocked(aws, figures)

    print("| Figure | Median | Worst | Runs | Target | Met |\n|---|--:|--:|--:|--:|---|")
    for figure in figures:
        print(figure.row())
    return 0 if all(figure.met for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
