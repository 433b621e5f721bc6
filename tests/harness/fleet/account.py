"""Many applications on a DynamoDB of their own, as stopped Java fleets leave them."""

import time

from harness.fleet.application import VERSION, Application
from harness.fleet.java_items import even_leases

OWNER_INDEX = {
    "IndexName": "LeaseOwnerToLeaseKeyIndex",
    "KeySchema": [
        {"AttributeName": "leaseOwner", "KeyType": "HASH"},
        {"AttributeName": "leaseKey", "KeyType": "RANGE"},
    ],
    "Projection": {"ProjectionType": "KEYS_ONLY"},
}


def make_java_application(tailrace, name, version, settings=None, leases=None):
    """`version` is "2", "3.4" or "3.5". Its one worker was last seen a day ago."""
    app = Application(tailrace, name, settings or {})
    if version == "2":
        app.table.create()
    else:
        app.table.dynamodb.create_table(
            TableName=app.table.name,
            AttributeDefinitions=[{"AttributeName": key, "AttributeType": "S"} for key in ("leaseKey", "leaseOwner")],
            KeySchema=[{"AttributeName": "leaseKey", "KeyType": "HASH"}],
            GlobalSecondaryIndexes=[OWNER_INDEX],
            BillingMode="PAY_PER_REQUEST",
        )
        put_coordination_items(app, version)
    for lease in even_leases(2, leaseOwner=f"{name}-jvm") if leases is None else leases:
        app.table.put(lease)
    return app


def put_coordination_items(app, version):
    then, worker = int(time.time()) - 86400, {"S": f"{app.name}-jvm"}
    state = {"cv": {"S": "CLIENT_VERSION_3X"}, "mb": worker, "mts": {"N": f"{then}000"}}
    lock = {"ownerName": worker, "leaseDuration": {"S": "120000"}, "recordVersionNumber": {"S": "last"}}
    report = {"lut": {"N": str(then)}, "sts": {"M": {}}, "opr": {"M": {}}}
    if version == "3.4":
        app.coordinator.create().put({"key": {"S": VERSION}} | state)
        app.coordinator.put({"key": {"S": "Leader"}} | lock)
        app.reports.create().put({"wid": worker} | report)
        return
    support = {"sup": {"N": "1"}, "slu": {"N": str(then)}}
    app.table.put({"leaseKey": {"S": VERSION}, "entityType": {"S": "CLIENT_VERSION_MIGRATION"}} | state)
    app.table.put({"leaseKey": {"S": "Leader"}, "entityType": {"S": "LEADER"}} | lock)
    app.table.put({"leaseKey": worker, "entityType": {"S": "WORKER_METRIC_STATS"}} | report | support)


def make_large_account(tailrace):
    """200 applications among 300 other tables. Returns the version of each by its name."""
    versions = {f"app-{number:03}": ("2", "3.4", "3.4", "3.5")[number % 4] for number in range(200)}
    for name, version in versions.items():
        make_java_application(tailrace, name, version)
    for number in range(300):
        other = Application(tailrace, f"other-{number:03}", {}).table
        key = ("id", "key", "wid")[number % 3]
        other.create(key).put({key: {"S": "private"}})
    return versions
