"""One run of one writer against the replay."""

import contextlib
import functools
import multiprocessing.sharedctypes
import os
import re
import signal
import time
import uuid
from pathlib import Path
from typing import Any

from cases import WriteCase
from harness.aws.environment import Aws
from harness.base.waiting import wait_for
from isolation import on_loopback_only
from launch import Launcher
from measure import START_PATIENCE, Timing, cpu_seconds
from replay.intake import Tally
from replay.pages import Workload
from replay.server import replay


def children(pid: int) -> list[int]:
    """The KPL does its sending in one."""
    found = []
    for path in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if f"\nPPid:\t{pid}\n" in path.read_text():
                found.append(int(path.parent.name))
    return found


def status_total(pids: list[int], name: str) -> int:
    statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in pids)
    return sum(map(int, re.findall(rf"^{name}:\s+(\d+)", statuses, re.MULTILINE)))


def flowing(process: Any, tally: Tally) -> bool:
    if not process.running:
        raise RuntimeError(f"{process.name} has ended")
    return bool(tally.calls)


def observe(pid: int, tally: Tally, window: float) -> dict[str, float]:
    pids = [pid, *children(pid)]
    for member in pids:
        Path(f"/proc/{member}/clear_refs").write_text("5")  # Forgets the peak so far.
    before, cpu = Tally.from_buffer_copy(tally), sum(map(cpu_seconds, pids))
    time.sleep(window)
    after, cpu = Tally.from_buffer_copy(tally), sum(map(cpu_seconds, pids)) - cpu
    records = after.records - before.records
    return {
        "peak MB": status_total(pids, "VmHWM") * 1024 / 1e6,
        "threads": status_total(pids, "Threads"),
        "CPU ns per record": cpu * 1e9 / records,
        "records per s": records / window,
        "records per call": records / (after.calls - before.calls),
    }


def verify(case: WriteCase, process: Any, tally: Tally) -> None:
    """Waits for a writer that was told to stop, and compares what it has sent with what has arrived."""
    if code := process.wait():
        raise RuntimeError(f"{process.name} has exited with {code}")
    sent = int(process.output[-1].removeprefix(b"sent "))
    if tally.records != sent or tally.repeated or tally.wrong:
        raise RuntimeError(
            f"{process.name} has sent {sent} records, but the server has {tally.records}, "
            f"besides {tally.repeated} repeated and {tally.wrong} damaged or on the wrong shard"
        )
    if (tally.entries < tally.records) != case.aggregated:
        raise RuntimeError(f"{process.name} has put {tally.records} records in {tally.entries} entries")


def close(process: Any) -> None:
    for child in children(process.popen.pid) if process.running else []:
        with contextlib.suppress(ProcessLookupError):
            os.kill(child, signal.SIGKILL)
    process.close()


def run_here(launcher: Launcher, case: WriteCase, writer: str, timing: Timing) -> dict[str, float]:
    tally = multiprocessing.sharedctypes.RawValue(Tally)
    stop_file = launcher.folder / f"stop-{uuid.uuid4().hex[:8]}"
    with replay(launcher.folder, Workload(100), case.shards, "idle", tally) as kinesis:
        process = launcher.start_writer(writer, case, Aws(kinesis=kinesis), stop_file)
        try:
            wait_for(f"{writer} to write", lambda: flowing(process, tally), START_PATIENCE, interval=0.1)
            time.sleep(timing.java_warm_up if writer == "kpl" else timing.warm_up)
            figures = observe(process.popen.pid, tally, timing.window)
            stop_file.touch()
            verify(case, process, tally)
        except Exception as failure:
            failure.add_note(f"The log of {writer} in '{case.name}' ends:\n{process.log[-4000:]}")
            raise
        finally:
            close(process)
        return figures


def run(launcher: Launcher, case: WriteCase, writer: str, timing: Timing) -> dict[str, float]:
    """The KPL's native program has clients for EC2's metadata, and only the environment asks it not to use them."""
    return on_loopback_only(functools.partial(run_here, launcher, case, writer, timing))
