"""What the simulator's DynamoDB must have in common with two servers that others wrote.

Where one of those departs from DynamoDB's documentation the case is skipped for it, so each has at least one witness.
"""

import pytest
from botocore.exceptions import ClientError

from harness.aws.environment import Aws
from harness.aws.fakes import fake_client
from harness.base.waiting import wait_for

KEY = {"id": {"S": "a"}}
ITEM = KEY | {
    "n": {"N": "10"},
    "s": {"S": "hello"},
    "b": {"B": b"\x00\xff"},
    "ss": {"SS": ["x", "y"]},
    "l": {"L": [{"N": "1"}, {"BOOL": False}]},
    "m": {"M": {"k": {"NULL": True}}},
}
VALUES = {
    ":nine": {"N": "9"},
    ":ten": {"N": "1.0e1"},
    ":half": {"N": "-0.5"},
    ":text": {"S": "10"},
    ":he": {"S": "he"},
    ":x": {"S": "x"},
    ":xz": {"SS": ["x", "z"]},
    ":xy": {"SS": ["y", "x"]},
    ":list": {"L": [{"S": "end"}]},
}


def schema(*names):
    return [{"AttributeName": name, "KeyType": kind} for name, kind in zip(names, ("HASH", "RANGE"), strict=False)]


def strings(*names):
    return [{"AttributeName": name, "AttributeType": "S"} for name in names]


def index_on(attribute):
    return {
        "IndexName": f"by-{attribute}",
        "KeySchema": schema(attribute, "id"),
        "Projection": {"ProjectionType": "KEYS_ONLY"},
    }


def using(expression):
    values = {name: value for name, value in VALUES.items() if name in expression.replace(")", " ").split()}
    return {"ExpressionAttributeValues": values} if values else {}


class Table:
    def __init__(self, server, client, name):
        self.server, self.client, self.name = server, client, name
        self.create()
        wait_for("the table", lambda: self("describe_table")["Table"]["TableStatus"] == "ACTIVE")
        self("put_item", Item=ITEM)

    def __call__(self, operation, **parameters):
        return getattr(self.client, operation)(**{"TableName": self.name} | parameters)

    def create(self):
        self(
            "create_table",
            BillingMode="PAY_PER_REQUEST",
            KeySchema=schema("id"),
            AttributeDefinitions=strings("id", "holder"),
            GlobalSecondaryIndexes=[index_on("holder")],
        )

    def get(self, key="a"):
        item = self("get_item", Key={"id": {"S": key}}, ConsistentRead=True).get("Item")
        return item and {name: {"SS": sorted(value["SS"])} if "SS" in value else value for name, value in item.items()}

    def pages(self, operation, **parameters):
        return list(self.client.get_paginator(operation).paginate(TableName=self.name, **parameters))

    def unless(self, server, departure):
        if self.server == server:
            pytest.skip(f"{server} {departure}")


@pytest.fixture(params=["fake", "ministack", "dynalite"])
def db(request, name):
    if request.param == "fake":
        with fake_client("dynamodb") as client:
            yield Table("fake", client, name)
    else:
        url = request.getfixturevalue("dynamodb_url" if request.param == "ministack" else "dynalite_url")
        yield Table(request.param, Aws(dynamodb=url).client("dynamodb"), name)


def outcome(call, *arguments, **parameters):
    try:
        call(*arguments, **parameters)
    except ClientError as error:
        return error.response["Error"]["Code"]
    return "done"


def test_conditions(db):
    cases = {
        "n = :ten": True,
        "n = :text": False,
        "n > :nine AND n >= :ten AND n <= :ten AND n > :half": True,
        "n < :nine": False,
        "n < :text": False,
        "n <> :text": True,
        "absent <> :ten": True,
        "absent = :ten": False,
        "absent < :ten": False,
        "n BETWEEN :nine AND :ten": True,
        "n IN ( :nine , :half )": False,
        "s > :he AND begins_with(s, :he) AND contains(ss, :x) AND size(s) < :nine": True,
        "ss = :xy": True,
        "attribute_exists(m.k) AND attribute_exists(l[1]) AND attribute_not_exists(l[2])": True,
        "attribute_not_exists(id)": False,
        "n = :ten OR n = :nine AND s = :x": True,
        "(n = :ten OR n = :nine) AND s = :x": False,
        "NOT n = :nine AND s = :x": False,
    }
    found = {text: outcome(db, "put_item", Item=ITEM, ConditionExpression=text, **using(text)) for text in cases}
    assert found == {text: "done" if holds else "ConditionalCheckFailedException" for text, holds in cases.items()}


def test_updates(db):
    cases = {
        "SET n = n + :half": {"n": {"N": "9.5"}},
        "SET n = :nine - n": {"n": {"N": "-1"}},
        "SET n = if_not_exists(n, :nine) , fresh = if_not_exists(fresh, :nine)": {"fresh": {"N": "9"}},
        "SET l = list_append(l, :list)": {"l": {"L": [*ITEM["l"]["L"], {"S": "end"}]}},
        "SET m.j = :x REMOVE m.k , s , absent": {"m": {"M": {"j": {"S": "x"}}}, "s": None},
        "ADD n :nine , fresh :nine , ss :xz": {"n": {"N": "19"}, "fresh": {"N": "9"}, "ss": {"SS": ["x", "y", "z"]}},
        "DELETE ss :xz": {"ss": {"SS": ["y"]}},
        "DELETE ss :xy": {"ss": None},
    }
    for text, changes in cases.items():
        db("put_item", Item=ITEM)
        db("update_item", Key=KEY, UpdateExpression=text, **using(text))
        assert db.get() == {name: value for name, value in (ITEM | changes).items() if value}, text


def test_invalid_updates_are_refused(db):
    db.unless("ministack", "accepts overlapping paths and repeated clauses")
    cases = [
        {"UpdateExpression": text, **using(text)}
        for text in (
            "SET id = :x",
            "SET n = :nine REMOVE n",
            "SET n = :nine SET s = :x",
            "SET n = absent + :nine",
            "SET status = :x",
            "SET holder = :nine",
            "SET n = :undefined",
            "SET #undefined = :x",
        )
    ]
    cases += [
        {"UpdateExpression": "REMOVE s", **using(":x")},
        {"UpdateExpression": "REMOVE s", "ExpressionAttributeNames": {"#unused": "n"}},
        {"UpdateExpression": "REMOVE s", "ExpressionAttributeValues": {}},
        {"UpdateExpression": "REMOVE s", "ConditionExpression": "((attribute_exists(id)))"},
        {"UpdateExpression": "SET ss = :v", "ExpressionAttributeValues": {":v": {"SS": []}}},
    ]
    assert [case for case in cases if outcome(db, "update_item", Key=KEY, **case) != "ValidationException"] == []
    assert db.get() == ITEM


def test_an_update_creates_a_missing_item_unless_its_condition_fails(db):
    update = {"Key": {"id": {"S": "new"}}, "UpdateExpression": "ADD n :nine", **using(":nine")}
    assert outcome(db, "update_item", ConditionExpression="attribute_exists(id)", **update) != "done"
    assert db.get("new") is None
    db("update_item", **update)
    assert db.get("new") == {"id": {"S": "new"}, "n": {"N": "9"}}


def test_return_values(db):
    def add(wanted):
        reply = db("update_item", Key=KEY, UpdateExpression="ADD n :nine", ReturnValues=wanted, **using(":nine"))
        return reply.get("Attributes")

    assert add("ALL_OLD") == ITEM
    assert add("ALL_NEW") == ITEM | {"n": {"N": "28"}}
    assert add("UPDATED_NEW") == {"n": {"N": "37"}}
    assert add("NONE") is None
    assert db("delete_item", Key=KEY, ReturnValues="ALL_OLD")["Attributes"]["n"] == {"N": "46"}
    assert db.get() is None


def test_a_failed_condition_returns_the_item(db):
    db.unless("dynalite", "ignores ReturnValuesOnConditionCheckFailure")
    for key, expected in ((KEY, ITEM), ({"id": {"S": "absent"}}, None)):
        with pytest.raises(ClientError) as failure:
            db(
                "delete_item",
                Key=key,
                ConditionExpression="attribute_exists(holder)",
                ReturnValuesOnConditionCheckFailure="ALL_OLD",
            )
        assert failure.value.response.get("Item") == expected


def test_a_scan_limits_before_it_filters_and_its_segments_divide_the_table(db):
    for key in "bcdefg":
        db("put_item", Item={"id": {"S": key}})
    pages = db.pages("scan", Limit=2, FilterExpression="attribute_exists(n)", ProjectionExpression="id, n")
    assert [page["ScannedCount"] for page in pages] == [2, 2, 2, 1]
    assert [item for page in pages for item in page["Items"]] == [KEY | {"n": ITEM["n"]}]
    segments = [db("scan", Segment=segment, TotalSegments=3)["Items"] for segment in range(3)]
    assert sorted(item["id"]["S"] for items in segments for item in items) == list("abcdefg")


def test_sizes_bound_an_item_and_a_page(db):
    db.unless("ministack", "has no limit on a page")
    for key in "abcde":
        db("put_item", Item={"id": {"S": key}, "s": {"S": "x" * (409_600 - 4)}})
    assert outcome(db, "put_item", Item=KEY | {"s": {"S": "x" * (409_600 - 3)}}) == "ValidationException"
    counts = [page["Count"] for page in db.pages("scan")]
    assert sum(counts) == 5
    assert max(counts) <= 3


def test_an_index_is_sparse_sorted_projected_and_follows_updates(db):
    for key, holder in zip("edcb", "xxyx", strict=True):
        db("put_item", Item={"id": {"S": key}, "holder": {"S": holder}, "n": {"N": "1"}})
    db("update_item", Key={"id": {"S": "c"}}, UpdateExpression="SET holder = :x", **using(":x"))
    db("update_item", Key={"id": {"S": "d"}}, UpdateExpression="REMOVE holder")
    query = {"IndexName": "by-holder", "KeyConditionExpression": "holder = :x", **using(":x")}
    items = [item for page in db.pages("query", Limit=2, **query) for item in page["Items"]]
    assert items == [{"id": {"S": key}, "holder": {"S": "x"}} for key in "bce"]
    assert outcome(db, "query", ConsistentRead=True, **query) == "ValidationException"
    assert outcome(db, "query", **query | {"IndexName": "absent"}) == "ValidationException"


def test_an_added_index_holds_the_existing_items(db):
    db.unless("dynalite", "cannot add an index")
    db("update_table", AttributeDefinitions=strings("id", "s"), GlobalSecondaryIndexUpdates=[{"Create": index_on("s")}])
    reply = db("query", IndexName="by-s", KeyConditionExpression="s = :s", ExpressionAttributeValues={":s": ITEM["s"]})
    assert reply["Items"] == [KEY | {"s": ITEM["s"]}]


def test_a_transaction_is_all_or_nothing(db):
    db.unless("dynalite", "has no transactions")

    def transact(condition, key="b"):
        put = {"Put": {"TableName": db.name, "Item": {"id": {"S": key}}}}
        delete = {"Delete": {"TableName": db.name, "Key": KEY, "ConditionExpression": condition}}
        db.client.transact_write_items(TransactItems=[put, delete])

    with pytest.raises(ClientError) as failure:
        transact("attribute_not_exists(n)")
    assert [reason["Code"] for reason in failure.value.response["CancellationReasons"]] == [
        "None",
        "ConditionalCheckFailed",
    ]
    assert outcome(transact, "attribute_exists(n)", key="a") == "ValidationException"
    assert (db.get("a"), db.get("b")) == (ITEM, None)
    transact("attribute_exists(n)")
    assert (db.get("a"), db.get("b")) == (None, {"id": {"S": "b"}})


def test_batches(db):
    def write(keys):
        puts = [{"PutRequest": {"Item": {"id": {"S": str(key)}}}} for key in keys]
        db.client.batch_write_item(RequestItems={db.name: [*puts, {"DeleteRequest": {"Key": KEY}}]})

    assert outcome(write, range(25)) == "ValidationException"
    assert outcome(write, "a") == "ValidationException"
    write(range(24))
    assert (db("scan")["Count"], db.get()) == (24, None)


def test_missing_and_existing_tables(db):
    assert outcome(db, "get_item", TableName="absent", Key=KEY) == "ResourceNotFoundException"
    assert outcome(db, "describe_table", TableName="absent") == "ResourceNotFoundException"
    assert outcome(db, "get_item", Key=KEY | {"n": ITEM["n"]}) == "ValidationException"
    assert outcome(db.create) == "ResourceInUseException"
