from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from tailrace._attributes import encode_item

Write = tuple[dict[str, object], bool]
# Enough to keep several requests in flight, unless the items are large.
MOST_WRITES = 100
MOST_BYTES = 16 << 20


def _weigh(value: object) -> int:
    match value:
        case str() | bytes():
            return len(value)
        case dict():
            return sum(map(_weigh, value.values()))
        case list() | tuple():
            return sum(map(_weigh, value))
    return 1


class BatchWriter:
    """What `Table.batch_writer` gives. Leaving its `with` block sends what is left."""

    def __init__(self, send: Callable[[list[Write]], None]) -> None:
        self._send = send
        self._writes: list[Write] = []
        self._bytes = 0

    def put_item(self, Item: Mapping[str, Any]) -> None:
        self._add(encode_item(Item), False)

    def delete_item(self, Key: Mapping[str, Any]) -> None:
        self._add(encode_item(Key), True)

    def __enter__(self) -> BatchWriter:
        return self

    def __exit__(self, *_: object) -> None:
        self._flush()

    def _add(self, item: dict[str, object], remove: bool) -> None:
        self._writes.append((item, remove))
        self._bytes += _weigh(item)
        if len(self._writes) == MOST_WRITES or self._bytes >= MOST_BYTES:
            self._flush()

    def _flush(self) -> None:
        writes, self._writes, self._bytes = self._writes, [], 0
        self._send(writes)
