"""A sink reports success, and lets the checkpoint move, only for what it has stored or rightly set aside."""

import json
import stat
import time

import pytest

from harness.aws.environment import shard_id
from harness.aws.proxy import Proxy, Reply, access_denied, refuse, server_error, throttle
from harness.base.processes import PROGRAM, Process
from harness.base.waiting import wait_for
from harness.source.backlog import FIRST_SEQUENCE_NUMBER, Playlist
from harness.tables.items import create_table

GOOD = b'{"net": "ak", "properties": {"net": "ak"}}'
BAD = b'{"properties": {}}'
SKIP = ["--set=onHandlerFailure=skip", "--set=maxHandlerAttempts=1", "--set=taskBackoffTimeMillis=10"]
WRONG_SET_UP = "nearly every record of stream 's' fails"
refuse_item = refuse("ValidationException", "Type mismatch for Index Key colour")


def refuse_late(call, forward):
    time.sleep(0.5)
    return refuse_item(call, forward)


class Landing:
    """Workers of one application that land a made-up stream in a table keyed `net`."""

    def __init__(self, tailrace, aws, name, table, dynamodb):
        self.tailrace, self.aws, self.name, self.table, self.dynamodb = tailrace, aws, name, table, dynamodb
        create_table(aws, name, {"net": {"S": ""}})

    def start(self, kinesis, *flags):
        arguments = ["consume", "s", f"--app={self.table.name}", "--from=oldest", f"--to=dynamodb://{self.name}"]
        return self.tailrace.start(*arguments, *flags, aws=self.through(kinesis))

    def through(self, kinesis):
        return self.aws.but(kinesis=kinesis.url, dynamodb=self.dynamodb.url)

    def run(self, stream, *flags, code):
        with Proxy(stream) as kinesis:
            worker = self.start(kinesis, *flags)
            assert worker.wait(40) == code
        return worker.log

    def answer_writes(self, fault, marker=b"_kinesis"):
        return self.dynamodb.inject(
            lambda call, forward: fault(call, forward) if marker in call.body else forward(call), "PutItem"
        )

    def checkpointed(self):
        """How many records the checkpoint covers."""
        number = (self.table.checkpoint(shard_id(0)) or ["TRIM_HORIZON"])[0]
        return 0 if number == "TRIM_HORIZON" else int(number) - FIRST_SEQUENCE_NUMBER + 1

    def rows(self):
        return self.aws.client("dynamodb").scan(TableName=self.name, ConsistentRead=True)["Items"]

    def drive(self, *arguments, aws=None):
        command = [PROGRAM.with_name("drive_sink"), self.name, *arguments]
        driver = self.tailrace.adopt(Process("drive_sink", command, (aws or self.aws).environment()))
        assert driver.wait() == 0
        return [line.decode() for line in driver.output]


@pytest.fixture
def landing(tailrace, aws, name, table):
    with Proxy(aws.dynamodb) as dynamodb:
        yield Landing(tailrace, aws, name, table, dynamodb)


@pytest.fixture
def letters(tmp_path):
    return tmp_path / "letters.jsonl"


@pytest.mark.parametrize(
    ("records", "per_read", "flags"),
    [(300, 300, []), (300, 2, []), (3, 3, ["--until-caught-up"]), (300, 300, ["--count=1"])],
    ids=["backlog", "trickle", "short", "count"],
)
def test_a_misspelt_key_ends_the_run_and_the_mended_one_reads_every_record(landing, letters, records, per_read, flags):
    stream = Playlist([GOOD] * records, per_read)
    log = landing.run(stream, "--key=net=properties.nett", f"--dead-letters={letters}", *flags, code=2)
    assert WRONG_SET_UP in log.splitlines()[-1]
    assert "it has no field 'properties.nett'" in log.splitlines()[-1]
    assert landing.checkpointed() == 0
    assert not letters.exists() or len(letters.read_text().splitlines()) < 10

    landing.run(Playlist([GOOD] * records, records), "--key=net=properties.net", "--until-caught-up", code=0)
    assert landing.checkpointed() == records


def test_so_does_a_table_that_refuses_every_item(landing, letters):
    landing.answer_writes(refuse_item)
    stream = Playlist([b'{"net": "%d"}' % number for number in range(30)], 30)
    assert WRONG_SET_UP in landing.run(stream, f"--dead-letters={letters}", code=2)
    assert landing.checkpointed() == 0


def test_skipping_does_not_pass_a_misspelt_key_either(landing):
    log = landing.run(Playlist([GOOD] * 30, 30), "--key=net=nett", *SKIP, "--until-caught-up", code=1)
    assert WRONG_SET_UP in log
    assert landing.checkpointed() == 0


@pytest.mark.parametrize(
    ("payloads", "flags"),
    [([BAD] * 5 + [GOOD] * 5 + [BAD] * 5, []), ([BAD] * 15, ["--set=maxFailedRecordsPercent=100"])],
    ids=["some", "allowed"],
)
def test_bad_records_are_passed_and_only_their_owner_can_read_them(landing, letters, payloads, flags):
    landing.run(
        Playlist(payloads, 5), "--key=net=net", f"--dead-letters={letters}", "--until-caught-up", *flags, code=0
    )
    assert landing.checkpointed() == 15
    assert len(letters.read_text().splitlines()) == payloads.count(BAD)
    assert stat.S_IMODE(letters.stat().st_mode) == 0o600


@pytest.mark.parametrize(("before", "after"), [(0o644, 0o600), (0o640, 0o640)])
def test_an_earlier_file_of_dead_letters_keeps_only_a_mode_that_someone_chose(landing, letters, before, after):
    letters.write_text("{}\n")
    letters.chmod(before)
    landing.run(Playlist([GOOD, BAD]), "--key=net=net", f"--dead-letters={letters}", "--until-caught-up", code=0)
    assert (stat.S_IMODE(letters.stat().st_mode), len(letters.read_text().splitlines())) == (after, 2)


def test_no_record_is_skipped_for_a_fault_of_the_table(landing):
    payloads = [b'{"net": "%d"}' % number for number in range(3)] + [b'{"net": "denied"}']
    landing.answer_writes(access_denied, b"denied")
    with Proxy(Playlist(payloads)) as kinesis:
        worker = landing.start(kinesis, *SKIP)
        wait_for("several tries", lambda: worker.log.count("AccessDenied") >= 5 or "skipped" in worker.log)
        landing.dynamodb.heal()
        wait_for("the last checkpoint", lambda: landing.checkpointed() == 4)
    assert len(landing.rows()) == 4


class Closed(Playlist):
    """Its shard ends with the last record."""

    def get_records(self, request):
        reply = json.loads(super().get_records(request).body)
        if int(reply["NextShardIterator"]) == self.records:
            del reply["NextShardIterator"]
        return Reply.of(reply | {"ChildShards": []} if "NextShardIterator" not in reply else reply)


@pytest.mark.parametrize("kind", [Playlist, Closed])
def test_a_failure_after_the_handler_has_returned_comes_under_on_handler_failure(landing, kind):
    landing.answer_writes(refuse_late, b"refused")
    log = landing.run(kind([b'{"net": "refused"}', GOOD, GOOD], 1), "--set=maxHandlerAttempts=2", code=1)
    assert "failed 2 times" in log
    assert landing.checkpointed() == 0


def test_a_later_batch_that_is_being_retried_does_not_hide_that_failure(landing):
    landing.answer_writes(refuse_late, b"refused")
    with Proxy(Playlist([b'{"net": "refused"}', GOOD, BAD, GOOD], 2)) as kinesis:
        settings = ["--set=onHandlerFailure=skip", "--set=maxHandlerAttempts=2", "--set=taskBackoffTimeMillis=1000"]
        worker = landing.start(kinesis, "--key=net=net", *settings)
        wait_for("the last checkpoint", lambda: landing.checkpointed() == 4, timeout=40)
    assert worker.log.count("skipped record") == 2


def test_no_write_is_begun_once_the_lease_has_run_out(landing):
    written = []

    def note_time(call, forward):
        written.append(time.monotonic())
        return forward(call)

    landing.answer_writes(note_time)
    with Proxy(Playlist([GOOD] * 100, 1)) as kinesis:
        worker = landing.start(kinesis, "--until-caught-up", "--set=failoverTimeMillis=3000")
        wait_for("the first write", lambda: written)
        landing.dynamodb.rules.clear()
        landing.answer_writes(lambda call, forward: note_time(call, lambda _: throttle(call, forward)))
        landing.dynamodb.inject(server_error, "UpdateItem")
        wait_for("the loss", lambda: "lost the lease" in worker.log)
        lost = time.monotonic()
        time.sleep(7)
    assert [moment - lost for moment in written if moment > lost + 1] == []


def test_the_library_sink_reaches_a_set_end_only_when_all_is_stored(tailrace, aws, name, table):
    landing = Landing(tailrace, aws, name, table, dynamodb=None)
    payloads = [json.dumps({"net": "hot", "v": number, "padding": "x" * 6000}).encode() for number in range(5)]
    with Proxy(Playlist(payloads, 1)) as kinesis:
        settings = ["stopAfterRecords=5", "shutdownGraceMillis=0", "idleTimeBetweenReadsInMillis=200"]
        landing.drive("run", *settings, aws=aws.but(kinesis=kinesis.url))
    assert [row["v"] for row in landing.rows()] == [{"N": "4"}]


def entity(version, number="", shard="a"):
    return f'{shard}|{number}|{{"net": "ak", "v": {version}}}'


def test_submitted_records_without_sequence_numbers_are_all_stored_in_order(landing):
    assert landing.drive("submit", "a||one\na||two", "a||three", entity(1), entity(2)) == ["stored"] * 4
    assert landing.drive("submit", entity(3)) == ["stored"]
    assert sorted(row["data"]["B"] for row in landing.rows() if "data" in row) == [b"one", b"three", b"two"]
    assert [row["v"] for row in landing.rows() if "v" in row] == [{"N": "3"}]


def test_a_later_submission_wins_over_the_higher_number_of_another_shard(landing):
    landing.drive("submit", entity(1, 900, shard="a"))
    landing.drive("submit", entity(2, 100, shard="b"))
    assert [row["v"] for row in landing.rows()] == [{"N": "2"}]


def test_submitted_numbers_that_do_not_rise_are_refused_unless_the_record_is_the_same(landing):
    calls = [entity(1, 9), entity(2, 10), entity(3, 10), entity(4, 3), "a|11|one\na|11|two", entity(1, 9)]
    outcomes = ["refused" if "is not above" in line else line for line in landing.drive("submit", *calls)]
    assert outcomes == ["stored", "stored", "refused", "refused", "refused", "stored"]
    assert [row["v"] for row in landing.rows()] == [{"N": "2"}]


def test_the_numbers_of_a_failed_submission_can_be_used_again(landing):
    failed, mended = landing.drive("submit", 'a|1|{"net": true}', entity(1, 1))
    assert ("cannot be stored" in failed, mended) == (True, "stored")
