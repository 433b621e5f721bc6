"""Runs Tailrace, Java KCL, the KPL and the other readers and writers side by side. docs/performance.md has the method.

Prints every figure and then the summary, writes comparison.json and comparison.svg to the build folder, and exits
with 1 if a target is missed.
"""

import argparse
import contextlib
import functools
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bill
import cold_demo
import keys
import launch
import measure
import measure_writer
import report
import sinks
from cases import CASES, CHANGE_CASES, WRITE_CASES
from fleet import measure_downtime
from harness.aws import servers
from harness.aws.environment import Aws
from harness.base.processes import BUILD, Tailrace
from harness.fleet import java
from isolation import on_loopback_only
from targets import Results, judge

FULL = measure.Timing(warm_up=2, java_warm_up=30, window=6)
SHORT = measure.Timing(warm_up=1, java_warm_up=15, window=4)
SHORT_CASES = ["100 B", "1 KB", "100 B, aggregated", "write 100 B"]
BILL_WINDOW = 60
GROUPS: dict[str, Sequence[Any]] = {"changes": CHANGE_CASES, "producers": WRITE_CASES, "sinks": sinks.CASES}


@dataclass(frozen=True)
class Comparison:
    """Its sides take turns, and `run` measures one of them once."""

    name: str
    sides: Sequence[str]
    run: Callable[[Any], dict[str, float]]


def record(results: Results, case: str, reader: str, figures: dict[str, float]) -> None:
    print(
        f"{case}, {reader}: " + ", ".join(f"{report.amount(v)} {name}" for name, v in figures.items()), file=sys.stderr
    )
    for name, value in figures.items():
        results.setdefault(case, {}).setdefault(reader, {}).setdefault(name, []).append(value)
    (BUILD / "comparison.json").write_text(json.dumps({"setup": describe_setup(), "results": results}, indent=1))


def downtime(reader: str) -> dict[str, float]:
    with servers.ministack() as url, Tailrace(Aws(kinesis=url, dynamodb=url)) as tailrace:
        return measure_downtime(tailrace, "recovery", java=reader == "java")


def measure_fleets(
    launcher: launch.Launcher, cases: list[str], readers: list[str], runs: int, results: Results
) -> None:
    sides = [reader for reader in ("ours", "java") if reader in readers]
    recovering = [reader for reader in sides for _ in range(runs) if "recovery" in cases]
    # A recovery is mostly waiting and a bill only counts calls, so they overlap.
    with ThreadPoolExecutor(runs) as pool:
        recoveries = pool.map(downtime, recovering)
        for case in bill.CASES:
            for reader in sides if case.name in cases else []:
                record(results, case.name, reader, bill.measure_bill(launcher, case, reader, BILL_WINDOW))
        for reader, figures in zip(recovering, recoveries, strict=True):
            record(results, "recovery", reader, figures)


def describe_setup() -> str:
    processor = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())
    return (
        f"{os.cpu_count()} cores of {processor and processor[1]}. Java: {' '.join(launch.JVM_FLAGS)}, "
        f"{' or '.join(sorted({launch.heap(case) for case in CASES}))}, "
        f"idleTimeBetweenReadsInMillis={launch.BACKLOG_PAUSE_MILLIS} when behind, "
        "leaseAssignmentStrategy=LEASE_COUNT_BASED, shardSyncIntervalMillis=1000, no CloudWatch or worker metrics. "
        f"In recovery, KCL's defaults and {' '.join(flag for flag in java.JVM_FLAGS if flag.startswith('-X'))}. "
        f"The adapter: {launch.SMALL_HEAP}, the same pause, no CloudWatch or worker metrics. "
        f"The KPL: {launch.SMALL_HEAP}, its default metrics, at most {launch.KPL_MAX_OUTSTANDING} records outstanding."
    )


def comparisons(launcher: launch.Launcher, timing: measure.Timing, stack: contextlib.ExitStack) -> Iterator[Comparison]:
    def isolated(case: Any, reader: str) -> dict[str, float]:
        return on_loopback_only(functools.partial(measure.run, launcher, case, reader, timing))

    for case in CASES:
        yield Comparison(case.name, case.readers, functools.partial(measure.run, launcher, case, timing=timing))
    for case in CHANGE_CASES:
        yield Comparison(case.name, case.readers, functools.partial(isolated, case))
    for write in WRITE_CASES:
        yield Comparison(
            write.name, write.writers, functools.partial(measure_writer.run, launcher, write, timing=timing)
        )
    for sink in sinks.CASES:
        yield Comparison(sink.name, sink.writers, functools.partial(sinks.run, launcher, sink, timing=timing))
    traffic = functools.cache(lambda: stack.enter_context(keys.traffic_file()))
    yield Comparison(keys.CASE, ("ours", "duckdb"), lambda side: keys.run(traffic(), side))


def parse_arguments(cases: list[str], sides: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="one brief run of the main cases")
    parser.add_argument("--case", action="append", choices=cases, default=[], help="only this case; can be repeated")
    for group, members in GROUPS.items():
        names = [case.name for case in members]
        parser.add_argument(f"--{group}", action="append_const", dest="groups", const=names, help="; ".join(names))
    parser.add_argument(
        "--reader", "--writer", action="append", choices=sides, help="only this program; can be repeated"
    )
    parser.add_argument("--demo-against", metavar="COMMIT", help="also time a cold `make demo`, at HEAD and there")
    arguments = parser.parse_args()
    chosen = arguments.case + [name for group in arguments.groups or [] for name in group]
    arguments.case = chosen or (SHORT_CASES if arguments.short else cases)
    arguments.reader = arguments.reader or sides
    return arguments


def main() -> int:
    results: Results = {}
    with contextlib.ExitStack() as stack:
        launcher = launch.Launcher(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tailrace-bench-"))))
        every = list(comparisons(launcher, FULL, stack))
        names = [*(case.name for case in every), *(case.name for case in bill.CASES), "recovery"]
        arguments = parse_arguments(names, sorted({side for case in every for side in case.sides}))
        timing, runs = (SHORT, 1) if arguments.short else (FULL, 3)
        for case in comparisons(launcher, timing, stack):
            for side in list(case.sides) * runs:
                if case.name in arguments.case and side in arguments.reader:
                    record(results, case.name, side, case.run(side))
        measure_fleets(launcher, arguments.case, arguments.reader, runs, results)
    if arguments.demo_against:
        for side, commit in (("ours", "HEAD"), ("earlier commit", arguments.demo_against)):
            record(results, cold_demo.CASE, side, cold_demo.run(commit))

    (BUILD / "comparison.svg").write_text(report.chart(results))
    print(describe_setup(), "", *report.every_figure(results), "", *report.summary(results), sep="\n")
    return 0 if all(verdict.met for verdict in judge(results)) else 1


if __name__ == "__main__":
    sys.exit(main())
