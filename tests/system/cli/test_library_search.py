"""No program of ours loads a library from the folder that it is run in."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness.aws.environment import Aws
from harness.base.binaries import relative_library_folders
from harness.base.processes import BUILD, PROGRAM


@pytest.fixture(params=["built", "installed"])
def program(request, tmp_path):
    if request.param == "built":
        return PROGRAM
    cmake = Path(sys.prefix) / "bin/cmake"
    subprocess.run([cmake, "--install", BUILD, "--component", "program", "--prefix", tmp_path / "prefix"], check=True)
    return tmp_path / "prefix/bin/tailrace"


def test_the_program_ignores_libraries_in_the_current_folder(program, tmp_path):
    for library in ("libcurl.so.4", "libm.so.6", "libc.so.6"):
        (tmp_path / library).write_text("x\n")
    result = subprocess.run([program, "--version"], cwd=tmp_path, env=Aws().environment(), capture_output=True)
    assert result.returncode == 0, result.stderr
    assert relative_library_folders(program) == []


def test_no_example_or_tool_looks_in_the_current_folder():
    folders = {binary.name: relative_library_folders(binary) for binary in PROGRAM.parent.iterdir()}
    assert PROGRAM.name in folders
    assert {name: found for name, found in folders.items() if found} == {}
