"""The archive and the wheel for aarch64, under qemu. `make test-aarch64` builds them first."""

import os
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from harness.base.binaries import binaries_in, newest_glibc
from harness.base.processes import BUILD
from harness.base.user import ROOT, run_system_tests
from harness.consumer.mixed_fleet import check_that_a_kill_loses_nothing

TOOLCHAIN = Path(os.environ["TAILRACE_AARCH64"])
# Its glibc is 2.28, the oldest that we support.
QEMU = ["qemu-aarch64", "-L", TOOLCHAIN / "compiler/aarch64-conda-linux-gnu/sysroot"]


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    (archive,) = BUILD.glob("aarch64/tailrace-*-aarch64.tar.gz")
    with tarfile.open(archive) as tar:
        tar.extractall(folder := tmp_path_factory.mktemp("archive"), filter="data")
    return next(folder.iterdir())


@pytest.fixture(scope="module")
def site_packages(tmp_path_factory):
    (wheel,) = ROOT.glob("dist/tailrace-*_aarch64.whl")
    zipfile.ZipFile(wheel).extractall(folder := tmp_path_factory.mktemp("wheel"))
    return folder


def test_neither_needs_a_glibc_after_2_28(top, site_packages):
    assert max(newest_glibc(top), newest_glibc(site_packages)) <= 28


def test_neither_names_the_folder_of_the_toolchain(top, site_packages):
    binaries = binaries_in(top) + binaries_in(site_packages)
    assert binaries and [binary for binary in binaries if bytes(TOOLCHAIN) in binary.read_bytes()] == []


def test_the_wheel_and_the_program_share_a_fleet_and_a_kill_loses_nothing(top, site_packages):
    python = [*QEMU, TOOLCHAIN / "conda/bin/python", ROOT / "examples/python/shortest.py"]
    program = [*QEMU, top / "bin/tailrace", "consume", "orders", "--app", "billing"]
    check_that_a_kill_loses_nothing(python, program, PYTHONPATH=site_packages)


def test_a_program_links_with_the_archive(top, tmp_path):
    compiler, program = TOOLCHAIN / "compiler/bin/aarch64-conda-linux-gnu-g++", tmp_path / "program"
    flags = [f"-I{top}/include", f"-L{top}/lib", f"-Wl,-rpath,{top}/lib", f"-Wl,-rpath-link,{top}/lib/tailrace"]
    source = top / "share/doc/tailrace/examples/testing_a_handler.cpp"
    subprocess.run([compiler, "-std=c++20", "-pthread", source, *flags, "-ltailrace", "-o", program], check=True)
    # The emulated system has no C++ runtime for the program itself.
    subprocess.run([*QEMU, "-E", f"LD_LIBRARY_PATH={TOOLCHAIN}/conda/lib", program], check=True)


def test_what_rests_on_other_versions_of_libraries_than_on_x86_64(top, tmp_path):
    """Those evaluate endpoint rules, read fan-out's frames and S3's XML, and draw the status screen."""
    programs = {path.name: [*QEMU, path] for path in BUILD.glob("aarch64/bin/*")}
    programs["tailrace"] = [*QEMU, top / "bin/tailrace"]
    tests = ["aws/test_endpoints.py", "source/test_fan_out.py", "tables/test_buckets.py", "admin/test_status.py"]
    ran = run_system_tests(programs, tmp_path, "-n", "2", *(f"tests/system/{name}" for name in tests))
    assert {"tailrace", "print_endpoints"} <= ran
