"""What a record becomes in DynamoDB, and which of two records stays."""

import base64
import json

import pytest

from harness.aws.environment import shard_id
from harness.aws.proxy import Proxy, Reply
from harness.consumer.monitoring import LISTEN, Endpoint
from harness.source.backlog import CREATED, FIRST_SEQUENCE_NUMBER, Backlog, Playlist
from harness.tables.items import create_table

STOP = ["--set=maxHandlerAttempts=1"]


@pytest.mark.parametrize(
    ("key", "record", "flags"),
    [
        ("Id", {"id": "a"}, []),
        ("device_id", {"deviceId": "a"}, []),
        ("device_id", {"device": {"id": "a"}}, []),
        ("Id", {"id": "b", "Id": "a"}, []),
        ("pk", {"Order": {"ID": "a"}}, ["--key=pk=order.id"]),
    ],
)
def test_a_key_takes_its_field_whatever_the_case_and_punctuation(aws, name, land, key, record, flags):
    create_table(aws, name, {key: {"S": ""}})
    _, rows = land([json.dumps(record).encode()], *flags, *STOP)
    assert [row[key] for row in rows] == [{"S": "a"}]
    assert set(record) <= set(rows[0])


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (b'{"name": "a"}', "--key Id=@position"),
        (b'{"customer": {"id": "a"}}', "it has no field 'Id'"),
        (b'{"id": "a", "ID": "b"}', "name one with --key"),
        (b'{"id": "a", "risk": NaN}', "not one JSON object"),
        (b'{"id": "a", "status": "pa', "not one JSON object"),
        (b'{"id": "a", "name": "M\xfcller"}', "not one JSON object"),
        (b'{"id": "a", "deep": %b}' % (b"[" * 100 + b"]" * 100), "nested more than 64 deep"),
    ],
    ids=["absent", "nested", "ambiguous", "nan", "truncated", "latin-1", "too-deep"],
)
def test_an_object_without_a_key_that_can_be_read_is_not_stored_under_its_position(aws, name, land, record, reason):
    create_table(aws, name, {"Id": {"S": ""}})
    log, rows = land([record], *STOP, code=1)
    assert rows == []
    assert reason in log


def test_the_position_is_the_key_when_asked_for_and_for_what_is_no_object(aws, name, land):
    create_table(aws, name, {"Id": {"S": ""}})
    assert len(land([b"text", b"[1]", b'{"\x00":\xff'])[1]) == 3
    _, rows = land([b"text", b"[1]", b'{"cut": "sho', b'{"name": "a"}'], "--key=Id=@position")
    assert sorted(next(each for each in ("name", "data") if each in row) for row in rows) == [*["data"] * 3, "name"]


DEEP = "[" * 40 + "1e-200" + "]" * 40


@pytest.mark.parametrize(
    ("member", "path", "stored"),
    [
        ('"risk": 1e-200', "risk", {"S": "1e-200"}),
        ('"risk": 1E+999', "risk", {"S": "1E+999"}),
        (f'"risk": [1, 0.{"3" * 39}]', "risk", {"L": [{"N": "1"}, {"S": f"0.{'3' * 39}"}]}),
        (f'"deep": {DEEP}', "deep", {"S": DEEP}),
        ('"tags": {"": 1}', "tags", {"S": '{"":1}'}),
        ('"": 1', "_kinesis.unnamed", {"N": "1"}),
        ('"_kinesis": "mine"', "_kinesis.displaced._kinesis", {"S": "mine"}),
        ('"_tailrace_x": "mine"', "_kinesis.displaced._tailrace_x", {"S": "mine"}),
        ('"v": 1, "v": 2', "v", {"N": "2"}),
        (r'"text": "\ud83d\ude00 \\ud83d \ud83d"', "text", {"S": r"😀 \ud83d \ud83d"}),
    ],
    ids=["tiny", "huge", "digits", "deep", "empty-inner", "empty", "origin", "manifest", "twice", "surrogate"],
)
def test_an_object_never_turns_into_a_blob(aws, name, land, member, path, stored):
    create_table(aws, name, {"id": {"S": ""}})
    log, [row] = land([b'{"id":"o1","status":"new"}', f'{{"id":"o1","status":"paid",{member}}}'.encode()])
    assert row["status"] == {"S": "paid"}
    value = {"M": row}
    for step in path.split("."):
        value = value["M"][step]
    assert value == stored
    assert log.count(f"in a record for table '{name}'") == 1


def test_altered_records_are_counted_and_each_kind_is_logged_once(tailrace, aws, name):
    create_table(aws, name, {"id": {"N": ""}})
    payloads = [b'{"id": %d, "risk": %b}' % (number, b"1e-200" if number < 3 else b"1e-20") for number in range(5)]
    with Proxy(Playlist(payloads)) as kinesis:
        flags = ["--from=oldest", f"--to=dynamodb://{name}", *LISTEN]
        worker = tailrace.start("consume", "s", *flags, aws=aws.but(kinesis=kinesis.url))
        page = Endpoint(worker).wait_for("tailrace_sink_records_written_total", 5, table=name)
    assert page.total("tailrace_sink_records_altered_total") == 3
    assert worker.log.count("the field 'risk' has a number") == 1


class Spread(Backlog):
    """Two open shards of a stream in AUTO mode. One has a single record, which arrived `late` seconds after CREATED."""

    def __init__(self, shard, number, late, key):
        super().__init__(shards=2, records=1, record_bytes=1)
        self.shard = shard_id(shard)
        self.record = {
            "SequenceNumber": str(FIRST_SEQUENCE_NUMBER + number),
            "ApproximateArrivalTimestamp": CREATED + late,
            "Data": base64.b64encode(json.dumps({"id": "a", "late": late}).encode()).decode(),
        } | ({"PartitionKey": key} if key else {})

    def get_iterator(self, request):
        return Reply.of({"ShardIterator": request["ShardId"]})

    def get_records(self, request):
        records = [self.record] if request["ShardIterator"] == self.shard else []
        return Reply.of({"Records": records, "NextShardIterator": "tip", "MillisBehindLatest": 0})


@pytest.mark.parametrize(("key", "origins"), [("k", "fff"), (None, "fff"), ("k", "fcf"), (None, "cfc"), ("k", "ccc")])
@pytest.mark.parametrize("newer_shard", [0, 1])
def test_between_open_shards_the_later_arrival_wins_whatever_the_sequence_numbers(
    aws, name, land, newer_shard, key, origins
):
    create_table(aws, name, {"id": {"S": ""}})
    older, newer = Spread(1 - newer_shard, 90, 0.25, key), Spread(newer_shard, 20, 0.5, key)
    runs = zip(
        (older, newer, older), ({"f": "--origin=full", "c": "--origin=compact"}[each] for each in origins), strict=True
    )
    assert [land(*run)[1][0]["late"]["N"] for run in runs] == ["0.25", "0.5", "0.5"]
