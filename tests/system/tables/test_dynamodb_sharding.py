"""Write shards in DynamoDB: the sink, `keys read`, and the advisor that recommends them."""

import json
import re
from collections import Counter

import pytest
from cassandra.metadata import Murmur3Token

from harness.aws.proxy import Proxy, refuse
from harness.base.processes import PROGRAM, Process
from harness.tables.items import create_table, global_index, noise

KEY = {"PK": {"S": ""}, "n": {"N": ""}}
SHARDED = ["--key=PK=SITE#{site}", "--write-shards=4", "--shard-by=n"]
READINGS = [{"site": site, "n": n} for site in ("north", "south") for n in range(-3, 12)]


def shard_of(text, shards):
    return Murmur3Token.hash_fn(str(text).encode()) % 2**64 % shards


@pytest.fixture
def read(tailrace, aws, name):
    def run(*flags, code=0, through=aws):
        result = tailrace.run("keys", "read", f"dynamodb://{name}", *flags, aws=through, code=code)
        return result.stderr if code else [json.loads(line) for line in result.stdout.splitlines()]

    return run


def test_the_sink_writes_the_key_that_the_advisor_recommends(tailrace, aws, name, land, read):
    traffic = [{"time": 1_700_000_000 + n / 3000, "site": "north", "id": f"ü{n}"} for n in range(3000)]
    lines = "".join(json.dumps(row) + "\n" for row in traffic).encode()
    report = json.loads(tailrace.run("keys", "analyze", "--key=site,id", "--json", stdin=lines).stdout)
    best = next(each for each in report["candidates"] if each["shards"])
    [key], shards = re.findall(r"^\w+", best["definition"]), best["shards"]
    busiest = max(Counter(shard_of(row["id"], shards) for row in traffic).values())
    assert best["peakWriteUnits"] == busiest

    create_table(aws, name, {key: {"S": ""}, "id": {"S": ""}})
    _, rows = land(traffic[:30], f"--write-shards={shards}", f"--shard-by={best['column']}")
    wanted = {row["id"]: f"north#{shard_of(row['id'], shards)}" for row in traffic[:30]}
    assert {row["id"]["S"]: row[key]["S"] for row in rows} == wanted
    assert [row["id"] for row in read("--key=site=north")] == sorted(wanted)


def test_the_reader_goes_by_the_tables_record_and_merges_its_shards(aws, name, land, read):
    create_table(aws, name, KEY)
    land(READINGS, *SHARDED)
    land([{"user": "ann", "n": 1}], "--key=PK=USER#{user}")
    arn = aws.client("dynamodb").describe_table(TableName=name)["Table"]["TableArn"]
    assert aws.client("dynamodb").list_tags_of_resource(ResourceArn=arn)["Tags"] == [
        {"Key": "tailrace:write-shards/PK/SITE:23", "Value": "shards=4 column=PK from=n"}
    ]

    def numbers(*flags):
        return [row["n"] for row in read("--key=PK=SITE#north", *flags)]

    assert numbers() == list(range(-3, 12))
    assert numbers("--at-least=2", "--below=10") == list(range(2, 10))
    assert numbers("--below=0") == [-3, -2, -1]
    assert numbers("--at-least=9", "--count=2") == [9, 10]
    assert [row["user"] for row in read("--key=PK=USER#ann")] == ["ann"]
    assert "needs a value for 'PK'" in read("--key=n=1", code=2)
    assert "cannot be chosen by 'site'" in read("--key=PK=a", "--key=site=a", code=2)


def test_one_item_takes_one_query_however_its_number_is_spelt(aws, name, land, read):
    create_table(aws, name, KEY)
    _, [row] = land([b'{"site": "north", "n": 7, "v": 1}', b'{"site": "north", "n": 7.00, "v": 2}'], *SHARDED)
    assert row["PK"] == {"S": f"SITE#north#{shard_of(7, 4)}"}
    with Proxy(aws.dynamodb) as proxy:
        queries = proxy.inject(lambda call, forward: forward(call), "Query")
        assert [
            row["v"] for row in read("--key=PK=SITE#north", "--key=n=0.7e1", through=aws.but(dynamodb=proxy.url))
        ] == [2]
    assert queries.hits == 1


def test_other_shards_than_the_recorded_ones_are_refused(aws, name, land, read):
    create_table(aws, name, KEY)
    land(READINGS[:1], *SHARDED)
    for flags in ([], ["--write-shards=5", "--shard-by=n"], ["--write-shards=4", "--shard-by=@random"]):
        log, rows = land(READINGS, SHARDED[0], *flags, code=2)
        assert len(rows) == 1 and "is written with --write-shards 4 --shard-by n" in log
    assert "is written with --write-shards 4" in read("--key=PK=SITE#north", "--write-shards=3", code=2)


def test_a_key_that_a_reader_would_take_for_a_sharded_one_is_refused(aws, name, land):
    create_table(aws, name, KEY)
    land(READINGS[:1], *SHARDED)
    log, rows = land(READINGS, "--key=PK=SITE#META#{site}", code=2)
    assert len(rows) == 1 and "is written with --write-shards 4" in log


def test_an_index_neither_moves_a_shard_nor_keeps_a_record_out(aws, name, land, read):
    types = {"status": "S", "due": "N"}
    create_table(aws, name, {"id": {"S": ""}}, types=types, GlobalSecondaryIndexes=[global_index("status", "due")])
    records = [b'{"id": "a", "status": "open", "due": 1.50}', {"id": "b", "status": "open", "due": None}]
    flags = ["--merge", "--write-shards=50", "--shard-by=due", "--shard-column=status"]
    _, rows = land([*records, {"id": "a", "due": 2}], *flags)
    assert len({shard_of(text, 50) for text in ("1.50", "1.5", "2")}) == 3
    statuses = {row["id"]["S"]: row["status"]["S"] for row in rows}
    assert statuses["a"] == f"open#{shard_of('1.50', 50)}" and statuses["b"].startswith("open#")
    assert [row["id"] for row in read("--index=status", "--key=status=open", "--key=due=2")] == ["a"]


def test_a_template_makes_no_key_of_empty_fields(aws, name, land):
    create_table(aws, name, KEY)
    log, rows = land([{"site": "", "n": 1}], SHARDED[0], code=1)
    assert rows == [] and "its fields for the key 'PK', in 'SITE#{site}', are empty" in log


def test_without_the_right_to_tag_the_sink_goes_on_and_the_reader_needs_the_flags(aws, name, land, read):
    create_table(aws, name, KEY)
    with Proxy(aws.dynamodb) as proxy:
        proxy.inject(refuse("AccessDeniedException"), "TagResource")
        log, rows = land(READINGS, *SHARDED, through=aws.but(dynamodb=proxy.url))
    assert len(rows) == len(READINGS) and "aws dynamodb tag-resource" in log
    assert len(read("--key=PK=SITE#north", "--write-shards=4")) == 15
    assert "more than 2 write shards" in read("--key=PK=SITE#north", "--write-shards=2", code=2)


def test_random_shards_survive_a_replay_and_are_read_across_pages_with_their_large_items(aws, name, land, read):
    create_table(aws, name, {"PK": {"S": ""}, "SK": {"S": ""}})
    records = [{"PK": "hot", "SK": f"{n:03}", "text": noise(450_000 * (n == 5)).hex()} for n in range(12)]
    for _ in range(2):
        land(records, "--write-shards=3", "--shard-by=@random", "--write-rate=1e6")
    dynamodb = aws.client("dynamodb")
    for n in range(100, 360):
        dynamodb.put_item(TableName=name, Item={"PK": {"S": "hot#1"}, "SK": {"S": str(n)}})
    rows = read("--key=PK=hot")
    assert [int(row["SK"]) for row in rows] == [*range(12), *range(100, 360)]
    assert rows[5]["text"] == records[5]["text"]
    assert len({row["PK"] for row in rows[:12]}) > 1


def test_the_example_of_a_single_table_merges_and_reads_back(tailrace, aws, name):
    create_table(aws, name, {"PK": {"S": ""}, "SK": {"S": ""}})
    aws.create_stream(name)
    for record in ({"id": 2, "coupon": "X"}, {"id": 1}, {"id": 2, "paid": True}):
        aws.put(name, json.dumps(record | {"shop": "a"}))
    command = [PROGRAM.with_name("example_land_in_single_table"), name, name, "a"]
    example = tailrace.adopt(Process("example", command, aws.environment()))
    assert example.wait() == 0
    orders = [(each["SK"], each.get("GSI1PK"), each.get("paid")) for each in map(json.loads, example.output)]
    assert orders == [("ORDER#1", None, None), ("ORDER#2", "COUPON#X", True)]


def test_an_index_can_be_sharded_in_place_of_the_table(aws, name, land, read):
    index, types = global_index("status_shard", "at"), {"status_shard": "S", "at": "N"}
    create_table(aws, name, {"id": {"S": ""}}, types=types, GlobalSecondaryIndexes=[index])
    records = [{"id": f"o{n}", "at": 20 - n, "status": "open" if n else None} for n in range(8)]
    _, rows = land(records, "--write-shards=3", "--shard-by=id", "--shard-column=status_shard")
    assert {row["id"]["S"]: row.get("status_shard") for row in rows} == {
        f"o{n}": {"S": f"open#{shard_of(f'o{n}', 3)}"} if n else None for n in range(8)
    }
    assert [row["at"] for row in read("--index=status_shard", "--key=status=open")] == list(range(13, 20))
