"""What libraries, services and programs say is passed on without the secrets in it."""

import json

import pytest

from harness.aws.proxy import Proxy, Reply

SECRET = "HUSH" * 6
TOKEN = f"{SECRET}/+token=="
READ = ("consume", "orders", "--until-caught-up")
NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}


def failure(tailrace, *arguments, code=1, **options):
    result = tailrace.run(*arguments, code=code, **options)
    assert "HUSH" not in result.stderr + result.stdout.decode()
    return result.stderr


@pytest.mark.parametrize(
    ("variable", "proxy"),
    [
        ("http_proxy", "http://u:HUSH@127.0.0.1:99999"),
        ("http_proxy", "u:HUSH@127.0.0.1:99999"),
        ("ALL_PROXY", "http://u:HUSH HUSH@127.0.0.1:1"),
        ("http_proxy", "gopher://u:HUSH@127.0.0.1:1"),
        pytest.param("http_proxy", f"http://u:{'HUSH' * 100}@127.0.0.1:99999", id="cut short"),
    ],
)
def test_a_malformed_proxy_is_named_without_its_password(tailrace, variable, proxy):
    assert "proxy" in failure(tailrace, *READ, env={variable: proxy})


def test_an_endpoint_is_named_without_its_query(tailrace):
    assert "127.0.0.1:1" in failure(tailrace, *READ, "--endpoint-url", "http://u:HUSH@127.0.0.1:1/?key=HUSH")


def test_a_stray_argument_is_quoted_without_its_password(tailrace):
    assert "@127.0.0.1:1" in failure(tailrace, "settings", "http://u:HUSH@127.0.0.1:1", code=2)


@pytest.fixture
def credential_program(tmp_path):
    """The environment of a profile whose program prints this text."""

    def printing(text):
        (tmp_path / "output").write_text(text)
        (tmp_path / "config").write_text(f"[default]\ncredential_process = cat {tmp_path / 'output'}\n")
        return NO_KEYS | {"AWS_CONFIG_FILE": tmp_path / "config"}

    return printing


@pytest.mark.parametrize("quotation", ["'POST\n/\n\nx-amz-security-token:{}\n\nhost'", "{} is not valid"])
def test_a_refusal_that_quotes_the_request_loses_its_token(tailrace, aws, credential_program, quotation):
    def refuse(call):
        message = "The request was " + quotation.format(call.headers["x-amz-security-token"])
        return Reply.of({"__type": "InvalidSignatureException", "message": message}, 400)

    keys = {"Version": 1, "AccessKeyId": "a", "SecretAccessKey": "s", "SessionToken": TOKEN}
    with Proxy(refuse) as kinesis:
        log = failure(tailrace, *READ, aws=aws.but(kinesis=kinesis.url), env=credential_program(json.dumps(keys)))
    assert "InvalidSignatureException: The request was" in log


def test_a_credential_programs_malformed_output_is_not_quoted(tailrace, credential_program):
    assert "gave no AWS credentials" in failure(tailrace, *READ, env=credential_program(f"key {SECRET} {{"))


def test_a_refused_web_identity_token_is_not_quoted(tailrace, aws, tmp_path):
    (tmp_path / "token").write_text(SECRET)
    refusal = f"<Error><Code>ValidationError</Code><Message>Value '{SECRET}' is wrong</Message></Error>"
    identity = {"AWS_WEB_IDENTITY_TOKEN_FILE": tmp_path / "token", "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/r"}
    with Proxy(lambda call: Reply(refusal.encode(), 400)) as sts:
        assert "is wrong" in failure(tailrace, *READ, aws=aws.but(sts=sts.url), env=NO_KEYS | identity)
