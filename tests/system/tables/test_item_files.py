"""`item export`, and `item put` of what it, the AWS CLI and DynamoDB write."""

import gzip
import json

import pytest

from harness.tables.items import KEY, Store, noise, typed

SMALL = {"pk": {"S": "a"}, "sk": {"S": "a"}, "tags": {"SS": ["é"]}, "Items": {"B": b"\x00"}}
LARGE = {"c": {"S": "c" * 1000}, "p": {"B": noise(300_000)}, "o": {"L": [{"N": "1"}]}}


@pytest.fixture
def source(tailrace, aws, minio_url, name):
    store = Store(tailrace, aws.but(s3=minio_url), name).create()
    store.put(LARGE, store.bucket, "--form=c=compressed", "--form=p=partitioned", "--form=o=offloaded")
    store.dynamodb.put_item(TableName=name, Item=SMALL)
    return store


@pytest.fixture
def target(tailrace, aws, minio_url, name):
    return Store(tailrace, aws.but(s3=minio_url), f"{name}-b").create()


def put(target, *arguments, **options):
    return target.tailrace.run("item", "put", target.name, *arguments, aws=target.aws, **options)


def holds_plain_copies(target):
    return sorted(target.rows(), key=len) == [SMALL, KEY | LARGE]


def write_export(folder, files, **summary):
    """As DynamoDB lays one out in S3."""
    export = folder / "AWSDynamoDB" / "01-abc"
    (export / "data").mkdir(parents=True)
    listing = []
    for number, rows in enumerate(files):
        lines = "".join(typed({"Item": row}) + "\n" for row in rows)
        (export / "data" / f"{number}.json.gz").write_bytes(gzip.compress(lines.encode()))
        listing.append({"itemCount": len(rows), "dataFileS3Key": f"prefix/AWSDynamoDB/01-abc/data/{number}.json.gz"})
    (export / "manifest-files.json").write_text("\n".join(map(json.dumps, listing)))
    (export / "manifest-summary.json").write_text(json.dumps({"outputFormat": "DYNAMODB_JSON"} | summary))
    return export


@pytest.mark.parametrize("flags", [[], ["--batch"]], ids=str)
def test_a_table_moves_through_a_file_with_every_type(source, target, tailrace, tmp_path, flags):
    file = tmp_path / "items.jsonl"
    assert "exported: 2" in tailrace.run("item", "export", source.name, file, "--segments=2", aws=source.aws).stderr
    assert file.stat().st_mode & 0o777 == 0o600
    assert "exists" in tailrace.run("item", "export", source.name, file, aws=source.aws, code=2).stderr
    assert sorted(tailrace.run("item", "export", source.name, aws=source.aws).stdout.splitlines()) == sorted(
        file.read_bytes().splitlines()
    )
    put(target, file, *flags)
    assert holds_plain_copies(target)


def test_an_export_goes_on_past_a_damaged_item_and_does_not_pass_for_complete(source, tailrace, tmp_path):
    source.s3.put_object(Bucket=source.name, Key=source.objects()[0], Body=b"x" * 17)
    failed = tailrace.run("item", "export", source.name, tmp_path / "items", aws=source.aws, code=1)
    assert "größe" in failed.stderr and "does not match its digest" in failed.stderr
    assert [file.name for file in tmp_path.iterdir()] == ["items.incomplete"]
    assert json.loads((tmp_path / "items.incomplete").read_text()) == json.loads(typed({"Item": SMALL}))


def test_a_scan_that_is_not_the_whole_table_is_noticed(source, target):
    cut = typed({"Items": [SMALL], "Count": 1, "ScannedCount": 1, "NextToken": "abc="})
    assert "the table had more items" in put(target, stdin=cut.encode()).stderr
    head = next(row for row in source.rows() if "_tailrace" in row)
    projected = typed({"Items": [KEY | {"p": head["p"]}], "Count": 1, "ScannedCount": 1})
    assert "'p' is a placeholder" in put(target, stdin=projected.encode(), code=2).stderr
    assert "UTF-16" in put(target, stdin=cut.encode("utf-16"), code=2).stderr
    assert target.rows() == [SMALL]


@pytest.mark.parametrize("layout", [{}, {"indent": 4}, {"indent": 2, "sort_keys": True}], ids=str)
def test_the_rows_of_a_scan_are_put_together(source, target, layout):
    rows = json.loads(typed(source.rows()))
    pages = [{"Items": rows[:1], "Count": 1, "ScannedCount": 1, "LastEvaluatedKey": KEY, "ConsumedCapacity": None}]
    pages.append({"Items": rows[1:], "Count": 3, "ScannedCount": 3, "ConsumedCapacity": None})
    text = "\n".join(json.dumps(page, **layout) for page in pages)
    put(target, stdin=("\ufeff" + text.replace("\n", "\r\n")).encode())
    assert holds_plain_copies(target)


def test_an_item_that_only_looks_like_a_reply_stays_an_item(target):
    item = {"Items": [{"sku": {"S": "x"}}], "Count": 1, "pk": "a", "sk": "a"}
    put(target, stdin=json.dumps(item).encode())
    assert target.rows()[0]["Items"] == {"L": [{"M": {"sku": {"M": {"S": {"S": "x"}}}}}]}


@pytest.mark.parametrize("named", ["", "AWSDynamoDB/01-abc", "AWSDynamoDB/01-abc/manifest-summary.json"])
def test_an_export_to_s3_is_read_whatever_file_a_chunk_is_in(source, target, tmp_path, named):
    rows = sorted(source.rows(), key=lambda row: "_tailrace_data" in row)
    write_export(tmp_path, [rows[:2], [], rows[2:3], rows[3:]])
    put(target, tmp_path / named, "--batch")
    assert holds_plain_copies(target)


def test_a_head_without_its_parts_replaces_nothing_and_keeps_no_other_out(source, target):
    target.put({"v": {"S": "good"}})
    source.run("put", source.bucket, "--form=o=offloaded", item=KEY | {"sk": {"S": "b"}, "o": {"S": "o"}})
    for name in source.objects():
        source.s3.delete_object(Bucket=source.name, Key=name)
    rows = [{"Item": row} for row in source.rows() if "_tailrace_data" not in row]
    failed = put(target, stdin="\n".join(map(typed, rows)).encode(), code=1)
    assert "all but 2 of the items are stored" in failed.stderr and "give every file" in failed.stderr
    assert sorted(target.rows(), key=len) == [KEY | {"v": {"S": "good"}}, SMALL]


def cut_short(export):
    file = export / "data/0.json.gz"
    file.write_bytes(file.read_bytes()[:-5])


@pytest.mark.parametrize(
    ("summary", "damage", "message"),
    [
        ({"outputFormat": "ION"}, None, "Amazon Ion"),
        ({"exportType": "INCREMENTAL_EXPORT"}, None, "incremental"),
        ({}, lambda export: (export / "data/0.json.gz").unlink(), "0.json.gz': No such file"),
        (
            {},
            lambda export: (export / "data/0.json.gz").write_bytes(b""),
            "holds 0 items, and the export's manifest says 1",
        ),
        ({}, lambda export: (export / "manifest-files.json").write_text("{"), "is damaged"),
        ({}, lambda export: (export / "manifest-files.json").unlink(), "name the files themselves"),
        ({}, cut_short, "cut short"),
        ({"itemCount": 2}, None, "have 1 items, of 2"),
    ],
    ids=range(8),
)
def test_an_export_that_cannot_be_put_whole_says_why(target, tmp_path, summary, damage, message):
    export = write_export(tmp_path, [[SMALL]], **summary)
    if damage:
        damage(export)
    assert message in put(target, tmp_path, code=2).stderr


def test_a_batch_stores_all_that_comes_before_a_bad_line(target):
    lines = [json.dumps({"pk": "a", "sk": str(number)}) for number in range(30)] + ['{"pk": "a"}']
    assert (
        "line 31: the item lacks the table's key 'sk'"
        in put(target, "--batch", stdin="\n".join(lines).encode(), code=2).stderr
    )
    assert len(target.rows()) == 30
    change = {"Metadata": {"WriteTimestampMicros": {"N": "1"}}, "Keys": KEY}
    assert "incremental" in put(target, stdin=json.dumps(change).encode(), code=2).stderr
