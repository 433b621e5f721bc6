"""Waiting for the library. All of it happens here, on a descriptor, so signals and asyncio work as with a socket."""

from __future__ import annotations

import os
import selectors
from typing import Any

from tailrace import _native


class Channel:
    """Messages from the library's threads."""

    def __init__(self, handle: _native.Handle | None = None) -> None:
        self.handle = _native.open_channel() if handle is None else handle
        self.descriptor = _native.channel_descriptor(self.handle)

    def take(self) -> Any:
        """The next message, or None. Only after None does `wait` sleep."""
        taken = _native.channel_take(self.handle)
        return taken and taken[0]

    def close(self) -> None:
        """Tells those who wait for an answer, now or later, that none will come."""
        _native.channel_close(self.handle)

    def wait(self, seconds: float | None = None, *others: Channel) -> None:
        with selectors.PollSelector() as selector:
            for channel in (self, *others):
                selector.register(channel.descriptor, selectors.EVENT_READ)
            selector.select(seconds)

    async def wait_async(self, seconds: float | None = None) -> None:
        import asyncio  # It takes longer to import than all of this package.

        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        # A loop keeps one reader for each descriptor, and several tasks may be waiting for this one.
        descriptor = os.dup(self.descriptor)
        timer = None if seconds is None else loop.call_later(seconds, readable.set)
        try:
            loop.add_reader(descriptor, readable.set)
            await readable.wait()
        finally:
            if timer:
                timer.cancel()
            loop.remove_reader(descriptor)
            os.close(descriptor)


def result_of(job: _native.Job) -> Any:
    """If the wait is interrupted, the job goes on by itself."""
    channel = Channel(job)
    while not (outcome := _native.channel_take(job)):
        channel.wait()
    return outcome[0]


async def result_of_async(job: _native.Job) -> Any:
    channel = Channel(job)
    while not (outcome := _native.channel_take(job)):
        await channel.wait_async()
    return outcome[0]
