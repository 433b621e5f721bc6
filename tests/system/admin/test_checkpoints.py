"""`tailrace checkpoints` as a program. tests/unit/admin/checkpoints tries it on random lineages."""

import json

import pytest

from harness.aws.environment import shard_id
from harness.aws.proxy import DYNAMODB_WRITES, access_denied
from harness.base.processes import set_flags
from harness.base.waiting import quiet_moment, wait_for
from harness.fleet.application import THREE_TABLES, Application
from harness.fleet.java_items import java_lease
from harness.fleet.kcl_format import check_item
from harness.fleet.table import LeaseTable

BRIEF = set_flags({"failoverTimeMillis": 1000})


class Operator:
    def __init__(self, tailrace, stream, table, folder):
        self.tailrace = tailrace
        self.stream = tailrace.aws.create_stream(stream)
        self.table = table
        self.backup = folder / "backup.json"

    def put(self, *words):
        return [self.tailrace.aws.put(self.stream, word.encode(), word)["SequenceNumber"] for word in words]

    def read(self, *flags):
        result = self.tailrace.run("consume", self.stream, "--app", self.table.name, "--until-caught-up", *flags)
        return sorted(result.stdout.decode().split())

    def export(self, *flags):
        return self.tailrace.run("checkpoints", "export", self.table.name, *flags).stdout

    def change(self, command, *flags, **options):
        return self.tailrace.run("checkpoints", command, self.table.name, "--backup", self.backup, *flags, **options)

    def make_past(self):
        """Returns a time before a split, after which the records b to f came."""
        self.put("a")
        moment = quiet_moment()
        self.put("b", "c")
        self.tailrace.aws.split(self.stream, shard_id(0))
        self.put("d", "e", "f")
        return moment


@pytest.fixture
def operator(tailrace, name, table, tmp_path):
    return Operator(tailrace, name, table, tmp_path)


@pytest.mark.parametrize("settings", [{}, THREE_TABLES], ids=["one table", "three tables"])
def test_reset_reaches_back_before_a_split_and_before_the_first_launch(tailrace, operator, table, settings):
    moment = operator.make_past()
    quiet_moment()
    assert operator.read("--from", "latest", *set_flags(settings)) == []
    application = Application(tailrace, table.name, {})
    before = application.contents()
    assert "tailraceStartAt" in str(before)

    plan = operator.change("reset", "--to", moment)
    assert [line.split()[:2] for line in plan.stdout.decode().splitlines()[1:]] == [
        [shard_id(0), "create"],
        [shard_id(1), "delete"],
        [shard_id(2), "delete"],
    ]
    assert "--yes" in plan.stderr
    assert application.contents() == before
    assert not operator.backup.exists()

    assert operator.change("reset", "--to", moment, "--yes").stdout == plan.stdout
    assert "tailraceStartAt" not in str(application.contents())
    check_item(table.leases()[shard_id(0)])
    assert operator.read("--from", "latest") == list("bcdef")


def test_reset_to_either_end_and_back_from_the_backup(operator):
    operator.make_past()
    operator.read("--from", "oldest")
    operator.put("g")
    operator.change("reset", "--to", "oldest", "--yes")
    assert operator.read() == list("abcdefg")

    operator.put("h")
    assert "skip ahead" in operator.change("reset", "--to", "latest", "--yes").stdout.decode()
    operator.put("i")
    assert operator.read() == ["i"]

    operator.change("import", operator.backup, "--yes")
    assert operator.read() == list("ghi")


def test_reset_of_one_shard_leaves_its_sibling(aws, operator, table):
    aws.split(operator.stream, shard_id(0))
    moment = quiet_moment()
    shards = {word: aws.put(operator.stream, word.encode(), word)["ShardId"] for word in "abcdef"}
    operator.read("--from", "oldest")
    sibling = table.leases()[shard_id(1)]
    operator.change("reset", "--to", moment, "--shard", shard_id(2), "--yes")
    assert table.leases()[shard_id(1)] == sibling
    assert operator.read() == [word for word, shard in shards.items() if shard == shard_id(2)] != []


def test_reset_to_a_time_begins_with_a_whole_aggregate_and_to_latest_ends_with_one(tailrace, operator):
    moment = quiet_moment()
    tailrace.run("produce", operator.stream, "--aggregate", stdin=b"a\nb\nc\n")
    operator.read("--from", "oldest")
    operator.change("reset", "--to", moment, "--yes")
    assert operator.read("--count", "1") == ["a"]
    operator.change("reset", "--to", "latest", "--yes")
    assert operator.read() == []


def test_nothing_is_imported_while_a_worker_lives(tailrace, operator, table):
    operator.put("a")
    worker = tailrace.worker(operator.stream, table.name, "busy")
    worker.wait_for_lines(1)
    refusal = operator.change("import", "--yes", stdin=operator.export(), code=1)
    assert "the worker 'busy' is alive" in refusal.stderr
    assert not operator.backup.exists()
    assert table.owners() == {shard_id(0): "busy"}

    worker.kill()
    operator.change("reset", "--to", "oldest", "--yes")
    assert (table.owners(), table.checkpoint(shard_id(0))) == ({shard_id(0): None}, ("TRIM_HORIZON", 0))


def test_an_interrupted_reset_is_run_again_and_keeps_its_first_backup(operator, network):
    moment = operator.make_past()
    operator.read("--from", "oldest")
    before = json.loads(operator.export())["leases"]
    network.dynamodb.inject(access_denied, "DeleteItem")
    failure = operator.change("reset", "--to", moment, "--yes", aws=network.aws, code=1)
    assert "run the same command again" in failure.stderr
    assert json.loads(operator.export())["leases"] != before

    assert "backup-2.json" in operator.change("reset", "--to", moment, "--yes").stderr
    assert "Nothing to do" in operator.change("reset", "--to", moment, "--yes").stderr
    assert json.loads(operator.backup.read_text())["leases"] == before
    assert operator.read() == list("bcdef")


def test_no_backup_means_no_change(operator, network):
    operator.put("a")
    operator.read("--from", "oldest")
    operator.backup /= "missing/backup.json"
    assert "--backup" in operator.change("reset", "--to", "oldest", "--yes", aws=network.aws, code=1).stderr
    assert not DYNAMODB_WRITES & set(network.dynamodb.operations())


def test_a_backup_goes_into_a_folder_that_is_named(operator, table):
    operator.put("a")
    operator.read("--from", "oldest")
    before = json.loads(operator.export())["leases"]
    operator.backup = operator.backup.with_name("backups")
    operator.backup.mkdir()
    operator.change("reset", "--to", "oldest", "--yes")
    (saved,) = operator.backup.glob(f"{table.name}-checkpoints-*.json")
    assert json.loads(saved.read_text())["leases"] == before


def test_a_wrong_name_for_the_coordinator_table_allows_only_an_export(tailrace, operator, table):
    operator.put("a")
    operator.read("--from", "latest", *set_flags(THREE_TABLES))
    application = Application(tailrace, table.name, {})
    before = application.contents()
    mistyped = set_flags({"coordinatorStateTableName": "mistyped"})
    saved = operator.export(*mistyped)
    for command in (["reset", "--to", "oldest", "--stream", operator.stream], ["import"]):
        refusal = operator.change(*command, "--yes", *mistyped, stdin=saved, code=1)
        assert "correct coordinatorStateTableName" in refusal.stderr
    assert application.contents() == before


def test_an_import_into_a_deleted_lease_table_forgets_the_first_launch(tailrace, operator, table):
    operator.read("--from", "latest", *set_flags(THREE_TABLES))
    saved = operator.export()
    coordinator = Application(tailrace, table.name, {}).coordinator
    assert "tailraceStartAt" in str(coordinator.items())
    table.delete()
    wait_for("the table to go", lambda: not table.exists())
    operator.change("import", "--yes", stdin=saved)
    assert "tailraceStartAt" not in str(coordinator.items())


def test_a_file_without_hash_ranges_deletes_no_lease_on_a_guess(aws, operator, table):
    stream = aws.create_stream(operator.stream + "-two", 2)
    table.create()
    for number in (0, 1):
        table.put({name: value for name, value in java_lease(shard_id(number)).items() if "HashKey" not in name})
    before = table.items()
    leases = [{"leaseKey": shard_id(0), "checkpoint": "LATEST"}]
    file = json.dumps({"format": "tailrace-checkpoints", "version": 1, "leases": leases}).encode()
    assert "may or may not replace" in operator.change("import", "--yes", stdin=file, code=2).stderr
    assert table.items() == before

    operator.change("import", "--yes", "--stream", stream, stdin=file)
    assert table.checkpoint(shard_id(0)) == ("LATEST", 0)
    assert table.items()[shard_id(1)] == before[shard_id(1)]


def test_a_java_table_keeps_what_is_not_ours_to_change(aws, operator, table):
    _, last = operator.put("a", "b")
    lease = java_lease(shard_id(0), last, leaseOwner="gone", pendingCheckpoint=last, theirOwn="kept")
    lease |= {"pendingCheckpointSubSequenceNumber": {"N": "0"}, "pendingCheckpointState": {"B": b"\xff\x00"}}
    table.create().put(lease)
    assert "pass --stream" in operator.change("reset", "--to", "oldest", code=2).stderr
    other = aws.create_stream(operator.stream + "-other", 2)
    assert "another stream" in operator.change("reset", "--to", "oldest", "--stream", other, code=1).stderr

    operator.change("reset", "--to", "oldest", "--stream", operator.stream, "--yes", *BRIEF)
    assert table.items() == {shard_id(0): java_lease(shard_id(0), theirOwn="kept") | {"leaseCounter": {"N": "8"}}}
    operator.change("import", operator.backup, "--yes")
    del lease["leaseOwner"]
    assert table.items() == {shard_id(0): lease | {"leaseCounter": {"N": "9"}}}


def test_one_of_many_streams_is_reset_and_restored(aws, tailrace, operator, table):
    other = aws.create_stream(operator.stream + "-other")
    aws.put(other, b"other")
    moment = operator.make_past()
    assert operator.read(other, "--from", "oldest") == [*"abcdef", "other"]
    everything = operator.export()
    assert "--stream" in operator.change("reset", "--to", moment, code=2).stderr
    operator.change("reset", "--to", moment, "--stream", operator.stream, "--yes")
    assert other not in operator.backup.read_text()
    assert operator.read(other) == list("bcdef")

    operator.change("reset", "--to", "oldest", "--stream", other, "--yes")
    operator.change("import", "--yes", stdin=everything)
    assert operator.read(other) == []


def test_an_export_starts_a_new_application(aws, operator):
    operator.make_past()
    operator.read("--from", "oldest")
    saved = operator.export()
    operator.put("g")
    operator.table = LeaseTable(aws, operator.table.name + "-copy")
    assert "will be created" in operator.change("import", stdin=saved).stderr
    assert not operator.table.exists()
    operator.change("import", "--yes", stdin=saved)
    assert operator.read("--from", "oldest") == ["g"]


def test_a_file_from_an_editor_means_the_same(operator):
    operator.put("a")
    operator.read("--from", "oldest")
    document = json.loads(operator.export(), parse_int=float)
    text = json.dumps(document, indent="\t", sort_keys=True).replace("\n", "\r\n")
    assert "Nothing to do" in operator.change("import", stdin=text.encode("utf-8-sig")).stderr
    assert "UTF-16" in operator.change("import", stdin=text.encode("utf-16"), code=2).stderr


def test_bad_input_is_named_and_changes_nothing(aws, operator, table):
    (number,) = operator.put("a")
    operator.read("--from", "oldest")
    good, before = operator.export().decode(), table.items()
    lease = good.splitlines()[1]
    other = aws.create_stream(operator.stream + "-other", 2)
    foreign = next(put for key in "abcdef" if (put := aws.put(other, b"x", key))["ShardId"] == shard_id(1))
    for old, new, complaint in [
        (good, "", "it is empty"),
        (good, good[:-20], "not valid JSON"),
        (good, "[]", "not a file of checkpoints"),
        ('"version":1', '"version":2', "its version is 2"),
        (lease, "", "no leases"),
        (lease, f"{lease},{lease}", f"{shard_id(0)} twice"),
        (f'"{number}"', "4.9e55", "'checkpoint' must be in quotes"),
        (number, "4.9E+55", "not a sequence number"),
        (number, foreign["SequenceNumber"], "is not of that shard"),
        ('SubSequenceNumber":0', 'SubSequenceNumber":1.5', "whole number"),
        ("SubSequenceNumber", "SubsequenceNumber", "did you mean 'checkpointSubSequenceNumber'"),
        ('"checkpoint":', '"checkpoint":"LATEST","checkpoint":', "there twice"),
        (shard_id(0), "Leader", "not a leaseKey"),
        (shard_id(0), shard_id(9), "has no shardId"),
        (shard_id(0), f"123456789012:orders:1:{shard_id(0)}", "multi-stream format"),
        ('"startingHashKey":"0"', '"startingHashKey":"5"', "hash range"),
        (f"stream/{operator.stream}", f"stream/{other}", "does not read"),
    ]:
        assert complaint in operator.change("import", "--yes", stdin=good.replace(old, new).encode(), code=2).stderr
    for flags, complaint in [
        (["--to", "yesterday"], "is not a time"),
        (["--to", "2999-01-01"], "in the future"),
        (["--to", "oldest", "--shard", "7"], "has no shard '7'"),
        (["--to", "oldest", "--stream", other], "does not read"),
    ]:
        assert complaint in operator.change("reset", *flags, "--yes", code=2).stderr
    assert table.items() == before
