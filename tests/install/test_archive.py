"""The archive of `make package`, unpacked somewhere else."""

import re
import ssl
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import trustme

from harness.aws.proxy import Proxy, Reply
from harness.base.binaries import relative_library_folders
from harness.base.processes import BUILD

SYSTEM_CERTIFICATES = ("/etc/ssl/", "/etc/pki/")


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    (archive,) = BUILD.glob("tailrace-*.tar.gz")
    folder = tmp_path_factory.mktemp("some place")
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    return next(folder.iterdir())


@pytest.fixture
def run(top, tmp_path):
    """Runs with only AWS_ variables. Returns the result, and a trace of its files and connections."""

    def traced(aws, *arguments, stdin=b"", **variables):
        environment = {name: value for name, value in aws.environment(**variables).items() if name.startswith("AWS_")}
        strace = [
            Path(sys.prefix) / "bin/strace",
            "--follow-forks",
            "--trace=%file,connect",
            "--output",
            tmp_path / "trace",
        ]
        command = [*strace, top / "bin/tailrace", *arguments]
        result = subprocess.run(command, env=environment, input=stdin, capture_output=True, timeout=90)
        return result, (tmp_path / "trace").read_text()

    return traced


def test_it_does_the_main_job_with_no_library_from_the_build_environment(aws, run, name):
    assert run(aws, "produce", name, "--create", "2", stdin=b"hello\n")[0].returncode == 0
    result, trace = run(aws, "consume", name, "--app", name, "--from", "oldest", "--until-caught-up")
    assert (result.returncode, result.stdout) == (0, b"hello\n"), result.stderr
    libraries = re.findall(r'"(/[^"]*\.so[^"]*)"', trace)
    assert any("libcurl" in path for path in libraries)
    assert [path for path in libraries if path.startswith(sys.prefix)] == []


@pytest.mark.parametrize("behind_tls", ["kinesis", "credentials"])
def test_it_verifies_tls_with_the_systems_certificates(aws, run, name, tmp_path, behind_tls):
    """A container's credentials are fetched outside the event loop, so they are checked apart."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    aws.put(aws.create_stream(name), b"hello")
    keys = {"AccessKeyId": "a", "SecretAccessKey": "s", "Token": "t", "Expiration": "2100-01-01T00:00:00Z"}
    everything = ("consume", name, "--from", "oldest", "--until-caught-up")
    with Proxy(aws.kinesis if behind_tls == "kinesis" else lambda call: Reply.of(keys), tls=context) as server:
        variables = {"AWS_ENDPOINT_URL_KINESIS": server.url}
        if behind_tls == "credentials":
            variables = {"AWS_ACCESS_KEY_ID": None, "AWS_CONTAINER_CREDENTIALS_FULL_URI": server.url}
        refused, trace = run(aws, *everything, **variables)
        assert (refused.returncode, server.calls) == (1, [])
        trusted, _ = run(aws, *everything, **variables, AWS_CA_BUNDLE=tmp_path / "authority.pem")
    assert trusted.stdout == b"hello\n"
    # libcurl reads its authorities once it has connected.
    bundles = re.findall(r'"(/[^"]*\.(?:crt|pem))"', trace.partition(f"htons({server.server_port})")[2])
    assert bundles and all(path.startswith(SYSTEM_CERTIFICATES) for path in bundles)


def test_it_needs_no_glibc_after_2_28(top):
    symbols = subprocess.check_output(["objdump", "-T", top / "bin/tailrace", *(top / "lib").iterdir()], text=True)
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", symbols))) <= 28


def test_nothing_in_it_looks_for_libraries_in_the_current_folder(top):
    for binary in (top / "bin/tailrace", *(top / "lib").iterdir()):
        assert relative_library_folders(binary) == [], binary


def test_each_library_has_its_licence(top):
    packages = [line.split()[0] for line in (top / "share/licenses/THIRD-PARTY").read_text().splitlines()]
    assert {"libcurl", "openssl", "simdjson", "libstdcxx"} <= set(packages)
    assert all(any((top / "share/licenses" / package).iterdir()) for package in packages)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("cons", ["consume", "consumers"]),
        ("migrate rol", ["rollback", "roll-forward"]),
        ("consume s --fa", ["--fan-out"]),
        ("produce s ", []),
    ],
)
def test_bash_completes(top, typed, offered):
    script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _tailrace tailrace "${COMP_WORDS[-1]}"; echo "${COMPREPLY[@]}" """
    words = ["tailrace", *typed.split(" ")]
    completions = top / "share/bash-completion/completions/tailrace"
    assert subprocess.check_output(["bash", "-c", script, "-", completions, *words], text=True).split() == offered
