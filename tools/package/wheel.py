"""The wheel: the Python package, its extension, the program and their libraries."""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from pyproject_metadata import StandardMetadata

from package.build import ROOT, Build, check_size
from package.bundle import bundle_sealed
from package.licences import copy_licences

MOST_BYTES = 15_000_000


def write_metadata(build: Build, tag: str, folder: Path) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"] | {
        "version": build.version,
        "dynamic": [],
    }
    metadata = StandardMetadata.from_pyproject({"project": project}, ROOT)
    (folder / "METADATA").write_bytes(bytes(metadata.as_rfc822()))
    (folder / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: tailrace\nRoot-Is-Purelib: false\nTag: {tag}\n")
    scripts = "".join(f"{name} = {function}\n" for name, function in metadata.scripts.items())
    (folder / "entry_points.txt").write_text(f"[console_scripts]\n{scripts}")


def make(build: Build, destination: Path) -> Path:
    # The extension is built for the stable ABI of 3.11, and everything against glibc 2.28.
    tag = f"cp311-abi3-manylinux_2_28_{build.machine}"
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder)
        package, private, about = top / "tailrace", top / "tailrace.libs", top / f"tailrace-{build.version}.dist-info"
        shutil.copytree(ROOT / "python/tailrace", package, ignore=shutil.ignore_patterns("__pycache__"))
        ours = {build.extension: package / build.extension.name, build.program: package / "bin/tailrace"}
        copy_licences(build, bundle_sealed(build, ours, private), about / "licenses")
        write_metadata(build, tag, about)
        pack = [sys.executable, "-m", "wheel", "pack", str(top), "--dest-dir", str(destination)]
        subprocess.run(pack, check=True, stdout=subprocess.DEVNULL)
    return check_size(destination / f"tailrace-{build.version}-{tag}.whl", MOST_BYTES)
