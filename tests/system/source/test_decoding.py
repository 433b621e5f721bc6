"""`--decode`."""

import base64
import gzip
import json

from harness.aws.environment import shard_id
from harness.tables.items import create_table

EVERYTHING = ("--from", "oldest", "--until-caught-up")
LOGS = ("--decode", "cloudwatch-logs")


def envelope(*messages, kind="DATA_MESSAGE"):
    events = [{"id": message, "timestamp": 1772366400000, "message": message} for message in messages]
    source = {"owner": "111122223333", "logGroup": "group", "logStream": "stream", "subscriptionFilters": ["all"]}
    return gzip.compress(json.dumps({"messageType": kind, **source, "logEvents": events}).encode())


def messages_in(output):
    return [json.loads(line)["message"] for line in output.splitlines()]


def test_each_record_is_unzipped_and_one_that_is_not_gzip_comes_as_it_is(aws, tailrace, name):
    aws.create_stream(name)
    for data in (gzip.compress(b"one"), gzip.compress(b"t") + gzip.compress(b"wo"), b"plain", gzip.compress(b"three")):
        aws.put(name, data)
    result = tailrace.run("consume", name, "--decode", "gzip", *EVERYTHING)
    assert result.stdout == b"one\ntwo\nplain\nthree\n"
    assert "cannot be decoded" in result.stderr


def test_each_log_event_is_a_record_that_says_where_it_is_from(aws, tailrace, name):
    aws.put(aws.create_stream(name), envelope("are you there?", kind="CONTROL_MESSAGE"))
    number = aws.put(name, envelope("a", 'b "é"\n'))["SequenceNumber"]
    output = tailrace.run("consume", name, *LOGS, "--format", "json", *EVERYTHING).stdout
    records = [json.loads(line) for line in output.splitlines()]
    assert [(record["sequenceNumber"], record["subSequenceNumber"]) for record in records] == [(number, 0), (number, 1)]
    assert json.loads(base64.b64decode(records[1]["data"])) == {
        "id": 'b "é"\n',
        "timestamp": 1772366400000,
        "message": 'b "é"\n',
        "logGroup": "group",
        "logStream": "stream",
        "owner": "111122223333",
    }


def test_an_application_resumes_between_the_events_of_one_record(aws, tailrace, name, table):
    aws.put(aws.create_stream(name), envelope("a", "b", "c"))
    aws.put(name, envelope("d"))
    control = aws.put(name, envelope(kind="CONTROL_MESSAGE"))["SequenceNumber"]
    command = ["consume", name, "--app", table.name, *LOGS]
    assert messages_in(tailrace.run(*command, "--count", 2).stdout) == ["a", "b"]
    assert messages_in(tailrace.run(*command, "--until-caught-up").stdout) == ["c", "d"]
    assert table.checkpoint(shard_id(0)) == (control, 0)
    assert tailrace.run(*command, "--until-caught-up").stdout == b""


def test_a_skip_saves_the_one_event(aws, tailrace, name, table, tmp_path):
    number = aws.put(aws.create_stream(name), envelope("a", "b", "c"))["SequenceNumber"]
    command = ["consume", name, "--app", table.name, *LOGS]
    tailrace.run(*command, "--count", 1)
    flags = ["--shard", 0, "--through", f"{number}/1", "--dead-letters", tmp_path / "bad", "--yes"]
    tailrace.run("checkpoints", "skip", table.name, *flags)
    assert messages_in(tailrace.run(*command, "--until-caught-up").stdout) == ["c"]
    assert messages_in(tailrace.run("consume", f"file://{tmp_path}/bad").stdout) == ["b"]


def test_a_sink_gets_a_row_for_each_event(aws, tailrace, name):
    aws.put(aws.create_stream(name), envelope("a", "b", "c"))
    create_table(aws, name, {"id": {"S": ""}})
    tailrace.run("consume", name, *LOGS, f"--to=dynamodb://{name}", *EVERYTHING)
    items = aws.client("dynamodb").scan(TableName=name)["Items"]
    assert sorted((item["message"]["S"], item["logGroup"]["S"]) for item in items) == [
        (each, "group") for each in "abc"
    ]


def test_a_record_that_unpacks_past_the_limit_is_left_packed(aws, tailrace, name):
    packed = gzip.compress(bytes(65 << 20))
    aws.put(aws.create_stream(name), packed)
    result = tailrace.run("consume", name, "--decode", "gzip", *EVERYTHING)
    assert result.stdout == packed + b"\n"
    assert "unpacks to over 64 MiB" in result.stderr
