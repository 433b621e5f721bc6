"""Signing, TLS, proxies and connections."""

import dataclasses
import re
import ssl
import subprocess

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from harness.aws.environment import NOWHERE, REGION
from harness.aws.proxy import Proxy, lose_reply
from harness.aws.servers import PROGRAMS
from harness.base.waiting import wait_for

EVERYTHING = ("--from", "oldest", "--until-caught-up")


@pytest.fixture
def stream(aws, name):
    aws.put(aws.create_stream(name), b"hello")
    return name


def self_signed(folder, subject):
    """Returns a server's TLS context and the file that makes a client trust it."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1", "-subj", "/CN=test"]
    files = ["-addext", f"subjectAltName={subject}", "-out", certificate, "-keyout", key]
    subprocess.run([PROGRAMS / "openssl", *request, *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, certificate


def test_a_server_that_verifies_signatures_accepts_ours(tailrace, signed_moto, name):
    tailrace.run("produce", name, "--create", 1, stdin="sïgned\n".encode(), aws=signed_moto)
    assert tailrace.run("consume", name, "--app", name, *EVERYTHING, aws=signed_moto).stdout == "sïgned\n".encode()


@pytest.mark.parametrize(("path", "token"), [("", None), ("", "a/b+c=="), ("/prefix", "a/b+c==")])
def test_botocore_gives_each_call_the_same_signature(aws, tailrace, stream, path, token):
    with Proxy(aws.kinesis) as proxy:
        proxy.inject(lambda call, forward: forward(dataclasses.replace(call, path="/")))
        tailrace.run(
            "consume", stream, *EVERYTHING, aws=aws.but(kinesis=proxy.url + path), env={"AWS_SESSION_TOKEN": token}
        )
    assert "GetRecords" in proxy.operations()
    for call in proxy.calls:
        names = re.search("SignedHeaders=([^,]+)", call.headers["authorization"])[1].split(";")
        assert {"content-type", "host", "x-amz-date", "x-amz-target"} <= set(names)
        assert ("x-amz-security-token" in names) == bool(token)
        request = AWSRequest("POST", proxy.url + call.path, {name: call.headers[name] for name in names}, call.body)
        request.context["timestamp"] = call.headers["x-amz-date"]
        signer = SigV4Auth(Credentials(aws.access_key, aws.secret_key), "kinesis", REGION)
        signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
        assert call.headers["authorization"].endswith(f"Signature={signature}")


def test_a_wrong_secret_is_refused_and_stays_out_of_the_log(tailrace, signed_moto, name):
    wrong = signed_moto.but(secret_key="not-the-secret")
    log = tailrace.run("consume", name, "--set", "logLevel=debug", aws=wrong, code=1).stderr
    assert "signature" in log.lower()
    assert "not-the-secret" not in log


def test_a_profile_gives_the_keys_and_the_region(tailrace, signed_moto, name, tmp_path):
    signed_moto.put(signed_moto.create_stream(name), b"hello")
    (tmp_path / "config").write_text("[profile work]\nregion = us-east-1\n")
    (tmp_path / "credentials").write_text(
        f"[work]\naws_access_key_id = {signed_moto.access_key}\naws_secret_access_key = {signed_moto.secret_key}\n"
    )
    env = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "AWS_DEFAULT_REGION"])
    env |= {"AWS_CONFIG_FILE": tmp_path / "config", "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "credentials"}
    result = tailrace.run("consume", name, "--profile", "work", *EVERYTHING, aws=signed_moto, env=env)
    assert result.stdout == b"hello\n"


def test_the_endpoint_flag_wins_over_the_variables(aws, tailrace, stream):
    result = tailrace.run("consume", stream, "--endpoint-url", aws.kinesis, *EVERYTHING, aws=aws.but(kinesis=NOWHERE))
    assert result.stdout == b"hello\n"


def test_a_certificate_is_trusted_only_through_the_bundle(aws, tailrace, stream, tmp_path):
    context, certificate = self_signed(tmp_path, "IP:127.0.0.1")
    with Proxy(aws.kinesis, tls=context) as server:
        secure = aws.but(kinesis=server.url)
        assert "certificate" in tailrace.run("consume", stream, *EVERYTHING, aws=secure, code=1).stderr
        assert server.calls == []
        trusting = tailrace.run("consume", stream, *EVERYTHING, aws=secure, env={"AWS_CA_BUNDLE": certificate})
    assert trusting.stdout == b"hello\n"


def test_a_trusted_certificate_for_another_host_is_refused(aws, tailrace, stream, tmp_path):
    context, certificate = self_signed(tmp_path, "DNS:other.invalid")
    with Proxy(aws.kinesis, tls=context) as server:
        secure = aws.but(kinesis=server.url)
        result = tailrace.run("consume", stream, *EVERYTHING, aws=secure, env={"AWS_CA_BUNDLE": certificate}, code=1)
    assert "certificate" in result.stderr
    assert server.calls == []


def test_calls_go_through_the_proxy_in_the_environment(aws, tailrace, network, stream):
    env = {"http_proxy": network.kinesis.url}
    assert tailrace.run("consume", stream, *EVERYTHING, aws=aws.but(kinesis=NOWHERE), env=env).stdout == b"hello\n"


def test_connections_are_used_again(tailrace, network, stream):
    tailrace.start("consume", stream, "--set", "idleTimeBetweenReadsInMillis=200", aws=network.aws)
    wait_for("ten calls", lambda: len(network.kinesis.calls) >= 10)
    assert len({call.client for call in network.kinesis.calls[:10]}) <= 2


def test_a_reply_lost_on_a_used_connection_is_not_hidden_by_a_silent_repeat(tailrace, network, stream):
    network.kinesis.inject(lose_reply, "GetRecords", times=1)
    result = tailrace.run("consume", stream, *EVERYTHING, aws=network.aws)
    assert result.stdout == b"hello\n"
    assert "the connection closed before the reply" in result.stderr
