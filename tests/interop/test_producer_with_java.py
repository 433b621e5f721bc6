"""Real Java KCL reads what our producer has aggregated."""

import base64
import json

import pytest

from harness.aws.environment import shard_id
from harness.base.waiting import wait_for
from harness.fleet.java import PATIENCE
from harness.producer.writes import as_java_reads, entries_of

pytestmark = pytest.mark.kcl("3.5")


def test_java_reads_our_aggregates_across_a_split(aws, tailrace, network, java, name, table):
    def split_first(call, forward):
        aws.split(name, shard_id(0))
        return forward(call)

    theirs = java(aws.create_stream(name), table.name, "java")
    table.wait_until_shared(["java"], 1, PATIENCE)
    # The second call is packed for a shard that has been split by the time that it arrives.
    network.kinesis.inject(lambda call, forward: forward(call), "PutRecords", times=1)
    network.kinesis.inject(split_first, "PutRecords", times=1)
    sent = [(f"key-{number % 40}" if number % 10 else "", b"%d %s" % (number, b"." * 200)) for number in range(2000)]
    lines = [json.dumps({"partitionKey": key, "data": base64.b64encode(data).decode()}) for key, data in sent]
    tailrace.run("produce", name, "--aggregate", "--format=json", stdin="\n".join(lines).encode(), aws=network.aws)
    entries = {shard: list(entries_of(aws, name, shard)) for shard in aws.shards(name)}
    assert all(entries.values())
    assert sum(entry["Data"].count(b"." * 200) for shard in entries.values() for entry in shard) > len(sent), "no stray"
    assert sum(map(len, as_java_reads(aws, name).values())) == len(sent)

    ours = tailrace.start("consume", name, "--from", "oldest", "--until-caught-up", "--format", "json")
    assert ours.wait() == 0
    wait_for(lambda: f"Java, which has read {len(theirs.lines)}", lambda: len(theirs.lines) >= len(sent), PATIENCE)
    keys = {key for key, _ in sent}
    for reader in (theirs, ours):
        read = [(record["partitionKey"], base64.b64decode(record["data"])) for record in reader.records]
        assert sorted(data for _, data in read) == sorted(data for _, data in sent)
        for key in keys - {""}:
            assert [each for each in read if each[0] == key] == [each for each in sent if each[0] == key]
