"""The benchmark's consumer in Python: a daemon's child, or a kcl-rs worker.

Takes REPORTS [STREAM APPLICATION WORKER].
"""

import sys
import time
import zlib
from typing import Any


class Reader:
    version = 3

    def initialize(self, given: Any) -> None:
        self.shard = given.shard_id
        self.records = 0
        self.sum = 0
        self.checkpoint_at = 0.0

    def process_records(self, given: Any) -> None:
        now, records = time.monotonic_ns(), given.records
        self.sum += sum(zlib.crc32(record.binary_data) for record in records)
        self.records += len(records)
        # A daemon's stdout is its protocol, and Java's drops any line that holds no message.
        with open(REPORTS, "a") as reports:
            last = records[-1].sequence_number
            reports.write(f"read {self.shard} {self.records} {self.sum} {last} {records[0].partition_key} {now}\n")
        if now >= self.checkpoint_at:
            self.checkpoint_at = now + 3e9
            given.checkpointer.checkpoint()

    def lease_lost(self, given: Any) -> None:
        pass

    shard_ended = shutdown_requested = lease_lost


REPORTS = sys.argv[1]
if len(sys.argv) == 2:
    from amazon_kclpy import kcl

    kcl.KCLProcess(Reader()).run()
else:
    import kcl_rs

    stream, application, worker = sys.argv[2:]
    kcl_rs.Scheduler(
        stream,
        application,
        Reader,
        worker_identifier=worker,
        initial_position="TRIM_HORIZON",
        retrieval_mode="POLLING",
        idle_time_between_reads_millis=200,
        shard_sync_interval_millis=1000,
    ).run()
