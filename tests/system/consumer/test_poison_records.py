"""A record that a handler always fails at. tests/simulation has the same under faults."""

import base64
import json
import re
import shlex

import pytest

from harness.aws.environment import shard_id
from harness.base.processes import BUILD, EVEN, Process
from harness.base.waiting import wait_for
from harness.consumer.monitoring import LISTEN, Endpoint
from harness.consumer.multilang import Scripted, children_of
from harness.fleet.migration import BRISK
from harness.source.traffic import Traffic
from harness.tables.items import create_table

EXITS_ON_POISON = """
    import base64
    def processRecords(message):
        payloads = [base64.b64decode(record["data"]).decode() for record in message["records"]]
        if "poison" in payloads and not (folder / "mended").exists():
            os._exit(1)
        for payload in payloads:
            note({"done": payload})
        checkpoint()
"""


BUFFERS_THREE = """
    import base64
    buffer = []
    def processRecords(message):
        for record in message["records"]:
            buffer.append(base64.b64decode(record["data"]).decode())
            if len(buffer) == 3:
                "poison" in buffer and os._exit(1)
                while buffer:
                    note({"done": buffer.pop(0)})
                checkpoint(record["sequenceNumber"])
"""
DIES_AFTER_ANSWERING = """
    import base64, threading
    def processRecords(message):
        payloads = [base64.b64decode(record["data"]).decode() for record in message["records"]]
        if "poison" in payloads:
            threading.Timer(0.2, os._exit, [1]).start()
        else:
            for payload in payloads:
                note({"done": payload})
            checkpoint()
"""


def letters_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def data_of(letters):
    return [base64.b64decode(letter["data"]).decode() for letter in letters]


def send(aws, stream, *payloads):
    return [aws.put(stream, payload.encode())["SequenceNumber"] for payload in payloads]


@pytest.fixture
def app(aws, name, table, tmp_path):
    return Scripted(tmp_path, aws.create_stream(name), table.name)


def test_it_stalls_one_shard_of_a_fleet_is_skipped_by_the_printed_command_and_is_replayed(
    aws, name, table, tailrace, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    app = Scripted(tmp_path, aws.create_stream(name, shards=4), table.name)
    properties = app.properties(EXITS_ON_POISON, handlerStallMillis=1000, failoverTimeMillis=6000, **EVEN)
    daemons = [tailrace.start("multilang", properties, f"--set=workerIdentifier={each}", *LISTEN) for each in "ab"]
    table.wait_until_shared("ab", 4)
    owners = wait_for(
        "two shards each", lambda: list((now := table.owners()).values()).count("a") == 2 and all(now.values()) and now
    )
    holders = {shard: daemons["ab".index(owner)] for shard, owner in owners.items()}
    traffic = Traffic(aws, name, keys=16, interval=0.1)

    def done_by(shard):
        return [entry["done"] for entry in app.entries() if "done" in entry and entry["shard"] == shard]

    def expect_to_move(shards):
        counts = {shard: len(done_by(shard)) for shard in shards}
        wait_for(f"{shards} to move", lambda: all(len(done_by(shard)) > counts[shard] + 5 for shard in shards))

    with traffic:
        expect_to_move(owners)
        children = {shard: children_of(holder)[shard] for shard, holder in holders.items()}
        poison = aws.put(name, b"poison")
        stalled, sequence = poison["ShardId"], poison["SequenceNumber"]
        others, holder = owners.keys() - {stalled}, holders[stalled]

        pattern = rf"{stalled} is held up by record {sequence}/0.*run: (tailrace .*)"
        command = wait_for("the log to name the record", lambda: re.search(pattern, holder.log))[1]
        status = wait_for("status", lambda: (now := tailrace.status(table.name))["problems"] and now)
        assert status["problemDetails"] == [{"kind": "failing_record", "subjects": [stalled]}]
        assert command in status["problems"][0]
        assert {lease["leaseKey"] for lease in status["leases"] if lease["failingRecord"] == f"{sequence}/0"} == {
            stalled
        }

        page = Endpoint(holder).wait_for("tailrace_shard_state", 1, shard=stalled, state="stuck")
        assert page.total("tailrace_shard_failing_record", shard=stalled) == 1
        assert [Endpoint(daemon).request("/readyz")[0] for daemon in daemons] == [200, 200]
        wait_for("more failures than end a run", lambda: holder.log.count("exited with code 1") > 6)
        held_at = done_by(stalled)
        expect_to_move(others)
        assert done_by(stalled) == held_at

        saved = re.search(r"saved in (\S+)", tailrace.run(*shlex.split(command)[1:]).stderr)[1]
        expect_to_move(owners)

    sent = {f"{key} {number}" for key, number in traffic.sent}
    wait_for("every other record", lambda: set(app.notes("done")) == sent)
    assert len(app.notes("done")) == len(sent)
    assert table.owners() == owners
    for shard in others:
        assert children_of(holders[shard])[shard] == children[shard], "its processor was restarted"
    assert tailrace.status(table.name)["problems"] == []

    (tmp_path / "mended").touch()
    checkpoints = {shard: table.checkpoint(shard) for shard in owners}
    tailrace.run("multilang", properties, f"--set=streamName=file://{saved}")
    assert app.notes("done")[len(sent) :] == ["poison"]
    assert (app.entries()[-1]["shard"], app.records(stalled)[-1]["sequenceNumber"]) == (stalled, sequence)
    assert {shard: table.checkpoint(shard) for shard in owners} == checkpoints
    for daemon in daemons:
        daemon.stop()


def test_the_record_is_found_inside_a_batch_and_an_aggregate_and_the_next_holder_knows_it(app, table, tailrace):
    payloads = [*map(str, range(40)), "poison", *map(str, range(40, 60))]
    tailrace.run("produce", app.stream, "--aggregate", stdin="\n".join(payloads).encode())
    properties = app.properties(EXITS_ON_POISON, **BRISK)
    first = tailrace.start("multilang", properties)
    wait_for("the record to be named", lambda: re.search(r"held up by record \d+/40,", first.log))
    first.stop()
    assert app.notes("done") == payloads[:40]

    tailrace.run("checkpoints", "skip", table.name, "--shard", 0, "--dead-letters", app.folder / "bad", "--yes")
    tailrace.run("multilang", properties, "--set=stopWhenCaughtUp=true")
    assert app.notes("done") == payloads[:40] + payloads[41:]
    assert data_of(letters_in(app.folder / "bad")) == ["poison"]


def test_a_mended_processor_clears_the_record_from_status(aws, app, table, tailrace):
    send(aws, app.stream, "poison")
    tailrace.start("multilang", app.properties(EXITS_ON_POISON))
    wait_for("the lease to name it", lambda: "tailraceFailingAt" in table.leases().get(shard_id(0), {}))
    (app.folder / "mended").touch()
    wait_for("the lease to forget it", lambda: "tailraceFailingAt" not in table.leases()[shard_id(0)])
    assert app.notes("done") == ["poison"]


@pytest.mark.parametrize(("action", "shards"), [("initialize", 1), ("initialize", 2), ("processRecords", 2)])
def test_a_processor_that_fails_on_every_shard_ends_the_daemon(aws, name, table, tailrace, tmp_path, action, shards):
    app = Scripted(tmp_path, aws.create_stream(name, shards), table.name)
    Traffic(aws, name).send()
    result = tailrace.run("multilang", app.properties(f"def {action}(message): os._exit(7)"), code=1)
    assert "fails on every shard" in result.stderr
    assert {table.checkpoint(shard_id(number)) for number in range(shards)} == {("TRIM_HORIZON", 0)}


def test_a_run_that_is_to_end_by_itself_fails_at_the_record(aws, app, table, tailrace):
    before, *_ = send(aws, app.stream, "a", "poison", "b")
    result = tailrace.run("multilang", app.properties(EXITS_ON_POISON, stopWhenCaughtUp="true"), code=1)
    assert "is held up by record" in result.stderr
    assert table.checkpoint(shard_id(0)) == (before, 0)


@pytest.mark.parametrize("checkpoints", ["each batch", "only at the end"])
def test_a_child_skips_only_the_bad_records(aws, app, table, tailrace, checkpoints):
    *_, last = send(aws, app.stream, "a", "poison", "b", "c", "poison")
    script = EXITS_ON_POISON if checkpoints == "each batch" else EXITS_ON_POISON.replace("checkpoint()", "")
    properties = app.properties(script, onHandlerFailure="skip", maxHandlerAttempts=2, stopWhenCaughtUp="true")
    assert tailrace.run("multilang", properties).stderr.count("skipped record") == 2
    assert set(app.notes("done")) == set("abc")
    assert table.checkpoint(shard_id(0)) == (last, 0)


@pytest.mark.parametrize("action", ["retry", "skip"])
@pytest.mark.parametrize(
    ("script", "payloads", "suspects"),
    [(BUFFERS_THREE, "a b c poison d e", "poison d e"), (DIES_AFTER_ANSWERING, "poison a", "poison a")],
    ids=["when it flushes", "between batches"],
)
def test_a_child_that_fails_later_has_no_good_record_blamed(
    aws, app, table, tailrace, script, payloads, suspects, action
):
    send(aws, app.stream, *payloads.split())
    daemon = tailrace.start("multilang", app.properties(script, onHandlerFailure=action, maxHandlerAttempts=2))
    pattern = r"held up by one of the records from its checkpoint through.*run: tailrace (.*)"
    wait_for("more failures than end a run", lambda: len(re.findall(pattern, daemon.log)) > 2)
    command = re.search(pattern, daemon.log)[1]
    assert command in tailrace.status(table.name)["problems"][0]
    assert "skipped" not in daemon.log

    tailrace.run(*shlex.split(command), "--dead-letters", app.folder / "bad")
    assert data_of(letters_in(app.folder / "bad")) == suspects.split()
    wait_for("the skip", lambda: "as an operator has asked" in daemon.log)
    send(aws, app.stream, *"xyz")
    wait_for("the later records", lambda: app.notes("done")[-3:] == list("xyz"))


def test_a_child_that_cannot_name_a_sub_sequence_goes_on_inside_an_aggregate(app, tailrace):
    tailrace.run("produce", app.stream, "--aggregate", stdin=b"a\npoison\nb\npoison\nc\nd")
    script = EXITS_ON_POISON.replace(
        "checkpoint()", 'checkpoint(message["records"][-1]["sequenceNumber"]) and os._exit(2)'
    )
    letters = app.folder / "bad"
    tailrace.run(
        "multilang", app.properties(script, deadLetters=letters, maxHandlerAttempts=1, stopWhenCaughtUp="true")
    )
    assert (set(app.notes("done")), data_of(letters_in(letters))) == (set("abcd"), ["poison"] * 2)


def test_a_replay_ignores_the_real_streams_address_and_start(app, table, tailrace):
    (app.folder / "bad").write_text('{"data": "YQ==", "approximateArrivalTimestamp": 1772366400000}')
    properties = app.properties(EXITS_ON_POISON, initialPositionInStreamExtended=1772366500)
    variables = {"TAILRACE_STREAM_ARN": f"arn:aws:kinesis:us-east-1:111122223333:stream/{app.stream}"}
    tailrace.run("multilang", properties, f"--set=streamName=file://{app.folder}/bad", env=variables)
    assert (app.notes("done"), table.exists()) == (["a"], False)


@pytest.mark.parametrize("place", ["file", "bucket"])
@pytest.mark.parametrize("handler", ["child", "sink", "C++"])
def test_one_setting_gives_each_kind_of_handler_its_dead_letters(aws, app, tailrace, minio_url, handler, place):
    aws = aws.but(s3=minio_url)
    good, poison = ('{"id": "a"}', "{}") if handler == "sink" else ("1", "poison")
    _, bad, last = send(aws, app.stream, good, poison, good)
    s3, file = aws.client("s3"), app.folder / "bad.jsonl"
    s3.create_bucket(Bucket=app.stream)
    variables = {"TAILRACE_DEAD_LETTERS": file if place == "file" else f"s3://{app.stream}/bad"}

    if handler == "child":
        tailrace.run("multilang", app.properties(EXITS_ON_POISON, stopWhenCaughtUp="true"), aws=aws, env=variables)
    elif handler == "sink":
        create_table(aws, app.stream, {"id": {"S": ""}})
        flags = ["--app", app.application, "--until-caught-up", f"--to=dynamodb://{app.stream}"]
        tailrace.run("consume", app.stream, *flags, aws=aws, env=variables)
    else:
        command = [BUILD / "bin/example_dead_letters", app.stream, app.application]
        assert tailrace.adopt(Process("example", command, aws.environment(**variables))).wait() == 0

    keys = [entry["Key"] for entry in s3.list_objects_v2(Bucket=app.stream).get("Contents", [])]
    objects = [json.load(s3.get_object(Bucket=app.stream, Key=key)["Body"]) for key in keys]
    (letter,) = letters_in(file) if place == "file" else objects
    assert (letter["stream"], letter["sequenceNumber"], data_of([letter])) == (app.stream, bad, [poison])
    assert letter["failure"]
    assert tailrace.status(app.application)["leases"][0]["checkpoint"] == last


def test_a_place_that_cannot_be_written_is_refused_before_any_lease(app, table, tailrace):
    result = tailrace.run("multilang", app.properties(deadLetters=app.folder / "missing/bad.jsonl"), code=2)
    assert "cannot write dead letters" in result.stderr
    assert not table.exists()


def test_a_sinks_record_is_named_and_skipped_in_the_same_way(aws, app, table, tailrace):
    _, bad, last = send(aws, app.stream, '{"id": "a"}', '{"no": "key"}', '{"id": "b"}')
    create_table(aws, app.stream, {"id": {"S": ""}})
    flags = ["--app", table.name, f"--to=dynamodb://{app.stream}", "--set=taskBackoffTimeMillis=50"]
    worker = tailrace.start("consume", app.stream, *flags)
    command = wait_for("the command", lambda: re.search(rf"held up by record {bad}/0.*run: tailrace (.*)", worker.log))[
        1
    ]
    tailrace.run(*shlex.split(command), "--dead-letters", app.folder / "bad")
    wait_for("the checkpoint", lambda: table.checkpoint(shard_id(0)) == (last, 0))
    assert aws.client("dynamodb").scan(TableName=app.stream)["Count"] == 2
    assert data_of(letters_in(app.folder / "bad")) == ['{"no": "key"}']
