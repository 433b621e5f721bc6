"""The metrics of reading and of leases, read back from CloudWatch. Those of the migrations are in test_migration.py."""

import re
from pathlib import Path

import pytest

from harness.aws import servers
from harness.aws.dashboard import read_points
from harness.aws.environment import shard_id
from harness.aws.proxy import Proxy, Reply, blackhole, refuse
from harness.base.processes import set_flags
from harness.base.waiting import wait_for
from harness.consumer.multilang import Scripted
from harness.fleet.application import LEASES_ONLY
from harness.source.fan_out import FanOut

SHARD = shard_id(0)
WORKER = {"WorkerIdentifier": "one"}
MANUAL = (Path(__file__).parents[3] / "docs/metrics.md").read_text()


def manual(detailed):
    """The pairs of operation and metric that docs/metrics.md promises at a level."""
    promised = set()
    for operation, summary, detail in re.findall(r"^\| `([\w:]+)` \|.*?\|(.*?)\|(.*?)\|$", MANUAL, re.MULTILINE):
        for name in re.findall("`(.*?)`", summary + (detail if detailed else "")):
            promised |= {(operation, name.replace("*", ending)) for ending in ("Success", "Time")}
    return promised


@pytest.fixture(scope="module")
def moto_url():
    with servers.moto() as url:
        yield url


class Watched:
    def __init__(self, aws, tailrace, stream, application):
        self.aws = aws
        self.tailrace = tailrace
        self.stream = stream
        self.application = application
        self.cloudwatch = aws.client("cloudwatch")

    def arguments(self, level, **settings):
        flags = ("--app", self.application, "--worker-id", "one", "--from", "oldest")
        return "consume", self.stream, *flags, *set_flags({"metricsLevel": level, **settings})

    def consume(self, level, *flags, **services):
        self.tailrace.run(*self.arguments(level), "--until-caught-up", *flags, aws=self.aws.but(**services))

    def statistic(self, path, name="Sum", **dimensions):
        values = [point[name] for point in read_points(self.cloudwatch, self.application, path, **dimensions)]
        return {"Minimum": min, "Maximum": max}.get(name, sum)(values) if values else None

    def published(self):
        pages = self.cloudwatch.get_paginator("list_metrics").paginate(Namespace=self.application)
        return {
            (next(each["Value"] for each in metric["Dimensions"] if each["Name"] == "Operation"), metric["MetricName"])
            for page in pages
            for metric in page["Metrics"]
        }


@pytest.fixture
def watched(aws, tailrace, moto_url, name, table):
    watched = Watched(aws.but(cloudwatch=moto_url), tailrace, aws.create_stream(name), table.name)
    for payload in (b"a", b"bb", b"ccc"):
        aws.put(name, payload)
    return watched


def check_processing(watched, **shard):
    assert watched.statistic("ProcessTask/RecordsProcessed", **shard) == 3
    assert watched.statistic("ProcessTask/DataBytesProcessed", **shard) == 6
    assert watched.statistic("ProcessTask/Success", "Minimum", **shard) == 1
    assert watched.statistic("ProcessTask/Time", "SampleCount", **shard) >= 1
    assert watched.statistic("ProcessTask/RecordProcessor.processRecords.Time", "SampleCount", **shard) == 1
    assert watched.statistic("ProcessTask/MillisBehindLatest", "Minimum", **shard) == 0
    assert watched.statistic("ApplicationTracker/MillisBehindLatest", "Minimum") == 0


def test_the_summary_has_none_of_the_details(aws, watched):
    aws.split(watched.stream, SHARD)
    watched.consume("SUMMARY")
    check_processing(watched, ShardId=SHARD)
    assert watched.statistic("InitializeTask/RecordProcessor.initialize.Time", "SampleCount") == 3
    assert watched.statistic("ShutdownTask/RecordProcessor.shutdown.Time", "SampleCount") == 1
    assert watched.statistic("RenewAllLeases/Success", "Minimum", **WORKER) == 1
    assert watched.statistic("RenewAllLeases/Time", "SampleCount", **WORKER) >= 6
    assert watched.published() <= manual(detailed=False)


def test_the_details_count_each_call(aws, network, watched):
    aws.split(watched.stream, SHARD)
    network.kinesis.inject(refuse("ExpiredIteratorException"), "GetRecords", times=1)
    watched.consume("DETAILED", kinesis=network.kinesis.url)

    def over_shards(metric, name):
        return sum(watched.statistic(f"ProcessTask/{metric}", name, ShardId=shard_id(n)) for n in range(3))

    reads = network.kinesis.operations().count("GetRecords")
    assert reads - 2 <= over_shards("KinesisDataFetcher.getRecords.Time", "SampleCount") <= reads  # Two may be cut off.
    assert watched.statistic("ProcessTask/KinesisDataFetcher.getRecords.Success", "Minimum", ShardId=SHARD) == 0
    assert over_shards("KinesisDataFetcher.getShardIterator.Success", "Sum") == 4
    assert watched.statistic("ProcessTask/ExpiredIterator") == 1
    assert watched.statistic("ShutdownTask/UpdateLease.Success", ShardId=SHARD) == 1
    assert watched.statistic("ShutdownTask/CreateLease.Success") == 2
    assert watched.statistic("ShutdownTask/CreateLease_TRIM_HORIZON.Success") == 2
    assert watched.statistic("ShardSyncTask/CreateLease.Time", "SampleCount") >= 1
    assert watched.statistic("RenewAllLeases/RenewLease.Success", **WORKER) >= 6
    assert watched.published() <= manual(detailed=True)


def test_fan_out_has_the_same_metrics_but_for_the_calls(aws, watched):
    with FanOut(aws.kinesis) as server:
        watched.consume("DETAILED", "--fan-out", kinesis=server.url)
    check_processing(watched, ShardId=SHARD)
    assert watched.statistic("ProcessTask/UpdateLease.Success", ShardId=SHARD) == 1
    assert not any("KinesisDataFetcher" in metric for _, metric in watched.published())


def test_the_multi_stream_format_adds_the_stream(watched, table):
    watched.consume("SUMMARY", "--multi-stream")
    (key,) = table.leases()
    check_processing(watched, ShardId=SHARD, StreamId=key.rpartition(":")[0])


def test_a_failed_batch_is_no_success(watched, tailrace, tmp_path):
    script = """
        def processRecords(message):
            if first_time("crash"):
                os._exit(1)
            checkpoint()
    """
    properties = Scripted(tmp_path, watched.stream, watched.application).properties(script, stopWhenCaughtUp="true")
    tailrace.run("multilang", properties, aws=watched.aws)
    assert watched.statistic("ProcessTask/Success", "Minimum", ShardId=SHARD) == 0
    assert watched.statistic("ProcessTask/RecordProcessor.processRecords.Time", "SampleCount", ShardId=SHARD) == 2
    assert watched.statistic("ProcessTask/RecordsProcessed", ShardId=SHARD) == 3


def test_lag_keeps_growing_when_nothing_is_read(network, tailrace, watched):
    arguments = watched.arguments("SUMMARY", metricsBufferTimeMillis=500)
    tailrace.start(*arguments, aws=watched.aws.but(kinesis=network.kinesis.url)).wait_for_lines(3)
    network.kinesis.inject(blackhole, "GetRecords")

    def lag():
        return watched.statistic("ProcessTask/MillisBehindLatest", "Maximum", ShardId=SHARD) or 0

    first = wait_for("a lag", lag, interval=0.5)
    wait_for("more lag", lambda: lag() > max(first, 11_000), interval=0.5)
    assert watched.statistic("ApplicationTracker/MillisBehindLatest", "Maximum") > 11_000


def run_until_it_holds_the_lease(watched, *flags, **settings):
    """One worker at the DETAILED level, stopped once it has reported the stream's one lease."""
    arguments = watched.arguments("DETAILED", metricsBufferTimeMillis=500, failoverTimeMillis=3000, **settings)
    worker = watched.tailrace.start(*arguments, *flags, aws=watched.aws)
    wait_for("a lease", lambda: watched.statistic("RenewAllLeases/CurrentLeases", "Maximum", **WORKER), interval=0.5)
    worker.stop()


def check_maxima(watched, operation, expected, **dimensions):
    assert {name: watched.statistic(f"{operation}/{name}", "Maximum", **dimensions) for name in expected} == expected


def test_a_lone_worker_reports_that_it_leads_and_has_the_lease(watched):
    run_until_it_holds_the_lease(watched, "--multi-stream")
    assert watched.statistic("Scheduler:Initialize/Initialize.Success") == 1
    assert watched.statistic("LeaseDiscovery/NewLeasesDiscovered", **WORKER) == 1
    check_maxima(watched, "LeaseDiscovery", {"Success": 1, "GetLease:Error": 0}, **WORKER)
    check_maxima(watched, "RenewAllLeases", {"CurrentLeases": 1, "LostLeases": 0}, **WORKER)
    check_maxima(watched, "WorkerMetricStatsReporter", {"Success": 1}, **WORKER)
    check_maxima(watched, "LeaseAssignmentManager", {"TotalLeases": 1, "NumWorkers": 1, "ExpiredLeases": 1})
    check_maxima(watched, "LeaseAssignmentManager", {"Success": 1, "NumOfLeasesReassignment": 0})
    check_maxima(watched, "LeaderDecider", {"LeaderDecider:IsLeader": 1, "DynamoDBLockBasedLeaderDecider": 1})
    check_maxima(watched, "MultiStreamTracker", {"ActiveStreams.Count": 1, "StreamsPendingDeletion.Count": 0})
    check_maxima(watched, "Migration", {"CurrentState:3xWorker": 1, "CurrentState:2xCompatibleWorker": None})
    assert watched.published() <= manual(detailed=True)


def test_a_worker_beside_kcl_2_reports_the_lease_that_it_took(watched):
    run_until_it_holds_the_lease(watched, **LEASES_ONLY)
    assert watched.statistic("TakeLeases/TakenLeases", **WORKER) == 1
    check_maxima(watched, "TakeLeases", {"TotalLeases": 1, "NumWorkers": 1, "ExpiredLeases": 1}, **WORKER)
    check_maxima(watched, "TakeLeases", {"LeasesToTake": 1, "TakeLease.Success": 1, "UntakenLeases": 0}, **WORKER)
    check_maxima(watched, "LeaderDecider", {"DeterministicShuffleShardSyncLeaderDecider": 1})
    check_maxima(watched, "Migration", {"CurrentState:3xWorker": None, "CurrentState:2xCompatibleWorker": 1})
    assert watched.published() <= manual(detailed=True)


def test_names_that_cloudwatch_would_refuse_are_encoded_and_stay_distinct(aws, tailrace, name, table):
    aws.put(aws.create_stream(name), b"a")
    ids = ["größe", "grüße", "gr%C3%B6%C3%9Fe", "€" * 85, " "]
    tables = {"tableName": table.name, "coordinatorStateTableName": "unused-1", "workerMetricsTableName": "unused-2"}
    settings = set_flags({"metricsLevel": "SUMMARY", **tables})
    with Proxy(lambda call: Reply.of({})) as cloudwatch:
        for worker in ids:
            flags = ("--app", ":büro" + "x" * 250, "--worker-id", worker, "--until-caught-up")
            tailrace.run("consume", name, *flags, *settings, aws=aws.but(cloudwatch=cloudwatch.url))
    requests = [call.json for call in cloudwatch.calls]
    [namespace] = {request["Namespace"] for request in requests}
    assert re.fullmatch("[ -9;-~][ -~]{0,254}", namespace)
    dimensions = [each for request in requests for metric in request["MetricData"] for each in metric["Dimensions"]]
    assert all(re.fullmatch("[ -~]{1,1024}", each["Value"]) and each["Value"].strip() for each in dimensions)
    published = {each["Value"] for each in dimensions if each["Name"] == "WorkerIdentifier"}
    assert len(published) == len(ids)
    assert "gr%C3%B6%C3%9Fe" in published
