"""Compares the item store's forms with plain boto3 puts, and streams 1 GiB through S3."""

import hashlib
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import servers
from harness.aws import Aws
from harness.items import KEY, MIB, Store, noise, typed
from harness.processes import PROGRAM, Tailrace
from harness.proxy import Call, Proxy, Reply
from harness.waiting import wait_for

ITEMS = 20
STREAM_MIB = 1024
MEMORY_TARGET_MB = 150


def split_transaction(call: Call, forward: Callable[[Call], Reply]) -> Reply:
    """dynalite counts capacity but has no transactions, so each write goes alone and is charged twice, as on AWS."""
    units = 0.0
    for action in call.json["TransactItems"]:
        [(kind, request)] = action.items()
        headers = call.headers | {"x-amz-target": f"DynamoDB_20120810.{kind}Item"}
        body = json.dumps(request | {"ReturnConsumedCapacity": "TOTAL"}).encode()
        reply = forward(Call(call.method, call.path, headers, body, call.client))
        units += 2 * json.loads(reply.body)["ConsumedCapacity"]["CapacityUnits"]
    reply.body, reply.headers = json.dumps({"ConsumedCapacity": [{"CapacityUnits": units}]}).encode(), {}
    return reply


def log_text(size: int) -> str:
    rng, states = random.Random(1), ["paid", "sent", "late"]
    lines = (f"order {rng.randrange(10**6)} {rng.choice(states)} in region eu-west-1" for _ in range(size // 30))
    return "\n".join(lines)[:size]


def compare_forms(store: Store) -> None:
    print(f"{'A put of a new key':<34}{'write units':>12}{'ms':>8}")
    for size in (1_000, 300_000):
        for form in ("boto3", "inline", "compressed", "partitioned", "offloaded"):
            value = {"S": log_text(size)}
            items = [{"pk": {"S": f"{form[0]}{size}-{n}"}, "sk": {"S": "1"}, "v": value} for n in range(ITEMS)]
            started = time.monotonic()
            units = put_with_boto3(store, items) if form == "boto3" else put_with_tailrace(store, items, form)
            milliseconds = (time.monotonic() - started) * 1000 / ITEMS
            print(f"{size:>9,} B of text, {form:<13}{units / ITEMS:>12.0f}{milliseconds:>8.1f}")


def put_with_boto3(store: Store, items: list[Any]) -> float:
    put = store.dynamodb.put_item
    replies = [put(TableName=store.name, Item=item, ReturnConsumedCapacity="TOTAL") for item in items]
    return float(sum(reply["ConsumedCapacity"]["CapacityUnits"] for reply in replies))


def put_with_tailrace(store: Store, items: list[Any], form: str) -> float:
    reports = store.run("put", "--json", store.bucket, f"--form=v={form}", item=items).stdout.splitlines()
    return float(sum(json.loads(report)["writeUnits"] for report in reports))


def peak_megabytes(process: subprocess.Popen[bytes]) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def stream(store: Store) -> bool:
    """Returns whether the bytes came back, within the memory target. The peak is read just before the last piece."""

    def start(command: str, *flags: str, **pipes: Any) -> subprocess.Popen[bytes]:
        arguments = [str(PROGRAM), "item", command, store.name, "--dynamodb-json", *flags]
        return subprocess.Popen(arguments, env=store.aws.environment(), **pipes)

    sent, received, block = hashlib.sha256(), hashlib.sha256(), noise(MIB - 8)
    with tempfile.NamedTemporaryFile("w") as item:
        print(typed(KEY), file=item, flush=True)
        with start("put", item.name, store.bucket, "--attach=v=-", stdin=subprocess.PIPE) as put:
            assert put.stdin
            for number in range(STREAM_MIB):
                sent.update(piece := number.to_bytes(8) + block)
                put.stdin.write(piece)
            put_peak = peak_megabytes(put)
    with start("get", "--key", typed(KEY), "--raw=v", stdout=subprocess.PIPE) as get:
        assert get.stdout
        for _ in range(STREAM_MIB - 1):
            received.update(get.stdout.read(MIB))
        get_peak = peak_megabytes(get)
        received.update(get.stdout.read())
    intact = (put.returncode, get.returncode) == (0, 0) and sent.digest() == received.digest()
    print(f"Streaming {STREAM_MIB} MiB: put {put_peak:.0f} MB resident, get {get_peak:.0f} MB; intact: {intact}")
    return intact and max(put_peak, get_peak) < MEMORY_TARGET_MB


def main() -> int:
    with servers.dynalite() as dynalite, servers.minio() as minio, Proxy(dynalite) as dynamodb:
        dynamodb.inject(split_transaction, "TransactWriteItems")
        aws = Aws(dynamodb=dynamodb.url, s3=minio)
        wait_for("minio to answer", aws.client("s3").list_buckets)
        store = Store(Tailrace(aws), aws, "bench").create()
        compare_forms(store)
        return 0 if stream(store) else 1


if __name__ == "__main__":
    sys.exit(main())
