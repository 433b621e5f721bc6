"""A DynamoDB table that stores nothing and refuses nothing. Each item is checked against its order, and counted."""

import json
from decimal import Decimal
from typing import Any

from boto3.dynamodb.types import TypeSerializer

from harness.aws.environment import REGION, shard_id
from landing.orders import ORDERS, SHARDS, RowCounter, RowTally, parse_position, position_text
from replay.kinesis import STREAM
from replay.pages import ARRIVAL, hash_range, sequence_number
from replay.transport import Response

type Item = dict[str, Any]

# The first has a row for each record, and the second one for each customer.
HISTORY, LATEST = "history", "latest"
KEYS = {HISTORY: {"customer": "HASH", "position": "RANGE"}, LATEST: {"customer": "HASH"}}


def describe(table: str) -> dict[str, Any]:
    return {
        "TableName": table,
        "TableArn": f"arn:aws:dynamodb:{REGION}:123456789012:table/{table}",
        "TableStatus": "ACTIVE",
        "BillingModeSummary": {"BillingMode": "PAY_PER_REQUEST"},
        "KeySchema": [{"AttributeName": name, "KeyType": kind} for name, kind in KEYS[table].items()],
        "AttributeDefinitions": [{"AttributeName": name, "AttributeType": "S"} for name in KEYS[table]],
    }


class DynamoDb:
    def __init__(self, tally: RowTally) -> None:
        self.counter = RowCounter(tally)
        serialize = TypeSerializer().serialize
        self.items = [serialize(json.loads(payload, parse_float=Decimal))["M"] for payload in ORDERS.payloads]

    def expected(self, table: str, shard: int, number: int) -> Item:
        page, index = divmod(number, len(self.items))
        position = {"position": {"S": position_text(shard, number)}}
        origin = {
            "stream": {"S": STREAM},
            "shardId": {"S": shard_id(shard)},
            "sequenceNumber": {"S": sequence_number(page, index)},
            "subSequenceNumber": {"N": "0"},
            "partitionKey": self.items[index]["customer"],
            "approximateArrivalTimestamp": {"N": str(round(ARRIVAL.timestamp() * 1000))},
        }
        if table == HISTORY:
            return {**self.items[index], **position, "_kinesis": {"M": origin}}
        hashes = hash_range(shard, SHARDS)
        bounds = {"hashFrom": {"S": f"{hashes.start:032x}"}, "hashTo": {"S": f"{hashes.stop - 1:032x}"}}
        return {**self.items[index], "_kinesis": {"M": origin | position | bounds}}

    def put(self, table: str, item: Item) -> None:
        shard, number = parse_position((item if table == HISTORY else item["_kinesis"]["M"])["position"]["S"])
        self.counter.count(shard, number, item, self.expected(table, shard, number))

    def answer(self, operation: str, request: dict[str, Any]) -> dict[str, Any]:
        match operation:
            case "BatchWriteItem":
                for write in request["RequestItems"][HISTORY]:
                    self.put(HISTORY, write["PutRequest"]["Item"])
                return {"UnprocessedItems": {}}
            case "PutItem":
                assert request["TableName"] == HISTORY or "ConditionExpression" in request, "an old record could win"
                self.put(request["TableName"], request["Item"])
                return {}
            case "DescribeTable":
                return {"Table": describe(request["TableName"])}
            case "DescribeTimeToLive":
                return {"TimeToLiveDescription": {"TimeToLiveStatus": "DISABLED"}}
            case "ListTagsOfResource":
                return {"Tags": []}
        raise NotImplementedError(operation)

    async def __call__(self, headers: dict[str, str], body: bytes) -> Response:
        reply = self.answer(headers["x-amz-target"].partition(".")[2], json.loads(body))
        return Response("application/x-amz-json-1.0", json.dumps(reply).encode())
