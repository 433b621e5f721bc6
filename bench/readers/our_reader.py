"""The benchmark's consumer on our Python package. Takes REPORTS STREAM APPLICATION CHECKPOINT_MODE."""

import collections
import sys
import time
import zlib

import tailrace

reports_path, stream, application, mode = sys.argv[1:]
counts, sums = collections.Counter[str](), collections.Counter[str]()
checkpoint_at: dict[str, int] = {}

# CBOR is the default at AWS's own endpoints, which the replay stands for.
settings = {"checkpointMode": mode, "kinesisEncoding": "CBOR"}
with tailrace.Consumer(stream, application, settings=settings) as consumer:
    for batch in consumer:
        if batch.ending:
            continue
        now, shard = time.monotonic_ns(), batch.shard.shard_id
        sums[shard] += sum(zlib.crc32(record.data) for record in batch)
        counts[shard] += len(batch)
        with open(reports_path, "a") as reports:
            last, key = batch[-1].sequence_number, batch[0].partition_key
            reports.write(f"read {shard} {counts[shard]} {sums[shard]} {last} {key} {now}\n")
        if mode == "explicit" and now >= checkpoint_at.get(shard, 0):
            checkpoint_at[shard] = now + 3_000_000_000
            batch.checkpoint()
