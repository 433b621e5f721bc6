"""One stand-in for all that hands out credentials: STS, SSO, `aws login`, a container's agent and instance metadata."""

import datetime
import json
import re
import subprocess
from urllib.parse import parse_qsl, urlsplit

from harness.aws.environment import NOWHERE, Aws
from harness.aws.proxy import Proxy, Reply
from harness.base.processes import BUILD, check_for_sanitizer_report

SHOW_ACCESS = BUILD / "bin/show_access"
ROLE = "arn:aws:iam::111122223333:role/"
METADATA_TOKEN = "metadata-token"


def in_minutes(minutes):
    return f"{datetime.datetime.now(datetime.UTC) + datetime.timedelta(minutes=minutes):%Y-%m-%dT%H:%M:%SZ}"


def signer(call):
    found = re.search(r"Credential=([^/]+)/\d+/([^/]+)/", call.headers.get("authorization", ""))
    return found and found[1]


def form(call):
    return dict(parse_qsl(call.body.decode()))


def keys(name, token="Token"):
    return {"AccessKeyId": name, "SecretAccessKey": f"{name}-secret", token: f"{name}-token"}


class Issuers(Proxy):
    """Each key is named after what was asked for, so a test can tell from the key which way it came."""

    def __init__(self):
        super().__init__(self.issue)

    def issue(self, call):
        url = urlsplit(call.path)
        if b"Action=AssumeRole" in call.body:
            return self.assume(form(call))
        if url.path == "/federation/credentials":
            role = dict(parse_qsl(url.query))["role_name"].partition("+")[0]
            name = f"{role}-by-{call.headers['x-amz-sso_bearer_token']}"
            found = {"accessKeyId": name, "secretAccessKey": "s", "sessionToken": "t", "expiration": 4102444800000}
            return Reply.of({"roleCredentials": found})
        if url.path == "/token":
            return Reply.of({"accessToken": "refreshed", "expiresIn": 3600, "refreshToken": "next-refresh"})
        if url.path == "/v1/token":
            found = {"accessKeyId": "refreshed", "secretAccessKey": "s", "sessionToken": "t"}
            return Reply.of({"accessToken": found, "expiresIn": 900, "refreshToken": "next-refresh"})
        if url.path == "/container":
            return Reply.of(keys("container") | {"Expiration": in_minutes(60), "AccountId": "444455556666"})
        return self.metadata(url.path)

    def assume(self, parameters):
        name = parameters["RoleArn"].rpartition("/")[2]
        members = keys(name, "SessionToken") | {"Expiration": in_minutes(60)}
        found = "".join(f"<{tag}>{value}</{tag}>" for tag, value in members.items())
        user = f"<Arn>arn:aws:sts::{parameters['RoleArn'].split(':')[4]}:assumed-role/{name}/session</Arn>"
        result = f"<Credentials>{found}</Credentials><AssumedRoleUser>{user}</AssumedRoleUser>"
        action = parameters["Action"]
        return Reply(f"<{action}Response><{action}Result>{result}</{action}Result></{action}Response>".encode())

    def metadata(self, path):
        instance = keys("instance") | {"Expiration": in_minutes(360), "AccountId": "777788889999"}
        known = {
            "/latest/api/token": METADATA_TOKEN,
            "/latest/meta-data/placement/region": "ap-south-1",
            "/latest/meta-data/iam/security-credentials/": "web-server",
            "/latest/meta-data/iam/security-credentials/web-server": json.dumps(instance),
        }
        return Reply(known[path].encode()) if path in known else Reply(b"", 404)


class Machine:
    """A home folder and an environment with no keys, in which every source of credentials is the stand-in.

    The data services keep their real URLs, to be printed. A proxy that refuses all keeps any call to them on loopback.
    """

    def __init__(self, home, issuers):
        self.home = home
        self.issuers = issuers
        base = Aws().environment(HOME=home)
        self.environment = {name: base[name] for name in ("PATH", "LANG", "HOME")} | {
            "https_proxy": NOWHERE,
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": issuers.url,
            "AWS_DEFAULT_REGION": "us-east-1",
            "BOTO_CONFIG": f"{home}/.boto",
            **{f"AWS_ENDPOINT_URL_{service}": issuers.url for service in ("STS", "SSO", "SSO_OIDC", "SIGNIN")},
        }

    def fill(self, text):
        return str(text).replace("<home>", str(self.home)).replace("<url>", self.issuers.url)

    def set(self, **variables):
        """None removes a variable. Here and in files, `<home>` and `<url>` stand for the folder and the stand-in."""
        changed = self.environment | variables
        self.environment = {name: self.fill(value) for name, value in changed.items() if value is not None}

    def write(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.fill(json.dumps(content) if isinstance(content, dict) else content).encode())
        return path

    def start(self, *flags):
        """With no controlling terminal, even when the tests have one."""
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen([SHOW_ACCESS, *flags], env=self.environment, text=True, start_new_session=True, **pipes)

    def show(self, *flags):
        with self.start(*flags) as process:
            output, log = process.communicate(timeout=90)
        check_for_sanitizer_report(log)
        assert process.returncode == 0, log
        return json.loads(output)
