"""The item commands, against third-party DynamoDB and S3 servers."""

import base64
import gzip
import hashlib
import json
import random
import subprocess
import time

import pytest

from harness.aws.environment import Aws
from harness.base.processes import PROGRAM, Process
from harness.base.waiting import wait_for
from harness.tables.items import KEY, MIB, Store, create_table, noise, read_item, typed

EVERY_TYPE = {
    "text": {"S": 'naïve "\\\n\x00😀'},
    "digits": {"N": "12345678901234567890123456789012345678"},
    "binary": {"B": bytes(range(256))},
    "empty": {"B": b""},
    "flag": {"BOOL": False},
    "nothing": {"NULL": True},
    "texts": {"SS": ["é"]},
    "numbers": {"NS": ["-0.5"]},
    "binaries": {"BS": [b"\xff"]},
    "list": {"L": [{"B": b"\x00"}, {"L": []}]},
    "map": {"M": {"größe": {"N": "1"}}},
}


@pytest.fixture
def store(tailrace, aws, minio_url, name):
    return Store(tailrace, aws.but(s3=minio_url), name)


def generated_value(rng, depth=0):
    # Only ASCII, because dynalite counts characters.
    def number():
        return f"{rng.choice(['', '-'])}{rng.randrange(10 ** rng.randint(1, 36))}E{rng.randint(-40, 40)}"

    makers = {
        "S": lambda: "x" * rng.randint(1, 40),
        "N": number,
        "B": lambda: rng.randbytes(rng.randint(1, 40)),
        "BOOL": lambda: True,
        "NULL": lambda: True,
        "SS": lambda: ["a", "b" * rng.randint(1, 9)],
        "NS": lambda: [number()],
        "BS": lambda: [b"a", b"b" * rng.randint(1, 9)],
    }
    if depth < 3:
        makers["L"] = lambda: [generated_value(rng, depth + 1) for _ in range(rng.randint(0, 4))]
        makers["M"] = lambda: {f"k{n}": generated_value(rng, depth + 1) for n in range(rng.randint(0, 4))}
    kind = rng.choice(list(makers))
    return {kind: makers[kind]()}


def test_sizes_match_dynalites_capacity_to_the_byte(tailrace, dynalite_url, name):
    aws, rng = Aws(dynamodb=dynalite_url), random.Random(1)
    create_table(aws, name, {"pk": {"S": ""}})
    items = [{"pk": {"S": str(n)}} | {f"a{i}": generated_value(rng) for i in range(8)} for n in range(60)]
    sizes = tailrace.run("item", "size", "--json", "--dynamodb-json", stdin="\n".join(map(typed, items)).encode())
    for item, line in zip(items, sizes.stdout.splitlines(), strict=True):
        # Padding the item to a whole number of units, and then one byte more, pins its size exactly.
        size = json.loads(line)
        units = size["writeUnits"] + 1
        for extra in (0, 1):
            padded = item | {"p": {"S": "x" * (units * 1024 - size["bytes"] - 1 + extra)}}
            reply = aws.client("dynamodb").put_item(TableName=name, Item=padded, ReturnConsumedCapacity="TOTAL")
            assert reply["ConsumedCapacity"]["CapacityUnits"] == units + extra, item


@pytest.mark.parametrize(
    "text",
    [
        '{"a":1}\n{"bb":"é"}',
        '\ufeff{"a":1}\r\n\r\n{"bb":"\\u00e9"}\r\n',
        '[\n  {"a": 1.0},\n  {\n    "bb": "é"\n  }\n]\n',
    ],
)
def test_size_reads_json_however_it_is_laid_out(tailrace, text):
    lines = tailrace.run("item", "size", "--json", stdin=text.encode()).stdout.splitlines()
    assert [json.loads(line)["bytes"] for line in lines] == [3, 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no item"),
        ('{"a":1}\n{"a":}', "line 2: not JSON"),
        ('{"a":NaN}', "leave out comments, NaN"),
        ("7", "must be a JSON object"),
        ('{"a":1,"a":2}', "'a' occurs twice"),
        ('{"a":1e200}', "not a DynamoDB number"),
        pytest.param('{"a":' + "[" * 100_000, "32 levels", id="deep"),
    ],
)
def test_size_names_what_is_wrong_with_its_input(tailrace, text, message):
    assert message in tailrace.run("item", "size", stdin=text.encode(), code=2).stderr


def test_an_item_stays_ordinary_up_to_the_exact_limit(store):
    store.create({"pk": {"S": "a"}})
    assert store.put({"p": {"S": "x" * 409_596}}) == {}
    assert store.rows() == [{"pk": {"S": "a"}, "p": {"S": "x" * 409_596}}]
    assert "100% of the limit" in store.run("put", item=store.rows()[0]).stderr
    assert store.put({"p": {"S": "x" * 409_597}}) == {"p": "compressed"}
    assert gzip.decompress(store.rows()[0]["p"]["B"]) == b"x" * 409_597


@pytest.mark.parametrize("form", ["inline", "compressed", "partitioned", "offloaded"])
@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_every_type_survives_every_form(store, form, codec):
    item = EVERY_TYPE | {"long": {"L": [{"M": EVERY_TYPE}] * 20}}
    forms = store.create().put(item, store.bucket, "--compression", codec, *(f"--form={each}={form}" for each in item))
    assert forms == ({} if form == "inline" else dict.fromkeys(item, form))
    store.run("delete")
    store.expect(KEY | item)
    store.run("delete", "--yes")
    assert store.rows() == []
    store.run("gc", store.bucket, "--grace=0", "--yes")
    assert store.objects() == []
    assert "has no item" in store.run("get", code=1).stderr


def test_each_overwrite_takes_the_form_that_fits_and_removes_the_last_chunks(store):
    store.create()
    assert store.put({"v": {"B": noise(MIB)}}) == {"v": "partitioned"}
    assert len(store.rows()) == 5
    assert store.put({"v": {"B": noise(9 * MIB)}}, store.bucket) == {"v": "offloaded"}
    assert len(store.rows()) == 1
    metadata = store.s3.head_object(Bucket=store.name, Key=store.objects()[0])["Metadata"]
    assert json.loads(base64.b64decode(metadata["tailrace-key"])) == KEY
    assert store.put({"v": {"S": "small"}}) == {}
    assert len(store.objects()) == 1


@pytest.mark.parametrize(
    ("key", "why_no_chunks"),
    [
        ({"pk": {"S": "é" * 1024}, "sk": {"B": b"\xff" * 1024}}, None),
        ({"pk": {"N": "1"}}, "has no sort key"),
        ({"pk": {"B": b"\x00"}, "sk": {"N": "1.5"}}, "sort key is a number"),
    ],
)
def test_any_key_schema_takes_a_large_value_or_says_why_not(store, key, why_no_chunks):
    value = {"v": {"B": noise(500_000)}}
    assert store.create(key).put(value, store.bucket) == {"v": "offloaded"}
    assert len(store.rows()) == 1
    if why_no_chunks:
        assert why_no_chunks in store.run("put", item=key | value, code=2).stderr
    else:
        assert store.put(value) == {"v": "partitioned"}


def test_an_update_changes_one_attribute_of_many(store):
    item = {f"a{n}": {"S": f"{n:0100}"} for n in range(5000)}
    assert store.create().put(item) == {"_tailrace_rest": "compressed"}
    for change in ({"a1": {"B": noise(500_000)}}, {"a2": {"N": "2"}}, {"a1": {"S": "small"}}):
        store.run("update", "--condition=attribute_exists(pk)", item=change)
        item |= change
        store.expect(KEY | item)
    assert len(store.rows()) == 1
    chosen = json.loads(store.run("get", "--attribute=a2", "--attribute=a3").stdout)
    assert chosen == {"a2": item["a2"], "a3": item["a3"]}
    assert store.run("get", "--raw=a3").stdout.decode() == item["a3"]["S"]


def test_a_condition_guards_a_large_put(store):
    store.create().put({"version": {"N": "1"}})
    large = {"version": {"N": "2"}, "v": {"B": noise(500_000)}}
    flags = ["--condition", "#version = :seen", "--values", '{":seen": {"N": "1"}}']
    store.put(large, *flags)
    assert "does not hold" in store.run("put", *flags, item=KEY | large, code=1).stderr
    assert len(store.rows()) == 3


def test_a_condition_cannot_test_what_is_not_inline(store):
    item = {f"a{n}": {"S": f"{n:0100}"} for n in range(5000)} | {"v": {"S": "v"}}
    store.create().put(item, store.bucket, "--form=v=offloaded")
    for name in ("v", "a1"):
        refusal = store.run("delete", "--yes", f"--condition=attribute_not_exists({name})", code=2)
        assert f"cannot test '{name}'" in refusal.stderr
    store.put({}, "--condition=attribute_not_exists(#other)")


def test_a_large_item_expires_only_while_the_ttl_is_enabled(store):
    def enable_ttl(enabled):
        setting = {"Enabled": enabled, "AttributeName": "expires"}
        store.dynamodb.update_time_to_live(TableName=store.name, TimeToLiveSpecification=setting)

    store.create()
    enable_ttl(True)
    item = KEY | {"p": {"S": "p"}, "expires": {"N": str(int(time.time()) - 60)}}
    store.run("put", "--form=p=partitioned", item=item)
    assert "has no item" in store.run("get", code=1).stderr
    assert read_item(store.dynamodb, store.s3, store.name, KEY) is None
    enable_ttl(False)
    store.expect(item)


def test_gc_marks_a_replaced_part_and_removes_it_a_grace_later(store):
    store.create().put({"p": {"S": "p"}, "o": {"S": "o"}}, store.bucket, "--form=p=partitioned", "--form=o=offloaded")
    store.put({}, "--keep-replaced")

    def stored_after_gc():
        store.run("gc", store.bucket, "--grace=1", "--yes")
        return len(store.rows()), len(store.objects())

    wait_for("the marks", lambda: stored_after_gc() == (3, 2))
    wait_for("the removal", lambda: stored_after_gc() == (1, 0))


def test_gc_removes_only_orphans_and_only_when_told(store):
    store.create().put({"p": {"S": "p"}, "o": {"S": "o"}}, store.bucket, "--form=p=partitioned", "--form=o=offloaded")
    orphan = store.objects()[0]
    store.dynamodb.put_item(TableName=store.name, Item=KEY)
    store.put({"o": {"S": "live"}}, store.bucket, "--form=o=offloaded")
    store.s3.create_multipart_upload(Bucket=store.name, Key=orphan)
    store.s3.create_multipart_upload(Bucket=store.name, Key="theirs")
    store.s3.put_object(Bucket=store.name, Key=orphan + ".bak", Body=b"theirs")

    def collect(*flags):
        report = json.loads(store.run("gc", store.bucket, "--json", *flags).stdout)
        return [report[kind] for kind in ("chunks", "objects", "uploads")]

    assert collect("--yes") == [0, 0, 0]
    assert collect("--grace=0") == collect("--grace=0", "--yes") == [1, 1, 1]
    assert collect("--grace=0") == [0, 0, 0]
    assert orphan + ".bak" in store.objects()
    assert [each["Key"] for each in store.s3.list_multipart_uploads(Bucket=store.name)["Uploads"]] == ["theirs"]
    store.expect(KEY | {"o": {"S": "live"}})


def test_audit_shows_sizes_and_savings(store):
    store.create({"pk": {"S": ""}})
    for key, value in {"a": {"S": "x"}, "b": {"S": "x" * 399_356}, "c": {"B": noise(10_236)}}.items():
        store.dynamodb.put_item(TableName=store.name, Item={"pk": {"S": key}, "v": value})
    report = json.loads(store.run("audit", "--json", "--check", code=3).stdout)
    assert [band["items"] for band in report["distribution"]] == [1, 0, 1, 0, 0, 1]
    assert report["largest"] == [{"key": {"pk": {"S": "b"}}, "bytes": 399_360, "largestAttribute": "v"}]
    assert (report["now"]["writeUnits"], report["compressed"]["writeUnits"]) == (1 + 390 + 10, 1 + 1 + 10)
    assert "1 near the limit" in store.run("audit").stdout.decode()


@pytest.mark.parametrize("size", [0, 8 * MIB, 8 * MIB + 1, 16 * MIB])
def test_an_attached_file_streams_back(store, tmp_path, size):
    (tmp_path / "file").write_bytes(noise(size))
    store.create().run("put", store.bucket, f"--attach=v={tmp_path / 'file'}", item=KEY)
    assert hashlib.sha256(store.run("get", "--raw=v").stdout).digest() == hashlib.sha256(noise(size)).digest()


def test_without_a_bucket_a_stream_may_take_32_mib(store, tmp_path):
    assert "more than 32 MiB" in store.create().run("put", "--attach=v=/dev/zero", item=KEY, code=2).stderr
    assert store.rows() == []
    (tmp_path / "file").write_bytes(data := noise(32 * MIB))
    store.run("put", "--write-rate=1e6", f"--attach=v={tmp_path / 'file'}", item=KEY)
    assert hashlib.sha256(store.run("get", "--raw=v").stdout).digest() == hashlib.sha256(data).digest()


def test_the_librarys_example_gets_its_item_back(tailrace, store):
    store.create({"id": {"S": "a"}})
    command = [PROGRAM.with_name("example_large_items"), store.name, store.name]
    example = tailrace.adopt(Process("example", command, store.aws.environment()))
    assert example.wait() == 0
    assert example.output == [b"read 5000008 bytes"]
    store.expect(store.key | {"notes": {"S": "x" * 5_000_000}, "visits": {"N": "1"}})


def test_the_example_of_packed_items_gets_its_json_back(store):
    store.create({"id": {"S": "a"}})
    order = {"id": "a", "lines": list(range(200_000))}
    lines = f'{json.dumps(order)}\n{{"id": "b"}}\n'
    command = [PROGRAM.with_name("example_packed_items"), store.name]
    assert json.loads(subprocess.check_output(command, input=lines, text=True, env=store.aws.environment())) == order
