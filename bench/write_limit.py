"""How much of 16 shards' write limit `produce` holds against the strict test server, and how much is throttled."""

import sys
import tempfile
from dataclasses import dataclass

from harness.aws.environment import Aws
from harness.aws.proxy import Proxy
from harness.aws.strict import Strict
from harness.base.processes import Tailrace
from harness.producer.writes import Drain

SHARDS = 16
SECONDS = 15
# A shard's saved-up second, and the last lines of the input, would flatter or spoil the figure.
EDGE_SECONDS = 2
LEAST_USE = 0.9
MOST_THROTTLED = 0.01


@dataclass(frozen=True)
class Case:
    name: str
    line_bytes: int
    lines_per_shard_second: int
    flags: tuple[str, ...] = ()


CASES = [
    Case("100 B", 100, 1000),
    Case("10 KB", 10_000, 105),
    Case("1 KB, aggregated", 1000, 1050, ("--aggregate",)),
]


def measure(case: Case) -> tuple[float, float]:
    """The part of the limit that was used, and the part of the entries that was throttled."""
    drain = Drain(SHARDS)
    with Proxy(drain) as upstream, Strict(Aws(kinesis=upstream.url)) as strict, tempfile.NamedTemporaryFile() as file:
        for number in range(SHARDS * SECONDS * case.lines_per_shard_second):
            file.write((b'{"k": "%d"}' % number).ljust(case.line_bytes) + b"\n")
        file.flush()
        with Tailrace(strict.aws) as tailrace:
            tailrace.run("produce", "limit", file.name, "--key-field=k", *case.flags, timeout=300)

    begin, seconds = drain.entries[0][0] + EDGE_SECONDS, SECONDS - 2 * EDGE_SECONDS
    sizes = [size for arrived, _, size in drain.entries if begin <= arrived < begin + seconds]
    shard_seconds = max(len(sizes) / strict.limits.written_records, sum(sizes) / strict.limits.written_bytes)
    throttled = strict.throttled["PutRecords"]
    return shard_seconds / SHARDS / seconds, throttled / (throttled + len(drain.entries))


def main() -> int:
    missed = 0
    for case in CASES:
        used, throttled = measure(case)
        is_met = used >= LEAST_USE and throttled < MOST_THROTTLED
        missed += not is_met
        verdict = "met" if is_met else "MISSED"
        print(f"{case.name}: {used:.1%} of the write limit, {throttled:.2%} of entries throttled: {verdict}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
