"""Input past a limit gets that limit's own message, under an address-space cap of 4 GiB."""

import contextlib
import json
import subprocess

import pytest

from harness.aws.environment import Aws
from harness.aws.proxy import Proxy
from harness.base.processes import PROGRAM, SANITIZED
from harness.tables.items import MIB, Store

TOO_MUCH_JSON = "an item takes more than 384 MiB of JSON"
TOO_DEEP = "nested more than 32 levels deep"


def feed(words, start, piece, pieces=1024, end=b""):
    """Writes about a MiB of `piece` that many times, or until the command ends. Returns what it said."""
    command = ["prlimit", f"--as={4 << 30}", PROGRAM, "item", *words]
    block = piece * (MIB // len(piece))
    streams = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, env=Aws().environment(), **streams) as process:
        with contextlib.suppress(BrokenPipeError):
            for each in [start, *[block] * pieces, end]:
                process.stdin.write(each)
        log = process.communicate(timeout=120)[1].decode()
    assert process.returncode == 2, log
    return log


@pytest.mark.skipif(SANITIZED, reason="sanitizers need far more address space")
class TestUnderTheCap:
    @pytest.mark.parametrize(
        ("words", "start", "piece", "message"),
        [
            (["size"], b'{"v":[', b"0,", TOO_MUCH_JSON),
            (["put", "things"], b'{"v":[', b'{"a":0},', TOO_MUCH_JSON),
            (["size"], b'{"v":"', b"x", TOO_MUCH_JSON),
            (["size", "--dynamodb-json"], b'{"v":{"L":[', b'{"N":"0"},', TOO_MUCH_JSON),
            (["size"], b'{"v":', b"[", TOO_DEEP),
            (["size"], b'{"id": "a"\n', b'{"id": "b"}\n', "line 2: not JSON"),
        ],
        ids=["numbers", "maps", "a string", "typed", "depth", "a missing brace"],
    )
    def test_endless_input(self, words, start, piece, message):
        assert message in feed(words, start, piece)

    @pytest.mark.parametrize(
        ("words", "start", "piece", "end", "message"),
        [
            (["put", "things"], b'{"v":[', b"0,", b"0]}", "the item takes more than 268435456 bytes"),
            (["size"], b"{", b'"a":0,', b'"a":0}', "the name 'a' occurs twice"),
            (["size"], b'{"v":{', b'"":0,', b'"":0}}', "the name '' occurs twice"),
            (["size", "--dynamodb-json"], b'{"v":{"SS":[', b'"",', b'""]}}', "a set with a repeated member"),
        ],
        ids=["too large to store", "attributes", "names", "a set"],
    )
    def test_input_just_under_the_limit_on_json(self, words, start, piece, end, message):
        assert message in feed(words, start, piece, 380, end)


@pytest.mark.parametrize(
    ("size", "flags", "message"),
    [(80_000 * MIB + 1, ["--bucket=big"], "at most 80,000 MiB"), (32 * MIB + 1, [], "only S3 can hold")],
    ids=["with a bucket", "without"],
)
def test_an_attachment_over_its_limit_is_refused_before_any_request(tailrace, tmp_path, size, flags, message):
    with (sparse := tmp_path / "sparse").open("wb") as file:
        file.truncate(size)
    with Proxy(lambda call: None) as server:
        aws = Aws(dynamodb=server.url, s3=server.url)
        words = ["item", "put", "things", f"--attach=v={sparse}", *flags]
        assert message in tailrace.run(*words, stdin=b'{"id": "a"}', aws=aws, code=2, timeout=20).stderr
    assert server.calls == []


@pytest.mark.parametrize(
    "attributes",
    [
        {"v": [0, 1.5, None, True, "é\n", [], {}] * 30_000},
        {"v": {f"k{number * 7919 % 50_000}": {"z": number, "a": [number]} for number in range(50_000)}},
        {f"k{number * 7919 % 50_000}": [number, "x"] for number in range(50_000)},
    ],
    ids=["a list", "a map", "attributes"],
)
def test_plain_items_of_many_small_values_come_back_the_same(tailrace, aws, minio_url, name, attributes):
    store = Store(tailrace, aws.but(s3=minio_url), name).create({"id": {"S": "a"}})
    item = {"id": "a"} | attributes
    tailrace.run("item", "put", name, store.bucket, stdin=json.dumps(item).encode(), aws=store.aws)
    printed = tailrace.run("item", "get", name, "--key", '{"id": "a"}', aws=store.aws).stdout
    expected = json.dumps(item, sort_keys=True, separators=(",", ":"), ensure_ascii=False).replace("\\n", "\\u000a")
    same = printed.decode() == expected + "\n"
    assert same
