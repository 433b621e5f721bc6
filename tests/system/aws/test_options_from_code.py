"""Credentials and endpoints that a program gives in AwsOptions."""

import hashlib
import json
import socketserver
from types import SimpleNamespace

import pytest

from harness.aws.environment import NOWHERE, SERVICES, Aws
from harness.aws.issuers import ROLE, Issuers, form, in_minutes, signer
from harness.aws.proxy import InBackground, Proxy, Reply, refuse
from harness.base.processes import BUILD, Process
from harness.base.waiting import wait_for
from harness.tables.items import create_table
from harness.tables.keyspaces import AUTH_RESPONSE, ERROR, HEADER, Keyspaces, error, frames, short_text

AUTHENTICATE = 0x03
SECRET = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"
# No keys, profile or region. The endpoints that remain lead nowhere, so each call that arrives went by the options.
BARE = Aws().environment(
    **dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "AWS_DEFAULT_REGION"])
)


@pytest.fixture
def start(tailrace):
    def start(use, name, env=None, **options):
        command = [BUILD / "bin/use_aws_options", use, name, *(f"{key}={value}" for key, value in options.items())]
        return tailrace.adopt(Process(use, command, BARE | (env or {})))

    return start


@pytest.fixture
def issuers():
    with Issuers() as server:
        yield server


@pytest.fixture
def stream(aws, name):
    aws.put(aws.create_stream(name), b"hello")
    return name


class Orders:
    """The file that tells the callback what to do."""

    def __init__(self, path):
        self.path = path

    def write(self, text):
        self.path.with_suffix(".new").write_text(text)
        return self.path.with_suffix(".new").replace(self.path)


@pytest.fixture
def orders(tmp_path):
    return Orders(tmp_path / "orders")


@pytest.fixture(params=["keys", "callback"])
def give(request, orders):
    """Makes the options that give these keys, in each of the two ways."""
    return lambda *keys: {request.param: ",".join(keys) if request.param == "keys" else orders.write(",".join(keys))}


def signers(*proxies):
    return {signer(call) for proxy in proxies for call in proxy.calls[:]}


def test_a_consumer_sends_each_service_its_own_calls_with_the_keys(start, network, stream, give):
    others = {"AWS_ACCESS_KEY_ID": "environment", "AWS_SECRET_ACCESS_KEY": "s"}
    with Proxy(lambda call: Reply.of({})) as cloudwatch:
        urls = {"kinesis": network.kinesis.url, "dynamodb": network.dynamodb.url, "cloudwatch": cloudwatch.url}
        consumer = start("consume", stream, others, endpoint_url=NOWHERE, **urls, **give("mine", SECRET, "token"))
        assert consumer.wait() == 0
    assert b"hello" in consumer.output
    assert [signers(proxy) for proxy in (network.kinesis, network.dynamodb, cloudwatch)] == [{"mine"}] * 3
    assert {call.headers["x-amz-security-token"] for call in network.kinesis.calls} == {"token"}
    assert SECRET not in consumer.log


@pytest.mark.parametrize("use", ["store", "dynamodb-sink"])
def test_a_server_that_verifies_signatures_takes_the_item(start, signed_moto, name, give, use):
    create_table(signed_moto, name, {"id": {"S": "a"}})
    signed_moto.client("s3").create_bucket(Bucket=name)
    urls = {service: getattr(signed_moto, service) for service in SERVICES}
    assert start(use, name, **urls, **give(signed_moto.access_key, signed_moto.secret_key)).wait() == 0
    assert "Item" in signed_moto.client("dynamodb").get_item(TableName=name, Key={"id": {"S": "a"}})
    assert signed_moto.client("s3").list_objects_v2(Bucket=name)["KeyCount"] == (1 if use == "store" else 0)


class AsksToSignIn(InBackground, socketserver.ThreadingTCPServer):
    """All of Cassandra that is needed behind the Keyspaces proxy, which passes on only a verified sign-in."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)

    def finish_request(self, request, _):
        for (_, _, stream, opcode), _ in frames(request):
            signed_in = opcode == AUTH_RESPONSE
            body = error(0x0100, "the signature was good") if signed_in else short_text("PasswordAuthenticator")
            request.sendall(HEADER.pack(0x84, 0, stream, ERROR if signed_in else AUTHENTICATE, len(body)) + body)


@pytest.mark.parametrize(("secret", "answer"), [(Aws.secret_key, "signature was good"), (SECRET, "Invalid signature")])
def test_keyspaces_gets_a_signature_from_the_keys(start, give, secret, answer):
    with AsksToSignIn() as server, Keyspaces(SimpleNamespace(port=server.server_address[1])) as proxy:
        sink = start("keyspaces-sink", f"keyspaces://127.0.0.1:{proxy.port}/k/t", **give(Aws.access_key, secret))
        assert sink.wait() == 1
    assert answer in sink.log


def test_a_role_is_assumed_with_the_keys(start, network, issuers, stream, give):
    role = {"role": f"{ROLE}reader", "session_name": "billing", "external_id": "a&b", "duration": 900}
    consumer = start("follow", stream, kinesis=network.kinesis.url, sts=issuers.url, **role, **give("base", "s"))
    wait_for("the record", lambda: b"hello" in consumer.output)
    (call,) = issuers.calls
    assert signer(call) == "base"
    wanted = {"RoleArn": f"{ROLE}reader", "RoleSessionName": "billing", "ExternalId": "a&b", "DurationSeconds": "900"}
    assert form(call).items() >= wanted.items()
    assert signers(network.kinesis) == {"reader"}


def test_a_role_is_assumed_over_the_profiles_own_at_the_options_endpoints(start, network, issuers, stream, tmp_path):
    url = "https://example.awsapps.com/start"
    (tmp_path / "config").write_text(
        f"[profile work]\nrole_arn = {ROLE}work\nsource_profile = sso\n"
        f"[profile sso]\nsso_start_url = {url}\nsso_region = us-east-1\nsso_account_id = 1\nsso_role_name = staff\n"
    )
    (cache := tmp_path / ".aws/sso/cache").mkdir(parents=True)
    token = json.dumps({"accessToken": "token", "expiresAt": in_minutes(60)})
    (cache / f"{hashlib.sha1(url.encode()).hexdigest()}.json").write_text(token)
    env = {"HOME": str(tmp_path), "AWS_CONFIG_FILE": str(tmp_path / "config")}
    urls = {"kinesis": network.kinesis.url, "sts": issuers.url, "sso": issuers.url}
    consumer = start("follow", stream, env, profile="work", role=f"{ROLE}reader", **urls)
    wait_for("the record", lambda: b"hello" in consumer.output)
    assert [signer(call) for call in issuers.calls] == [None, "staff-by-token", "work"]
    assert signers(network.kinesis) == {"reader"}


def test_a_callback_is_asked_before_expiry_and_holds_nothing_up(aws, start, network, stream, orders):
    consumer = start("follow", stream, kinesis=network.kinesis.url, callback=orders.write("first,s,t,22"))
    wait_for("the record", lambda: b"hello" in consumer.output)
    orders.write("hang")
    wait_for("a refresh", lambda: b"callback: hang" in consumer.output)
    called = [time for time, line in consumer.lines[:] if line.startswith(b"callback")]
    assert called[-1] - called[0] < 21
    aws.put(stream, b"meanwhile")
    wait_for("a record while the callback hangs", lambda: b"meanwhile" in consumer.output)
    assert signers(network.kinesis) == {"first"}
    orders.write("second,s")
    wait_for("the new keys", lambda: "second" in signers(network.kinesis))


def test_a_callback_that_fails_later_is_a_warning_without_the_secret(start, network, stream, orders):
    secret = "short-and-lower-case"
    consumer = start("follow", stream, kinesis=network.kinesis.url, callback=orders.write(f"first,{secret}"))
    wait_for("the record", lambda: b"hello" in consumer.output)
    orders.write(f"throw because {secret} is revoked")
    network.kinesis.inject(
        lambda call, forward: refuse("ExpiredToken")(call, forward) if signer(call) == "first" else forward(call)
    )
    wait_for("the warning", lambda: "credentials_callback failed: throw because (hidden) is revoked" in consumer.log)
    orders.write("second,s")
    wait_for("the new keys", lambda: "second" in signers(network.kinesis))
    assert secret not in consumer.log


def test_a_consumer_that_is_starting_waits_for_a_callback_that_is_unavailable(start, aws, stream, orders):
    consumer = start("follow", stream, kinesis=aws.kinesis, callback=orders.write("throw unavailable for now"))
    wait_for("a second call", lambda: consumer.output.count(b"callback: throw") >= 2)
    orders.write("key,s")
    wait_for("the record", lambda: b"hello" in consumer.output)


@pytest.mark.parametrize(
    ("order", "complaint"),
    [
        (f"throw cannot parse {SECRET} here", "credentials_callback failed: throw cannot parse (hidden) here"),
        ("throw int", "credentials_callback failed: it threw something that is not a std::exception"),
        ("key,", "credentials_callback have no secret_key"),
        (f"key,{SECRET}\n", "credentials_callback have a space, a line break"),
    ],
)
@pytest.mark.parametrize("use", ["follow", "store"])
def test_a_callback_that_gives_no_keys_is_an_error(start, network, orders, use, order, complaint):
    process = start(use, "name", endpoint_url=network.kinesis.url, callback=orders.write(order))
    assert process.wait() == 1
    assert process.log.splitlines()[-1].startswith("no_credentials: ")
    assert complaint in process.log
    assert SECRET not in process.log
    assert network.kinesis.calls == []


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"keys": "key,s", "callback": "unused"}, "has both credentials and a credentials_callback"),
        ({"keys": f",{SECRET}"}, "AwsOptions::credentials have no access_key"),
        ({"keys": f"key,{SECRET}\r\n"}, "a line break"),
        ({"keys": "key,s", "role": SECRET}, "does not have the ARN of a role"),
        ({"keys": "key,s", "role": f"{ROLE}a", "duration": 899}, "from 15 minutes to 12 hours"),
        ({"keys": "key,s", "role": f"{ROLE}a", "duration": 43201}, "from 15 minutes to 12 hours"),
        ({"keys": "key,s", "s3": "127.0.0.1:1"}, "the endpoint '127.0.0.1:1' is not a URL"),
    ],
)
@pytest.mark.parametrize("use", ["consume", "store", "dynamodb-sink"])
def test_options_that_cannot_be_right_are_refused(start, use, options, complaint):
    process = start(use, "name", **options)
    assert process.wait() == 1
    assert process.log.startswith("invalid_argument: ")
    assert complaint in process.log
    assert SECRET not in process.log


def test_keyspaces_refuses_contradictory_options(start):
    with AsksToSignIn() as server, Keyspaces(SimpleNamespace(port=server.server_address[1])) as proxy:
        sink = start("keyspaces-sink", f"keyspaces://127.0.0.1:{proxy.port}/k/t", keys="key,s", callback="unused")
        assert sink.wait() == 1
    assert sink.log.splitlines()[-1].startswith("invalid_argument: ")
    assert "has both credentials and a credentials_callback" in sink.log


def test_the_example_reads_as_the_role(tailrace, network, issuers, stream, tmp_path):
    (tmp_path / "keys").write_text("base secret\n")
    arguments = [stream, tmp_path / "keys", f"{ROLE}reader", network.kinesis.url, issuers.url]
    example = tailrace.adopt(Process("example", [BUILD / "bin/example_credentials_from_code", *arguments], BARE))
    assert example.wait() == 0
    assert example.output == [b"hello"]
    assert (signers(issuers), signers(network.kinesis)) == ({"base"}, {"reader"})
