"""Whose keys sign the daemon's requests. STS and the container's endpoint are stand-ins on loopback."""

import datetime
import re
from urllib.parse import parse_qsl

import pytest

from harness.aws.environment import Aws
from harness.aws.proxy import Proxy, Reply, refuse
from harness.base.waiting import wait_for
from harness.consumer.multilang import Scripted

ROLE = "arn:aws:iam::123456789012:role/"


def form(call):
    return dict(parse_qsl(call.body.decode()))


def signers(proxy):
    found = (re.search(r"Credential=([^/]+)/", call.headers.get("authorization", "")) for call in proxy.calls[:])
    return {match and match[1] for match in found}


def in_minutes(minutes):
    return f"{datetime.datetime.now(datetime.UTC) + datetime.timedelta(minutes=minutes):%Y-%m-%dT%H:%M:%SZ}"


@pytest.fixture
def sts():
    """The key that it gives is the role's name and the number of times that the role has been assumed."""

    def assume(call):
        arn = form(call)["RoleArn"]
        count = sum(form(earlier)["RoleArn"] == arn for earlier in server.calls)
        members = {"AccessKeyId": f"{arn.removeprefix(ROLE)}-{count}", "SecretAccessKey": "s", "SessionToken": "t"}
        members["Expiration"] = in_minutes(server.minutes)
        return Reply("".join(f"<{name}>{value}</{name}>" for name, value in members.items()).encode())

    with Proxy(assume) as server:
        server.minutes = 60
        yield server


@pytest.fixture
def container():
    keys = {"AccessKeyId": "container", "SecretAccessKey": "s", "Token": "t", "Expiration": in_minutes(60)}
    with Proxy(lambda call: Reply.of(keys)) as server:
        yield server


@pytest.fixture
def app(aws, name, table, tmp_path):
    aws.put(aws.create_stream(name), b"one")
    return Scripted(tmp_path, name, table.name)


@pytest.fixture
def run(app, network, sts, tailrace):
    def run(*java_options, code=0, env=None, **properties):
        main_class = "software.amazon.kinesis.multilang.MultiLangDaemon"
        command = [*java_options, main_class, app.properties(stopAfterRecords=1, **properties)]
        return tailrace.run(*command, aws=network.aws.but(sts=sts.url), code=code, env=env)

    return run


def test_each_service_has_its_own_role_which_is_renewed(app, network, sts, tailrace):
    sts.minutes = 0.25
    properties = app.properties(
        AwsCredentialsProvider=f"StsAssumeRoleCredentialsProvider|{ROLE}reader|one|externalId=a&b=c",
        AWSCredentialsProviderDynamoDB=f"com.amazonaws.auth.STSAssumeRoleSessionCredentialsProvider|{ROLE}keeper|two",
    )
    daemon = tailrace.start("multilang", properties, aws=network.aws.but(sts=sts.url))
    # CloudWatch's client assumes the reader's role too, so the second key for Kinesis can have any number.
    wait_for("new keys", lambda: len(signers(network.kinesis)) > 1 and len(signers(network.dynamodb)) > 1)
    daemon.stop()
    assert {key.split("-")[0] for key in signers(network.kinesis)} == {"reader"}
    assert {key.split("-")[0] for key in signers(network.dynamodb)} == {"keeper"}
    assert signers(sts) == {Aws.access_key}
    assert {(form(call)["RoleSessionName"], form(call).get("ExternalId")) for call in sts.calls} == {
        ("one", "a&b=c"),
        ("two", None),
    }


def test_a_role_from_another_implementation_of_sts(app, dynamodb_url, network, tailrace):
    provider = f"StsAssumeRoleCredentialsProvider|{ROLE}reader|session|endpoint={dynamodb_url}^us-east-1"
    with Proxy(dynamodb_url) as real:
        provider = provider.replace(dynamodb_url, real.url)
        changes = {"AwsCredentialsProvider": provider, "AwsCredentialsProviderDynamoDB": "DefaultCredentialsProvider"}
        tailrace.run("multilang", app.properties(stopAfterRecords=1, **changes), aws=network.aws)
    assert signers(real) == {Aws.access_key}
    assert all(key.startswith("ASIA") for key in signers(network.kinesis))


def test_a_refused_role_is_not_replaced_by_the_callers_own_keys(network, run, sts):
    sts.inject(refuse("AccessDenied", status=403))
    result = run(AwsCredentialsProvider=f"StsAssumeRoleCredentialsProvider|{ROLE}reader|one", code=1)
    assert f"cannot assume the role {ROLE}reader" in result.stderr
    assert network.kinesis.calls == network.dynamodb.calls == []


def test_a_chain_says_when_it_moves_on(container, network, run):
    chain = "WebIdentityTokenCredentialsProvider, EC2ContainerCredentialsProviderWrapper"
    result = run(AwsCredentialsProvider=chain, env={"AWS_CONTAINER_CREDENTIALS_FULL_URI": container.url})
    assert "WebIdentityTokenFileCredentialsProvider failed, so ContainerCredentialsProvider is tried" in result.stderr
    assert signers(network.kinesis) == signers(network.dynamodb) == {"container"}


@pytest.mark.parametrize("refused", [False, True])
def test_the_default_chain_keeps_to_a_web_identity(container, network, run, sts, tmp_path, refused):
    (tmp_path / "token").write_text("a.b+c\n")
    variables = {
        "AWS_ACCESS_KEY_ID": None,
        "AWS_ROLE_ARN": f"{ROLE}pod",
        "AWS_WEB_IDENTITY_TOKEN_FILE": tmp_path / "token",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": container.url,
    }
    if refused:
        sts.inject(refuse("InvalidIdentityToken"))
    run(env=variables, code=int(refused))
    assert {form(call)["WebIdentityToken"] for call in sts.calls} == {"a.b+c"}
    assert signers(sts) == {None}
    assert signers(network.kinesis) == (set() if refused else {"pod-1"})
    assert container.calls == []


def test_profiles_with_a_role_and_with_a_process(network, run, sts, tmp_path):
    (tmp_path / "keys.json").write_text('{"Version": 1, "AccessKeyId": "process", "SecretAccessKey": "s"}')
    (tmp_path / "credentials").write_text("[base]\naws_access_key_id = base\naws_secret_access_key = s\n")
    (tmp_path / "config").write_text(
        f"[profile work]\nrole_arn = {ROLE}work\nsource_profile = base\n"
        f"[profile vault]\ncredential_process = cat {tmp_path / 'keys.json'}\n"
    )
    run(
        AwsCredentialsProvider="ProfileCredentialsProvider|work",
        AwsCredentialsProviderDynamoDB="com.amazonaws.auth.profile.ProfileCredentialsProvider|vault",
        env={"AWS_CONFIG_FILE": tmp_path / "config", "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "credentials"},
    )
    assert (signers(sts), signers(network.kinesis), signers(network.dynamodb)) == ({"base"}, {"work-1"}, {"process"})


@pytest.fixture
def profiles(tmp_path):
    keys = "[{0}]\naws_access_key_id = {0}\naws_secret_access_key = s\n"
    (tmp_path / "credentials").write_text("".join(map(keys.format, ("default", "prod", "other"))))
    return {"AWS_ACCESS_KEY_ID": None, "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "credentials"}


@pytest.mark.parametrize(
    "flags",
    [
        ["--profile=prod"],
        ["--jvm-option=-Daws.profile=prod"],
        ["--profile=prod", "--jvm-option=-Daws.profile=other", "--jvm-option=-Daws.accessKeyId=flag"],
    ],
    ids=["flag", "property", "both"],
)
def test_the_profile_that_is_asked_for_signs(app, network, profiles, tailrace, flags):
    properties = app.properties(stopAfterRecords=1, AwsCredentialsProviderDynamoDB="ProfileCredentialsProvider")
    tailrace.run("multilang", properties, *flags, aws=network.aws, env=profiles)
    assert signers(network.kinesis) == signers(network.dynamodb) == {"prod"}


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("-Daws.profile=typo", "'typo' does not exist"),
        (f"-Daws.roleArn={ROLE}reader", "set AWS_ROLE_ARN"),
        ("-Daws.endpointUrlDynamoDb=http://127.0.0.1:1", "set AWS_ENDPOINT_URL_DYNAMODB"),
        ("-Daws.secretAccessKey=s", "lacks -Daws.accessKeyId"),
    ],
)
def test_an_identity_that_cannot_be_had_is_not_replaced(network, run, option, complaint):
    result = run(option, code=None)
    assert result.returncode != 0 and complaint in result.stderr
    assert network.kinesis.calls == network.dynamodb.calls == []


def test_keys_on_the_java_command_line_outrank_the_environment(network, run):
    result = run("-Xmx1g", "-Daws.accessKeyId=flag", "-Daws.secretAccessKey=hush", "-Dpassword=hush")
    assert signers(network.kinesis) == {"flag"}
    assert "-Xmx1g has no meaning here" in result.stderr
    assert "hush" not in result.stderr


def test_printed_settings_hide_secrets_and_can_be_read_back(app, tailrace, tmp_path):
    properties = app.properties(
        AwsCredentialsProvider=f"StsAssumeRoleCredentialsProvider|{ROLE}reader|one|externalId=hush",
        kinesisEndpoint="http://user:hush@127.0.0.1:1",
        databasePassword="hush",
    )
    result = tailrace.run("multilang", properties, "--print-settings", "--set", "failoverTimeMillis=4000")
    assert "hush" not in result.stdout.decode() + result.stderr
    assert {b"failoverTimeMillis = 4000", b"shutdownGraceMillis = 25000"} <= set(result.stdout.splitlines())
    (tmp_path / "again").write_bytes(result.stdout)
    assert tailrace.run("multilang", "-p", tmp_path / "again", "--print-settings").stdout == result.stdout


def test_fips_comes_from_the_environment_unless_the_file_says_otherwise(app, tailrace):
    properties = app.properties(**{"dynamoDbClient.fipsEnabled": "false"})
    result = tailrace.run("multilang", properties, "--print-settings", env={"AWS_USE_FIPS_ENDPOINT": "true"})
    expected = {b"kinesisClient.fipsEnabled = true", b"dynamoDbClient.fipsEnabled = false"}
    assert expected <= set(result.stdout.splitlines())
