"""The one run of a Consumer.

It is kept until it has been closed, even once the Consumer is garbage. So it must not refer to the Consumer, nor to any
object of the application's that might.
"""

from __future__ import annotations

import _thread
import copy
import os
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

from tailrace import _native, _process
from tailrace._aws import AwsOptions
from tailrace._background import flush_log, log_lines, logger
from tailrace._batch import Batch
from tailrace._channel import Channel, result_of, result_of_async
from tailrace._handlers import Call, Dispatcher
from tailrace.errors import Error, ForkError, HandlerFailedError, InvalidArgumentError

# The library does not announce the end of a run, so each wait is this short.
END_CHECK_SECONDS = 0.1
# What a stop may take beyond `shutdownGraceMillis`.
STOP_MARGIN_SECONDS = 8


class Worker:
    def __init__(self, options: Mapping[str, object], aws: AwsOptions, dispatcher: Dispatcher) -> None:
        _process.check_not_forked_while_busy()
        self.channel = Channel()
        self.handle = _native.open_consumer(
            {**options, "aws": aws.for_native()}, self.channel.handle, log_lines.handle()
        )
        self.stop_seconds = int(_native.setting(self.handle, "shutdownGraceMillis")) / 1000 + STOP_MARGIN_SECONDS
        self.has_ended = False
        self.handler_threads: set[int] = set()
        self._aws = aws
        self._process_id = os.getpid()
        self._lock = threading.RLock()
        self._mode: Literal["pulling", "handling"] | None = None
        self._is_closed = False
        self._dispatcher = weakref.ref(dispatcher)
        self._failure: Error | None = None
        # Now, in case it is started on another thread: only the main one can set a signal handler.
        _process.handle_sigterm()

    def start_pulling(self) -> None:
        self._start("pulling")

    def start_handlers(self) -> None:
        self._start("handling")

    def raise_failure(self) -> None:
        """What ended the run, if anything did. Each loop must hear of it, whichever thread found it."""
        if self._failure:
            error = copy.copy(self._failure)
            dispatcher = self._dispatcher()
            raise error from dispatcher.last_failure if dispatcher and isinstance(error, HandlerFailedError) else None

    def look_for_end(self) -> None:
        """Raises what ended the run."""
        with self._noting_end():
            if not self.has_ended and _native.has_ended(self.handle):
                self._end()

    def next_batch(self) -> Batch | None:
        """Does not wait."""
        if self.has_ended:
            return None
        with self._noting_end():
            fields = _native.next_batch(self.handle)
        if fields:
            return Batch(fields)
        self.look_for_end()
        return None

    def next_call(self) -> Call | None:
        message = self.channel.take()
        return Call(*message) if message else None

    def stop(self) -> None:
        _native.stop(self.handle)

    def close(self) -> None:
        if job := self._start_closing():
            with self._noting_end():
                result_of(job)
                self._end()
        flush_log()

    async def close_async(self) -> None:
        if job := self._start_closing():
            with self._noting_end():
                await result_of_async(job)
                self._end()

    def close_in_background(self) -> None:
        """For the garbage collector, which may run on any thread and in the midst of anything."""
        if self._mode and not self.has_ended and os.getpid() == self._process_id:
            _thread.start_new_thread(self._close_and_log, ())

    def _close_and_log(self) -> None:
        try:
            self.close()
        except Error as error:
            logger.error("%s", error)

    def _start(self, mode: Literal["pulling", "handling"]) -> None:
        _native.check_not_inherited(self.handle)  # In a child of fork, nobody might ever release the lock.
        with self._lock:
            if self._mode == mode == "pulling":
                return
            if self._mode or self._is_closed:
                state = "has been closed" if self._is_closed or self.has_ended else "is already running"
                raise InvalidArgumentError(f"this consumer {state}", "a consumer runs once, so make another")
            _process.note_start(self)
            try:
                (_native.start_pulling if mode == "pulling" else _native.start_handlers)(self.handle)
            except Error:
                _process.note_end(self)
                raise
            self._mode = mode

    def _start_closing(self) -> _native.Job | None:
        """None if there is nothing to wait for."""
        if os.getpid() != self._process_id:
            return None  # A child that leaves the parent's `with` block must not hand the parent's shards on.
        with self._lock:
            self._is_closed = True
        if not self._mode or self.has_ended:
            _process.note_end(self)
            return None
        if threading.get_ident() in self.handler_threads:
            self.stop()  # It would wait for the handler that called it.
            return None
        if self._mode == "pulling":
            self.channel.close()
        return _native.close_consumer(self.handle)

    @contextmanager
    def _noting_end(self) -> Iterator[None]:
        try:
            yield
        except ForkError:
            raise
        except Error as error:
            self._failure = copy.copy(error)  # Without its traceback, whose frames refer to the Consumer.
            self._end()
            self.raise_failure()

    def _end(self) -> None:
        self.has_ended = True
        self.channel.close()
        _native.note_end(self.handle)
        _process.note_end(self)
