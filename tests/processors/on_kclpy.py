"""A record processor on amazon-kclpy. It prints what a `Ledger` reads, and checkpoints only when it is ending."""

import json
import sys

from amazon_kclpy import kcl
from amazon_kclpy.v3 import processor


class Processor(processor.RecordProcessorBase):
    def initialize(self, given):
        self.shard = given.shard_id

    def process_records(self, given):
        for record in given.records:
            print(json.dumps({"shardId": self.shard, "data": record.data}))

    def shard_ended(self, given):
        given.checkpointer.checkpoint()

    def shutdown_requested(self, given):
        given.checkpointer.checkpoint()

    def lease_lost(self, given):
        print(f"{self.shard} says goodbye", file=sys.stderr)


kcl.KCLProcess(Processor()).run()
