"""Times `make demo` as a newcomer meets it: in a new clone, with nothing fetched and nothing compiled."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CASE = "cold demo"


def run(revision: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="tailrace-demo-") as name:
        clone, caches = Path(name) / "clone", Path(name) / "caches"
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, clone], check=True)
        subprocess.run(["git", "-C", clone, "checkout", "--quiet", revision], check=True)
        # `make bench` exports its own environment, which the clone must not find.
        ours = ("TAILRACE_", "CCACHE_", "MAKE", "MFLAGS", "PYTHONPATH")
        environment = {key: value for key, value in os.environ.items() if not key.startswith(ours)}
        inherited = os.environ.get("TAILRACE_ENV", name)
        environment["PATH"] = ":".join(part for part in os.get_exec_path() if not part.startswith(inherited))
        for variable in ("XDG_CACHE_HOME", "CONDA_PKGS_DIRS", "PIP_CACHE_DIR", "npm_config_cache"):
            environment[variable] = str(caches / variable)

        started = time.monotonic()
        demo = subprocess.run(["make", "demo"], cwd=clone, env=environment, capture_output=True, text=True)
        seconds = time.monotonic() - started
        if demo.returncode != 0:
            raise RuntimeError(f"the demo of {revision} has failed:\n{demo.stdout[-2000:]}{demo.stderr[-2000:]}")
        return {"wall s": seconds}
