"""A replayed stream of JSON orders, and the count of the rows that have been made of them."""

import ctypes
import json
import random
from functools import cached_property
from typing import Any

from harness.aws.environment import shard_id
from replay.kinesis import STREAM
from replay.pages import PAGE_BYTES, Workload, sequence_number

SHARDS = 4


class Orders(Workload):
    @cached_property
    def orders(self) -> list[dict[str, Any]]:
        """Each page of each shard has the same ones. A note fills each up to `record_bytes`."""
        source = random.Random(1)
        orders = []
        for number in range(PAGE_BYTES // self.record_bytes):
            order = {
                "customer": f"customer-{number:08}",
                "id": source.randrange(10**12),
                "status": source.choice(["placed", "paid", "packed", "shipped"]),
                "amount": source.randrange(100, 100_000) / 100,
                "gift": source.random() < 0.1,
                "items": [f"sku-{source.randrange(10**6):06}" for _ in range(3)],
                "address": {"city": "Leeds", "street": f"{number} Canal Road", "zip": f"LS{number % 100}"},
                "note": "",
            }
            orders.append(
                order | {"note": source.randbytes(self.record_bytes).hex()[len(json.dumps(order)) : self.record_bytes]}
            )
        return orders

    @cached_property
    def payloads(self) -> list[bytes]:
        return [json.dumps(order).encode() for order in self.orders]


ORDERS = Orders(500)


def position_text(shard: int, number: int) -> str:
    """What `@position` gives for a shard's record, counted from 0."""
    sequence = sequence_number(*divmod(number, len(ORDERS.orders)))
    return f"{len(sequence):03}-{sequence}-0000000-{shard_id(shard)}-{STREAM}"


def parse_position(text: str) -> tuple[int, int]:
    """The shard and the record's number in it."""
    _, sequence, _, _, shard, _ = text.split("-")
    return int(shard), int(sequence[-16:-6]) * len(ORDERS.orders) + int(sequence[-6:])


class RowTally(ctypes.Structure):
    """In memory that a stand-in shares with the benchmark. A shard has no row missing before its `complete`."""

    _fields_ = [
        *((name, ctypes.c_int64) for name in ("rows", "repeated", "wrong")),
        *((name, ctypes.c_int64 * SHARDS) for name in ("reached", "complete")),
    ]


class RowCounter:
    def __init__(self, tally: RowTally) -> None:
        self.tally = tally
        self.beyond_a_gap: list[set[int]] = [set() for _ in range(SHARDS)]

    def count(self, shard: int, number: int, row: object, expected: object) -> None:
        tally, beyond = self.tally, self.beyond_a_gap[shard]
        if row != expected:
            if not tally.wrong:
                print(f"The first wrong row is {row}, and should be {expected}", flush=True)
            tally.wrong += 1
        elif number < tally.complete[shard] or number in beyond:
            tally.repeated += 1
        else:
            tally.rows += 1
            tally.reached[shard] = max(tally.reached[shard], number + 1)
            beyond.add(number)
            while tally.complete[shard] in beyond:
                beyond.remove(tally.complete[shard])
                tally.complete[shard] += 1
