"""The capacity of provisioned tables. The emulator's own figures are constant, so we look at the items themselves."""

import contextlib
import re
import time

from harness.aws.strict import units
from harness.aws.strict.calls import Refusal, ask, edited, table_name, with_request
from harness.aws.strict.provisioned import ProvisionedTable
from harness.aws.strict.table_states import is_provisioned, tables_of

# A read costs the same without these.
NARROWING = {"AttributesToGet", "FilterExpression", "ProjectionExpression", "QueryFilter", "ScanFilter", "Select"}


def exceeded(reason):
    message = "The level of configured provisioned throughput for the table was exceeded"
    return Refusal("ProvisionedThroughputExceededException", message, throttled=True, ThrottlingReasons=[reason])


def check(table, kind, index=None, written=None):
    if reason := table.shortage(kind, index, written):
        raise exceeded(reason)


def stored(call, forward, table, key):
    found = ask(call, forward, "GetItem", TableName=table.description["TableName"], Key=key, ConsistentRead=True)
    return (found or {}).get("Item")


def widened(request):
    """The Scan or Query that returns all that this one evaluates."""
    wide = {name: value for name, value in request.items() if name not in NARROWING}
    used = re.findall(r"[#:]\w+", wide.get("KeyConditionExpression", ""))
    for member in ("ExpressionAttributeNames", "ExpressionAttributeValues"):
        if kept := {name: value for name, value in wide.pop(member, {}).items() if name in used}:
            wide[member] = kept
    return wide


def reporting(call, reply, amount):
    if call.json.get("ReturnConsumedCapacity", "NONE") == "NONE":
        return reply
    figure = {"TableName": call.json["TableName"], "CapacityUnits": amount}
    return edited(reply, lambda document: document.update(ConsumedCapacity=figure))


class Capacity:
    def __init__(self, limits, consumed, count_throttled):
        self.limits = limits
        self.consumed = consumed
        self.count_throttled = count_throttled
        self.tables = {}
        self.on_demand_until = {}
        self.handlers = {
            **dict.fromkeys(["GetItem", "Query", "Scan"], self.read),
            **dict.fromkeys(["PutItem", "UpdateItem", "DeleteItem"], self.write),
            **dict.fromkeys(["TransactGetItems", "TransactWriteItems"], self.transact),
            "BatchGetItem": self.read_batch,
            "BatchWriteItem": self.write_batch,
        }

    def __call__(self, call, forward):
        if call.operation not in self.handlers:
            return forward(call)
        with contextlib.ExitStack() as locks:
            tables = {}
            for name in sorted(set(tables_of(call.json))):
                if description := self.describe_if_provisioned(call, forward, name):
                    tables[name] = self.tables.setdefault(name, ProvisionedTable(self.limits, self.consumed))
                    locks.enter_context(tables[name].lock)
                    tables[name].description = description
            if tables:
                return self.handlers[call.operation](call, forward, tables)
        return forward(call)

    def describe_if_provisioned(self, call, forward, name):
        """Asked again and again, since a test may change the table without going through us."""
        if time.monotonic() < self.on_demand_until.get(name, 0):
            return None
        described = ask(call, forward, "DescribeTable", TableName=name)
        if described and not is_provisioned(described["Table"]):
            self.on_demand_until[name] = time.monotonic() + 1
            return None
        return described and described["Table"]

    def read(self, call, forward, tables):
        request, [table] = call.json, tables.values()
        check(table, "read", request.get("IndexName"))
        reply = forward(call)
        if reply.status != 200:
            return reply
        if call.operation == "GetItem":
            items = [stored(call, forward, table, request["Key"])]
        else:
            items = ask(call, forward, call.operation, **widened(request))["Items"]
        cost = units.read_units(items, request.get("ConsistentRead"))
        return reporting(call, reply, table.charge("read", cost, request.get("IndexName")))

    def write(self, call, forward, tables):
        request, [table] = call.json, tables.values()
        key = request.get("Key") or table.key_of(request.get("Item", {}))
        old = stored(call, forward, table, key)
        check(table, "write", written=request.get("Item") or old or key)
        reply = forward(call)
        if reply.status != 200 and b"ConditionalCheckFailed" not in reply.body:
            return reply
        return reporting(call, reply, table.charge_write(old, stored(call, forward, table, key)))

    def transact(self, call, forward, tables):
        kind = "read" if call.operation == "TransactGetItems" else "write"
        actions = [action for entry in call.json["TransactItems"] for action in entry.values()]
        homes = [tables.get(table_name(action["TableName"])) for action in actions]
        short = [table and table.shortage(kind) for table in homes]
        if any(short):
            reasons = [{"Code": "ProvisionedThroughputExceeded" if each else "None"} for each in short]
            message = f"Transaction cancelled [{', '.join(reason['Code'] for reason in reasons)}]"
            raise Refusal("TransactionCanceledException", message, throttled=True, CancellationReasons=reasons)
        keyed = [
            (table, action.get("Key") or table.key_of(action["Item"]))
            for table, action in zip(homes, actions, strict=True)
            if table
        ]
        before = [stored(call, forward, table, key) for table, key in keyed]
        reply = forward(call)
        for (table, key), old in zip(keyed, before, strict=True):
            if kind == "read":
                table.charge("read", 2 * units.read_units([old], consistent=True))
            else:
                table.charge_write(old, stored(call, forward, table, key), factor=2)
        return reply

    def read_batch(self, call, forward, tables):
        wanted = call.json["RequestItems"]

        def charge(table, name, key):
            item = stored(call, forward, table, key)
            table.charge("read", units.read_units([item], wanted[name].get("ConsistentRead")))

        def requests(keys):
            return {name: wanted[name] | {"Keys": each} for name, each in keys.items()}

        admitted, left = self.divide(call, tables, "read", {name: wanted[name]["Keys"] for name in wanted}, charge)
        reply = forward(with_request(call, call.json | {"RequestItems": requests(admitted)}))
        return edited(reply, lambda document: document.update(UnprocessedKeys=requests(left)))

    def write_batch(self, call, forward, tables):
        def charge(table, name, entry):
            new = entry.get("PutRequest", {}).get("Item")
            key = table.key_of(new) if new else entry["DeleteRequest"]["Key"]
            table.charge_write(stored(call, forward, table, key), new)

        admitted, left = self.divide(call, tables, "write", call.json["RequestItems"], charge)
        reply = forward(with_request(call, call.json | {"RequestItems": admitted}))
        return edited(reply, lambda document: document.update(UnprocessedItems=left))

    def divide(self, call, tables, kind, entries, charge):
        """Returns a batch's entries that there is capacity for, and the rest. If there is none, the call fails."""
        admitted, left, reason = {}, {}, None
        for name, each in entries.items():
            table = tables.get(table_name(name))
            for entry in each:
                if table and (short := table.shortage(kind, written=entry.get("PutRequest", {}).get("Item"))):
                    reason = short
                    left.setdefault(name, []).append(entry)
                    continue
                admitted.setdefault(name, []).append(entry)
                if table:
                    charge(table, name, entry)
        if reason and not admitted:
            raise exceeded(reason)
        for _ in range(sum(map(len, left.values()))):
            self.count_throttled(call.operation)
        return admitted, left
