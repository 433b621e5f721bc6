"""Today's program opens all that earlier releases stored. Each folder of tests/fixtures is one release's."""

import json
from pathlib import Path

import pytest

from harness.aws.dumps import digest, dump_bucket, dump_table, loaded_bucket, loaded_tables, replay_stream
from harness.aws.proxy import Proxy
from harness.base.processes import set_flags
from harness.tables.items import read_item

RELEASES = sorted(Path(__file__).parents[2].glob("fixtures/[0-9]*/"))
assert RELEASES, "the fixtures are missing"


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


def load(path):
    return json.loads(path.read_bytes())


class OldStream:
    """The stream that a release's checkpoints point into."""

    def __init__(self, tailrace, aws, dump):
        self.tailrace, self.aws = tailrace, aws
        self.name, self.checkpoints, self.unread = dump["summary"]["StreamName"], dump["checkpoints"], dump["unread"]

    def run(self, *arguments):
        return self.tailrace.run(*arguments, aws=self.aws).stdout

    def resume(self, application):
        """What a new worker reads. One that ignored a checkpoint would begin with the oldest record."""
        flags = ["--from", "oldest", "--until-caught-up", *set_flags({"failoverTimeMillis": 2000})]
        return sorted(self.run("consume", self.name, "--app", application, *flags).decode().split())


@pytest.fixture
def stream(tailrace, aws, release):
    dump = load(release / "stream.json")
    with Proxy(replay_stream(dump)) as kinesis:
        yield OldStream(tailrace, aws.but(kinesis=kinesis.url), dump)


@pytest.mark.parametrize("layout", ["single", "three"])
def test_a_worker_takes_over_the_tables_of_one_that_died(aws, release, stream, layout):
    dump = load(release / f"leases-{layout}.json")
    application = dump["application"]
    with loaded_tables(aws, dump["tables"]):
        status = json.loads(stream.run("status", application, "--json"))
        assert (status["layout"], status["leader"]) == (layout, "writer")
        assert [worker["id"] for worker in status["workers"]] == ["writer"]
        assert stream.checkpoints.items() <= {each["leaseKey"]: each["checkpoint"] for each in status["leases"]}.items()
        migration = json.loads(stream.run("migrate", "status", application, "--json"))
        assert migration["status"] == {"single": "COMPLETE", "three": "INIT"}[layout]

        assert stream.resume(application) == stream.unread


def test_an_export_is_imported_whole(release, stream, table, tmp_path):
    export = release / "checkpoints.json"
    stream.run("checkpoints", "import", table.name, export, "--backup", tmp_path / "backup.json", "--yes")
    assert json.loads(stream.run("checkpoints", "export", table.name))["leases"] == load(export)["leases"]
    assert stream.resume(table.name) == stream.unread


def test_large_items_are_read_kept_by_the_collector_and_deleted_with_their_parts(tailrace, aws, minio_url, release):
    aws, dump = aws.but(s3=minio_url), load(release / "large-items.json")
    table, bucket = dump["table"]["definition"]["TableName"], dump["bucket"]["name"]

    def item(command, *flags):
        return tailrace.run("item", command, table, "--dynamodb-json", "--bucket", bucket, *flags, aws=aws).stdout

    with loaded_tables(aws, [dump["table"]]), loaded_bucket(aws, dump["bucket"]):
        item("gc", "--grace=0", "--yes")
        for written in dump["written"]:
            key = written["key"]
            assert digest(json.loads(item("get", "--key", json.dumps(key)))) == written["sha256"], key
            assert digest(read_item(aws.client("dynamodb"), aws.client("s3"), table, key)) == written["sha256"], key
            item("delete", "--key", json.dumps(key), "--yes")
        item("gc", "--grace=0", "--yes")
        assert dump_table(aws, table)["items"] == dump_bucket(aws, bucket)["objects"] == []


def test_large_items_are_scanned_updated_and_given_todays_layout(tailrace, aws, minio_url, release):
    aws, dump = aws.but(s3=minio_url), load(release / "large-items.json")
    table, bucket = dump["table"]["definition"]["TableName"], dump["bucket"]["name"]

    def item(command, *flags):
        return tailrace.run("item", command, table, "--dynamodb-json", "--bucket", bucket, *flags, aws=aws).stdout

    def digests():
        return sorted(digest(json.loads(line)) for line in item("scan", "--consistent").splitlines())

    with loaded_tables(aws, [dump["table"]]), loaded_bucket(aws, dump["bucket"]):
        written = sorted(each["sha256"] for each in dump["written"])
        assert digests() == written
        for each in dump["written"]:
            for expression in (["SET added = :v", "--values", '{":v": {"S": "v"}}'], ["REMOVE added"]):
                item(
                    "update", "--key", json.dumps(each["key"]), "--form=added=partitioned", "--expression", *expression
                )
        assert digests() == written

        item("rewrite", "--yes", "--target-bytes=1", "--write-rate=1e6", "--table-rate=1e6")
        item("gc", "--grace=0", "--yes", "--write-rate=1e6")
        item("verify")
        assert digests() == written
        rows = dump_table(aws, table)["items"]
        assert len(rows) == len(written)
        entries = [
            each["M"]
            for row in rows
            if "_tailrace" in row
            for each in row["_tailrace"]["M"]["attributes"]["M"].values()
        ]
        assert {each["format"]["N"] for each in entries if "part" in each} == {"2"}
