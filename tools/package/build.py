"""A finished build, as cmake/Install.cmake describes it."""

import json
import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class Build:
    def __init__(self, folder: Path) -> None:
        described: dict[str, str] = json.loads((folder / "description.json").read_text())
        self.folder = folder
        self.version = described["version"]
        self.machine = described["machine"]
        self.strip = described["strip"]
        # What to put before a program to run it. Nothing, unless it is for another processor.
        self.emulator = [word for word in described["emulator"].split(";") if word]
        # Where the third-party libraries are installed.
        self.prefixes = [Path(prefix) for prefix in described["prefixes"].split(";")]
        self.toolchain = Path(os.path.commonpath(self.prefixes))
        self.program = folder / "bin/tailrace"
        self.library = (folder / "lib/libtailrace.so").resolve()
        self.extension = folder / "python/tailrace/_native.abi3.so"

    def find_library(self, name: str) -> Path | None:
        """None for a part of glibc, which is the system's."""
        folders = [self.folder / "replacements", self.folder / "lib"]
        folders += [prefix / lib for prefix in self.prefixes for lib in ("lib", f"lib/{self.machine}-linux-gnu")]
        return next((folder / name for folder in folders if (folder / name).exists()), None)


def check_size(package: Path, most_bytes: int) -> Path:
    if package.stat().st_size > most_bytes:
        raise SystemExit(f"{package} is over {most_bytes:,} bytes")
    return package
