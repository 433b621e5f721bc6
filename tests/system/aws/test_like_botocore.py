"""For each environment and set of files, we choose the credentials, the region and the URLs that botocore does.

The requests that the sources receive are compared too. botocore is given the rules in which version 2 of the AWS CLI
differs from it: AWS_REGION counts, AWS_PROFILE outranks AWS_DEFAULT_PROFILE, and S3 in us-east-1 has a regional host.
"""

import contextlib
import dataclasses
import hashlib
import os
import re
from unittest import mock
from urllib.parse import parse_qsl, urlsplit

import botocore.exceptions
import botocore.loaders
import botocore.session
import pytest
from botocore.credentials import SSOProvider
from botocore.tokens import SSOTokenProvider

from harness.aws.environment import NOWHERE
from harness.aws.issuers import ROLE, Issuers, Machine, form, in_minutes, keys

CLI_RULES = {
    "profile": (None, ["AWS_PROFILE", "AWS_DEFAULT_PROFILE"], None, None),
    "region": ("region", ["AWS_REGION", "AWS_DEFAULT_REGION"], None, None),
}
CLI_VARIABLES = {"AWS_S3_US_EAST_1_REGIONAL_ENDPOINT": "regional"}
LOADER = botocore.loaders.create_loader()
# For each service: botocore's name for it, and a call that is about no particular resource, or about a bucket.
CALLS = {
    "KINESIS": ("kinesis", "list_streams", {}),
    "DYNAMODB": ("dynamodb", "list_tables", {}),
    "S3": ("s3", "head_bucket", {"Bucket": "bucket"}),
    "STS": ("sts", "get_caller_identity", {}),
    "CLOUDWATCH": ("cloudwatch", "list_metrics", {}),
    "SSO": ("sso", "get_role_credentials", {"roleName": "r", "accountId": "1", "accessToken": "t"}),
    "SSO_OIDC": ("sso-oidc", "create_token", {"clientId": "c", "clientSecret": "s", "grantType": "g"}),
    "SIGNIN": ("signin", "create_o_auth2_token", {"tokenInput": {"clientId": "c", "grantType": "refresh_token"}}),
}
OPERATION_PATH = re.compile(r"(/service/.*|/federation/.*|/v1/token|/token|/)$")


@dataclasses.dataclass
class Row:
    """`key` is the access key that both must find, or None if both must refuse."""

    key: str | None
    env: dict = dataclasses.field(default_factory=dict)
    config: str = ""
    credentials: str = ""
    files: dict = dataclasses.field(default_factory=dict)
    flags: dict = dataclasses.field(default_factory=dict)
    services: tuple = ("DYNAMODB",)


def key_lines(name):
    return f"aws_access_key_id = {name}\naws_secret_access_key = {name}-secret\n"


def profiles(*names):
    return "".join(f"[{name}]\n{key_lines(name)}" for name in names)


def role(name, *lines):
    header = "default" if name == "default" else f"profile {name}"
    return "\n".join([f"[{header}]", f"role_arn = {ROLE}{name}", *lines, ""])


def sso_token(name, minutes, **more):
    token = {"accessToken": "cached", "expiresAt": in_minutes(minutes)} | more
    return {f".aws/sso/cache/{hashlib.sha1(name.encode()).hexdigest()}.json": token}


def where(env=None, config=""):
    """A row about URLs, for which the services that credentials come from keep their real ones too."""
    real = dict.fromkeys(f"AWS_ENDPOINT_URL_{service}" for service in ("STS", "SSO", "SSO_OIDC", "SIGNIN"))
    return Row("env", real | KEYS | (env or {}), f"[default]\n{config}", services=tuple(CALLS))


KEYS = {"AWS_ACCESS_KEY_ID": "env", "AWS_SECRET_ACCESS_KEY": "env-secret"}
WORK = {"AWS_PROFILE": "work"}
NO_REGION = {"AWS_DEFAULT_REGION": None}
POD = {"AWS_WEB_IDENTITY_TOKEN_FILE": "<home>/token", "AWS_ROLE_ARN": f"{ROLE}pod"}
TOKEN = {"token": "a.b+c/d="}
CONTAINER = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": "<url>/container"}
FIPS = {"AWS_USE_FIPS_ENDPOINT": "true"}
DUAL = {"AWS_USE_DUALSTACK_ENDPOINT": "true"}
ACCOUNT = {"AWS_ACCOUNT_ID": "111122223333"}
PROCESS = "credential_process = cat <home>/keys.json\n"
PRINTED = {"keys.json": {"Version": 1} | keys("process", "SessionToken")}
START_URL = "https://example.awsapps.com/start"
SSO_ROLE = "sso_account_id = 123456789012\nsso_role_name = Reader+1\n"
SSO_PORTAL = f"sso_start_url = {START_URL}\nsso_region = eu-north-1\n"
SSO_SESSION = f"[default]\nsso_session = corp\n{SSO_ROLE}[sso-session corp]\n{SSO_PORTAL}"
REFRESHABLE = {"refreshToken": "r", "clientId": "c", "clientSecret": "s", "registrationExpiresAt": in_minutes(9999)}
SERVICES = f"""services = local
endpoint_url = {NOWHERE}/profile
[services local]
kinesis =
  endpoint_url = {NOWHERE}/kinesis
s3 =
\tendpoint_url={NOWHERE}/s3
sso_oidc =
  endpoint_url = {NOWHERE}/oidc
"""

ROWS = {
    # Keys, and the choice of a profile.
    "keys in the environment": Row("env", KEYS | ACCOUNT | {"AWS_SESSION_TOKEN": "t"}, credentials=profiles("default")),
    "the older token variable": Row("env", KEYS | {"AWS_SESSION_TOKEN": "new", "AWS_SECURITY_TOKEN": "old"}),
    "a key without its secret": Row(None, {"AWS_ACCESS_KEY_ID": "env"}, credentials=profiles("default")),
    "an empty key variable": Row("default", {"AWS_ACCESS_KEY_ID": ""}, credentials=profiles("default")),
    "AWS_PROFILE": Row("work", WORK, credentials=profiles("default", "work")),
    "AWS_DEFAULT_PROFILE": Row("work", {"AWS_DEFAULT_PROFILE": "work"}, credentials=profiles("default", "work")),
    "both profile variables": Row("work", WORK | {"AWS_DEFAULT_PROFILE": "old"}, credentials=profiles("old", "work")),
    "keys outrank AWS_PROFILE": Row("env", KEYS | WORK, credentials=profiles("work")),
    "--profile outranks keys": Row("work", KEYS, credentials=profiles("work"), flags={"profile": "work"}),
    "a profile that does not exist": Row(None, KEYS | WORK, credentials=profiles("default")),
    "keys in the config file": Row("c", config=f"[default]\n{key_lines('c')}aws_account_id = 111122223333\n"),
    "keys in both files": Row("default", config=f"[default]\n{key_lines('c')}", credentials=profiles("default")),
    "a secret in the other file": Row(
        None, config="[default]\naws_secret_access_key = s\n", credentials="[default]\naws_access_key_id = a\n"
    ),
    "files named with ~ and $": Row(
        "default",
        NO_REGION | {"AWS_SHARED_CREDENTIALS_FILE": "~/keys", "AWS_CONFIG_FILE": "${HOME}/$LANG"},
        files={"keys": profiles("default"), "C.UTF-8": "[default]\nregion = sa-east-1\n"},
    ),
    "boto's file": Row("boto", files={".boto": f"[Credentials]\n{key_lines('boto')}"}),
    "the EC2 tools' file": Row(
        "old", {"AWS_CREDENTIAL_FILE": "<home>/old"}, files={"old": "AWSAccessKeyId=old\nAWSSecretKey=s=\n"}
    ),
    # The files' syntax.
    "upper case, colons and CRLF": Row("a", credentials="[default]\r\nAWS_ACCESS_KEY_ID: a\r\nAWS_Secret_Access_Key=b"),
    "indented keys": Row(
        "a", credentials="[default] ; me\n  aws_access_key_id = a\n#\n\n  aws_secret_access_key = b\n"
    ),
    "a quoted profile name": Row("a", {"AWS_PROFILE": "my work"}, config=f"[profile 'my work']\n{key_lines('a')}"),
    "[profile default]": Row("b", config=f"[default]\n{key_lines('a')}[profile default]\n{key_lines('b')}"),
    "a config section without 'profile'": Row(None, WORK, config=profiles("work")),
    "[DEFAULT] is inherited": Row("a", WORK, credentials=f"[DEFAULT]\n{key_lines('a')}[work]\n"),
    "a repeated section": Row(None, credentials=profiles("default", "default")),
    "a line that is no setting": Row(None, KEYS, config="[default]\nregion\n"),
    # Programs.
    "a process": Row("process", config=f"[default]\n{PROCESS}aws_account_id = 111122223333\n", files=PRINTED),
    "a process in the credentials file": Row("process", credentials=f"[default]\n{PROCESS}", files=PRINTED),
    "a process that writes to stderr": Row(
        "process",
        config='[default]\ncredential_process = sh -c \'echo note >&2 ; cat "$0" # end\' "<home>/my "keys\\ 1\n',
        files={"my keys 1": PRINTED["keys.json"] | {"AccountId": "444455556666", "Expiration": in_minutes(600)}},
    ),
    "a process outranks the config's keys": Row(
        "process", config=f"[default]\n{key_lines('c')}{PROCESS}", files=PRINTED
    ),
    "keys outrank a process": Row("default", credentials=profiles("default") + PROCESS, files=PRINTED),
    "a process that fails": Row(None, CONTAINER, config=f"[default]\n{PROCESS}"),
    "a process of another version": Row(
        None, config=f"[default]\n{PROCESS}", files={"keys.json": {"Version": 2} | keys("a")}
    ),
    # Roles.
    "a role": Row("work", WORK, role("work", "source_profile = base"), profiles("base")),
    "a role with every option": Row(
        "work",
        WORK,
        role("work", "source_profile=base", "duration_seconds=7200", "external_id=a=b/c", "role_session_name=me@x"),
        profiles("base"),
    ),
    "a duration that is no number": Row(
        "work", WORK, role("work", "source_profile = base", "duration_seconds = 1h"), profiles("base")
    ),
    "a role in the credentials file": Row(
        "r", credentials=f"[default]\nrole_arn = {ROLE}r\nsource_profile = base\n{profiles('base')}"
    ),
    "a chain of roles": Row(
        "work", WORK, role("work", "source_profile = hop") + role("hop", "source_profile = base"), profiles("base")
    ),
    "a source's keys outrank its role": Row(
        "work",
        WORK,
        role("work", "source_profile = hop") + role("hop", "source_profile = base"),
        profiles("base", "hop"),
    ),
    "a role that is its own source": Row("work", WORK, role("work", "source_profile = work"), profiles("work")),
    "roles in a circle": Row(None, WORK, role("work", "source_profile = hop") + role("hop", "source_profile = work")),
    "a role without a source": Row(None, WORK, role("work"), profiles("work")),
    "a role with two sources": Row(
        None, WORK, role("work", "source_profile = base", "credential_source = Environment"), profiles("base")
    ),
    "a source without credentials": Row(None, WORK, role("work", "source_profile = base"), "[base]\n"),
    "a role from a process": Row(
        "work", WORK, role("work", "source_profile = base") + f"[profile base]\n{PROCESS}", files=PRINTED
    ),
    "a role from the environment": Row(
        "work", KEYS, role("work", "credential_source = Environment"), flags={"profile": "work"}
    ),
    "a role from the container": Row("work", WORK | CONTAINER, role("work", "credential_source = EcsContainer")),
    "a role from the instance": Row("work", WORK, role("work", "credential_source = Ec2InstanceMetadata")),
    "a role at the profile's STS": Row(
        "work",
        WORK | NO_REGION | {"AWS_ENDPOINT_URL_STS": None},
        role("work", "source_profile = base", "region = eu-west-3", "services = mine")
        + "[services mine]\nsts =\n endpoint_url = <url>/mine\n",
        profiles("base"),
    ),
    "--endpoint-url is not for the role": Row(
        "work", WORK, role("work", "source_profile = base"), profiles("base"), flags={"endpoint-url": f"{NOWHERE}/flag"}
    ),
    # Web identities.
    "a web identity": Row("pod", POD | CONTAINER | {"AWS_ROLE_SESSION_NAME": "pod-1"}, files=TOKEN),
    "a web identity outranks a profile's keys": Row("pod", POD | WORK, credentials=profiles("work"), files=TOKEN),
    "a profile's role outranks a web identity": Row(
        "work", POD | WORK, role("work", "source_profile = base"), profiles("base"), TOKEN
    ),
    "--profile outranks a web identity": Row(
        "work", POD, credentials=profiles("work"), files=TOKEN, flags={"profile": "work"}
    ),
    "a role from a profile's web identity": Row(
        "work",
        POD | WORK,
        role("work", "source_profile = web") + role("web", "web_identity_token_file = <home>/other"),
        files={"other": "other-token"},
    ),
    "the environment's role with a profile's token": Row(
        "pod", {"AWS_ROLE_ARN": f"{ROLE}pod"}, role("default", "web_identity_token_file = <home>/token"), files=TOKEN
    ),
    "a web identity without a role": Row(None, POD | {"AWS_ROLE_ARN": None}, files=TOKEN),
    "a web identity without its token": Row(None, POD),
    # SSO.
    "the older SSO": Row(
        "Reader-by-cached",
        config=f"[default]\n{SSO_ROLE}{SSO_PORTAL}",
        credentials=profiles("default"),
        files=sso_token(START_URL, 0, expiresAt="2100-01-01T00:00:00UTC"),
    ),
    "the older SSO, expired": Row(
        None, config=f"[default]\n{SSO_ROLE}{SSO_PORTAL}", files=sso_token(START_URL, -1, **REFRESHABLE)
    ),
    "an SSO session": Row("Reader-by-cached", config=SSO_SESSION, files=sso_token("corp", 600, **REFRESHABLE)),
    "an SSO session to refresh": Row(
        "Reader-by-refreshed", config=SSO_SESSION, files=sso_token("corp", -1, **REFRESHABLE)
    ),
    "an SSO session that cannot be refreshed": Row(None, config=SSO_SESSION, files=sso_token("corp", -1)),
    "SSO before signing in": Row(None, config=SSO_SESSION),
    "an SSO session without a role": Row(
        "default",
        config=f"[default]\nsso_session = corp\n[sso-session corp]\n{SSO_PORTAL}",
        credentials=profiles("default"),
    ),
    "a role from SSO": Row(
        "work", WORK, SSO_SESSION + role("work", "source_profile = default"), files=sso_token("corp", 600)
    ),
    # Containers and instances.
    "a container": Row("container", CONTAINER | {"AWS_CONTAINER_AUTHORIZATION_TOKEN": "Basic abc"}),
    "a pod's token file": Row(
        "container",
        CONTAINER
        | {"AWS_CONTAINER_AUTHORIZATION_TOKEN": "a", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "<home>/token"},
        files=TOKEN,
    ),
    "a container behind a proxy": Row("container", CONTAINER | {"http_proxy": NOWHERE}),
    "an instance": Row("instance"),
    "an instance, with a profile for the region": Row(
        "instance", NO_REGION | KEYS, "[profile work]\nregion = eu-west-2\n", flags={"profile": "work"}
    ),
    "no instance": Row(None, {"AWS_EC2_METADATA_DISABLED": "TRUE"}),
    # Regions and URLs.
    "plain URLs": where(),
    "AWS_REGION": where({"AWS_REGION": "eu-west-1"}, "region = us-west-2\n"),
    "the profile's region and authorities": where(NO_REGION, "region = us-west-2\nca_bundle = /dev/null\n"),
    "--region": Row("env", KEYS | {"AWS_REGION": "eu-west-1"}, flags={"region": "ca-central-1"}),
    "the region in both files": Row(
        "env", KEYS | NO_REGION, "[default]\nregion = us-west-1\n", "[default]\nregion = us-west-2\n"
    ),
    "no region": Row(None, KEYS | NO_REGION | {"AWS_EC2_METADATA_DISABLED": "true"}),
    "FIPS": where(FIPS),
    "FIPS in the profile": where(config="use_fips_endpoint = True\n"),
    "FIPS turned off again": where({"AWS_USE_FIPS_ENDPOINT": "false"}, "use_fips_endpoint = true\n"),
    "FIPS in the region's name": where({"AWS_REGION": "fips-us-east-2"}),
    "dual-stack": where(DUAL | ACCOUNT),
    "FIPS and dual-stack in the profile": where(config="use_fips_endpoint = true\nuse_dualstack_endpoint = true\n"),
    "China": where({"AWS_REGION": "cn-north-1"} | ACCOUNT),
    "China, dual-stack": where({"AWS_REGION": "cn-northwest-1"} | DUAL),
    "GovCloud": where({"AWS_REGION": "us-gov-west-1"}),
    "GovCloud, FIPS": where({"AWS_REGION": "us-gov-east-1"} | FIPS),
    "aws-eusc": where({"AWS_REGION": "eusc-de-east-1"}),
    "aws-eusc, dual-stack": where({"AWS_REGION": "eusc-de-east-1"} | DUAL),
    "aws-iso": where({"AWS_REGION": "us-iso-east-1"}),
    "aws-iso-b, FIPS": where({"AWS_REGION": "us-isob-east-1"} | FIPS),
    "aws-iso-e": where({"AWS_REGION": "eu-isoe-west-1"}),
    "aws-iso-f": where({"AWS_REGION": "us-isof-south-1"}),
    "the account's own hosts": where(ACCOUNT),
    "the account's hosts turned off": where(ACCOUNT, "account_id_endpoint_mode = disabled\n"),
    "the account's hosts required": where({"AWS_ACCOUNT_ID_ENDPOINT_MODE": "required"}),
    "a wrong account mode": Row(None, KEYS | {"AWS_ACCOUNT_ID_ENDPOINT_MODE": "always"}),
    "S3 by path": where(config="s3 =\n  max_concurrent_requests = 2\n  addressing_style = path\n"),
    "S3 by host at an endpoint": where(config="endpoint_url = http://localhost:1\ns3 =\n addressing_style = virtual\n"),
    "a services section": where(config=SERVICES),
    "a service's variable": where({"AWS_ENDPOINT_URL_KINESIS": f"{NOWHERE}/own"}, SERVICES),
    "the variable for all": where({"AWS_ENDPOINT_URL": NOWHERE, "AWS_ENDPOINT_URL_S3": f"{NOWHERE}/own"}, SERVICES),
    "an endpoint outranks FIPS": where(FIPS | DUAL | {"AWS_ENDPOINT_URL": NOWHERE}),
    "endpoints ignored": where({"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true", "AWS_ENDPOINT_URL": NOWHERE}, SERVICES),
    "endpoints ignored by the profile": where(config=f"ignore_configured_endpoint_urls = true\n{SERVICES}"),
    "a services key without a name": Row(None, KEYS, "[default]\nservices =\n"),
    "a services section that does not exist": Row(None, KEYS, "[default]\nservices = typo\n"),
}


class Stopped(Exception):
    """Carries the URL of a request that was about to be sent."""


def stop(request, **_):
    raise Stopped(request.url)


def url_of(client, operation, parameters):
    client.meta.events.register("before-send", stop)
    try:
        getattr(client, operation)(**parameters)
    except Stopped as stopped:
        return OPERATION_PATH.sub("", str(stopped))
    except botocore.exceptions.EndpointResolutionError:
        return "refused"


def choice_of_botocore(machine, row):
    sso_cache = str(machine.home / ".aws/sso/cache")
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, machine.environment | CLI_VARIABLES, clear=True))
        for provider in (SSOProvider, SSOTokenProvider):
            stack.enter_context(mock.patch.object(provider, "_SSO_TOKEN_CACHE_DIR", sso_cache))
        try:
            session = botocore.session.Session(session_vars=CLI_RULES, profile=row.flags.get("profile"))
            session.register_component("data_loader", LOADER)
            options = {"region_name": row.flags.get("region"), "endpoint_url": row.flags.get("endpoint-url")}
            urls = {}
            for service in row.services:
                name, operation, parameters = CALLS[service]
                client = session.create_client(name, **options)
                urls[service] = url_of(client, operation, parameters)
            found = session.get_credentials().get_frozen_credentials()
        except (botocore.exceptions.BotoCoreError, FileNotFoundError):
            return None
        return {
            "access_key": found.access_key,
            "secret_key": found.secret_key,
            "token": found.token or "",
            "account_id": found.account_id or "",
            "region": client.meta.region_name,
            "ca_bundle": session.get_config_variable("ca_bundle") or "",
            "urls": urls,
        }


def essentials(call):
    """What a source is asked, and by whom, without what differs from one request to the next."""
    url = urlsplit(call.path)
    body = call.json if call.body.startswith(b"{") else form(call)
    if re.fullmatch(r"botocore-session-\d+|tailrace", body.get("RoleSessionName", "")):
        body["RoleSessionName"] = "the default"
    headers = {name: value for name, value in call.headers.items() if "token" in name}
    authorization = re.sub(r"/\d{8}/|, ?SignedHeaders.*", " ", call.headers.get("authorization", ""))
    return call.method, url.path.rstrip("/"), dict(parse_qsl(url.query)), body, headers, authorization


@pytest.fixture(scope="module")
def issuers():
    with Issuers() as server:
        yield server


def set_up(home, issuers, row):
    machine = Machine(home, issuers)
    machine.set(**row.env)
    for name, content in ({".aws/config": row.config, ".aws/credentials": row.credentials} | row.files).items():
        machine.write(name, content)
    issuers.calls.clear()
    return machine


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_we_choose_as_botocore_does(issuers, tmp_path, row):
    theirs = choice_of_botocore(set_up(tmp_path / "theirs", issuers, row), row)
    their_requests = [essentials(call) for call in issuers.calls]
    flags = [word for name, value in row.flags.items() for word in (f"--{name}", value)]
    ours = set_up(tmp_path / "ours", issuers, row).show(*flags)

    assert (theirs and theirs["access_key"]) == row.key
    assert ours.get("access_key") == row.key, ours
    assert [essentials(call) for call in issuers.calls] == their_requests
    if row.key:
        ours["urls"] = {service: ours["urls"][service] for service in row.services}
        assert {name: ours[name] for name in theirs} == theirs
        assert ours["origin"] and "secret" not in ours["origin"].replace(str(tmp_path), "")
