"""What `pip install` calls to build from source. It runs on the user's Python, and leaves the work to `make`.

Tailrace needs a newer compiler than most systems have, so even this build fetches the one in environment.yml.
"""

import io
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# pip's PYTHONPATH hides installed packages, also from the Python that `make` fetches. The others are for the user's
# compiler, or for a `make` that called pip.
FOREIGN_VARIABLES = re.compile("PYTHON.*|MAKE.*|CMAKE_.*|PRESET|CC|CXX|(C|CXX|CPP|LD)FLAGS")


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    if not shutil.which("make"):
        raise SystemExit("Building Tailrace from source needs make. A wheel needs nothing: see docs/install.md.")
    environment = {name: value for name, value in os.environ.items() if not FOREIGN_VARIABLES.fullmatch(name)}
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.run(["make", "wheel", f"DIST={folder}"], cwd=ROOT, env=environment).returncode != 0:
            raise SystemExit("`make wheel` failed, for the reason above.")
        (wheel,) = Path(folder).iterdir()
        shutil.move(wheel, Path(wheel_directory) / wheel.name)
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    (version,) = re.findall(r"project\(tailrace VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    name = f"tailrace-{version}"
    metadata = f"Metadata-Version: 2.1\nName: tailrace\nVersion: {version}\n".encode()
    # Only what git tracks, so that no stray file of the checkout's is published.
    files = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).rstrip("\0").split("\0")
    with tarfile.open(Path(sdist_directory) / f"{name}.tar.gz", "w:gz") as tar:
        for file in files:
            tar.add(ROOT / file, f"{name}/{file}")
        member = tarfile.TarInfo(f"{name}/PKG-INFO")
        member.size = len(metadata)
        tar.addfile(member, io.BytesIO(metadata))
    return f"{name}.tar.gz"
