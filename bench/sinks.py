"""One run of one sink: `tailrace consume --to`, or the official Python client writing the same rows."""

import contextlib
import multiprocessing.sharedctypes
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.aws.environment import Aws
from harness.base.processes import PROGRAM, Process
from harness.base.waiting import wait_for
from harness.tables.cassandra import PASSWORD, SECRET, SIGN_IN, USER
from landing import cql, dynamodb
from landing.orders import ORDERS, SHARDS, RowTally
from landing.server import Database, stand_in
from launch import AS_AT_AWS, WRITERS, Launcher
from measure import START_PATIENCE, Timing, cpu_seconds
from replay.kinesis import STREAM
from replay.server import replay


@dataclass(frozen=True)
class SinkCase:
    name: str
    writers: tuple[str, ...]
    database: Database
    table: str


CASES = [
    SinkCase("into DynamoDB, batched", ("ours", "boto3"), "dynamodb", dynamodb.HISTORY),
    SinkCase("into DynamoDB, newest wins", ("ours", "boto3"), "dynamodb", dynamodb.LATEST),
    SinkCase("into Keyspaces", ("ours", "cassandra-driver"), "cql", cql.TABLE),
]


def command(case: SinkCase, writer: str, port: int, authority: Path) -> list[object]:
    consume = [PROGRAM, "consume", STREAM, "--from=oldest", f"--set={AS_AT_AWS}"]
    batched = case.table == dynamodb.HISTORY
    match writer, case.database:
        case "ours", "dynamodb":
            return [*consume, f"--to=dynamodb://{case.table}", *(["--key=position=@position"] if batched else [])]
        case "ours", "cql":
            url = f"keyspaces://127.0.0.1:{port}/{cql.KEYSPACE}/{case.table}"
            return [*consume, f"--to={url}", "--column=position=@position", "--tls=on", *SIGN_IN]
        case "boto3", "dynamodb":
            mode = "batched" if batched else "newest-wins"
            return [sys.executable, WRITERS / "boto3_sink.py", STREAM, case.table, mode]
        case "cassandra-driver", "cql":
            table = f"{cql.KEYSPACE}.{case.table}"
            return [sys.executable, WRITERS / "cassandra_sink.py", STREAM, port, table, authority, USER, PASSWORD]
    raise ValueError(writer)


def has_landed(process: Any, tally: RowTally, counts: list[int]) -> bool:
    """Whether that many of each shard's first records have become rows."""
    if not process.running:
        raise RuntimeError(f"{process.name} has ended")
    if tally.wrong or tally.repeated:
        raise RuntimeError(f"{process.name} has written {tally.wrong} wrong rows, and {tally.repeated} again")
    return all(complete >= count for complete, count in zip(tally.complete, counts, strict=True))


def observe(process: Any, tally: RowTally, window: float) -> dict[str, float]:
    pid = process.popen.pid
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # Forgets the peak so far.
    rows, cpu = tally.rows, cpu_seconds(pid)
    time.sleep(window)
    rows, cpu = tally.rows - rows, cpu_seconds(pid) - cpu
    return {
        "peak MB": process.status_field("VmHWM") * 1024 / 1e6,
        "CPU ns per record": cpu * 1e9 / rows,
        "records per s": rows / window,
    }


def run(launcher: Launcher, case: SinkCase, writer: str, timing: Timing) -> dict[str, float]:
    tally = multiprocessing.sharedctypes.RawValue(RowTally)
    with contextlib.ExitStack() as stack:
        aws = Aws(kinesis=stack.enter_context(replay(launcher.folder, ORDERS, SHARDS, "backlog")))
        port = stack.enter_context(stand_in(launcher.folder, case.database, tally))
        if case.database == "dynamodb":
            aws = aws.but(dynamodb=f"https://127.0.0.1:{port}")
        environment = aws.environment(SSL_CERT_FILE=launcher.authority, AWS_CA_BUNDLE=launcher.authority, **SECRET)
        process = Process(writer, command(case, writer, port, launcher.authority), environment)
        stack.callback(process.close)
        try:
            first_row = [1] + [0] * (SHARDS - 1)
            wait_for(f"{writer} to write", lambda: has_landed(process, tally, first_row), START_PATIENCE, interval=0.1)
            time.sleep(timing.warm_up)
            figures = observe(process, tally, timing.window)
            reached = list(tally.reached)
            wait_for(f"{writer} to leave no record out", lambda: has_landed(process, tally, reached), interval=0.1)
        except Exception as failure:
            failure.add_note(f"The log of {writer} in '{case.name}' ends:\n{process.log[-4000:]}")
            raise
        return figures
