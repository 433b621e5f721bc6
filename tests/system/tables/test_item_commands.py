"""The program's queries, scans, batches and update expressions."""

import json
import shlex

import pytest

from harness.aws.proxy import Proxy, lose_reply
from harness.tables.items import create_table

ITEMS = [
    {"pk": "a", "sk": str(number), "n": number, "doc": {"text": "t" * 300, "list": [number, 0]}} for number in range(6)
]


@pytest.fixture
def item(tailrace, aws, name):
    create_table(aws, name, {"pk": {"S": ""}, "sk": {"S": ""}})

    def run(command, *flags, **options):
        result = tailrace.run("item", command, name, *flags, **options)
        result.items = [json.loads(line) for line in result.stdout.splitlines() if line[:1] == b"{" or line.isdigit()]
        return result

    run("put", "--form=doc=partitioned", stdin=json.dumps(ITEMS).encode())
    return run


def key(number):
    return ["--key", json.dumps({"pk": "a", "sk": str(number)})]


def test_a_query_gives_whole_items_in_order(item):
    where = ["--where", "pk = :pk", "--values", '{":pk": "a", ":n": 2}']
    assert item("query", *where).items == ITEMS
    assert item("query", *where, "--descending", "--limit=1").items == ITEMS[-1:]
    chosen = item(
        "query",
        *where,
        "--filter=#number > :n",
        "--names",
        '{"#number": "n"}',
        "--projection=doc.#list[0]",
        "--limit=2",
    )
    assert chosen.items == [{"doc": {"list": [3]}}, {"doc": {"list": [4]}}]
    assert item("query", *where, "--filter=n > :n", "--count").items == [3]
    assert "a filter cannot test 'doc'" in item("query", *where, "--filter=attribute_exists(doc.x)", code=2).stderr


def test_a_scan_goes_by_pages_or_segments(item):
    pages, after = [], []
    while not pages or after:
        page = item("scan", "--page=4", *after)
        pages.append(page.items)
        after = ["--after", page.stderr.partition("--after ")[2]] if page.stderr else []
    assert [len(page) for page in pages] == [4, 2]
    by_segment = [each for number in range(3) for each in item("scan", "--segments=3", f"--segment={number}").items]
    for found in (pages[0] + pages[1], by_segment, item("scan", "--segments=3").items):
        assert sorted(found, key=lambda each: each["n"]) == ITEMS
    assert "go together" in item("scan", "--segment=0", code=2).stderr


def test_several_keys_are_read_and_deleted_at_once(item):
    assert item("get", *key(4), *key(1), *key(4)).items == [ITEMS[4], ITEMS[1], ITEMS[4]]
    assert item("get", *key(4), "--projection=doc.#list[0]", "--attribute=n").items == [{"doc": {"list": [4]}, "n": 4}]
    assert b"Would delete" in item("delete", *key(1), *key(2)).stdout
    item("delete", *key(1), *key(3), "--yes")
    partly = item("get", *key(1), *key(2), "--attribute=n", code=1)
    assert partly.items == [{"n": 2}] and '"sk": "1"' in partly.stderr


def test_writes_return_values(item):
    expression = ["--expression=SET doc.#list[0] = n + :one REMOVE doc.#text ADD n :one", "--values", '{":one": 1}']
    assert item("update", *key(1), *expression, "--return=updated-new").items == [{"doc": {"list": [2]}, "n": 2}]
    updated = ITEMS[1] | {"n": 2, "doc": {"list": [2, 0]}}
    assert item("put", "--return=all-old", "--form=doc=partitioned", stdin=json.dumps(ITEMS[1]).encode()).items == [
        updated
    ]
    assert item("delete", *key(1), "--yes", "--return=all-old").items == [ITEMS[1]]
    assert item("update", *key(1), "--expression=ADD n :one", *expression[1:], "--return=all-old").items == [{}]


def test_an_addition_whose_reply_is_lost_is_not_made_twice(item, aws):
    with Proxy(aws.dynamodb) as proxy:
        proxy.inject(lose_reply, "UpdateItem", times=1)
        flags = ["--expression=ADD n :one", "--values", '{":one": 10}']
        assert (
            "may have been applied" in item("update", *key(1), *flags, aws=aws.but(dynamodb=proxy.url), code=1).stderr
        )
    assert item("get", *key(1), "--attribute=n").items == [{"n": 11}]


def test_the_audit_gives_the_command_that_makes_its_saving(item, tailrace):
    item("put", stdin=json.dumps({"pk": "b", "sk": "b", "my notes": "n" * 200_000}).encode())
    item("rewrite", "--inline", "--yes")
    estimate = item("audit", "--json").items[0]["compressed"]["writeUnits"]
    command = shlex.split(item("audit").stdout.decode().rpartition("To plan that: ")[2])
    assert command[-2:] == ["--form", "my notes=compressed"]
    tailrace.run(*command[1:], "--yes")
    assert item("audit", "--json").items[0]["now"]["writeUnits"] == estimate == 7
