"""TransactWriteItems for dynalite, which has none."""

import json

from harness.aws.proxy import Call, Reply


def split_transaction(call, forward):
    """A proxy's fault that sends each write alone, and charges twice for it, as AWS does.

    It stops at a failed condition, and undoes nothing. So it is right only while no other client writes, and no
    condition but the first can fail.
    """
    units, actions = 0.0, call.json["TransactItems"]
    for place, action in enumerate(actions):
        [(kind, request)] = action.items()
        headers = call.headers | {"x-amz-target": f"DynamoDB_20120810.{kind}Item"}
        body = json.dumps(request | {"ReturnConsumedCapacity": "TOTAL"}).encode()
        reply = forward(Call(call.method, call.path, headers, body, call.client))
        if b"ConditionalCheckFailed" in reply.body:
            reasons = [{"Code": "ConditionalCheckFailed" if each == place else "None"} for each in range(len(actions))]
            return Reply.of({"__type": "TransactionCanceledException", "CancellationReasons": reasons}, 400)
        if reply.status != 200:
            return reply
        units += 2 * json.loads(reply.body)["ConsumedCapacity"]["CapacityUnits"]
    return Reply.of({"ConsumedCapacity": [{"CapacityUnits": units}]})
