"""The targets, each judged on the medians of one comparison."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

# By case, reader and figure, a value for each run.
type Results = dict[str, dict[str, dict[str, list[float]]]]

CPU = "CPU ns per record"
LOAD = "CPU %"
MEMORY = "peak MB"
BUDGET_MB = 128 * 2**20 / 1e6


@dataclass(frozen=True)
class Target:
    """Our figure must be at most `factor` times that of `other`, plus `margin`."""

    case: str
    figure: str
    other: str = ""
    factor: float = 1
    margin: float = 0
    reader: str = "ours"
    other_case: str = ""


@dataclass(frozen=True)
class Verdict:
    target: Target
    ours: float
    limit: float

    @property
    def met(self) -> bool:
        return self.ours <= self.limit


TARGETS = [
    *(Target(case, CPU, "java", 1 / 12) for case in ("100 B", "100 B, aggregated")),
    *(Target(case, CPU, "java", 1 / 8) for case in ("1 KB", "1 KB, fan-out")),
    *(Target(case, CPU, "kcl-rs") for case in ("100 B", "1 KB", "100 B, aggregated")),
    *(Target(case, CPU, "floor", 1.6) for case in ("1 KB", "50 KB")),
    *(Target(case, CPU, "floor", 2) for case in ("100 B", "1 KB, fan-out", "1 KB, 64 shards")),
    Target("1 KB, daemon", CPU, "java daemon", 1 / 8, reader="our daemon"),
    Target("idle, 64 shards", LOAD, "java", 1 / 12),
    *(Target(case, LOAD, "java", 1 / 10) for case in ("5 a second, 64 shards", "100 a second, 64 shards")),
    Target("idle, 64 shards", MEMORY, "java", 1 / 15),
    Target("1 KB, 64 shards", MEMORY, "java", 1 / 4),
    Target("1 KB, 64 shards", MEMORY, margin=BUDGET_MB + 50),
    Target("100 B", CPU, "kcl-rs", 1 / 5, reader="our Python"),
    *(Target(case, MEMORY, margin=60, reader="our Python") for case in ("1 KB, 64 shards", "idle, 64 shards")),
    Target("recovery", "first record s", "java", 1 / 10),
    Target("recovery", "deploy pause s", "java", 1 / 10),
    Target("recovery", "killed leader s", "java", 1 / 14),
    Target("live, fan-out, 64 shards", "p99 ms", "java"),
    Target("live, fan-out, 64 shards", "p99 ms", "floor", margin=5),
    Target("bill, idle", "write units per s", "java"),
    Target("bill, checkpointing", "write units per s", "java", 0.55),
    Target("1 KB, 640 shards", CPU, "ours", 1.3, other_case="1 KB, 64 shards"),
    Target("1 KB, 640 shards", "threads", "ours", other_case="1 KB, 64 shards"),
    Target("1 KB, 640 shards", MEMORY, margin=BUDGET_MB + 50),
    Target("table's changes", CPU, "java adapter", 1 / 5),
    Target("table's changes", MEMORY, "java adapter", 1 / 8),
    *(Target(case, CPU, "kpl", 1 / 3) for case in ("write 100 B", "write 100 B, aggregated")),
    *(Target(case, MEMORY, "kpl", 1 / 5) for case in ("write 100 B", "write 100 B, aggregated")),
    Target("key advisor", "CPU s", "duckdb", 1.5),
    Target("key advisor", "wall s", "duckdb", 1.5),
    Target("cold demo", "wall s", "earlier commit", 0.6),
]


def median(results: Results, case: str, reader: str, figure: str) -> float | None:
    values = results.get(case, {}).get(reader, {}).get(figure)
    return statistics.median(values) if values else None


def judge(results: Results) -> Iterator[Verdict]:
    """Leaves out the targets whose cases were not run."""
    for target in TARGETS:
        ours = median(results, target.case, target.reader, target.figure)
        other = median(results, target.other_case or target.case, target.other, target.figure) if target.other else 0
        if ours is not None and other is not None:
            yield Verdict(target, ours, other * target.factor + target.margin)
