"""`--listen` and the log. The simulator has the stalls that need time."""

import collections
import datetime
import json
import re
import socket
import time
from pathlib import Path

import pytest

from harness.aws.environment import shard_id
from harness.aws.proxy import Network, blackhole, server_error, throttle
from harness.base.processes import EVEN, set_flags
from harness.base.waiting import wait_for
from harness.consumer.monitoring import LISTEN, Endpoint
from harness.consumer.multilang import Scripted, children_of

SHARD = shard_id(0)
MANUAL = (Path(__file__).parents[3] / "docs/monitoring.md").read_text()


@pytest.fixture
def stream(aws, name):
    return aws.create_stream(name)


@pytest.fixture
def listening(tailrace, stream, table):
    def start(*flags, aws=None, **settings):
        arguments = ["--app", table.name, "--from", "oldest", *LISTEN, *flags, *set_flags(settings)]
        process = tailrace.start("consume", stream, *arguments, aws=aws)
        return process, Endpoint(process)

    return start


def test_the_page_tells_what_the_worker_did_and_is_all_in_the_manual(aws, stream, table, listening):
    for payload in (b"a", b"bb", b"ccc"):
        aws.put(stream, payload)
    worker_id = 'é "quoted" \\'
    worker, endpoint = listening("--worker-id", worker_id)
    page = endpoint.wait_for("tailrace_records_delivered_total", 3)
    assert page.total("tailrace_shard_delivered_bytes_total", stream=stream, shard=SHARD) == 6
    assert page.total("tailrace_worker_info", application=table.name, worker=worker_id) == 1
    assert page.total("tailrace_shard_state", state="reading") == 1
    assert page.total("tailrace_table_migration", status="COMPLETE") == 1
    assert page.total("tailrace_client_version", state="3X") == 1
    assert [page.total(f"tailrace_{name}") for name in ("leader", "leases", "live", "ready")] == [1, 1, 1, 1]
    assert endpoint.request("/livez") == endpoint.request("/readyz") == (200, "ok\n")

    assert all(family.documentation and family.type in ("gauge", "counter") for family in page.families)
    rows = MANUAL.partition("## Metrics")[2].partition("\n## ")[0]
    documented = {name for row in re.findall(r"^\| (`.*?) \|", rows, re.MULTILINE) for name in re.findall(r"\w+", row)}
    assert {sample.name.removeprefix("tailrace_") for sample in page.samples} == documented
    worker.stop()


def test_requests_retries_and_units_are_those_that_the_servers_saw(aws, dynalite_url, listening):
    billed = collections.Counter()

    def note_units(call, forward):
        reply = forward(call)
        billed[call.operation] += json.loads(reply.body).get("ConsumedCapacity", {}).get("CapacityUnits", 0)
        return reply

    with Network(aws.but(dynamodb=dynalite_url)) as network:
        network.kinesis.inject(throttle, "GetRecords", times=2)
        network.kinesis.inject(server_error, "GetShardIterator", times=1)
        network.dynamodb.inject(note_units)
        _, endpoint = listening(aws=network.aws, failoverTimeMillis=3000)
        endpoint.wait_for("tailrace_dynamodb_write_units_total", lambda units: units >= 5, purpose="renewal")
        network.dynamodb.rules[0].fault = server_error
        page = endpoint.wait_for("tailrace_ready", 0)

    assert page.total("tailrace_retries_total", operation="GetRecords", cause="throttled") == 2
    assert page.total("tailrace_retries_total", service="kinesis", cause="failed") == 1
    assert page.total("tailrace_requests_total", operation="GetShardIterator") == 2
    reads, writes = (page.select(f"tailrace_dynamodb_{kind}_units_total") for kind in ("read", "write"))
    assert sum(sample.value for sample in reads) == billed["GetItem"] + billed["Scan"] + billed["Query"]
    assert sum(sample.value for sample in writes) == billed["PutItem"] + billed["UpdateItem"]
    assert {sample.labels["purpose"] for sample in writes if sample.value} == {
        *("renewal", "assignment", "leader_lock", "report", "other")
    }
    assert page.total("tailrace_dynamodb_read_units_total", purpose="scan") > 0


def test_a_reader_that_hangs_is_restarted_while_its_lag_grows(aws, network, stream, listening):
    worker, endpoint = listening(aws=network.aws, readerStallMillis=1000, idleTimeBetweenReadsInMillis=200)
    aws.put(stream, b"before")
    worker.wait_for_lines(1)
    network.kinesis.inject(blackhole, "GetRecords")
    page = endpoint.wait_for("tailrace_shard_fetch_lag_seconds", lambda lag: lag > 4)
    assert page.total("tailrace_reader_restarts_total") >= 1
    assert endpoint.request("/readyz") == (503, f"nothing can be read from {SHARD}\n")
    assert endpoint.request("/livez")[0] == 200

    aws.put(stream, b"after")
    network.heal()
    worker.wait_for_lines(2)
    endpoint.wait_for("tailrace_ready", 1)
    assert worker.output == [b"before", b"after"]


def test_the_daemon_gives_up_the_lease_of_a_stuck_processor(aws, tailrace, stream, table, tmp_path):
    app = Scripted(tmp_path, stream, table.name)
    script = """
        import time
        def processRecords(message):
            if first_time("hang"):
                time.sleep(120)
            checkpoint()
    """
    settings = {"handlerStallMillis": 2000, "shutdownGraceMillis": 3000, "failoverTimeMillis": 3000}
    properties = app.properties(script, onStuckHandler="releaseLease", logFormat="json", **settings)
    daemon = tailrace.start("multilang", properties, *LISTEN)
    endpoint = Endpoint(daemon)
    app.wait_for("initialize")
    descriptors = Path(f"/proc/{children_of(daemon)[SHARD]}/fd").iterdir()
    assert not any("socket" in str(descriptor.readlink()) for descriptor in descriptors)

    number = aws.put(stream, b"record")["SequenceNumber"]
    endpoint.wait_for("tailrace_handler_stalls_total", 1)
    wait_for("a new processor to checkpoint", lambda: table.checkpoint(SHARD) == (number, 0))
    endpoint.wait_for("tailrace_ready", 1)
    daemon.stop()
    messages = [json.loads(line)["message"] for line in daemon.log.splitlines()]
    assert f"giving up the lease of {SHARD}: its handler is stuck" in messages


def test_a_worker_that_cannot_start_is_live_and_not_ready(network, listening):
    network.dynamodb.inject(blackhole)
    _, endpoint = listening(aws=network.aws)
    endpoint.wait_for("tailrace_requests_total", 1, service="dynamodb")
    assert endpoint.request("/readyz") == (503, "it is starting\n")
    assert endpoint.request("/livez") == (200, "ok\n")


def test_nothing_listens_unless_asked(aws, tailrace, stream):
    def listeners(process):
        sockets = {str(descriptor.readlink()) for descriptor in Path(f"/proc/{process.popen.pid}/fd").iterdir()}
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
        return [row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]

    aws.put(stream, b"record")
    plain, asked = (tailrace.start("consume", stream, "--from", "oldest", *flags) for flags in ((), LISTEN))
    for process in (plain, asked):
        process.wait_for_lines(1)
    assert (listeners(plain), listeners(asked)) == ([], ["0100007F"])
    assert not Endpoint(asked).wait_for("tailrace_ready", 1).select("tailrace_leases")


def test_wrong_requests_are_refused_and_slow_ones_hold_nothing_up(listening):
    worker, endpoint = listening()
    assert endpoint.request("/")[0] == 404
    assert endpoint.request("/metrics", "POST")[0] == 405
    assert endpoint.request("/metrics", "HEAD") == (200, "")
    assert endpoint.request("/" + "x" * 9000)[0] == 414
    with socket.create_connection(("127.0.0.1", endpoint.port)) as slow:
        slow.sendall(b"GET /metrics HTTP/1.1\r\nName: ")
        assert endpoint.request("/livez")[0] == 200
        with pytest.raises(ConnectionError):
            for _ in range(200):
                slow.sendall(b"x")
                time.sleep(0.1)
    worker.stop()


@pytest.mark.parametrize("address", ["9464", ":9464", "127.0.0.1", "127.0.0.1:65536", "127.0.0.1:http", "::1:80"])
def test_a_malformed_address_is_wrong_usage(tailrace, address):
    assert "--listen takes HOST:PORT" in tailrace.run("consume", "orders", "--listen", address, code=2).stderr


def test_a_port_in_use_stops_a_second_worker_before_it_joins(tailrace, stream, table, listening):
    _, endpoint = listening()
    flags = ("--app", f"{table.name}-second", "--listen", f"127.0.0.1:{endpoint.port}")
    assert "Address already in use" in tailrace.run("consume", stream, *flags, code=1).stderr
    assert f"{table.name}-second" not in table.dynamodb.list_tables()["TableNames"]


def test_the_json_log_gives_the_reason_for_each_move(aws, tailrace, name, table):
    aws.create_stream(name, 2)
    settings = EVEN | {"logFormat": "json", "failoverTimeMillis": 3000}
    leader = tailrace.worker(name, table.name, "a", settings=settings)
    table.wait_until_shared(["a"], 2)
    for follower, end in (("b", "stop"), ("c", "kill")):
        process = tailrace.worker(name, table.name, follower, settings=settings)
        wait_for("the lease to be taken up", lambda process=process: "took up" in process.log)
        getattr(process, end)()
        table.wait_until_shared(["a"], 2)
    leader.stop()

    lines = [json.loads(line) for line in leader.log.splitlines()]
    members = {"time", "level", "message", "application", "worker", "stream"}
    assert all(line.keys() - {"shard"} == members for line in lines)
    assert all(datetime.datetime.fromisoformat(line["time"]).tzinfo == datetime.UTC for line in lines)
    moves = [line["message"].partition(" goes ")[2] for line in lines if " goes " in line["message"]]
    assert moves == [
        *["to a: it has no owner"] * 2,
        "from a to b: that evens out the load",
        "to a: it has no owner",
        "from a to c: that evens out the load",
        "from c to a: its holder stopped renewing it",
    ]


def test_the_last_words_of_a_failure_are_json_too(tailrace):
    (line,) = tailrace.run("consume", "absent\x1b", "--set", "logFormat=json", code=2).stderr.splitlines()
    assert json.loads(line)["level"] == "error"
    assert "absent\\x1b" in json.loads(line)["message"]
