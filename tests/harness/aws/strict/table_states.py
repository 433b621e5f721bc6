"""Tables that are still CREATING, indexes that are still backfilling, and what a new index needs."""

import threading

from harness.aws.strict.calls import Refusal, ask, edited, table_name
from harness.aws.strict.creations import Creations


def tables_of(request):
    actions = [action for entry in request.get("TransactItems", []) for action in entry.values()]
    names = [each.get("TableName") or each.get("ResourceArn") for each in (request, *actions)]
    return [table_name(name) for name in (*names, *request.get("RequestItems", {})) if name]


def is_provisioned(table):
    return table.get("BillingModeSummary", {}).get("BillingMode") != "PAY_PER_REQUEST"


def refusal_while_creating(operation, table):
    if operation in ("UpdateTable", "DeleteTable", "UpdateTimeToLive"):
        return Refusal("ResourceInUseException", f"Table {table} is being created")
    if operation == "UpdateContinuousBackups":
        return Refusal("ContinuousBackupsUnavailableException", f"Backups are being enabled for the table: {table}")
    return Refusal("ResourceNotFoundException", "Requested resource not found")


class TableStates:
    """`creating.begin(name)` and `backfilling.begin((table, index))` also work on what exists already."""

    def __init__(self, limits):
        self.creating = Creations(lambda: limits.table_creation_seconds)
        self.backfilling = Creations(lambda: limits.index_creation_seconds)
        # Nobody may see a new table or index as active between the emulator making it and our noting that.
        self.lock = threading.Lock()

    def __call__(self, call, forward):
        request, tables = call.json, tables_of(call.json)
        if call.operation == "CreateTable":
            with self.lock:
                reply = forward(call)
                if reply.status == 200:
                    self.creating.begin(tables[0])
                return edited(reply, self.show)
        if call.operation == "DescribeTable":
            reply = forward(call)
            with self.lock:
                return edited(reply, self.show)
        for table in tables:
            if table in self.creating:
                raise refusal_while_creating(call.operation, table)
            if (table, index := request.get("IndexName")) in self.backfilling:
                raise Refusal("ValidationException", f"Cannot read from backfilling global secondary index: {index}")
        if call.operation == "UpdateTable":
            with self.lock:
                return self.update(call, forward, tables[0])
        return forward(call)

    def update(self, call, forward, name):
        added = [each["Create"] for each in call.json.get("GlobalSecondaryIndexUpdates", []) if "Create" in each]
        if added and (described := ask(call, forward, "DescribeTable", TableName=name)):
            for index in added:
                self.check_new_index(described["Table"], index)
        reply = forward(call)
        if reply.status == 200:
            for index in added:
                self.backfilling.begin((name, index["IndexName"]))
        return edited(reply, self.show)

    def check_new_index(self, table, index):
        existing = [each["IndexName"] for each in table.get("GlobalSecondaryIndexes", [])]
        if index["IndexName"] in existing:
            raise Refusal("ValidationException", "Attempting to create an index which already exists")
        if any((table["TableName"], name) in self.backfilling for name in existing):
            raise Refusal("LimitExceededException", "Only 1 online index can be created or deleted at a time")
        if is_provisioned(table) != ("ProvisionedThroughput" in index):
            must = "must" if is_provisioned(table) else "must not"
            raise Refusal("ValidationException", f"ProvisionedThroughput {must} be given for {index['IndexName']}")

    def show(self, document):
        table = document.get("Table") or document["TableDescription"]
        creating = table["TableName"] in self.creating
        if creating:
            table["TableStatus"] = "CREATING"
        for index in table.get("GlobalSecondaryIndexes", []):
            if creating:
                index["IndexStatus"] = "CREATING"
            elif (table["TableName"], index["IndexName"]) in self.backfilling:
                index.update(IndexStatus="CREATING", Backfilling=True)
