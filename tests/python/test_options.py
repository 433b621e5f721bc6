"""Keywords, boto3 sessions, logging and errors."""

import pickle
import re
from datetime import datetime, timedelta
from pathlib import Path

import boto3
import pytest
from botocore.credentials import CredentialProvider, RefreshableCredentials

import tailrace as package
from harness.aws.proxy import Proxy
from tailrace import Consumer, InvalidArgumentError, NoCredentialsError
from tailrace._keywords import Settings
from tailrace._values import ERROR_CLASSES

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("keywords", "name", "expected"),
    [
        ({"max_records": 7}, "maxRecords", "7"),
        ({"maxRecords": "7"}, "max_records", "7"),
        ({"max_records": 1e3}, "maxRecords", "1000"),
        ({"max_records": None}, "maxRecords", "10000"),
        ({"settings": {"fanoutConfig.consumerName": "x"}}, "fanout_config_consumer_name", "x"),
        ({"failover_time_millis": timedelta(seconds=2)}, "failoverTimeMillis", "2000"),
        (
            {"table_migration_complete_bake_time_seconds": timedelta(hours=2)},
            "tableMigrationCompleteBakeTimeSeconds",
            "7200",
        ),
        ({"stop_when_caught_up": True}, "stopWhenCaughtUp", "true"),
        ({"on_stuck_handler": "release_lease"}, "onStuckHandler", "releaseLease"),
        ({"fan_out": True, "retrieval_mode": "fan_out"}, "retrievalMode", "FANOUT"),
        ({"tags": {"team": "a=b", "cost": 1}}, "tags", "team=a=b,cost=1"),
    ],
)
def test_a_setting_takes_pythons_spelling_and_types(keywords, name, expected):
    assert Consumer("orders", "billing", **keywords).setting(name) == expected


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"max_record": 1}, "did you mean max_records"),
        ({"region_name": "x"}, "did you mean region"),
        ({"max_records": 0}, "1 to 10000"),
        ({"max_records": True}, "1 to 10000"),
        ({"max_records": 1, "settings": {"maxRecords": 2}}, "both '2' and '1'"),
        ({"fan_out": False, "retrieval_mode": "fanout"}, "both"),
        ({"on_handler_failure": "dead_letter"}, "dead_letter="),
        ({"tags": {"a": "1,b=2"}}, "comma"),
        ({"application": ""}, "application is empty"),
        ({"start": datetime(2020, 1, 1)}, "no time zone"),
        ({"start": "earliest"}, '"oldest"'),
        ({"start": timedelta(hours=-1)}, "negative"),
        ({"endpoints": {"kinessis": "x"}}, "unknown service 'kinessis'"),
        ({"role": "not an ARN"}, "^role= does not have the ARN"),
    ],
)
def test_a_wrong_keyword_is_refused_at_once(keywords, message):
    with pytest.raises(InvalidArgumentError, match=message):
        Consumer("orders", **keywords)


def test_a_duration_is_not_taken_for_a_count():
    with pytest.raises(TypeError, match="max_records cannot be a timedelta"):
        Consumer("orders", max_records=timedelta(seconds=1))


def test_a_text_does_not_turn_fan_out_on():
    with pytest.raises(TypeError, match="True or False"):
        Consumer("orders", fan_out="false")


def test_every_setting_has_a_typed_keyword():
    rows = re.findall(r"^\| `(\S+)` \| .*? \| (.*?) \|", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    worker = Consumer("orders", handler_threads=8, memory_budget_mib=128, log_level="info")
    assert [worker.setting(keyword) for keyword in Settings.__annotations__] == [default for _, default in rows]


def test_the_typed_keywords_are_the_librarys(python):
    process = python(ROOT / "tools/python_keywords.py")
    assert process.wait() == 0
    assert process.output == (ROOT / "python/tailrace/_keywords.py").read_bytes().splitlines(), "run `make docs`"


def test_the_stubs_are_those_of_the_extension():
    from tailrace import _native

    stubs = (ROOT / "python/tailrace/_native.pyi").read_text()
    public = {name for name in dir(_native) if not name.startswith("_")}
    assert public == {*re.findall(r"^def (\w+)", stubs, re.MULTILINE), "Record", "version"}
    fields = {name for name in dir(_native.Record) if not name.startswith("_")}
    assert fields == set(re.findall(r"^    def (\w+)", stubs, re.MULTILINE))


def test_each_kind_of_error_has_an_exception():
    kinds = re.findall(r"^  (\w+), +///<", (ROOT / "include/tailrace/error.hpp").read_text(), re.MULTILINE)
    assert list(ERROR_CLASSES) == kinds
    for kind in ERROR_CLASSES.values():
        error = pickle.loads(pickle.dumps(getattr(package, kind.__name__)("cause", "remedy", "Code")))
        assert (type(error), str(error), error.service_code) == (kind, "cause; remedy", "Code")


def test_everything_public_has_a_docstring():
    for name in package.__all__:
        kind = getattr(package, name)
        assert kind.__doc__ and not kind.__doc__.startswith(f"{name}("), name
        methods = [each for key, each in vars(kind).items() if callable(each) and not key.startswith("_")]
        assert [each for each in methods if not each.__doc__] == []


def test_importing_it_loads_neither_boto3_nor_asyncio(python):
    process = python("-c", "import sys, tailrace; print({'asyncio', 'boto3', 'botocore'} & set(sys.modules))")
    assert (process.wait(), process.output) == (0, [b"set()"])


@pytest.mark.parametrize(("level", "expected"), [("INFO", {"INFO"}), ("DEBUG", {"INFO", "DEBUG"}), ("WARNING", set())])
def test_lines_go_to_logging_at_its_level(consumer, caplog, capfd, level, expected):
    with caplog.at_level(level, "tailrace"):
        list(consumer(stop_when_caught_up=True))
    assert {line.levelname for line in caplog.records if line.name == "tailrace"} == expected
    assert capfd.readouterr().err == ""


def session_with(refresh, **keywords):
    class Provider(CredentialProvider):
        def load(self):
            return RefreshableCredentials.create_from_metadata(refresh(), refresh, "test")

    session = boto3.Session(**keywords)
    session._session.get_component("credential_provider").providers = [Provider()]
    return session


def test_a_session_gives_its_region_and_its_current_credentials(aws, put, stream, use_aws):
    put("a")
    use_aws(aws, AWS_REGION="eu-west-1", AWS_DEFAULT_REGION="eu-west-1", AWS_ACCESS_KEY_ID="fromenvironment")
    keys = {"access_key": "fromsession", "secret_key": "s", "token": "t", "expiry_time": "2100-01-01T00:00:00Z"}
    session = session_with(lambda: keys, region_name="us-east-1")
    with Proxy(aws.kinesis) as proxy:
        endpoints = {"kinesis": proxy.url}
        (batch,) = Consumer(stream, session=session, endpoints=endpoints, start="oldest", stop_when_caught_up=True)
    scopes = {
        re.search(r"Credential=(\w+)/\d+/([\w-]+)", call.headers["authorization"]).groups() for call in proxy.calls
    }
    assert (batch[0].data, scopes) == (b"a", {("fromsession", "us-east-1")})


def test_a_session_that_fails_is_not_replaced_by_the_environment(stream):
    def refuse():
        raise PermissionError("the vault is sealed")

    with pytest.raises(NoCredentialsError, match=r"boto3 session.*the vault is sealed"):
        list(Consumer(stream, session=session_with(refuse)))
