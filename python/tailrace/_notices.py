"""Waiting for a producer's events. A program can wait for thousands at once, so they share two threads' channels."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Callable
from datetime import timedelta
from typing import TypeAlias

from tailrace import _native
from tailrace._background import Service

Seconds: TypeAlias = float | timedelta
# Asks the library to post this token to this channel when the event comes.
Watch: TypeAlias = "Callable[[_native.Handle, int], None]"


class Notices(Service):
    def __init__(self, name: str) -> None:
        self._tokens = itertools.count()
        super().__init__(name, self._call)

    def _forget(self) -> None:
        super()._forget()
        self.waiting: dict[int, Callable[[], object]] = {}

    def is_this_thread(self) -> bool:
        return threading.current_thread().name == self._name

    def call_when(self, watch: Watch, function: Callable[[], object]) -> int:
        """Returns the function's key in `waiting`."""
        token = next(self._tokens)
        self.waiting[token] = function
        try:
            watch(self.handle(), token)
        except BaseException:
            self.waiting.pop(token, None)
            raise
        return token

    def _call(self, token: int) -> None:
        try:
            if function := self.waiting.get(token):
                function()
        finally:
            self.waiting.pop(token, None)


# The application's callbacks have a thread of their own, so that one may wait for something that the other wakes.
callbacks = Notices("tailrace-callbacks")
wake_ups = Notices("tailrace-wake-ups")


def for_flush() -> Notices:
    """A flush ends after its records' callbacks, which may look at their failures. So its notice queues behind them,
    unless one of them is the caller."""
    return callbacks if callbacks.waiting and not callbacks.is_this_thread() else wake_ups


def seconds_of(time: Seconds) -> float:
    return time.total_seconds() if isinstance(time, timedelta) else time


def wait(watch: Watch, timeout: float | None, notices: Notices = wake_ups) -> bool:
    """False if the time runs out first."""
    event = threading.Event()
    token = notices.call_when(watch, event.set)
    try:
        wake_ups.flush()  # The event may have come already, and then even a timeout of 0 must find it.
        return event.wait(None if timeout is None else min(timeout, threading.TIMEOUT_MAX))
    finally:
        notices.waiting.pop(token, None)


async def wait_async(watch: Watch, notices: Notices = wake_ups) -> None:
    import asyncio  # It takes longer to import than all of this package.

    loop, event = asyncio.get_running_loop(), asyncio.Event()

    def wake() -> None:
        with contextlib.suppress(RuntimeError):  # The loop has been closed.
            loop.call_soon_threadsafe(event.set)

    token = notices.call_when(watch, wake)
    try:
        await event.wait()
    finally:
        notices.waiting.pop(token, None)
