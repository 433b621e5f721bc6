"""What the comparison runs."""

from dataclasses import dataclass

from replay.changes import ChangeWorkload
from replay.kinesis import Traffic
from replay.pages import Workload

KILOBYTE = Workload(1000)
LIBRARIES = ("ours", "java")
DAEMONS = ("our daemon", "java daemon")
PEER_READERS = ("java", "java daemon", "java adapter", "kcl-rs")


@dataclass(frozen=True)
class Case:
    name: str
    readers: tuple[str, ...]
    workload: Workload | ChangeWorkload = KILOBYTE
    shards: int = 4
    traffic: Traffic = "backlog"
    mode: str = "POLLING"


@dataclass(frozen=True)
class WriteCase:
    name: str
    writers: tuple[str, ...]
    shards: int
    aggregated: bool = False


CASES = [
    Case("100 B", (*LIBRARIES, "our Python", "kcl-rs", "floor"), Workload(100)),
    Case("1 KB", (*LIBRARIES, "our Python", "kcl-rs", "floor")),
    Case("50 KB", (*LIBRARIES, "floor"), Workload(50_000)),
    Case("100 B, aggregated", (*LIBRARIES, "our Python", "kcl-rs"), Workload(100, aggregated=True)),
    Case("1 KB, fan-out", (*LIBRARIES, "floor"), mode="FANOUT"),
    Case("1 KB, daemon", DAEMONS),
    Case("1 KB, 64 shards", (*LIBRARIES, "our Python", "floor"), shards=64),
    Case("1 KB, 640 shards", ("ours",), shards=640),
    Case("idle, 64 shards", (*LIBRARIES, "our Python", "floor"), shards=64, traffic="idle"),
    Case("5 a second, 64 shards", (*LIBRARIES, "floor"), shards=64, traffic="live"),
    Case("100 a second, 64 shards", (*LIBRARIES, "floor"), Workload(1000, records_per_second=100), 64, "live"),
    Case("live, fan-out, 64 shards", (*LIBRARIES, "floor"), shards=64, traffic="live", mode="FANOUT"),
]
CHANGE_CASES = [Case("table's changes", ("ours", "ours, typed", "java adapter"), ChangeWorkload())]
# With these shards, the limits that Tailrace keeps to allow about as many records as the KPL can write on two cores.
WRITE_CASES = [
    WriteCase("write 100 B", ("ours", "our Python", "kpl", "boto3"), shards=64),
    WriteCase("write 100 B, aggregated", ("ours", "our Python", "kpl"), shards=8, aggregated=True),
]
