"""An application's table, as boto3 sees it."""

import collections

from harness.base.waiting import wait_for


def text(item, attribute):
    return item.get(attribute, {}).get("S")


class LeaseTable:
    def __init__(self, aws, name, key="leaseKey"):
        self.dynamodb = aws.client("dynamodb")
        self.name = name
        self.key = key

    def create(self, key=None):
        key = key or self.key
        self.dynamodb.create_table(
            TableName=self.name,
            AttributeDefinitions=[{"AttributeName": key, "AttributeType": "S"}],
            KeySchema=[{"AttributeName": key, "KeyType": "HASH"}],
            BillingMode="PAY_PER_REQUEST",
        )
        return self

    def exists(self):
        try:
            return bool(self.describe())
        except self.dynamodb.exceptions.ResourceNotFoundException:
            return False

    def delete(self):
        self.dynamodb.delete_table(TableName=self.name)

    def describe(self):
        return self.dynamodb.describe_table(TableName=self.name)["Table"]

    def put(self, item):
        self.dynamodb.put_item(TableName=self.name, Item=item)

    def items(self):
        """Every item in DynamoDB's typed JSON, by key. Empty until the table exists."""
        try:
            pages = list(self.dynamodb.get_paginator("scan").paginate(TableName=self.name, ConsistentRead=True))
        except self.dynamodb.exceptions.ResourceNotFoundException:
            return {}
        return {text(item, self.key): item for page in pages for item in page["Items"]}

    def leases(self):
        return {key: item for key, item in self.items().items() if text(item, "entityType") in (None, "LEASE")}

    def other_keys(self):
        return {key for key, item in self.items().items() if text(item, "entityType") not in (None, "LEASE")}

    def leader(self):
        return text(self.items().get("Leader", {}), "ownerName")

    def checkpoint(self, shard):
        """The pair of sequence and sub-sequence number, or None without a lease."""
        lease = self.leases().get(shard)
        return lease and (text(lease, "checkpoint"), int(lease["checkpointSubSequenceNumber"]["N"]))

    def owners(self):
        """The owner of each unfinished lease; None while it is unowned or being handed over."""
        return {
            key: None if "checkpointOwner" in lease else text(lease, "leaseOwner")
            for key, lease in self.leases().items()
            if text(lease, "checkpoint") != "SHARD_END"
        }

    def wait_until_shared(self, names, leases, timeout=90):
        """Waits until just these workers hold this many leases, each of them at least one. Returns the owners."""

        def shared():
            owners = self.owners()
            return len(owners) == leases and set(owners.values()) == set(names) and owners

        def wanted():
            return f"{names} to share {leases} leases, not {collections.Counter(self.owners().values())}"

        return wait_for(wanted, shared, timeout, interval=0.2)
