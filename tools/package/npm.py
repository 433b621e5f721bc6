"""The npm package. Its command is the program itself, so no Node process stands between that and its signals."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from package.build import ROOT, Build
from package.bundle import bundle_sealed
from package.licences import copy_licences

NODE_CPUS = {"x86_64": "x64", "aarch64": "arm64"}


def make(build: Build, destination: Path) -> Path:
    manifest = {
        "name": "tailrace",
        "version": build.version,
        "description": "Runs Amazon Kinesis record processors in place of KCL's daemon, without a JVM",
        "license": "Apache-2.0",
        "bin": {"tailrace": "bin/tailrace"},
        "os": ["linux"],
        "cpu": [NODE_CPUS[build.machine]],
        "libc": ["glibc"],
    }
    package = destination / f"tailrace-{build.version}-linux-{build.machine}.tgz"
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder)
        copy_licences(build, bundle_sealed(build, {build.program: top / "bin/tailrace"}, top / "lib"), top / "licenses")
        shutil.copy(ROOT / "README.md", top)
        (top / "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
        packed = subprocess.check_output(["npm", "pack", "--silent", "--offline"], cwd=top, text=True).strip()
        shutil.move(top / packed, package)
    return package
