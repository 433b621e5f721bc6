"""A record processor on amazon-kclpy that raises once, in the action that it is given, and notes what it has done."""

import sys
from pathlib import Path

from amazon_kclpy import kcl
from amazon_kclpy.v3 import processor

folder, failing_action = Path(sys.argv[1]), sys.argv[2]


def attempt(action):
    if action == failing_action and not (folder / "raised").exists():
        (folder / "raised").touch()
        print("working... " * 20_000, end="", file=sys.stderr)
        raise RuntimeError("the database is down")


class Processor(processor.RecordProcessorBase):
    def initialize(self, given):
        attempt("initialize")
        self.ready = True

    def process_records(self, given):
        attempt("processRecords")
        if hasattr(self, "ready"):
            with (folder / "done").open("ab") as done:
                done.writelines(record.binary_data + b"\n" for record in given.records)
        given.checkpointer.checkpoint()

    def shard_ended(self, given):
        attempt("shardEnded")
        given.checkpointer.checkpoint()

    def shutdown_requested(self, given):
        attempt("shutdownRequested")
        given.checkpointer.checkpoint()

    def lease_lost(self, given):
        attempt("leaseLost")


kcl.KCLProcess(Processor()).run()
