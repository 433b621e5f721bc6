"""Runs every linter on the checkout, or on the files and folders named.

clang-tidy is slow, so a file that passed is not checked again until it, or a header of ours that it includes, changes.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'^#include ["<](.+)[">]', re.MULTILINE)
# Parsing these is half of clang-tidy's time, so they are precompiled.
COMMON_HEADERS = [
    "algorithm",
    "chrono",
    "coroutine",
    "expected",
    "functional",
    "map",
    "memory",
    "ranges",
    "fmt/format.h",
]
TEST_HEADERS = [*COMMON_HEADERS, "gmock/gmock.h"]


def tracked(paths: list[str], *suffixes: str) -> list[str]:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "--", *paths]
    names = subprocess.check_output(listing, text=True).splitlines()
    return [name for name in names if name.endswith(suffixes) and Path(name).exists()]


@functools.cache
def direct_includes(source: Path) -> list[Path]:
    folders = [source.parent, ROOT / "src", ROOT / "include", ROOT / "tests"]
    names = INCLUDE.findall(source.read_text())
    return [folder / name for name in names for folder in folders if (folder / name).is_file()]


def files_of(source: Path) -> list[Path]:
    inputs, unvisited = {source}, [source]
    while unvisited:
        found = set(direct_includes(unvisited.pop())) - inputs
        inputs |= found
        unvisited += found
    return sorted(inputs)


def precompile(headers: list[str], path: Path) -> list[str]:
    """Returns the flags that use the result."""
    path.write_text("".join(f"#include <{name}>\n" for name in headers))
    flags = ["-std=c++23", "-O0", "-fPIC", "-pthread", "-DFMT_SHARED"]
    subprocess.run(["clang++", *flags, "-fpch-instantiate-templates", "-c", path, "-o", f"{path}.pch"], check=True)
    return [*flags, "-include-pch", f"{path}.pch"]


def tidy(name: str, build: Path, passed: Path, common: list[str], for_tests: list[str]) -> bool:
    text = b"\0".join(path.read_bytes() for path in [*files_of(ROOT / name), ROOT / ".clang-tidy"])
    stamp = passed / hashlib.sha256(text).hexdigest()
    if stamp.exists():
        return True
    flags = for_tests if b"<gmock/" in text or b"<gtest/" in text else common
    # The examples are C++20. The compiler has already given its warnings, under flags that Clang does not all know.
    flags = ["-w"] if name.startswith("examples/") else ["-w", *flags]
    command = ["clang-tidy", "--quiet", "-p", str(build), *(f"--extra-arg={flag}" for flag in flags), name]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def tidy_all(sources: list[str], build: Path, passed: Path, jobs: int) -> bool:
    compiled = {entry["file"] for entry in json.loads((build / "compile_commands.json").read_text())}
    unbuilt = [name for name in sources if str(ROOT / name) not in compiled]
    for name in unbuilt:
        print(f"{name}: no target compiles this file")
    passed /= hashlib.sha256(subprocess.check_output(["clang-tidy", "--version"])).hexdigest()[:16]
    passed.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(jobs) as pool:
        flags = list(pool.map(precompile, [COMMON_HEADERS, TEST_HEADERS], [build / "common.hpp", build / "tests.hpp"]))
        results = list(pool.map(lambda name: tidy(name, build, passed, *flags), sources))
    return all(results) and not unbuilt


def passes(command: list[str], files: list[str]) -> bool:
    return not files or subprocess.run(command + files).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("paths", nargs="*")
    args = parser.parse_args()
    os.chdir(ROOT)

    python = tracked(args.paths, ".py", ".pyi")
    results = {
        "clang-format": passes(["clang-format", "--dry-run", "--Werror"], tracked(args.paths, ".cpp", ".hpp")),
        "ruff check": passes(["ruff", "check", "--quiet"], python),
        "ruff format": passes(["ruff", "format", "--quiet", "--check"], python),
        "mypy": passes(["mypy", "--no-error-summary"], [name for name in python if not name.startswith("tests/")]),
        "clang-tidy": tidy_all(tracked(args.paths, ".cpp"), args.build.resolve(), args.cache / "tidy", args.jobs),
    }
    failed = [name for name, ok in results.items() if not ok]
    print("lint failed: " + ", ".join(failed) if failed else "lint passed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
