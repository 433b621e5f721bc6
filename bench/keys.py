"""Times `tailrace keys analyze` on one and ten million rows, and fails if it misses its budget.

The budget is in CPU time, which other work on the machine disturbs least. With --duckdb, DuckDB then looks for each
key's busiest second in the largest JSON file.
"""

import argparse
import json
import os
import random
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from measure_command import measure_command

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("TAILRACE_BUILD", ROOT / "build")) / "bin/tailrace"
SCHEMA = ROOT / "examples/keys/readings.cql"
DUCKDB = [sys.executable, str(ROOT / "bench/keys_duckdb.py")]
BUDGET_ROWS, BUDGET_SECONDS, BUDGET_BYTES = 10_000_000, 15, 10**9
MAX_GROWTH_PER_ROW = 1.5
CASE = "key advisor"
START_MS = 1_772_366_400_000

Side = Literal["ours", "duckdb"]
Traffic = Callable[[int], Iterator[str]]


def skewed_json(rows: int) -> Iterator[str]:
    """10,000 rows a second, slightly out of order. One key of 100,000 has 30%, so better keys are searched for."""
    rng = random.Random(1)
    for row in range(rows):
        site = 0 if rng.random() < 0.3 else rng.getrandbits(30) % 100_000
        time = START_MS + row // 10 + rng.getrandbits(8)
        yield f'{{"time":{time},"site":"site-{site}","reading_id":{row},"sensor":"s{row % 97}","value":20.25}}\n'


def unique_csv(rows: int) -> Iterator[str]:
    """A new key in every row, which takes the most memory, and ISO times."""
    yield "time,site,reading_id,sensor,value\n"
    for row in range(rows):
        time = f"2026-03-01T{row // 3_600_000:02}:{row // 60_000 % 60:02}:{row // 1000 % 60:02}.{row % 1000:03}Z"
        yield f"{time},site-{row},{row},s{row % 97},20.25\n"


@dataclass
class TrafficFile:
    path: str
    rows: int
    # For each side that has run: the hottest key, and its rows in its busiest second.
    hottest: dict[Side, tuple[str, int]] = field(default_factory=dict)


@contextmanager
def traffic_file(traffic: Traffic = skewed_json, rows: int = BUDGET_ROWS) -> Iterator[TrafficFile]:
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(traffic(rows))
        file.flush()
        os.fsync(file.fileno())  # Or the kernel would write it out during the first run.
        yield TrafficFile(file.name, rows)


def measure(command: list[str]) -> tuple[Any, dict[str, float]]:
    """The JSON that a process prints, and what it took."""
    with tempfile.NamedTemporaryFile() as output:
        figures = measure_command(command, output.name)
        return json.load(output), figures


def run_ours(file: TrafficFile, program: Path) -> dict[str, float]:
    report, figures = measure([str(program), "keys", "analyze", file.path, "--schema", str(SCHEMA), "--json"])
    if report["rows"] != file.rows:
        sys.exit(f"the analysis counted {report['rows']:,} rows of {file.rows:,}")
    hottest = report["hotPartitions"][0]
    file.hottest["ours"] = hottest["key"][0], hottest["peakWriteUnits"]  # Each row is one unit.
    return figures


def run_duckdb(file: TrafficFile) -> dict[str, float]:
    busiest, figures = measure([*DUCKDB, file.path])
    if "duckdb" not in file.hottest:
        # The timed query counts the clock's seconds, but the advisor's second may begin at any moment. So a second
        # query, which is not timed, gives the figure to compare.
        key = busiest[0][0]
        sliding, _ = measure([*DUCKDB, file.path, key])
        file.hottest["duckdb"] = key, sliding[0][0]
    return figures


def run(file: TrafficFile, side: Side, program: Path = PROGRAM) -> dict[str, float]:
    """CPU s, wall s and peak MB of one run. Exits if the two sides disagree. DuckDB takes only `skewed_json`."""
    figures = run_ours(file, program) if side == "ours" else run_duckdb(file)
    if len(set(file.hottest.values())) > 1:
        sys.exit(f"the hottest key and its busiest second differ: {file.hottest}")
    return figures


def show(name: str, rows: int, figures: dict[str, float]) -> None:
    print(
        f"{name:12} {rows:11,} {figures['CPU s']:6.2f} {figures['wall s']:7.2f} {figures['peak MB']:8.0f}", flush=True
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--duckdb", action="store_true", help="also time DuckDB")
    arguments = parser.parse_args()
    within_budget = True
    print(f"{'traffic':12} {'rows':>11} {'CPU s':>6} {'wall s':>7} {'peak MB':>8}")
    for traffic in (skewed_json, unique_csv):
        per_row = []
        for rows in (BUDGET_ROWS // 10, BUDGET_ROWS):
            with traffic_file(traffic, rows) as file:
                figures = run(file, "ours", arguments.program)
                show(traffic.__name__, rows, figures)
                if arguments.duckdb and traffic is skewed_json and rows == BUDGET_ROWS:
                    show("  in DuckDB", rows, run(file, "duckdb"))
            per_row.append(figures["CPU s"] / rows)
            within_budget &= figures["CPU s"] <= BUDGET_SECONDS and figures["peak MB"] * 1e6 <= BUDGET_BYTES
        within_budget &= per_row[1] <= MAX_GROWTH_PER_ROW * per_row[0]
    print("within budget" if within_budget else "OVER BUDGET")
    return 0 if within_budget else 1


if __name__ == "__main__":
    sys.exit(main())
