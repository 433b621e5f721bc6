"""No program of ours loads a library from the folder that it is run in."""

import subprocess

from harness.aws.environment import Aws
from harness.base.binaries import relative_library_folders
from harness.base.processes import BUILD, PROGRAM


def test_the_program_ignores_libraries_in_the_current_folder(tmp_path):
    for library in ("libcurl.so.4", "libm.so.6", "libc.so.6"):
        (tmp_path / library).write_text("x\n")
    result = subprocess.run([PROGRAM, "--version"], cwd=tmp_path, env=Aws().environment(), capture_output=True)
    assert result.returncode == 0, result.stderr
    assert relative_library_folders(PROGRAM) == []


def test_no_example_or_tool_looks_in_the_current_folder():
    binaries = [*PROGRAM.parent.iterdir(), *BUILD.glob("lib/*.so*"), *BUILD.glob("python/tailrace/*.so")]
    folders = {binary.name: relative_library_folders(binary) for binary in binaries}
    assert PROGRAM.name in folders
    assert {name: found for name, found in folders.items() if found} == {}
