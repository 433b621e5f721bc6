"""The archive of `make package`, unpacked somewhere else."""

import re
import ssl
import subprocess
import sys
from pathlib import Path

import pytest
import trustme

from harness.aws.proxy import Proxy, Reply
from harness.base.binaries import binaries_in, exported_symbols, newest_glibc, relative_library_folders

SYSTEM_CERTIFICATES = ("/etc/ssl/", "/etc/pki/")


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


def test_it_does_the_main_job_with_no_library_from_the_build_environment(aws, run, name, top):
    assert run(aws, "produce", name, "--create", "2", stdin=b"hello\n")[0].returncode == 0
    result, trace = run(aws, "consume", name, "--app", name, "--from", "oldest", "--until-caught-up")
    assert (result.returncode, result.stdout) == (0, b"hello\n"), result.stderr
    libraries = re.findall(r'"(/[^"]*\.so[^"]*)"', trace)
    assert any("libtailrace-curl" in path for path in libraries)
    assert [path for path in libraries if path.startswith(sys.prefix)] == []
    loaded = re.findall(r"=> (/.*) \(0x", subprocess.check_output(["ldd", top / "bin/tailrace"], text=True))
    of_the_system = {Path(path).name.partition(".")[0] for path in loaded if not path.startswith(str(top))}
    assert of_the_system <= {"libc", "libdl", "libm", "libpthread", "libresolv", "librt", "libutil"}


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
    assert newest_glibc(top) <= 28


def test_nothing_in_it_looks_in_the_current_folder_or_where_it_was_built(top):
    for binary in binaries_in(top):
        assert relative_library_folders(binary) == [], binary
        assert sys.prefix.encode() not in binary.read_bytes(), binary


def test_it_exports_only_names_of_its_own_and_of_the_cpp_runtime(top):
    runtime = {top / "lib/tailrace/libtailrace-stdc++.so.6", top / "lib/tailrace/libgcc_s.so.1"}
    standard = set().union(*map(exported_symbols, runtime))
    libraries = set(binaries_in(top / "lib")) - runtime
    assert len(libraries) > 10
    for library in libraries:
        assert library.name.startswith("libtailrace")
        others = exported_symbols(library) - standard
        assert {name for name in others if not re.match(r"tailrace_|_Z(T.)?N[KO]?8tailrace", name)} == set(), library


def test_each_library_has_its_licence(top):
    licences = top / "share/licenses/tailrace"
    packages = [line.split()[0] for line in (licences / "THIRD-PARTY").read_text().splitlines()]
    assert {"libcurl", "openssl", "simdjson", "libstdcxx"} <= set(packages)
    for package in set(packages) - {"asio", "libgcc"}:  # Boost's licence need not go with binaries. GCC's is there.
        texts = " ".join(" ".join(text.read_text(errors="replace").split()) for text in (licences / package).iterdir())
        assert re.search("without (any )?warrant|as.is|no warranty", texts, re.IGNORECASE), package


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
