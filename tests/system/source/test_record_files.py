"""Lines of JSON as a source, and as the input of `produce`."""

import base64
import json

import pytest

from harness.aws.environment import Aws, shard_id
from harness.tables.items import create_table

EVERYTHING = ("--from", "oldest", "--until-caught-up")
NO_AWS = {"aws": Aws(), "env": dict.fromkeys(["AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ACCESS_KEY_ID"])}


def line(data, **members):
    return json.dumps({"data": base64.b64encode(data).decode(), **members}) + "\n"


def recorded(data, number, shard=0):
    return line(data, stream="orders", shardId=shard_id(shard), sequenceNumber=str(number), partitionKey=f"k{number}")


def parsed(output):
    return [json.loads(each) for each in output.splitlines()]


@pytest.fixture
def replay(tailrace, tmp_path):
    def run(text, *flags, **options):
        (tmp_path / "records.jsonl").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tailrace.run("consume", f"file://{tmp_path}/records.jsonl", *flags, **NO_AWS | options)

    return run


def test_a_pipe_copies_a_stream_with_its_keys_and_binary_data(aws, tailrace, name):
    sent = [("é 水", bytes(range(256))), ("a", b"one\ntwo\r\n"), ("a", b" "), ("b", b"\xff" * 900_000)]
    aws.create_stream(name, 2)
    for key, data in sent:
        aws.put(name, data, key)
    lines = tailrace.run("consume", name, "--format", "json", *EVERYTHING).stdout
    tailrace.run("produce", f"{name}-copy", "--create", 3, "--format", "json", stdin=lines)
    copied = parsed(tailrace.run("consume", f"{name}-copy", "--format", "json", *EVERYTHING).stdout)
    pairs = [(record["partitionKey"], base64.b64decode(record["data"])) for record in copied]
    assert sorted(pairs, key=lambda pair: pair[0]) == sorted(sent, key=lambda pair: pair[0])


def test_produce_sends_what_came_before_a_bad_line_and_names_it(tailrace, name):
    text = line(b"good", partitionKey="a") + '{"data": "not base64!"}\n'
    result = tailrace.run("produce", name, "--create", 1, "--format", "json", stdin=text.encode(), code=2)
    assert "line 2" in result.stderr and "not base64" in result.stderr
    assert tailrace.run("consume", name, *EVERYTHING).stdout == b"good\n"


def test_a_recording_of_one_shard_is_replayed_as_it_was_with_no_server(aws, tailrace, name, replay):
    tailrace.run("produce", name, "--create", 1, "--aggregate", stdin=b"a\nb\n")
    aws.put(name, b"\x00\xff")
    lines = tailrace.run("consume", name, "--format", "json", *EVERYTHING).stdout
    assert replay(lines, "--format", "json").stdout == lines


def test_lines_of_several_shards_or_out_of_order_are_all_delivered_in_the_files_order(replay):
    text = recorded(b"a", 9) + recorded(b"b", 3, shard=1) + recorded(b"c", 9) + line(b"d")
    records = parsed(replay(text, "--format", "json", "--set=maxRecords=3").stdout)
    assert [(base64.b64decode(each["data"]), each["sequenceNumber"]) for each in records] == [
        (b"a", "1"),
        (b"b", "2"),
        (b"c", "3"),
        (b"d", "4"),
    ]


def test_a_file_from_an_editor_means_the_same(replay):
    text = "\ufeff" + (recorded(b"a", 1) + "\n  \n" + recorded(b"b", 2).replace("data", "Data")).replace("\n", "\r\n")
    assert replay(text.rstrip()).stdout == b"a\nb\n"
    assert replay("").stdout == b""


def test_filters_apply_to_a_file(replay):
    text = "".join(recorded(b"%d" % number, number) for number in range(1, 5))
    assert replay(text, "--partition-key", "k2").stdout == b"2\n"
    assert replay(text, "--from", "3/0").stdout == b"3\n4\n"
    assert replay(text, "--count", 1).stdout == b"1\n"


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        ('{"data": "YQ', "is not JSON"),
        ('{"id": 1}', "has no 'data'"),
        ('["YQ=="]', "is not a JSON object"),
        ('{"data": "YQ==", "sequenceNumber": "4.9e+55"}', "'sequenceNumber' that is not digits"),
    ],
)
def test_a_bad_line_is_named_before_any_is_delivered(replay, bad, complaint):
    result = replay(line(b"a") + bad, code=2)
    assert (result.stdout, "line 2 of" in result.stderr, complaint in result.stderr) == (b"", True, True)


def test_a_file_that_is_missing_or_a_folder_is_named(tailrace, tmp_path):
    assert "No such file" in tailrace.run("consume", f"file://{tmp_path}/missing", code=2, **NO_AWS).stderr
    assert "not a regular file" in tailrace.run("consume", f"file://{tmp_path}", code=2, **NO_AWS).stderr


def test_dead_letters_are_replayed_into_a_table_and_do_not_overwrite_a_newer_row(aws, tailrace, name, table, tmp_path):
    aws.create_stream(name)
    for record in ({"old": "a", "n": 1}, {"old": "b", "n": 2}, {"id": "b", "n": 3}):
        aws.put(name, json.dumps(record).encode())
    create_table(aws, name, {"id": {"S": ""}})
    sink = ["--app", table.name, f"--to=dynamodb://{name}"]
    tailrace.run("consume", name, *sink, "--dead-letters", tmp_path / "bad.jsonl", "--until-caught-up")
    before = table.items()

    tailrace.run("consume", f"file://{tmp_path}/bad.jsonl", *sink, "--key", "id=old")
    items = aws.client("dynamodb").scan(TableName=name)["Items"]
    assert {item["id"]["S"]: item["n"]["N"] for item in items} == {"a": "1", "b": "3"}
    assert table.items() == before
