"""Made-up traffic and tables for the key advisor, and ways to read its report."""

import json

from boto3.dynamodb.types import TypeSerializer

START = 1_772_366_400_000
SCHEMA = "CREATE TABLE readings (site text, id text, kind text, note text, PRIMARY KEY (site, id));"


def steady(rate, seconds=2, **fields):
    """A field that is a function is given the row's number."""
    return [
        {"time": START + i * 1000 // rate} | {name: it(i) if callable(it) else it for name, it in fields.items()}
        for i in range(rate * seconds)
    ]


def create_table(dynamodb, request):
    dynamodb.create_table(**request)
    dynamodb.get_waiter("table_exists").wait(TableName=request["TableName"], WaiterConfig={"Delay": 0.1})


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def typed(item):
    return TypeSerializer().serialize(item)["M"]


def key_schema(*names):
    return [{"AttributeName": name, "KeyType": kind} for name, kind in zip(names, ("HASH", "RANGE"), strict=False)]


def index(name, *keys, projection="ALL"):
    """`projection` is a type, or the attributes to include."""
    included = {"ProjectionType": "INCLUDE", "NonKeyAttributes": projection}
    chosen = included if isinstance(projection, list) else {"ProjectionType": projection}
    return {"IndexName": name, "KeySchema": key_schema(*keys), "Projection": chosen}


def create_request(name, *keys, indexes=(), local=(), types=None, units=None):
    """A CreateTable request. With `units`, the table and each index are provisioned with so many."""
    names = dict.fromkeys([*keys, *(key["AttributeName"] for each in [*indexes, *local] for key in each["KeySchema"])])
    capacity = {"ProvisionedThroughput": {"ReadCapacityUnits": units, "WriteCapacityUnits": units}} if units else {}
    request = {
        "TableName": name,
        "KeySchema": key_schema(*keys),
        "AttributeDefinitions": [
            {"AttributeName": each, "AttributeType": (types or {}).get(each, "S")} for each in names
        ],
        "BillingMode": "PROVISIONED" if units else "PAY_PER_REQUEST",
        "GlobalSecondaryIndexes": [each | capacity for each in indexes],
        "LocalSecondaryIndexes": list(local),
    }
    return {member: value for member, value in request.items() if value} | capacity


def by_key(distribution, figure="totalWriteUnits"):
    return {"/".join(each["key"]): each[figure] for each in distribution["hotPartitions"]}


def shard_function(design, name="shard_of"):
    """Runs the Python that the advisor recommends."""
    scope = {}
    exec(design["python"], scope)
    return scope[name]
