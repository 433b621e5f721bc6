"""Times `tailrace keys analyze` on one and ten million rows, and fails if it misses its budget.

The time is CPU time, which other work on the machine disturbs least. The analysis runs on one thread.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SCHEMA = ROOT / "examples/keys/readings.cql"
BUDGET_ROWS, BUDGET_SECONDS, BUDGET_BYTES = 10_000_000, 15, 10**9
MAX_GROWTH_PER_ROW = 1.5
START_MS = 1_772_366_400_000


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


def measure(program: Path, lines: Iterator[str], rows: int) -> tuple[float, int]:
    with tempfile.NamedTemporaryFile("w") as traffic, tempfile.TemporaryFile() as output:
        traffic.writelines(lines)
        traffic.flush()
        command = [str(program), "keys", "analyze", traffic.name, "--schema", str(SCHEMA), "--json"]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output).pid, 0)
        output.seek(0)
        if status != 0 or json.load(output)["rows"] != rows:
            sys.exit("the analysis failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/tailrace")
    program = parser.parse_args().program
    within_budget = True
    print(f"{'traffic':12} {'rows':>11} {'CPU s':>6} {'peak MB':>8}")
    for traffic in (skewed_json, unique_csv):
        per_row = []
        for rows in (BUDGET_ROWS // 10, BUDGET_ROWS):
            seconds, peak = measure(program, traffic(rows), rows)
            print(f"{traffic.__name__:12} {rows:11,} {seconds:6.2f} {peak / 1e6:8.0f}", flush=True)
            per_row.append(seconds / rows)
            within_budget &= seconds <= BUDGET_SECONDS and peak <= BUDGET_BYTES
        within_budget &= per_row[1] <= MAX_GROWTH_PER_ROW * per_row[0]
    print("within budget" if within_budget else "OVER BUDGET")
    return 0 if within_budget else 1


if __name__ == "__main__":
    sys.exit(main())
