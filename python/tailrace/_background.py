"""The daemon threads that do for the library what needs Python at any time: logging, and boto3's credentials."""

from __future__ import annotations

import logging
import os
import threading
import traceback
from collections.abc import Callable
from typing import Any

from tailrace import _native
from tailrace._channel import Channel
from tailrace._values import in_python_terms

logger = logging.getLogger("tailrace")

LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR)


class Service:
    """A channel, and a thread that calls `serve` with each of its messages. Both begin when they are first needed."""

    def __init__(self, name: str, serve: Callable[..., None]) -> None:
        self._name = name
        self._serve = serve
        self._forget()
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._lock = threading.RLock()
        self._channel: Channel | None = None

    def handle(self) -> _native.Handle:
        if not self._channel:
            with self._lock:
                if not self._channel:
                    channel = Channel()
                    threading.Thread(target=self._run, args=(channel,), name=self._name, daemon=True).start()
                    self._channel = channel
        return self._channel.handle

    def flush(self, most_seconds: float = -1) -> None:
        """Serves what is waiting, on the calling thread. Gives up if another thread is at it for that long."""
        if not self._lock.acquire(timeout=most_seconds):
            return
        try:
            while self._channel and (message := self._channel.take()):
                try:
                    self._serve(*message)
                except Exception:  # Such as from a filter of the application's. Later messages still need serving.
                    traceback.print_exc()
        finally:
            self._lock.release()

    def _run(self, channel: Channel) -> None:
        while True:
            channel.wait()
            self.flush()


def _log(level: int, line: str) -> None:
    logger.log(LEVELS[level], "%s", in_python_terms(line))


log_lines = Service("tailrace-log", _log)


def flush_log() -> None:
    # The log's thread may be waiting for a lock of `logging` that the caller holds, as when a signal interrupts it.
    log_lines.flush(most_seconds=1)


def reason_of(failure: Any) -> bytes:
    """An exception or a text, for the library's messages."""
    text = f"{type(failure).__name__}: {failure}" if isinstance(failure, BaseException) else str(failure)
    return text.removesuffix(": ").encode(errors="backslashreplace")
