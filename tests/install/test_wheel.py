"""The wheel of `make wheel`, in fresh virtual environments of the system's Python."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from harness.base.binaries import binaries_in, exported_symbols, newest_glibc, relative_library_folders
from harness.base.user import ROOT, SYSTEM_PATH, hidden, make_virtual_environment, run_hidden, system_tool
from harness.consumer.mixed_fleet import check_that_a_kill_loses_nothing
from harness.tables.items import create_table

NEIGHBOURS = ["pyarrow", "awscrt", "psycopg"]


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    (built,) = ROOT.glob(f"dist/tailrace-*_{os.uname().machine}.whl")
    return Path(shutil.copy(built, tmp_path_factory.mktemp("wheel")))


@pytest.fixture(scope="session")
def programs(wheel, tmp_path_factory):
    """Of an environment that has nothing but the wheel."""
    folder = make_virtual_environment(tmp_path_factory.mktemp("venv"))
    run_hidden(folder / "pip", "install", "--no-index", wheel)
    return folder


def from_the_readme(word, example, folder):
    """A copy of the example, which holds the README's block of Python that has that word."""
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(), re.DOTALL | re.MULTILINE)
    (block,) = (each for each in blocks if word in each)
    source = (ROOT / "examples/python" / example).read_text()
    assert [line for line in block.splitlines() if line not in source.splitlines()] == []
    return shutil.copy(ROOT / "examples/python" / example, folder)


@pytest.mark.parametrize("victim", ["Python", "C++"])
def test_the_readmes_workers_share_a_fleet_and_a_kill_loses_nothing(programs, top, tmp_path, victim):
    flags = [f"-I{top}/include", f"-L{top}/lib", f"-Wl,-rpath,{top}/lib", "-ltailrace", "-o", tmp_path / "shortest"]
    run_hidden(system_tool("g++"), "-std=c++20", top / "share/doc/tailrace/examples/shortest.cpp", *flags)
    workers = {
        "Python": hidden(programs / "python", from_the_readme("Consumer", "shortest.py", tmp_path)),
        "C++": hidden(tmp_path / "shortest"),
    }
    killed = workers.pop(victim)
    check_that_a_kill_loses_nothing(*workers.values(), killed, PATH=SYSTEM_PATH)


def test_the_readmes_table(aws, minio_url, programs, tmp_path):
    aws = aws.but(s3=minio_url)
    aws.client("s3").create_bucket(Bucket="big-orders")
    create_table(aws, "orders", {"id": {"S": "a"}})
    assert run_hidden(programs / "python", from_the_readme("Table", "table.py", tmp_path), aws=aws) == "whole\n"


def test_the_program_is_on_the_path(aws, name, programs):
    aws.put(aws.create_stream(name), b"hello")
    everything = ["consume", name, "--from", "oldest", "--until-caught-up"]
    assert run_hidden("tailrace", *everything, aws=aws, PATH=f"{programs}:{SYSTEM_PATH}") == "hello\n"
    version = run_hidden(programs / "python", "-c", "import tailrace; print(tailrace.__version__)")
    assert run_hidden(programs / "python", "-m", "tailrace", "--version").endswith(version)


def test_it_is_small_and_needs_nothing_beyond_its_tag(wheel, tmp_path):
    assert wheel.stat().st_size <= 15_000_000
    report = subprocess.check_output(["auditwheel", "show", wheel], text=True)
    assert int(re.search(r'platform tag:\s+"manylinux_2_(\d+)', report.replace("\n", " "))[1]) <= 28
    zipfile.ZipFile(wheel).extractall(tmp_path)
    assert newest_glibc(tmp_path) <= 28
    (metadata,) = tmp_path.glob("*.dist-info/METADATA")
    assert "Requires-Dist" not in metadata.read_text()
    assert (metadata.parent / "licenses/openssl").is_dir()
    for binary in binaries_in(tmp_path):
        assert relative_library_folders(binary) == [] and sys.prefix.encode() not in binary.read_bytes(), binary


def test_it_exports_only_its_entry_point_and_names_of_its_own(wheel, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path)
    assert exported_symbols(tmp_path / "tailrace/_native.abi3.so") == {"PyInit__native"}
    names = set().union(*map(exported_symbols, binaries_in(tmp_path / "tailrace.libs")))
    assert len(names) > 1000
    assert {name for name in names if not name.startswith("tailrace_sealed_")} == set()


def test_it_loads_beside_other_native_packages_in_either_order(aws, minio_url, name, wheel, tmp_path):
    aws, programs = aws.but(s3=minio_url), make_virtual_environment(tmp_path / "venv")
    others = ["pyarrow==27.0.0", "awscrt==0.38.3", "psycopg[binary]==3.3.11"]
    subprocess.run([programs / "pip", "install", "--quiet", "--no-compile", wheel, *others], check=True)
    aws.client("s3").create_bucket(Bucket=name)
    aws.put(aws.create_stream(name), b"hello")
    script = shutil.copy(Path(__file__).with_name("neighbours.py"), tmp_path)
    for order in (["tailrace", *NEIGHBOURS], [*NEIGHBOURS, "tailrace"]):
        for flags in ("RTLD_LOCAL", "RTLD_GLOBAL"):
            assert run_hidden(programs / "python", script, name, name, flags, *order, aws=aws).split() == order * 2


@pytest.mark.parametrize("flags", ["RTLD_LOCAL", "RTLD_GLOBAL"])
def test_it_loads_beside_an_extension_that_uses_the_archive(programs, top, tmp_path, flags):
    source = """#include <tailrace/settings.hpp>
        extern "C" int count() { return tailrace::describe_settings().size(); }"""
    (tmp_path / "mine.cpp").write_text(source)
    link = [f"-I{top}/include", f"-L{top}/lib", f"-Wl,-rpath,{top}/lib", "-ltailrace", "-o", tmp_path / "mine.so"]
    run_hidden(system_tool("g++"), "-std=c++20", "-shared", "-fPIC", tmp_path / "mine.cpp", *link)
    theirs = f"import ctypes, os; print(ctypes.CDLL('{tmp_path}/mine.so', os.{flags}).count())"
    ours = "import tailrace; print(len(tailrace._native.describe_settings()))"
    for first, second in ((theirs, ours), (ours, theirs)):
        counts = run_hidden(programs / "python", "-c", f"{first}; {second}").split()
        assert counts[0] == counts[1] != "0"


def test_mypy_checks_a_users_code_against_the_installed_types(programs, tmp_path):
    examples = shutil.copytree(ROOT / "examples/python", tmp_path / "examples")
    (examples / "wrong.py").write_text(
        "import tailrace\n"
        "consumer = tailrace.Consumer('orders', max_records='many')\n"
        "tailrace.Consumer('orders', max_record=1)\n"
        "next(iter(consumer))[0].data + ''\n"
    )
    mypy = ["mypy", "--strict", "--output=json", f"--python-executable={programs / 'python'}", "."]
    findings = subprocess.run(mypy, cwd=examples, text=True, capture_output=True).stdout.splitlines()
    errors = {(each["file"], each["line"]) for each in map(json.loads, findings) if each["severity"] == "error"}
    assert errors == {("wrong.py", 2), ("wrong.py", 3), ("wrong.py", 4)}


def test_pip_installs_from_a_git_url(aws, name, tmp_path):
    """The build fetches our toolchain, or finds it in the cache. What it installs runs without that."""
    programs = make_virtual_environment(tmp_path / "venv")
    path = os.pathsep.join(each for each in os.get_exec_path() if not each.startswith(sys.prefix))
    environment = {name: value for name, value in os.environ.items() if name != "TAILRACE_BUILD"} | {"PATH": path}
    install = [programs / "pip", "install", "--quiet", "--no-cache-dir", f"git+{ROOT.as_uri()}"]
    subprocess.run(install, cwd=tmp_path, env=environment, check=True)
    aws.put(aws.create_stream(name), b"hello")
    source = f"from tailrace import *; print(next(iter(Consumer({name!r}, start='oldest')))[0].data.decode())"
    assert run_hidden(programs / "python", "-c", source, aws=aws) == "hello\n"
    assert run_hidden(programs / "tailrace", "--version").startswith("tailrace")


def test_the_source_distribution_has_the_tracked_files(tmp_path):
    source = f"from package import backend; print(backend.build_sdist({str(tmp_path)!r}))"
    made = subprocess.check_output([system_tool("python3"), "-Bc", source], cwd=ROOT / "tools", text=True).strip()
    with tarfile.open(tmp_path / made) as tar:
        names = {name.partition("/")[2] for name in tar.getnames()}
    tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines()
    assert names == {*tracked, "PKG-INFO"}
