"""The future that `Producer.send` returns."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Generator
from functools import partial
from typing import Any

from tailrace import _native, _notices
from tailrace._background import reason_of
from tailrace._values import Receipt
from tailrace.errors import Error


class Delivery:
    """The future outcome of one record. Any thread may use it, a task may `await` it, and it cannot be cancelled.

    A failure counts as seen once `result` or `await` has raised it, or `exception` has returned it. The producer's
    `flush` and `close` raise all others.
    """

    __slots__ = ("_handle",)

    def __init__(self, handle: _native.Handle) -> None:
        self._handle = handle

    def done(self) -> bool:
        """Whether the record is stored, or has failed for good."""
        return _native.is_ready(self._handle)

    def result(self, timeout: _notices.Seconds | None = None) -> Receipt:
        """Waits, and raises if the record has failed. After `UnavailableError` it may be stored all the same.

        After `timeout` seconds it raises `TimeoutError`, and the record stays in the queue.
        """
        seconds = None if timeout is None else _notices.seconds_of(timeout)
        if not self.done() and not _notices.wait(partial(_native.when_ready, self._handle), seconds):
            raise TimeoutError(f"the record has no outcome after {seconds} s")
        return _native.receipt_of(self._handle)

    def exception(self, timeout: _notices.Seconds | None = None) -> Error | None:
        """Waits, and returns the failure that `result` would raise."""
        try:
            self.result(timeout)
        except Error as error:
            return error
        return None

    def add_done_callback(self, callback: Callable[[Delivery], object]) -> None:
        """Calls it with this future, once that is done, on a thread of Tailrace's. A `flush` waits for it.

        Each key's callbacks come in order. What one raises is logged, and the record's failure then stays unseen.
        """
        if inspect.iscoroutinefunction(callback):
            raise TypeError("a callback cannot be an `async def`: await the delivery instead")
        _notices.callbacks.call_when(partial(_native.when_ready, self._handle), partial(self._call_back, callback))

    def __await__(self) -> Generator[Any, None, Receipt]:
        if not self.done():
            yield from _notices.wait_async(partial(_native.when_ready, self._handle)).__await__()
        return _native.receipt_of(self._handle)

    def _call_back(self, callback: Callable[[Delivery], object]) -> None:
        try:
            callback(self)
        except BaseException as failure:  # `sys.exit` too, which would end only this thread, and in silence.
            _native.note_callback_failure(self._handle, reason_of(failure))
