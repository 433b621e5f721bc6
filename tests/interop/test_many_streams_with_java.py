"""A multi-stream application, shared with Java KCL 3.5."""

import pytest

from harness.aws.environment import shard_id
from harness.base.processes import EVEN
from harness.base.waiting import wait_for
from harness.fleet.java import PATIENCE, wait_for_each_to_read
from harness.source.streams import ManyStreams

pytestmark = pytest.mark.kcl("3.5")


@pytest.mark.parametrize("founder", ["ours", "java"])
def test_both_share_many_streams_and_each_inherits_them(aws, tailrace, java, name, table, founder):
    streams = ManyStreams(tailrace, [f"{name}-a", f"{name}-b"])
    identifiers = [streams.identifier(stream, epoch=1) for stream in streams.names]
    starts = {
        "ours": lambda: streams.worker(identifiers, table.name, "ours", EVEN),
        "java": lambda: java(",".join(identifiers), table.name, "java"),
    }
    with streams.traffic:
        first = starts.pop(founder)()
        wait_for_each_to_read(streams.ledger, table, first, leases=4)
        second = starts.popitem()[1]()
        wait_for_each_to_read(streams.ledger, table, first, second, leases=4)
        aws.split(streams.names[1], shard_id(0))
        wait_for_each_to_read(streams.ledger, table, first, second, leases=5)
        first.stop()
        wait_for_each_to_read(streams.ledger, table, second, leases=5)
        wait_for("the heir to lead", lambda: table.leader() == second.name, PATIENCE)
    streams.ledger.settle(PATIENCE)
