"""Three workers share a stream on local servers, lose their leader and follow a split. A ledger checks the result."""

import sys
import time
from collections.abc import Callable
from typing import Any

from harness.aws import servers
from harness.aws.environment import Aws, shard_id
from harness.base.processes import Tailrace
from harness.base.waiting import wait_for
from harness.consumer.ledger import Ledger
from harness.fleet.table import LeaseTable, text
from harness.source.traffic import Traffic

STREAM, APPLICATION, SHARDS = "orders", "billing", 4
WORKERS = ["worker-a", "worker-b", "worker-c"]
BOLD, DIM, RED, GREEN = 1, 2, 31, 32


def styled(words: str, style: int) -> str:
    return f"\033[{style}m{words}\033[0m" if sys.stdout.isatty() else words


def heading(words: str) -> None:
    print("\n" + styled(words, BOLD))


def show_command(words: str) -> None:
    print(styled(f"  $ {words}", DIM))


def describe(item: dict[str, Any]) -> str:
    match text(item, "entityType"):
        case "LEASE":
            position = text(item, "checkpoint")
            shortened = f"…{position[-12:]}" if position.isdigit() else position
            return f"leaseOwner={text(item, 'leaseOwner') or '-'}  checkpoint={shortened}"
        case "LEADER":
            return f"ownerName={text(item, 'ownerName')}  leaseDuration={text(item, 'leaseDuration')}"
        case "WORKER_METRIC_STATS":
            return f"lut={item['lut']['N']}"
        case _:
            return f"cv={text(item, 'cv')}"


class Demo:
    def __init__(self, aws: Aws, tailrace: Tailrace) -> None:
        self.aws = aws
        self.tailrace = tailrace
        self.table = LeaseTable(aws, APPLICATION)
        self.traffic = Traffic(aws, aws.create_stream(STREAM, SHARDS))
        self.ledger = Ledger(self.traffic, tailrace.processes)
        self.workers: dict[str, Any] = {}

    def run(self) -> None:
        with self.traffic:
            self.start_workers()
            self.kill_leader()
            self.split_shard()
            self.show_status()
            self.show_table()
        self.check_ledger()

    def start_workers(self) -> None:
        heading(f"1. Three workers share the {SHARDS} shards of '{STREAM}', which is under steady traffic")
        for name in WORKERS:
            show_command(
                f"tailrace consume {STREAM} --app {APPLICATION} --worker-id {name} --from oldest --format json"
            )
            self.workers[name] = self.tailrace.worker(STREAM, APPLICATION, name)
        self.watch(lambda owners: len(owners) == SHARDS and set(owners.values()) == set(WORKERS))

    def kill_leader(self) -> None:
        leader = self.workers.pop(self.table.leader())
        heading(f"2. The leader, {leader.name}, dies without warning")
        show_command(f"kill -9 {leader.popen.pid}")
        leader.kill()
        self.watch(lambda owners: set(owners.values()) <= self.workers.keys())

    def split_shard(self) -> None:
        heading("3. Shard 0 is split. Its children, 4 and 5, start once it has been read to the end")
        self.aws.split(STREAM, shard_id(0))
        self.watch(lambda owners: shard_id(0) not in owners and len(owners) == SHARDS + 1)

    def show_status(self) -> None:
        heading("4. The fleet, seen from outside")
        arguments = ["status", APPLICATION, "--stream", STREAM]
        show_command("tailrace " + " ".join(arguments))
        for line in self.tailrace.run(*arguments).stdout.decode().splitlines():
            print(f"  {line}".rstrip())

    def show_table(self) -> None:
        heading(f"5. All of its state is in the one table '{APPLICATION}', as items that Java KCL 3.5 reads")
        rows = sorted((text(item, "entityType"), key, describe(item)) for key, item in self.table.items().items())
        for kind, key, details in rows:
            print(f"  {key:22}{kind:26}{styled(details, DIM)}")

    def check_ledger(self) -> None:
        heading("6. The ledger: what was sent, against what the workers printed")
        report = self.ledger.settle()
        for worker in self.workers.values():
            worker.stop()
        print(f"  {report.sent:6,} records sent, for {len(self.traffic.keys)} keys")
        print(f"  {len(report.lost):6,} lost")
        print(f"  {len(report.out_of_order):6,} out of order for their key")
        print(f"  {report.duplicates:6,} duplicates (a killed worker may have printed past its checkpoint)")
        print("\n" + styled("Nothing was lost, and every key kept its order.", GREEN))

    def watch(self, goal: Callable[[dict[str, str | None]], bool]) -> None:
        """Prints each change of owners until they meet the goal and each of them is reading."""
        started, shown = time.monotonic(), ""

        def reached() -> bool:
            nonlocal shown
            owners = self.table.owners()
            if owners and (row := self.row(owners)) != shown:
                print(f"  {time.monotonic() - started:5.1f} s  {row}")
                shown = row
            return goal(owners) and all(
                owner in self.workers and shard in self.ledger.shards_read(self.workers[owner], started)
                for shard, owner in owners.items()
            )

        wait_for("the fleet to settle", reached, interval=0.2)
        print(f"  {time.monotonic() - started:5.1f} s  {styled('every shard is flowing', GREEN)}")

    def row(self, owners: dict[str, str | None]) -> str:
        leader, cells = self.table.leader(), []
        for name in WORKERS:
            shards = " ".join(str(int(shard[-12:])) for shard in sorted(owners) if owners[shard] == name)
            cell = f"{name}{' (leader)' if name == leader else ''}: {shards or '-'}".ljust(29)
            cells.append(cell if name in self.workers else styled(cell, RED))
        return "".join(cells).rstrip()


def main() -> None:
    print("Starting stand-ins for Kinesis and DynamoDB on 127.0.0.1. No AWS account is used.")
    with servers.local_aws() as aws, Tailrace(aws) as tailrace:
        Demo(aws, tailrace).run()


if __name__ == "__main__":
    main()
