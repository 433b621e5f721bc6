"""What dynalite lacks, as faults for a proxy. Neither is atomic, so they are for one client at a time."""

import dataclasses
import json
import re

from harness.aws.proxy import Reply


def send(call, forward, operation, request):
    headers = call.headers | {"x-amz-target": f"DynamoDB_20120810.{operation}"}
    return forward(dataclasses.replace(call, headers=headers, body=json.dumps(request).encode()))


def compare_documents(call, forward):
    """dynalite finds no two lists, maps or sets of binaries equal. This decides `#name=:value` where they are."""
    request = call.json
    values = request.get("ExpressionAttributeValues", {})

    def decide(clause):
        if not {"L", "M", "BS"} & values[clause[2]].keys():
            return clause[0]
        key = request.get("Key") or {name: request["Item"][name] for name in ("pk", "sk")}
        stored = json.loads(send(call, forward, "GetItem", {"TableName": request["TableName"], "Key": key}).body)
        if stored.get("Item", {}).get(request["ExpressionAttributeNames"][clause[1]]) != values[clause[2]]:
            return clause[0]
        del values[clause[2]]
        return f"attribute_exists({clause[1]})"

    if "ConditionExpression" in request:
        request["ConditionExpression"] = re.sub(r"(?<= )(#\w+)=(:\w+)", decide, request["ConditionExpression"])
    if not values:
        request.pop("ExpressionAttributeValues", None)
    return send(call, forward, call.operation, request)


def split_transaction(call, forward):
    """Sends each write alone, and charges twice for it, as AWS does. It stops at a failed condition and undoes
    nothing, so only the first write's may fail."""
    units, actions = 0.0, call.json["TransactItems"]
    for place, action in enumerate(actions):
        [(kind, request)] = action.items()
        request["ReturnConsumedCapacity"] = "TOTAL"
        reply = send(call, lambda alone: compare_documents(alone, forward), f"{kind}Item", request)
        if b"ConditionalCheckFailed" in reply.body:
            reasons = [{"Code": "ConditionalCheckFailed" if each == place else "None"} for each in range(len(actions))]
            return Reply.of({"__type": "TransactionCanceledException", "CancellationReasons": reasons}, 400)
        if reply.status != 200:
            return reply
        units += 2 * json.loads(reply.body)["ConsumedCapacity"]["CapacityUnits"]
    return Reply.of({"ConsumedCapacity": [{"CapacityUnits": units}]})
