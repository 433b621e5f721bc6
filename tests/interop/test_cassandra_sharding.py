"""A table records its write shards, and refuses writers and readers that were given others."""

import pytest

from harness.tables.cassandra import KEYSPACE, READINGS, SECRET, SIGN_IN
from harness.tables.keyspaces import Keyspaces, list_in_keyspaces

ROWS = [{"site": "a", "reading_id": n} for n in range(40)]
BY_ID = "--shard-by=reading_id"
RECORD = "shards=4 column=shard from=reading_id"


@pytest.fixture
def refused_read(tailrace):
    return lambda url, *flags: tailrace.run("keys", "read", url, *SIGN_IN, *flags, env=SECRET, code=2).stderr


def comment_of(cassandra, table):
    query = "SELECT comment FROM system_schema.tables WHERE keyspace_name = %s AND table_name = %s"
    return cassandra.execute(query, [KEYSPACE, table]).one()["comment"]


def unrecorded_table(cassandra, land):
    """As release 0.1.0 left one."""
    table = cassandra.create_table(READINGS)
    land(cassandra.url(table), ROWS, "--write-shards=4", BY_ID)
    cassandra.execute(f"ALTER TABLE {table} WITH comment = ''")
    return table


def test_other_shards_than_the_recorded_ones_are_refused(cassandra, land, read, refused_read):
    table = cassandra.create_table(READINGS, "WITH comment = 'the plant''s readings'")
    url = cassandra.url(table)
    land(url, ROWS, "--write-shards=4", BY_ID)
    for flags in (["--write-shards=2"], ["--write-shards=8"], ["--write-shards=4", "--shard-by=value"]):
        assert "is written with --write-shards 4 --shard-by reading_id" in refused_read(url, "--key=site=a", *flags)
    for flags in (["--write-shards=2", BY_ID], ["--write-shards=4", "--shard-by=@random"], []):
        assert "is written with --write-shards 4" in land(url, ROWS, *flags, code=2)
    assert len(cassandra.rows(table)) == len(ROWS)
    assert comment_of(cassandra, table) == f"the plant's readings [tailrace:write-shards {RECORD}]"

    assert [row["reading_id"] for row in read(url, "--key=site=a")] == list(range(len(ROWS)))
    assert {row["shard"] for row in read(url, "--key=site=a", "--key=shard=3")} == {3}


def test_a_table_without_a_record_is_checked_by_its_rows_and_then_gets_one(cassandra, land, read, refused_read):
    table = unrecorded_table(cassandra, land)
    url = cassandra.url(table)
    assert len(read(url, "--key=site=a", "--write-shards=4")) == len(ROWS)
    assert "would not have put it" in refused_read(url, "--key=site=a", "--write-shards=3")
    assert "would not have put it" in land(url, ROWS, "--write-shards=8", BY_ID, code=2)
    assert comment_of(cassandra, table) == ""
    land(url, ROWS, "--write-shards=4", BY_ID)
    assert RECORD in comment_of(cassandra, table)
    assert len(cassandra.rows(table)) == len(ROWS)


def test_a_reader_notices_a_shard_beyond_its_last_that_the_sample_missed(cassandra, refused_read):
    table = cassandra.create_table(READINGS)
    keys = [(f"site-{n}", 0) for n in range(300)] + [("a", 1)]
    for key in keys:
        cassandra.execute(f"INSERT INTO {table} (site, shard, reading_id) VALUES (%s, %s, 0)", key)
    assert "more than 1 write shards" in refused_read(cassandra.url(table), "--key=site=a", "--write-shards=1")


def test_a_writer_that_may_not_alter_the_table_writes_and_gives_the_statement(cassandra, land):
    table = cassandra.create_table(READINGS)
    list_in_keyspaces(cassandra, table)
    with Keyspaces(cassandra, may_tag=False) as proxy:
        log = land(cassandra.url(table, proxy.port), ROWS, "--write-shards=4", BY_ID)
    assert len(cassandra.rows(table)) == len(ROWS)
    assert log.count(f"ALTER TABLE {KEYSPACE}.{table} ADD TAGS {{'tailrace:write-shards': '{RECORD}'}}") == 1


def test_on_keyspaces_the_record_is_a_tag_whatever_the_columns_are_called(cassandra, land, read, refused_read):
    table = cassandra.create_table('k int, "Part ]" int, "it\'s" int, PRIMARY KEY ((k, "Part ]"), "it\'s")')
    list_in_keyspaces(cassandra, table)
    with Keyspaces(cassandra) as proxy:
        url, rows = cassandra.url(table, proxy.port), [{"k": 0, "it's": n} for n in range(20)]
        land(url, rows, "--write-shards=3", "--shard-column=Part ]", "--shard-by=it's")
        assert "is written with" in refused_read(url, "--key=k=0", "--write-shards=4", "--shard-column=Part ]")
        assert len(read(url, "--key=k=0")) == len(rows)
    assert comment_of(cassandra, table) == ""
