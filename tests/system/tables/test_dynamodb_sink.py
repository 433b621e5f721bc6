"""consume --to dynamodb://TABLE"""

import base64
import hashlib
import json
import time

import pytest

from harness.aws.proxy import Proxy, lose_reply, throttle
from harness.base.processes import PROGRAM, Process
from harness.base.waiting import wait_for
from harness.consumer.monitoring import LISTEN, Endpoint
from harness.source.backlog import Playlist
from harness.tables.items import MIB, Store, noise, read_item


@pytest.fixture
def store(tailrace, aws, minio_url, name):
    return Store(tailrace, aws.but(s3=minio_url), name)


def land(store, *flags):
    return ["consume", store.name, "--from=oldest", "--until-caught-up", f"--to=dynamodb://{store.name}", *flags]


@pytest.mark.parametrize("with_bucket", [False, True])
def test_records_of_every_size_land_through_throttling_and_a_killed_worker(tailrace, store, with_bucket):
    store.create({"pk": {"S": ""}, "sk": {"S": ""}})
    payloads = [noise(100), noise(500_000), b"x" * MIB, noise(101), noise(102), noise(9 * MIB), noise(300_000)]
    flags = land(store, f"--app={store.name}-app", "--worker-id=w", "--write-rate=1e6", *[store.bucket] * with_bucket)
    with Proxy(Playlist(payloads)) as kinesis, Proxy(store.aws.dynamodb) as dynamodb:
        aws, commits = store.aws.but(kinesis=kinesis.url, dynamodb=dynamodb.url), []

        def kill_before_second_commit(call, forward):
            commits.append(b"_tailrace_claim" in call.body)
            return forward(call) if sum(commits) != 2 or not commits[-1] else first.popen.kill()

        dynamodb.inject(kill_before_second_commit, "TransactWriteItems")
        dynamodb.inject(lose_reply, "BatchWriteItem", times=1)
        throttling = dynamodb.inject(throttle, "BatchWriteItem", times=3)
        dynamodb.inject(throttle, "PutItem", chance=0.2)
        first = tailrace.start(*flags, aws=aws)
        assert first.wait() == -9
        assert "write units" in tailrace.run(*flags, aws=aws).stderr
        assert throttling.hits == 3

    assert json.loads(store.run("gc", store.bucket, "--grace=0", "--yes", "--json").stdout)["unfinishedWrites"] == 1
    keys = sorted((row["pk"]["S"], row["sk"]["S"]) for row in store.rows() if "_kinesis" in row)
    items = [read_item(store.dynamodb, store.s3, store.name, {"pk": {"S": pk}, "sk": {"S": sk}}) for pk, sk in keys]
    assert [item["data"]["B"] == payload for item, payload in zip(items, payloads, strict=True)] == [True] * 7
    assert len(store.objects()) == (2 if with_bucket else 0)


def test_a_replay_keeps_newer_items_and_bad_records_go_to_the_dead_letters(tailrace, store, tmp_path):
    index = {
        "IndexName": "by-colour",
        "KeySchema": [{"AttributeName": "colour", "KeyType": "HASH"}],
        "Projection": {"ProjectionType": "KEYS_ONLY"},
    }
    store.create({"id": {"N": "7"}}, types={"colour": "S"}, GlobalSecondaryIndexes=[index])
    store.aws.create_stream(store.name)
    refused = [b"not json", b'{"order": {"id": 7}, "colour": 3}']
    for data in (b'{"order": {"id": 7}, "v": 1}', b'{"order": {"id": 7}, "v": 2}', *refused):
        store.aws.put(store.name, data)
    letters = tmp_path / "letters.jsonl"

    tailrace.run(*land(store, "--key=id=order.id", f"--dead-letters={letters}"), aws=store.aws)
    tailrace.run(*land(store, "--key=id=order.id", "--count=1"), aws=store.aws)
    assert [(row["id"], row["v"]) for row in store.rows()] == [({"N": "7"}, {"N": "2"})]
    assert {base64.b64decode(json.loads(line)["data"]) for line in letters.read_text().splitlines()} == set(refused)

    endless = [word for word in land(store, "--key=id=order.id") if word != "--until-caught-up"]
    stuck = tailrace.start(*endless, aws=store.aws)
    wait_for("the reason", lambda: "it is not a JSON object, so it has no 'order.id'" in stuck.log)
    time.sleep(0.5)
    assert stuck.running


def test_the_consumed_capacity_and_a_hot_key_are_served_as_metrics(tailrace, store):
    store.create({"pk": {"S": ""}, "sk": {"S": ""}})
    billed = []

    def note_units(call, forward):
        reply = forward(call)
        consumed = json.loads(reply.body)["ConsumedCapacity"]
        billed.extend(each["CapacityUnits"] for each in (consumed if isinstance(consumed, list) else [consumed]))
        return reply

    with Proxy(Playlist([b"{}"] * 30, per_read=30)) as kinesis, Proxy(store.aws.dynamodb) as dynamodb:
        dynamodb.inject(note_units, "BatchWriteItem", "PutItem")
        keys = ["--key=pk=@partitionKey", "--key=sk=@position"]
        flags = ["--from=oldest", f"--to=dynamodb://{store.name}", *keys, "--write-rate=10", *LISTEN]
        worker = tailrace.start("consume", "s", *flags, aws=store.aws.but(kinesis=kinesis.url, dynamodb=dynamodb.url))
        page = Endpoint(worker).wait_for("tailrace_sink_records_written_total", 30, table=store.name)
    assert page.total("tailrace_sink_consumed_write_units_total") == sum(billed) > 0
    digest = hashlib.sha256(b"k").hexdigest()[:8]
    assert [sample.labels["key"] for sample in page.select("tailrace_sink_hot_key_records_waiting")] == [digest]
    assert any("the hot key 'k'" in line and digest in line for line in worker.log.splitlines())


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--key=nope=a", "'nope' is not a key of the table"),
        ("--key=pk=@nope", "cannot come from '@nope'"),
        ("--form=v=offloaded", "no bucket is given"),
        ("--form=sk=compressed", "must stay inline"),
        ("--dead-letters=s3://No_Bucket", "not the name of a bucket"),
    ],
)
def test_a_wrong_flag_is_refused_before_anything_is_read(tailrace, store, flag, message):
    assert message in tailrace.run(*land(store.create(), flag), aws=store.aws, code=2).stderr


def test_the_example_of_a_sink_lands_several_shards(tailrace, store):
    store.create({"id": {"S": ""}})
    store.aws.create_stream(store.name, shards=3)
    for number in range(12):
        store.aws.put(store.name, json.dumps({"id": str(number)}), key=str(number))
    command = [PROGRAM.with_name("example_land_in_dynamodb"), store.name, store.name, store.name]
    tailrace.adopt(Process("example", command, store.aws.environment()))
    wait_for("every record", lambda: {row["id"]["S"] for row in store.rows()} == {str(n) for n in range(12)})
