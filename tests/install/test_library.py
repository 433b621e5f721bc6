"""The library, as a CMake project gets it that uses our toolchain."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.base.binaries import relative_library_folders
from harness.base.processes import BUILD, Process

ROOT = Path(__file__).parents[2]


def run(*command):
    # So that the compiler cache knows the same files again in another temporary folder.
    subprocess.run([str(word) for word in command], check=True, env=os.environ | {"CCACHE_BASEDIR": "/"})


@pytest.fixture
def build_and_use(aws, tailrace, name, tmp_path):
    def build(prefixes, *definitions):
        folder = tmp_path / "user"
        (folder / "examples").mkdir(parents=True)
        for file in ("arguments.hpp", "automatic.cpp", "land_in_dynamodb.cpp", "testing_a_handler.cpp"):
            shutil.copy(ROOT / "examples" / file, folder / "examples")
        (folder / "CMakeLists.txt").write_bytes((ROOT / "tests/install/project/CMakeLists.txt").read_bytes())
        places = [f"-DCMAKE_PREFIX_PATH={';'.join(map(str, prefixes))}", f"-DEXAMPLES={folder / 'examples'}"]
        run(
            "cmake",
            "-G",
            "Ninja",
            "-S",
            folder,
            "-B",
            folder / "build",
            "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache",
            "-DCMAKE_CXX_SCAN_FOR_MODULES=OFF",
            *places,
            *definitions,
        )
        run("cmake", "--build", folder / "build", "-j", os.cpu_count())
        run(folder / "build/testing_a_handler")
        run("cmake", "--install", folder / "build", "--component", "user", "--prefix", folder / "installed")
        for program in ("build/automatic", "installed/bin/automatic"):
            assert relative_library_folders(folder / program) == []
        aws.put(aws.create_stream(name), b"hello")
        consumer = tailrace.adopt(Process("user", [folder / "installed/bin/automatic", name, name], aws.environment()))
        assert (consumer.wait(), consumer.output) == (0, [b"hello"])
        return folder / "build"

    return build


def test_find_package_after_make_install(build_and_use, tmp_path):
    for _ in range(2):  # The second is an upgrade.
        variables = [f"PYTHONPATH={ROOT / 'tools'}", f"DESTDIR={tmp_path / 'staged'}"]
        run("env", *variables, "python", "-m", "package", BUILD, "install", tmp_path / "prefix")
    prefix = Path(f"{tmp_path}/staged{tmp_path}/prefix").rename(tmp_path / "moved")
    assert not (tmp_path / "prefix").exists()
    build_and_use([prefix, sys.prefix])
    run(prefix / "bin/tailrace", "--version")


def test_fetch_content(build_and_use):
    commit = subprocess.check_output(["git", "-C", ROOT, "rev-parse", "HEAD"], text=True).strip()
    build = build_and_use([sys.prefix], f"-DTAILRACE_GIT={ROOT.as_uri()}", f"-DTAILRACE_TAG={commit}")
    assert not (build / "_deps/tailrace-build/tests").exists()


@pytest.mark.parametrize("header", sorted((ROOT / "include/tailrace").glob("*.hpp")), ids=lambda path: path.name)
def test_a_public_header_compiles_alone_as_cpp20(header):
    flags = ["-std=c++20", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only", f"-I{ROOT / 'include'}"]
    source = f"#include <tailrace/{header.name}>\n"
    result = subprocess.run(["g++", *flags, "-H", "-xc++", "-"], input=source, text=True, capture_output=True)
    assert result.returncode == 0, result.stderr
    assert header.name == "requirements.hpp" or "requirements.hpp" in result.stderr
    assert f"{sys.prefix}/include/" not in result.stderr.replace("/bin/../", "/"), "it includes a third party's header"
