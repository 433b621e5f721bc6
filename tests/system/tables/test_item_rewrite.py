"""`item rewrite`, `adopt` and `verify`, and `item gc` for a table that is gone."""

import json
import random
import threading

import pytest

from harness.aws.proxy import Proxy
from harness.base.waiting import wait_for
from harness.tables.items import KEY, MIB, Store, noise, read_item, typed

FAST = ["--read-rate=1e6", "--table-rate=1e6"]


@pytest.fixture
def store(tailrace, aws, minio_url, name):
    return Store(tailrace, aws.but(s3=minio_url, sts=aws.dynamodb), name).create()


def key_of(number):
    return {"pk": {"S": f"p{number % 7}"}, "sk": {"S": f"{number:04}"}}


def fill(store, count, make_body):
    items = [key_of(number) | {"body": make_body(number)} for number in range(count)]
    for item in items:
        store.dynamodb.put_item(TableName=store.name, Item=item)
    return items


def in_order(items):
    return sorted(items, key=lambda item: item["sk"]["S"])


def whole_items(store):
    return in_order(map(json.loads, store.run("scan", "--consistent").stdout.splitlines()))


def rewrite(store, *flags, code=0, command="rewrite"):
    return json.loads(store.run(command, "--json", *FAST, *flags, code=code).stdout)


def test_the_plan_changes_nothing_and_gives_the_saving_that_is_then_made(store):
    items = fill(store, 3, lambda number: {"S": "x" * (102_400 * number)})
    flags = ["--form=body=compressed", "--price=million-write-units=1", "--price=table_gb_month=2"]
    plan = rewrite(store, "--target-bytes=4096", *flags[1:])
    assert in_order(store.rows()) == items
    assert (plan["items"], plan["changed"], plan["writeUnits"]) == (3, 2, 101 + 201)
    assert plan["moves"] == [{"attribute": "body", "form": "compressed", "items": 2}]
    assert (plan["before"]["writeUnits"], plan["after"]["writeUnits"], plan["after"]["writingOnce"]) == (302, 2, 2e-6)
    assert plan["before"]["storagePerMonth"] == pytest.approx(2 * 307_228 / 2**30)
    said = store.run("rewrite", *flags).stdout.decode()
    assert (
        "'body' becomes compressed in 3" in said and "table-gb-month=2" in said and said.endswith("--yes to do so.\n")
    )

    assert rewrite(store, "--target-bytes=4096", "--yes")["after"]["tableBytes"] == plan["after"]["tableBytes"]
    assert json.loads(store.run("audit", "--json").stdout)["now"]["bytes"] == plan["after"]["tableBytes"] + 14
    assert whole_items(store) == items
    assert rewrite(store, "--target-bytes=4096", "--yes")["changed"] == 0
    assert "the prices are" in store.run("rewrite", "--price=writes=1", code=2).stderr
    assert "'sk' cannot be compressed" in store.run("rewrite", "--form=sk=compressed", code=2).stderr


def test_any_form_becomes_any_other_and_inline_undoes_it_where_the_item_fits(store):
    items = fill(store, 2, lambda number: {"M": {"text": {"S": noise(3000 + number).hex()}}})
    store.put(large := {"v": {"B": noise(500_000)}})
    expected = json.loads(typed(in_order([*items, KEY | large])))
    for form in ("partitioned", "offloaded", "compressed", "partitioned"):
        report = rewrite(
            store, store.bucket, "--yes", "--write-rate=1e6", f"--form=body={form}", "--form=v=partitioned"
        )
        assert report["moves"] == [{"attribute": "body", "form": form, "items": 2}]
        assert whole_items(store) == expected
        assert len(store.rows()) == 3 + 2 + 2 * (form == "partitioned")

    report = rewrite(store, "--inline", "--yes")
    assert (report["changed"], report["tooLarge"]) == (2, 1)
    assert in_order(row for row in store.rows() if "body" in row) == items
    store.expect(KEY | large)


class Application(threading.Thread):
    """Writes through plain boto3, in every way, and keeps what the table must hold."""

    def __init__(self, store, items):
        super().__init__()
        self.store, self.expected, self.writes = store, dict(enumerate(items)), 0
        self.rng, self.stopping, self.lock = random.Random(1), threading.Event(), threading.Lock()

    def run(self):
        while not self.stopping.wait(0.01):
            self.write(self.rng.randrange(COUNT))

    def write(self, number):
        with self.lock:
            self.writes += 1
            dynamodb, where = self.store.dynamodb, {"TableName": self.store.name, "Key": key_of(number)}
            body, item = {"S": self.rng.randbytes(1000).hex()}, self.expected.get(number, key_of(number))
            match self.rng.choice(["put", "set", "set", "other", "remove", "delete"]):
                case "put":
                    self.expected[number] = key_of(number) | {"body": body}
                    dynamodb.put_item(TableName=self.store.name, Item=self.expected[number])
                case "set" | "other" as kind:
                    name, value = ("body", body) if kind == "set" else (f"w{self.writes}", {"BOOL": True})
                    dynamodb.update_item(
                        **where, UpdateExpression=f"SET {name} = :v", ExpressionAttributeValues={":v": value}
                    )
                    self.expected[number] = item | {name: value}
                case "remove":
                    dynamodb.update_item(
                        **where,
                        UpdateExpression="SET seen = :v REMOVE body",
                        ExpressionAttributeValues={":v": {"NULL": True}},
                    )
                    self.expected[number] = {name: item[name] for name in item if name != "body"} | {
                        "seen": {"NULL": True}
                    }
                case "delete":
                    dynamodb.delete_item(**where)
                    self.expected.pop(number, None)


COUNT = 320


@pytest.mark.parametrize("form", ["compressed", "partitioned"])
def test_it_runs_beside_a_writer_is_killed_and_resumed_and_loses_no_write(store, tailrace, tmp_path, form):
    application = Application(store, fill(store, COUNT, lambda number: {"S": noise(1000 + number).hex()}))
    place, commits, hang = tmp_path / "place", [], threading.Event()
    flags = [f"--form=body={form}", f"--resume={place}", "--write-rate=1e6", "--yes"]

    def write_just_before_some_commits(call, forward):
        update = call.json.get("TransactItems", [{"Update": call.json}])[0]["Update"]
        commits.append(update)
        if len(commits) % 4 == 0:
            application.write(int(update["Key"]["sk"]["S"]))
        reply = forward(call)
        if len(commits) > 170:
            hang.wait(60)
        return reply

    application.start()
    with Proxy(store.aws.dynamodb) as proxy:
        try:
            proxy.inject(write_just_before_some_commits, "UpdateItem", "TransactWriteItems")
            first = tailrace.start("item", "rewrite", store.name, *FAST, *flags, aws=store.aws.but(dynamodb=proxy.url))
            wait_for("the rewrite to be half done", lambda: len(commits) > 172)
            first.kill()
            hang.set()
            assert place.stat().st_mode & 0o777 == 0o600
            assert "other options" in store.run("rewrite", f"--resume={place}", "--yes", code=2).stderr
            report = rewrite(store, *flags)
        finally:
            hang.set()
            application.stopping.set()
            application.join()

    assert report["resumed"] and 0 < report["changed"] < report["items"] <= COUNT - 70 and not place.exists()
    assert application.writes > len(commits) // 4, "the application's own thread wrote nothing"
    expected = in_order(application.expected.values())
    assert whole_items(store) == expected
    store.run("gc", "--grace=0", "--yes", "--write-rate=1e6")
    assert rewrite(store, *flags)["problems"] == []
    assert all("_tailrace" in row for row in store.rows() if "body" in row)
    assert [
        read_item(store.dynamodb, store.s3, store.name, key_of(int(item["sk"]["S"]))) for item in expected
    ] == expected


def test_a_global_table_is_rewritten_only_on_the_word_that_no_other_region_writes(store):
    store.dynamodb.update_table(TableName=store.name, ReplicaUpdates=[{"Create": {"RegionName": "eu-west-1"}}])
    items = fill(store, 1, lambda number: {"S": "value"})
    assert rewrite(store, "--form=body=compressed")["changed"] == 1
    assert "could undo a write" in store.run("rewrite", "--form=body=compressed", "--yes", code=1).stderr
    assert store.rows() == items
    assert rewrite(store, "--form=body=compressed", "--yes", "--writers-are-local")["changed"] == 1


def test_verify_finds_what_is_missing_or_changed_and_rewrite_leaves_that_alone(store):
    fill(store, 3, lambda number: {"S": f"value {number}"})
    rewrite(store, store.bucket, "--yes", "--form=body=offloaded")
    store.put({"v": {"S": "value"}}, "--form=v=partitioned")
    assert b"Values that are not inline: 4, of 26 bytes. Damaged or unchecked: 0." in store.run("verify").stdout

    store.s3.delete_object(Bucket=store.name, Key=store.objects()[0])
    store.s3.put_object(Bucket=store.name, Key=store.objects()[0], Body=b"value 9")
    chunk = next(row for row in store.rows() if "_tailrace_data" in row)
    store.dynamodb.put_item(TableName=store.name, Item=chunk | {"_tailrace_data": {"B": b"vague"}})
    report = json.loads(store.run("verify", "--json", "--segments=2", code=3).stdout)
    found = sorted((each["kind"], each["attribute"]) for each in report["problems"])
    assert found == [("missing-object", "body"), ("wrong-digest", "body"), ("wrong-digest", "v")]

    report = rewrite(store, "--inline", "--yes", code=1)
    assert (report["changed"], len(report["problems"])) == (1, 3)


def test_a_restored_copy_survives_its_original_and_all_of_its_objects_once_adopted(store, tailrace, tmp_path):
    (tmp_path / "file").write_bytes(noise(17 * MIB))
    store.run("put", store.bucket, f"--attach=v={tmp_path / 'file'}", item=key_of(0))
    store.put(
        {"text": {"S": "t" * 9000}, "chunks": {"S": "c"}},
        store.bucket,
        "--form=text=offloaded",
        "--form=chunks=partitioned",
    )
    items, originals = whole_items(store), store.objects()
    backup = store.dynamodb.create_backup(TableName=store.name, BackupName="nightly")["BackupDetails"]["BackupArn"]
    copy = Store(tailrace, store.aws, f"{store.name}-b")
    store.dynamodb.restore_table_from_backup(TargetTableName=copy.name, BackupArn=backup)

    def collect(*flags):
        report = json.loads(store.run("gc", store.bucket, "--deleted", "--grace=0", "--yes", "--json", *flags).stdout)
        return report["objects"], [each["reason"] for each in report["spared"]]

    assert "exists" in store.run("gc", store.bucket, "--deleted", "--grace=0", "--yes", code=1).stderr
    store.dynamodb.delete_table(TableName=store.name)
    assert collect() == (0, ["backup", "change-stream", "copy"])
    store.dynamodb.delete_backup(BackupArn=backup)
    assert collect("--ignore=change-stream") == (0, ["copy"])

    assert "needs a bucket" in copy.run("adopt", code=2).stderr
    assert rewrite(copy, store.bucket, command="adopt")["changed"] == 2 and store.objects() == originals
    assert rewrite(copy, store.bucket, "--yes", command="adopt")["changed"] == 2
    assert rewrite(copy, store.bucket, "--yes", command="adopt")["changed"] == 0
    assert collect("--ignore=change-stream") == (2, [])
    assert len(store.objects()) == 2 and not set(originals) & set(store.objects())
    copy.run("verify")
    same = whole_items(copy) == items
    assert same
