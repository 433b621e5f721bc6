"""Each mistake ends the program with one line that names it, and the right exit code."""

import time

import pytest

from harness.aws.environment import NOWHERE, shard_id
from harness.aws.proxy import DYNAMODB_WRITES, access_denied
from harness.fleet.table import LeaseTable

COMMANDS = {
    "produce": ["produce"],
    "reader": ["consume"],
    "worker": ["consume", "--app", "never-started"],
}
every_command = pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)


@pytest.fixture
def complaint(tailrace):
    def run(*arguments, code=1, stdin=b"line\n", **options):
        result = tailrace.run(*arguments, code=code, stdin=stdin, timeout=20, **options)
        assert result.stdout == b""
        assert len(result.stderr.splitlines()) == 1, result.stderr
        return result.stderr

    return run


@every_command
def test_a_missing_stream(aws, complaint, command):
    line = complaint(*command, "no-such-stream")
    assert "no-such-stream" in line
    assert "us-east-1" in line
    assert LeaseTable(aws, "never-started").items() == {}


def test_status_of_a_missing_application(complaint):
    assert "no-such-app" in complaint("status", "no-such-app")


@every_command
def test_no_credentials(complaint, command):
    line = complaint(*command, "orders", env={"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None})
    assert "credentials" in line


@every_command
def test_no_region(complaint, command):
    assert "--region" in complaint(*command, "orders", env={"AWS_REGION": None, "AWS_DEFAULT_REGION": None}, code=2)


@every_command
def test_a_dead_kinesis_endpoint(aws, complaint, command):
    assert NOWHERE in complaint(*command, "orders", aws=aws.but(kinesis=NOWHERE))


def test_a_dead_dynamodb_endpoint(aws, complaint, name):
    dead = aws.but(dynamodb=NOWHERE)
    assert NOWHERE in complaint("consume", aws.create_stream(name), "--app", "billing", aws=dead)
    assert NOWHERE in complaint("status", "billing", aws=dead)


def test_a_misspelt_setting(complaint):
    line = complaint("consume", "orders", "--set", "failoverTimeMilis=5000", code=2)
    assert "failoverTimeMilis" in line
    assert "failoverTimeMillis" in line


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--set", "maxRecords=many"], "maxRecords"),
        (["--set", "maxRecords=0"], "maxRecords"),
        (["--set", "maxRecords"], "maxRecords"),
        (["--from", "yesterdayish"], "yesterdayish"),
        (["--format", "xml"], "xml"),
        (["--config", "no-such.properties"], "no-such.properties"),
    ],
)
def test_a_wrong_value(complaint, flags, named):
    assert named in complaint("consume", "orders", *flags, code=2)


def test_a_line_without_the_key_field(aws, complaint, name):
    lines = b'{"id": "a"}\n{"other": "b"}\n'
    line = complaint("produce", aws.create_stream(name), "--key-field", "id", stdin=lines, code=2)
    assert "line 2" in line


def test_a_missing_input_file(aws, complaint, name):
    assert "no-such.jsonl" in complaint("produce", aws.create_stream(name), "no-such.jsonl", code=2)


@pytest.mark.parametrize(
    "action",
    [
        "kinesis:DescribeStreamSummary",
        "kinesis:ListShards",
        "kinesis:GetShardIterator",
        "kinesis:GetRecords",
        "dynamodb:DescribeTable",
        "dynamodb:CreateTable",
        "dynamodb:GetItem",
        "dynamodb:PutItem",
        "dynamodb:UpdateItem",
        "dynamodb:Scan",
    ],
)
def test_a_denied_call_names_the_iam_action(aws, tailrace, network, name, table, action):
    service, operation = action.split(":")
    getattr(network, service).inject(access_denied, operation)
    flags = ["--app", table.name, "--set", "logLevel=warning"]
    result = tailrace.run("consume", aws.create_stream(name), *flags, aws=network.aws, code=1, timeout=20)
    (line,) = result.stderr.splitlines()
    assert action in line


def test_a_denied_put_names_the_iam_action(aws, complaint, network, name):
    network.kinesis.inject(access_denied, "PutRecords")
    assert "kinesis:PutRecords" in complaint("produce", aws.create_stream(name), aws=network.aws)


class TestRefusedTables:
    @pytest.fixture
    def refusal(self, complaint, network, table):
        def run(stream):
            line = complaint("consume", stream, "--app", table.name, aws=network.aws)
            assert not DYNAMODB_WRITES & set(network.dynamodb.operations())
            assert table.name in line
            return line

        return run

    @staticmethod
    def read(aws, tailrace, stream, table):
        aws.put(aws.create_stream(stream), b"record")
        tailrace.run("consume", stream, "--app", table.name, "--from", "oldest", "--count", 1)

    @staticmethod
    def create_as_before_3_5(table):
        table.create().put(
            {
                "leaseKey": {"S": shard_id(0)},
                "leaseOwner": {"S": "java"},
                "leaseCounter": {"N": "7"},
                "checkpoint": {"S": "TRIM_HORIZON"},
                "checkpointSubSequenceNumber": {"N": "0"},
                "ownerSwitchesSinceCheckpoint": {"N": "0"},
            }
        )

    def test_of_another_stream(self, aws, tailrace, refusal, name, table):
        self.read(aws, tailrace, f"{name}-first", table)
        assert f"{name}-first" in refusal(aws.create_stream(f"{name}-second"))

    def test_of_an_earlier_stream_with_the_same_name(self, aws, tailrace, refusal, name, table):
        self.read(aws, tailrace, name, table)
        kinesis = aws.client("kinesis")
        kinesis.delete_stream(StreamName=name)
        kinesis.get_waiter("stream_not_exists").wait(StreamName=name, WaiterConfig={"Delay": 1})
        time.sleep(1.1)  # Creation times are in whole seconds.
        assert name in refusal(aws.create_stream(name))

    def test_of_a_2x_application(self, aws, refusal, name, table):
        self.create_as_before_3_5(table)
        assert "2.x" in refusal(aws.create_stream(name))

    def test_that_is_no_lease_table(self, aws, refusal, name, table):
        table.create(key="orderId")
        assert "leaseKey" in refusal(aws.create_stream(name))
