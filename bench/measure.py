"""One run of one reader against the replay."""

import contextlib
import ctypes
import functools
import statistics
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cases import PEER_READERS, Case
from harness.aws import servers
from harness.aws.environment import Aws
from harness.base.waiting import wait_for
from harness.fleet.java_items import even_leases, java_lease
from harness.fleet.table import LeaseTable
from launch import WORKER, Launcher
from replay.changes import ChangeWorkload
from replay.pages import CBOR, Page, Workload, hash_range
from replay.server import replay

START_PATIENCE = 180


@dataclass(frozen=True)
class Timing:
    """In seconds. A JVM compiles as it runs, so it gets a longer warm-up."""

    warm_up: float
    java_warm_up: float
    window: float

    def when_caught_up(self, reader: str) -> "Timing":
        """Leases are much of the work then. So our fleet gets time to become quiet, and is watched for longer."""
        return Timing(self.warm_up if reader == "floor" else self.java_warm_up, self.java_warm_up, 2.5 * self.window)


def cpu_seconds(pid: int) -> float:
    """Of every thread but a JVM's compilers, whose work would die away in a longer run, and of no child."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise ProcessLookupError(pid)
    compiling = 0
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if "CompilerThre" in (thread / "comm").read_text():
                compiling += int((thread / "schedstat").read_text().split()[0])
    return time.clock_gettime(clock.value) - compiling / 1e9


class Progress:
    """What a reader has reported, with every checksum verified."""

    def __init__(self, case: Case, process: Any, reports: Path) -> None:
        self.case = case
        self.process = process
        self.reports = reports
        self.lines_seen = 0
        self.by_shard: dict[str, int] = {}
        self.downloaded = 0
        self.delays: list[float] = []

    def update(self) -> None:
        if not self.process.running:
            raise RuntimeError(f"{self.process.name} has ended")
        lines = self.reports.read_bytes().split(b"\n")[:-1]
        lines = lines or [line for line in self.process.output if line.startswith((b"read ", b"saw ", b"downloaded "))]
        for line in lines[self.lines_seen :]:
            self.take(line.decode().split())
        self.lines_seen = len(lines)

    def take(self, words: list[str]) -> None:
        match words:
            case ["downloaded", total]:
                self.downloaded = int(total)
            case ["read", shard, records, checksum, last, _, _]:
                if int(checksum) != self.case.workload.checksum(int(records)):
                    raise RuntimeError(f"{self.process.name} has a wrong checksum after {records} records of {shard}")
                if last != self.case.workload.last_sequence_number(int(records)):
                    raise RuntimeError(f"{self.process.name} has skipped or repeated a page of {shard}")
                self.by_shard[shard] = int(records)
        if words[-2].startswith("sent-"):
            self.delays.append((int(words[-1]) - int(words[-2].removeprefix("sent-"))) / 1e6)

    def flowing(self, table: Any) -> bool:
        self.update()
        if self.case.traffic == "idle" and self.process.name != "floor":
            return sum(int(lease["leaseCounter"]["N"]) > 1 for lease in table.leases().values()) == self.case.shards
        return len(self.by_shard) == self.case.shards or self.downloaded > 0

    @functools.cached_property
    def floor_bytes_per_record(self) -> float:
        assert isinstance(self.case.workload, Workload), "the floor reads only Kinesis"
        page = Page(self.case.workload, hash_range(0, 1), CBOR)
        return len(page.encoded) / page.length

    def records(self) -> float:
        self.update()
        return self.downloaded / self.floor_bytes_per_record if self.downloaded else sum(self.by_shard.values())


def observe(case: Case, progress: Progress, window: float) -> dict[str, float]:
    process, pid = progress.process, progress.process.popen.pid
    progress.records()  # Checks what the warm-up has read, which would otherwise lengthen the window.
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # Forgets the peak so far.
    cpu, records, delays = cpu_seconds(pid), progress.records(), len(progress.delays)
    time.sleep(window)
    cpu, records = cpu_seconds(pid) - cpu, progress.records() - records

    figures = {"peak MB": process.status_field("VmHWM") * 1024 / 1e6, "threads": process.status_field("Threads")}
    if case.traffic == "backlog":
        return figures | {"CPU ns per record": cpu * 1e9 / records, "records per s": records / window}
    figures["CPU %"] = 100 * cpu / window
    if case.traffic == "live" and not progress.downloaded:  # The floor counts only bytes, of which framing is much.
        figures["records per s"] = records / window
    if case.traffic == "live" and case.mode == "FANOUT":
        figures["p99 ms"] = statistics.quantiles(progress.delays[delays:], n=100)[-1]
    return figures


def first_leases(case: Case) -> list[dict[str, Any]]:
    if isinstance(case.workload, ChangeWorkload):
        shard_ids = map(case.workload.shard_id, range(case.shards))
        return [java_lease(shard_id, keys=(0, 1), leaseOwner=WORKER) for shard_id in shard_ids]
    return list(even_leases(case.shards, leaseOwner=WORKER))


def hand_over_leases(table: Any, case: Case) -> None:
    """Spares a peer the minute that it would take to create them and give them to itself."""
    table.create()
    for lease in first_leases(case):
        table.put(lease | {"leaseCounter": {"N": "0"}})


def run(launcher: Launcher, case: Case, reader: str, timing: Timing) -> dict[str, float]:
    timing = timing if case.traffic == "backlog" else timing.when_caught_up(reader)
    app = f"bench-{uuid.uuid4().hex[:8]}"
    with contextlib.ExitStack() as stack:
        stream = stack.enter_context(replay(launcher.folder, case.workload, case.shards, case.traffic))
        aws = Aws(kinesis=stream, dynamodb_streams=stream, dynamodb=stack.enter_context(servers.ministack()))
        table = LeaseTable(aws, app)
        if reader in PEER_READERS:
            hand_over_leases(table, case)
        process, reports = launcher.start(reader, case, aws, app)
        stack.callback(process.close)
        try:
            progress = Progress(case, process, reports)
            wait_for(f"{reader} to read every shard", lambda: progress.flowing(table), START_PATIENCE, interval=0.5)
            time.sleep(timing.java_warm_up if reader.startswith("java") else timing.warm_up)
            figures = observe(case, progress, timing.window)
            if reader != "floor" and case.traffic != "idle":
                assert all(lease["checkpoint"]["S"].isdigit() for lease in table.leases().values()), "no checkpoint"
        except Exception as failure:
            failure.add_note(f"The log of {reader} in '{case.name}' ends:\n{process.log[-4000:]}")
            raise
        return figures
