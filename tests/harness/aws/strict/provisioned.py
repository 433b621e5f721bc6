"""One provisioned table and its global indexes: what they have left, and what a call takes from that."""

import threading

from harness.aws.strict import units
from harness.aws.strict.allowance import Allowances


class ProvisionedTable:
    def __init__(self, limits, consumed):
        self.limits = limits
        self.consumed = consumed
        self.description = {}
        self.allowances = Allowances()
        # Held for a whole call, so that nothing changes an item between our looks at it.
        self.lock = threading.Lock()

    @property
    def indexes(self):
        return {index["IndexName"]: index for index in self.description.get("GlobalSecondaryIndexes", [])}

    def key_of(self, item):
        return {name: item.get(name) for name in units.key_names(self.description)}

    def left(self, kind, index):
        throughput = (self.indexes[index] if index else self.description)["ProvisionedThroughput"]
        rate = throughput[f"{kind.title()}CapacityUnits"]
        return self.allowances[kind, index].left(rate, self.limits.burst_seconds)

    def partition(self, index, item):
        schema = (self.indexes[index] if index else self.description)["KeySchema"]
        key = [item.get(part["AttributeName"]) for part in schema if part["KeyType"] == "HASH"]
        return self.allowances["partition", index, repr(key)]

    def shortage(self, kind, index=None, written=None):
        """Why a call is throttled, or None. Any credit admits it, and an index without any holds up all writes. A
        partition without any holds up only the items that are `written` to it."""
        for part in [None, *self.indexes] if kind == "write" else [index if index in self.indexes else None]:
            if self.left(kind, part) <= 0:
                cause = "ProvisionedThroughputExceeded"
            elif written and self.partition(part, written).left(self.limits.partition_write_units) <= 0:
                cause = "KeyRangeThroughputExceeded"
            else:
                continue
            return {
                "reason": f"{'Index' if part else 'Table'}{kind.title()}{cause}",
                "resource": self.description["TableArn"] + (f"/index/{part}" if part else ""),
            }
        return None

    def charge(self, kind, amount, index=None):
        index = index if index in self.indexes else None  # A local index draws on its table.
        self.allowances[kind, index].spend(amount)
        self.consumed[self.description["TableName"] + (f"/{index}" if index else ""), kind] += amount
        return amount

    def charge_write(self, old, new, factor=1):
        writes = [(None, new or old, factor * units.write_units(old, new))]
        for name, index in self.indexes.items():
            writes += [(name, *each) for each in units.index_writes(self.description, index, old, new)]
        for name, item, amount in writes:
            self.charge("write", amount, name)
            if item:
                self.partition(name, item).left(
                    self.limits.partition_write_units
                )  # A new one starts full, not endless.
                self.partition(name, item).spend(amount)
        return sum(amount for *_, amount in writes)
