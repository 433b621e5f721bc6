"""Values, tokens and order, against what Cassandra itself makes of them."""

import json
import random
import uuid

import pytest

from harness.tables.keyspaces import Keyspaces

VALUES = {
    "ascii": ["", "plain"],
    "text": ["München ✓", 'it\'s "quoted"\n', "0"],
    "tinyint": [-128, 127, 0],
    "smallint": [-32768, 300],
    "int": [-1, 2**31 - 1, 5],
    "bigint": [-(2**63), 2**53 + 1],
    "varint": [-129, 128, 0, 10**40 + 1, -(10**40)],
    "decimal": ["-0.001", "12345678901234567890123.456", "100", "99.5"],
    "float": [1.5, -0.25, 1e30],
    "double": [0.1, -1e-300, 3.0],
    "boolean": [True, False],
    "blob": ["0x", "0x00ff80", "0x7f"],
    "date": ["1969-12-31", "2026-03-01"],
    "time": ["00:00:00.000000001", "23:59:59.123456789"],
    "timestamp": ["1969-07-20T20:17:40.123Z", "2026-03-01T12:00:00.250+02:00", 1700000000123],
    "inet": ["10.0.0.1", "2001:db8::1", "192.168.0.1"],
    "uuid": [str(uuid.UUID(int=random.Random(n).getrandbits(128), version=(1, 4)[n % 2])) for n in range(12)],
    "timeuuid": [str(uuid.UUID(int=random.Random(n).getrandbits(128) >> 64 * (n % 2), version=1)) for n in range(12)],
    "frozen<list<int>>": [[3, 1, 3], [3], [-1, 9]],
    "frozen<set<text>>": [["b", "a"], ["a", "c"]],
    "frozen<map<int, text>>": [{"10": "x", "9": "y"}, {"-1": "z"}],
    "frozen<tuple<int, text>>": [[1, None], [1, "a"], [0, "b"]],
    "frozen<address>": [{"street": "High", "floors": [1, 2]}, {"street": "Low"}],
    "frozen<map<frozen<list<int>>, int>>": [{"[1, 2]": 3}],
}
NOT_FOR_KEYS = {
    "duration": ["1y2mo3d4h5m6s7ms8us9ns", "-90m", "P1DT2H"],
    "list<frozen<set<int>>>": [[[2, 1], [5]]],
    "set<timestamp>": [[1700000000005, 1700000000001]],
    "map<text, frozen<address>>": [{"home": {"street": "High"}}],
    "address": [{"floors": [7]}],
    "vector<float, 3>": [[1.0, -2.5, 0.0]],
}


@pytest.fixture(scope="module", autouse=True)
def address(cassandra):
    cassandra.execute("CREATE TYPE IF NOT EXISTS address (street text, floors frozen<list<int>>)")


def test_every_type_is_stored_as_cassandra_reads_the_same_json_and_survives_the_reader(cassandra, land, read):
    types = VALUES | NOT_FOR_KEYS
    columns = "k int, n int, " + "".join(f"c{i} {kind}, " for i, kind in enumerate(types)) + "PRIMARY KEY (k, n)"
    ours, theirs, copy = (cassandra.create_table(columns) for _ in range(3))
    rows = [
        {"k": 0, "n": n} | {f"c{i}": values[n] for i, values in enumerate(types.values()) if n < len(values)}
        for n in range(12)
    ]
    land(cassandra.url(ours), rows)
    for row in rows:
        cassandra.execute(f"INSERT INTO {theirs} JSON %s", [json.dumps(row)])
    land(cassandra.url(copy), [json.dumps(row, default=str).encode() for row in read(cassandra.url(ours), "--key=k=0")])

    expected = cassandra.rows(theirs)
    assert len(expected) == 12
    assert cassandra.rows(ours) == expected
    assert cassandra.rows(copy) == expected


def test_the_reader_merges_shards_in_the_order_that_cassandra_keeps_each_type(cassandra, land, read):
    columns = "".join(f"c{i} {kind}, " for i, kind in enumerate(VALUES))
    names = [f"c{i}" for i in range(len(VALUES))]
    order = ", ".join(f"{name} {('ASC', 'DESC')[i % 2]}" for i, name in enumerate(names))
    whole, sharded = (
        cassandra.create_table(
            f"k int, shard int, n int, {columns} PRIMARY KEY (({key}), {', '.join(names)})",
            f"WITH CLUSTERING ORDER BY ({order})",
        )
        for key in ("k", "k, shard")
    )
    first = {name: values[0] for name, values in zip(names, VALUES.values(), strict=True)}
    changes = [{}] + [{name: v} for name, values in zip(names, VALUES.values(), strict=True) for v in values[1:]]
    rows = [{"k": 0, "n": n} | first | change for n, change in enumerate(changes)]
    land(cassandra.url(whole), rows)
    land(cassandra.url(sharded), rows, "--write-shards=50", "--shard-by=n")
    merged = read(cassandra.url(sharded), "--key=k=0", "--write-shards=50")
    assert len(merged) == len(rows)
    assert [row["n"] for row in merged] == [row["n"] for row in cassandra.rows(whole)]


@pytest.mark.parametrize("kind", ["blob", "text", "bigint", "frozen<tuple<int, text>>"])
def test_a_calculated_shard_is_cassandras_token_modulo_the_count(cassandra, land, kind):
    rng = random.Random(1)
    make = {
        "blob": lambda n: "0x" + rng.randbytes(1 + n % 70).hex(),
        "text": lambda n: "".join(rng.choices("az09é✓𝄞", k=1 + n % 40)),
        "bigint": lambda n: rng.getrandbits(64) - 2**63,
    }.get(kind, lambda n: [n - 200, "ü" * (n % 20)])
    rows = [{"k": 0, "v": make(n)} for n in range(400)]
    plain = cassandra.create_table(f"v {kind} PRIMARY KEY, k int")
    sharded = cassandra.create_table(f"k int, shard int, v {kind}, PRIMARY KEY ((k, shard), v)")
    land(cassandra.url(plain), rows)
    land(cassandra.url(sharded), rows, "--write-shards=9973", "--shard-by=v")
    tokens = {row["v"]: row["t"] for row in cassandra.execute(f"SELECT v, token(v) AS t FROM {plain}")}
    assert len(tokens) > 350
    assert {row["v"]: row["shard"] for row in cassandra.rows(sharded)} == {
        value: token % 2**64 % 9973 for value, token in tokens.items()
    }


def test_the_reader_pages_takes_bounds_and_asks_one_shard_for_one_row(cassandra, land, read):
    table = cassandra.create_table("k text, shard tinyint, n int, PRIMARY KEY ((k, shard), n)")
    sharding = ["--write-shards=2", "--shard-by=n"]
    land(cassandra.url(table), [{"k": "a", "n": n} for n in range(2500)], *sharding)
    with Keyspaces(cassandra) as proxy:

        def numbers(*flags):
            proxy.reads.clear()
            rows = read(cassandra.url(table, proxy.port), "--key=k=a", *sharding, *flags)
            return [row["n"] for row in rows], len(proxy.reads)

        assert numbers() == (list(range(2500)), 4)
        assert numbers("--at-least=7", "--below=10", "--eventual") == ([7, 8, 9], 2)
        assert numbers("--count=2") == ([0, 1], 2)
        assert numbers("--key=n=1234") == ([1234], 1)
