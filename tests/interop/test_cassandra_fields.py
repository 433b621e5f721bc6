"""Which field feeds a column, and what its value is taken to mean."""

import json
from datetime import date, datetime, time

import pytest

from harness.tables.cassandra import as_payloads

MOMENT = datetime(2018, 1, 31, 1, 49, 59)
SECONDS = 1_517_363_399
TIMES = "k int PRIMARY KEY, at timestamp, day date, clock time, many list<timestamp>, by_time map<timestamp, int>"


@pytest.mark.parametrize(
    "fields",
    [
        {"at": SECONDS},
        {"at": SECONDS * 10**6},
        {"at": str(SECONDS)},
        {"at": 20180131},
        {"at": "20180131120000"},
        {"day": 17562},
        {"clock": 3600},
        {"many": [SECONDS * 1000, SECONDS]},
        {"by_time": {str(SECONDS): 1}},
    ],
    ids=json.dumps,
)
def test_a_number_whose_unit_is_in_doubt_is_refused(cassandra, land, tmp_path, fields):
    table, letters = cassandra.create_table(TIMES), tmp_path / "letters"
    good = [{"k": k, "at": SECONDS * 1000} for k in range(5)]
    land(cassandra.url(table), [*good, {"k": 9} | fields], f"--dead-letters={letters}")
    # As numbers, because the year 50053 would end the driver's connection.
    rows = cassandra.execute(f"SELECT k, toUnixTimestamp(at) AS at FROM {table}")
    assert sorted(rows, key=lambda row: row["k"]) == good
    assert "--time-unit" in json.loads(letters.read_text())["failure"]


def test_a_record_with_null_members_lands_in_a_day_bucket_with_its_elements(cassandra, land, read):
    columns = "day date, id text, at timestamp, lat double, tag text, p map<text, text>, PRIMARY KEY (day, id)"
    table = cassandra.create_table(columns)
    record = {"id": "a", "p": {"time": SECONDS * 1000, "felt": None, "net": "uw"}, "xy": [-122.5, 46.25]}
    sources = ("day=p.time", "at=p.time", "lat=xy[1]", "tag=NET#{p.net}")
    land(cassandra.url(table), [record], *(f"--column={each}" for each in sources))
    members = {"time": str(SECONDS * 1000), "net": "uw"}
    assert cassandra.rows(table) == [
        {"day": MOMENT.date(), "id": "a", "at": MOMENT, "lat": 46.25, "tag": "NET#uw", "p": members}
    ]
    assert len(read(cassandra.url(table), f"--key=day={SECONDS * 1000}")) == 1


def test_eight_digits_in_a_string_are_a_date(cassandra, land):
    table = cassandra.create_table(TIMES)
    land(cassandra.url(table), [{"k": 0, "at": "20180131", "many": ["20180131"]}])
    [row] = cassandra.rows(table)
    assert (row["at"], row["many"]) == (datetime(2018, 1, 31), [datetime(2018, 1, 31)])


def test_a_stated_unit_is_used_by_the_sink_and_the_reader(cassandra, land, read):
    table = cassandra.create_table(
        "k int, at timestamp, day date, clock time, many set<timestamp>, PRIMARY KEY (k, at)"
    )
    records = [{"k": 0, "at": SECONDS + n, "day": 17562, "clock": 3600, "many": [SECONDS * 10**6]} for n in range(2)]
    land(cassandra.url(table), records, "--time-unit=s", "--time-unit=day=d", "--time-unit=many=us")
    row = cassandra.rows(table)[0]
    assert (row["at"], row["day"].date(), row["clock"].time()) == (MOMENT, date(2018, 1, 31), time(1))
    assert list(row["many"]) == [MOMENT]
    later = read(cassandra.url(table), "--key=k=0", f"--at-least={SECONDS + 1}", "--time-unit=s")
    assert [each["at"] for each in later] == ["2018-01-31T01:50:00.000Z"]
    assert "holds no timestamp" in land(cassandra.url(table), [], "--time-unit=k=s", code=2)


def test_the_members_of_a_type_match_as_columns_do_and_one_that_it_lacks_is_named(cassandra, land):
    cassandra.execute("CREATE TYPE IF NOT EXISTS postal (zip_code text, geo_lat double)")
    table = cassandra.create_table("k int PRIMARY KEY, a postal, earlier list<frozen<postal>>")
    record = {"k": 0, "a": {"zipCode": "123", "geo": {"lat": 1.5}, "floor": 2}, "earlier": [{"Zip Code": "9"}]}
    log = land(cassandra.url(table), [record])
    [row] = cassandra.rows(table)
    assert (tuple(row["a"]), row["earlier"][0].zip_code) == (("123", 1.5), "9")
    assert "'a.floor'" in log


def test_a_null_object_deletes_what_came_from_within_it(cassandra, land):
    table = cassandra.create_table("k int PRIMARY KEY, user_id int, v int, status text, status_reason text")
    full = {"k": 0, "user": {"id": 7}, "a": {"b": {"c": 1}}, "status": "new", "status_reason": "kept"}
    land(cassandra.url(table), [full], "--column=v=a.b.c")
    land(cassandra.url(table), [{"k": 0, "user": None, "a": None, "status": None}, full | {"k": 1}], "--column=v=a.b.c")
    row = next(row for row in cassandra.rows(table) if row["k"] == 0)
    assert row == {"k": 0, "user_id": None, "v": None, "status": None, "status_reason": "kept"}


def test_the_sink_and_the_advisor_ask_for_the_same_nested_fields_to_be_named(cassandra, tailrace, land, tmp_path):
    columns = "id text PRIMARY KEY, mag double, time timestamp"
    records = [{"id": f"q{n}", "properties": {"mag": n / 2, "time": SECONDS * 1000}} for n in range(3)]
    names = ["mag=properties.mag", "time=properties.time"]
    (tmp_path / "t.cql").write_text(f"CREATE TABLE t ({columns})")
    analyze = ("keys", "analyze", f"--schema={tmp_path / 't.cql'}", "--json", "--check")
    traffic = b"\n".join(as_payloads(records))
    [spot] = json.loads(tailrace.run(*analyze, stdin=traffic, code=3).stdout)["blindSpots"]
    assert " ".join(f"--field {name}" for name in names) in spot
    table = cassandra.create_table(columns)
    log = land(cassandra.url(table), records, code=2)
    assert " ".join(f"--column {name}" for name in names) in log.splitlines()[-1]

    report = json.loads(tailrace.run(*analyze, *(f"--field={name}" for name in names), stdin=traffic).stdout)
    assert any("mag from properties.mag" in note for note in report["notes"])
    land(cassandra.url(table), records, *(f"--column={name}" for name in names))
    stored = {row["id"]: (row["mag"], row["time"]) for row in cassandra.rows(table)}
    assert stored == {f"q{n}": (n / 2, MOMENT) for n in range(3)}


def test_a_nested_field_of_a_columns_name_overwrites_nothing_even_in_a_new_run(cassandra, land, tmp_path):
    table = cassandra.create_table("id text PRIMARY KEY, status text, error_count int")
    url, other = cassandra.url(table), {"id": "o1", "customer": {"status": "gold"}}
    land(url, [{"id": "o1", "status": "paid", "error_count": 5}, other | {"error": None}])
    land(url, [other], code=2)
    land(url, [other], "--column=status=status?")
    keyless = {"customer": {"id": "o1"}, "status": "wrong"}
    assert "--column id=customer.id" in land(url, [keyless], f"--dead-letters={tmp_path / 'letters'}", code=2)
    assert cassandra.rows(table) == [{"id": "o1", "status": "paid", "error_count": 5}]
