"""The CPU time, wall time and peak memory of a command that runs to its end."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence

# Linux begins a child's peak memory at its parent's, so the command is run by this, which is small.
PARENT = """
import os, subprocess, sys, time
with open(sys.argv[1], "wb") as output:
    start = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen(sys.argv[2:], stdout=output).pid, 0)
print(usage.ru_utime + usage.ru_stime, time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6)
sys.exit(status != 0)
"""


def measure_command(
    command: Sequence[str], output_path: str = os.devnull, environment: Mapping[str, str] | None = None
) -> dict[str, float]:
    """Exits if the command fails."""
    parent = subprocess.run(
        [sys.executable, "-ISc", PARENT, output_path, *command], env=environment, capture_output=True, check=False
    )
    if parent.returncode != 0:
        sys.exit(f"{' '.join(command)} failed\n{parent.stderr.decode()}")
    return dict(zip(("CPU s", "wall s", "peak MB"), map(float, parent.stdout.split()), strict=True))
