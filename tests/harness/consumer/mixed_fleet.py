"""The README's workers in one fleet, of which one is killed. They print each record, and use fixed names."""

import re

from harness.aws import servers
from harness.aws.environment import Aws
from harness.base.processes import Process, Tailrace
from harness.base.waiting import wait_for
from harness.fleet.table import LeaseTable
from harness.source.traffic import Traffic


def delivered_by(*workers):
    lines = (line.decode() for worker in workers for line in worker.output)
    return {(found[1], int(found[2])) for line in lines if (found := re.search(r"(key-\d+) (\d+)$", line))}


def check_that_a_kill_loses_nothing(survivor, victim, **variables):
    """Takes two commands. The victim starts first, so it is the leader when it is killed."""
    with servers.kinesis_local() as kinesis, servers.ministack() as dynamodb:
        aws = Aws(kinesis=kinesis, dynamodb=dynamodb)
        table, traffic = LeaseTable(aws, "billing"), Traffic(aws, aws.create_stream("orders", shards=4))
        with Tailrace(aws) as runner:
            with traffic:
                first = runner.adopt(Process("victim", victim, aws.environment(**variables)))
                first.wait_for_lines(1)
                second = runner.adopt(Process("survivor", survivor, aws.environment(**variables)))
                second.wait_for_lines(1)
                wait_for("both to hold leases", lambda: len(set(table.owners().values()) - {None}) == 2)
                first.wait_for_lines(len(first.lines) + 1)
                first.kill()
                traffic_at_the_kill = traffic.rounds
                wait_for("records that only the survivor can read", lambda: traffic.rounds > traffic_at_the_kill + 5)
            wait_for(
                lambda: f"{len(traffic.sent - delivered_by(first, second))} records",
                lambda: delivered_by(first, second) == traffic.sent,
                timeout=120,
                interval=0.5,
            )
            assert len(set(table.owners().values())) == 1
