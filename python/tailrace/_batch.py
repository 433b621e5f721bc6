"""Batches, and the ways to say that one is finished."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Literal, Self, overload

from tailrace import _native
from tailrace._background import reason_of
from tailrace._channel import result_of, result_of_async
from tailrace._native import Record
from tailrace._values import Position, Shard, numbers_of
from tailrace.errors import InvalidArgumentError


class Ack:
    """Acknowledges a deferred batch, from any thread and in any order.

    A checkpoint moves only over batches that are all acknowledged. One that is garbage-collected unused has failed.
    Do the work inside `with ack:`, which calls `ack` at its end, or `fail` after an exception.
    """

    def __init__(self, handle: _native.Handle) -> None:
        self._unused = [handle]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None:
            self.ack()
        else:
            self.fail()

    def ack(self) -> None:
        """Never blocks. Does nothing after the first `ack` or `fail`, or if the shard has been lost."""
        if handle := _take(self._unused):
            _native.deferred_acknowledge(handle)

    def fail(self) -> None:
        """Has the shard read again from this batch. It does not count as an attempt, so nothing is skipped."""
        if handle := _take(self._unused):
            _native.release(handle)


class Checkpointer:
    """Stores checkpoints on request. It can be kept, and used from any thread.

    Each call waits until the table has the write, and raises `LeaseLostError` if the lease goes first. One that would
    pass an earlier batch that is still to be acknowledged raises `InvalidArgumentError`.
    """

    def __init__(self, handle: _native.Handle) -> None:
        self._checkpointer = handle

    def checkpoint(self, through: Record | Position | None = None) -> None:
        """Through the given record, or else all that came with this object."""
        result_of(self._start_checkpoint(through))

    async def checkpoint_async(self, through: Record | Position | None = None) -> None:
        """`checkpoint`, without blocking the event loop."""
        await result_of_async(self._start_checkpoint(through))

    def prepare(self, through: Record | Position, state: bytes = b"") -> None:
        """The first half of a two-phase checkpoint. The next holder finds it in `Shard.prepared`, unless a checkpoint
        comes first. `state` can be up to 256 KiB."""
        result_of(_native.prepare(self._checkpointer, numbers_of(through), state))

    async def prepare_async(self, through: Record | Position, state: bytes = b"") -> None:
        """`prepare`, without blocking the event loop."""
        await result_of_async(_native.prepare(self._checkpointer, numbers_of(through), state))

    def _start_checkpoint(self, through: Record | Position | None) -> _native.Job:
        return _native.checkpoint(self._checkpointer, None if through is None else numbers_of(through))


class Batch(Checkpointer, Sequence[Record]):
    """Consecutive records of one shard. Until it is finished, that shard hands out no other.

    A `for` loop acknowledges it by asking for the next, and a handler by returning. `ack`, `defer` and `fail` take
    that over. Only the first of them counts, none of them blocks, and any thread may call them.
    """

    shard: Shard
    behind_latest: timedelta
    """How far the read that brought this batch was from the tip of the shard."""
    ending: Literal["shard_ended", "shutdown_requested"] | None
    """Set on an empty batch that a loop gets when a shard is about to go while it has deferred batches, or lacks an
    explicit checkpoint. Finish that work before you ask for the next batch."""

    def __init__(self, fields: _native.BatchFields) -> None:
        handle, self._records, self.shard, self.behind_latest, self.ending, checkpointer = fields
        super().__init__(checkpointer)
        self._unfinished = [handle]

    def __len__(self) -> int:
        return len(self._records)

    def __bool__(self) -> bool:
        """True even if it is empty, so that `if batch := consumer.poll()` misses none."""
        return True

    @overload
    def __getitem__(self, index: int) -> Record: ...
    @overload
    def __getitem__(self, index: slice) -> list[Record]: ...
    def __getitem__(self, index: int | slice) -> Record | list[Record]:
        return self._records[index]

    def __iter__(self) -> Iterator[Record]:
        return iter(self._records)

    def __repr__(self) -> str:
        return f"<tailrace.Batch of {self.shard.stream}/{self.shard.shard_id}: {self.ending or f'{len(self)} records'}>"

    def ack(self) -> None:
        """Lets the checkpoint pass these records. It does nothing if the shard has been lost."""
        if handle := _take(self._unfinished):
            self._acknowledge(handle)

    def defer(self) -> Ack:
        """Lets the shard go on, and leaves this batch to the `Ack`. It counts against the memory budget until then."""
        if handle := _take(self._unfinished):
            return Ack(self._defer(handle))
        raise InvalidArgumentError("this batch has already been acknowledged, deferred or failed")

    def fail(self, reason: str | BaseException) -> None:
        """Has it delivered again. This counts towards `max_handler_attempts`, as a handler's exception does."""
        if handle := _take(self._unfinished):
            self._fail(handle, reason)

    def _drop(self) -> None:
        """Has a pulled batch delivered again, and does not count as an attempt."""
        if handle := _take(self._unfinished):
            _native.release(handle)

    def _acknowledge(self, handle: _native.Handle) -> None:
        _native.pulled_acknowledge(handle)

    def _defer(self, handle: _native.Handle) -> _native.Handle:
        return _native.pulled_defer(handle)

    def _fail(self, handle: _native.Handle, reason: str | BaseException) -> None:
        _native.pulled_fail(handle, reason_of(reason))


class HandledBatch(Batch):
    """One that was given to a handler, whose return is the answer."""

    is_acknowledged = False
    is_deferred = False
    failure: str | BaseException | None = None

    def _acknowledge(self, handle: _native.Handle) -> None:
        self.is_acknowledged = True

    def _defer(self, handle: _native.Handle) -> _native.Handle:
        self.is_deferred = True
        return _native.handled_defer(handle)

    def _fail(self, handle: _native.Handle, reason: str | BaseException) -> None:
        self.failure = reason


def _take(slot: list[_native.Handle]) -> _native.Handle | None:
    """One step, so that only one of two threads gets the handle."""
    try:
        return slot.pop()
    except IndexError:
        return None
