"""The library in the archive, for those who have only the system's compilers."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.base.user import run_hidden, run_system_tests, system_tool

HERE = Path(__file__).parent
# The first is a worker of the fleet in test_wheel.py. The second needs Cassandra, so here it only fails to reach one.
RUN_APART = {"shortest", "land_in_keyspaces"}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_every_example_builds_and_passes_its_tests(aws, top, tmp_path, compiler):
    examples, build = top / "share/doc/tailrace/examples", tmp_path / "build"
    definitions = {"CMAKE_CXX_COMPILER": system_tool(compiler), "CMAKE_PREFIX_PATH": top}
    definitions["CMAKE_CXX_FLAGS"] = "-Wall -Werror"
    run_hidden(system_tool("cmake"), "-S", examples, "-B", build, *(f"-D{k}={v}" for k, v in definitions.items()))
    run_hidden("cmake", "--build", build, "-j", os.cpu_count())
    run_hidden(build / "example_testing_a_handler")
    run_hidden(build / "example_land_in_keyspaces", "cassandra://127.0.0.1:1/space/table", code=1)

    names = {path.stem for path in examples.glob("*.cpp")}
    programs = {f"example_{name}": [build / f"example_{name}"] for name in names} | {"tailrace": [top / "bin/tailrace"]}
    ran = run_system_tests(programs, tmp_path, "tests/system", "-k", "_example and not no_example")
    assert {name.removeprefix("example_") for name in ran} - {"tailrace"} == names - RUN_APART


@pytest.mark.parametrize("compiler", ["g++", "clang++", "g++ -static-libstdc++"])
def test_pkg_config_gives_a_program_with_one_cpp_runtime(top, tmp_path, compiler):
    source = shutil.copy(HERE / "one_runtime.cpp", tmp_path)
    flags = run_hidden(
        system_tool("pkg-config"), "--cflags", "--libs", "tailrace", PKG_CONFIG_PATH=top / "lib/pkgconfig"
    )
    name, *options = compiler.split()
    run_hidden(system_tool(name), "-std=c++20", *options, source, *shlex.split(flags), "-o", tmp_path / "program")
    lines = run_hidden(tmp_path / "program").splitlines()
    assert len(lines) == 4 and [line for line in lines if not line.endswith(": 1")] == []


@pytest.mark.parametrize(
    ("flag", "message"),
    [("-D_GLIBCXX_USE_CXX11_ABI=0", "default ABI"), ("-D_GLIBCXX_DEBUG", "default ABI"), ("-std=c++17", "need C++20")],
)
def test_flags_that_would_make_a_program_crash_are_refused(top, flag, message):
    header = top / "include/tailrace/consumer.hpp"
    command = [system_tool("g++"), "-std=c++20", flag, f"-I{top}/include", "-E", "-o", os.devnull, header]
    assert message in subprocess.run(command, text=True, capture_output=True).stderr


def test_loading_it_first_does_not_break_another_cpp_library(top, tmp_path):
    source = """#include <sstream>
        extern "C" int digits() { std::ostringstream text; text << 42; return text.str().size(); }"""
    (tmp_path / "other.cpp").write_text(source)
    run_hidden(system_tool("g++"), "-shared", "-fPIC", tmp_path / "other.cpp", "-o", tmp_path / "other.so")
    host = f"from ctypes import CDLL; CDLL('{top}/lib/libtailrace.so'); print(CDLL('{tmp_path}/other.so').digits())"
    assert run_hidden(system_tool("python3"), "-c", host) == "2\n"


def test_a_program_can_link_its_own_aws_sdk(aws, minio_url, name, top, tmp_path):
    """That SDK needs a newer compiler than the system's."""
    aws, sdk = aws.but(s3=minio_url), Path(os.environ["TAILRACE_AWS_SDK"])
    aws.client("s3").create_bucket(Bucket=name)
    aws.put(aws.create_stream(name), b"hello", key="greeting")
    folders = [
        f"-I{top}/include",
        f"-I{sdk}/include",
        f"-L{top}/lib",
        f"-L{sdk}/lib",
        f"-Wl,-rpath,{top}/lib:{sdk}/lib",
    ]
    subprocess.run(["g++", "-std=c++20", *folders, "-c", HERE / "aws_sdk/beside_the_sdk.cc"], cwd=tmp_path, check=True)

    libraries = ["-ltailrace", "-laws-cpp-sdk-s3", "-laws-cpp-sdk-core", "-laws-crt-cpp"]
    for order in (libraries, libraries[::-1]):
        subprocess.run(["g++", "-pthread", *folders, "beside_the_sdk.o", *order], cwd=tmp_path, check=True)
        assert run_hidden(tmp_path / "a.out", name, name, minio_url, aws=aws) == "1\n"
        assert aws.client("s3").get_object(Bucket=name, Key="greeting")["Body"].read() == b"hello"
        aws.client("s3").delete_object(Bucket=name, Key="greeting")
