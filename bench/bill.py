"""What a steady fleet costs in DynamoDB, counted from its calls by the rules of on-demand pricing."""

import contextlib
import json
import math
import time
from typing import Any

from cases import Case
from harness.aws import servers
from harness.aws.environment import Aws
from harness.aws.proxy import DYNAMODB_WRITES, Proxy
from harness.base.waiting import wait_for
from harness.fleet.table import LeaseTable
from launch import Launcher
from replay.server import replay

WORKERS = 4
READS_PER_WRITE = 5
READ_UNIT_BYTES = 4096
# For the last handoffs to end, and for our fleet to become quiet 20 s after that.
SETTLING_SECONDS = 30
CASES = [
    Case("bill, idle", ("ours", "java"), shards=32, traffic="idle", mode="FANOUT"),
    Case("bill, checkpointing", ("ours", "java"), shards=32, traffic="live", mode="FANOUT"),
]


def size_of(value: Any) -> int:
    """Counts a number's digits as bytes, so it errs a little high."""
    if isinstance(value, dict):
        return sum((len(name) if len(name) > 2 else 0) + size_of(member) for name, member in value.items())
    return sum(map(size_of, value)) if isinstance(value, list) else len(str(value))


def write_units(call: Any, table: dict[str, Any]) -> float:
    """No lease changes its owner meanwhile, so the index is never written."""
    if call.operation in DYNAMODB_WRITES:
        return 1
    if call.operation not in ("GetItem", "Query", "Scan"):
        return 0
    request = json.loads(call.body)
    # One item, or one worker's keys in the index, never fills a unit.
    blocks = math.ceil(sum(map(size_of, table.values())) / READ_UNIT_BYTES) if call.operation == "Scan" else 1
    return (
        blocks / int(request.get("TotalSegments", 1)) * (1 if request.get("ConsistentRead") else 0.5) / READS_PER_WRITE
    )


def measure_bill(launcher: Launcher, case: Case, reader: str, window: float) -> dict[str, float]:
    app = f"bill-{case.traffic}-{reader}"
    with contextlib.ExitStack() as stack:
        kinesis = stack.enter_context(replay(launcher.folder, case.workload, case.shards, case.traffic))
        direct = Aws(kinesis=kinesis, dynamodb=stack.enter_context(servers.ministack()))
        dynamodb = stack.enter_context(Proxy(direct.dynamodb))
        table = LeaseTable(direct, app)
        settings = ["checkpointMode=explicit", "leaseAssignmentStrategy=LEASE_COUNT_BASED"] if reader == "ours" else []
        for number in range(WORKERS):
            process, _ = launcher.start(
                reader, case, direct.but(dynamodb=dynamodb.url), app, *settings, worker=f"w{number}"
            )
            stack.callback(process.close)
            # Java workers that start together race to create the index, and the losers give up.
            wait_for("the first worker to lead", table.leader, 180, interval=1)

        def steady_window() -> Any:
            owners = table.owners()
            if len(owners) != case.shards or None in owners.values() or len(set(owners.values())) != WORKERS:
                return None
            time.sleep(SETTLING_SECONDS)
            first = len(dynamodb.calls)
            time.sleep(window)
            calls = dynamodb.calls[first:]
            return table.owners() == owners and calls

        calls = wait_for(f"{reader}'s fleet to keep still", steady_window, 600, interval=2)
        items = table.items()
        assert max(map(size_of, items.values())) < 1024
        return {"write units per s": sum(write_units(call, items) for call in calls) / window}
