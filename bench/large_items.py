"""Compares the item store's forms with plain boto3 puts, streams 1 GiB through S3, and weighs items in memory."""

import hashlib
import itertools
import json
import random
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.aws import servers
from harness.aws.dynalite import split_transaction
from harness.aws.environment import Aws
from harness.aws.proxy import Proxy
from harness.base.processes import PROGRAM, Tailrace
from harness.base.waiting import wait_for
from harness.tables.items import KEY, MIB, Store, noise, typed
from measure_command import measure_command

ITEMS = 20
STREAM_MIB = 1024
MEMORY_TARGET_MB = 150
MOST_TIMES_THE_INPUT = 20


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


def shortest_names() -> Iterator[str]:
    letters = string.digits + string.ascii_letters
    return ("".join(name) for size in itertools.count(3) for name in itertools.product(letters, repeat=size))


def shapes() -> Iterator[tuple[str, str, list[str]]]:
    """Each is a name, an item of 10 MB or more, and the flags that it needs."""

    def repeated(element: str, size: int = 10**7) -> str:
        return ",".join([element] * (size // (len(element) + 1)))

    def named(pattern: str) -> str:
        return ",".join(pattern % name for name in itertools.islice(shortest_names(), 10**7 // (len(pattern) + 3)))

    yield "zeros", f'{{"id":"a","v":[{repeated("0", 4 * 10**7)}]}}', []
    for name, element in [("tiny maps", '{"":0}'), ("empty strings", '""'), ("nested 30 deep", "[" * 30 + "]" * 30)]:
        yield name, f'{{"id":"a","v":[{repeated(element)}]}}', []
    members = named('"%s":0')
    yield "one wide map", f'{{"id":"a","v":{{{members}}}}}', []
    yield "attributes", f'{{"id":"a",{members}}}', []
    numbers, texts = repeated('{"N":"0"}'), named('"%s"')
    yield "typed zeros", f'{{"id":{{"S":"a"}},"v":{{"L":[{numbers}]}}}}', ["--dynamodb-json"]
    yield "a typed set", f'{{"id":{{"S":"a"}},"v":{{"SS":[{texts}]}}}}', ["--dynamodb-json"]


def weigh_items(store: Store) -> bool:
    """Returns whether each command's peak is within the target."""

    def peak_bytes(*words: str) -> float:
        return measure_command([str(PROGRAM), "item", *words], environment=store.aws.environment())["peak MB"] * 1e6

    print(f"{'Peak memory, in times the input':<32}{'MB':>4}{'size':>6}{'put':>6}{'get':>6}")
    worst = 0.0
    for name, text, flags in shapes():
        key = '{"id":{"S":"a"}}' if flags else '{"id":"a"}'
        with tempfile.NamedTemporaryFile("w") as item:
            print(text, file=item, flush=True)
            commands = [
                ("size", item.name),
                ("put", store.name, item.name, store.bucket),
                ("get", store.name, "--key", key),
            ]
            ratios = [peak_bytes(*words, *flags) / len(text) for words in commands]
        print(f"{name:<32}{len(text) / 1e6:>4.0f}" + "".join(f"{ratio:>6.1f}" for ratio in ratios), flush=True)
        worst = max(worst, *ratios)
    return worst <= MOST_TIMES_THE_INPUT


def main() -> int:
    with servers.dynalite() as dynalite, servers.minio() as minio, Proxy(dynalite) as dynamodb:
        dynamodb.inject(split_transaction, "TransactWriteItems")
        aws = Aws(dynamodb=dynamodb.url, s3=minio)
        wait_for("minio to answer", aws.client("s3").list_buckets)
        store = Store(Tailrace(aws), aws, "bench").create()
        compare_forms(store)
        met = [stream(store), weigh_items(Store(Tailrace(aws), aws, "shapes").create({"id": {"S": "a"}}))]
        return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
