"""The one run of a Consumer. It is apart from that, so that it can still be closed once the Consumer is garbage."""

from __future__ import annotations

import _thread
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

from tailrace import _native, _process
from tailrace._aws import AwsOptions
from tailrace._background import log_lines, logger
from tailrace._batch import Batch
from tailrace._channel import Channel, result_of, result_of_async
from tailrace._handlers import Call, DeadLetterFunction, Dispatcher, ProcessorFactory
from tailrace.errors import Error, HandlerFailedError, InvalidArgumentError

# The library does not announce the end of a run, so each wait is this short.
END_CHECK_SECONDS = 0.1
# What a stop may take beyond `shutdownGraceMillis`.
STOP_MARGIN_SECONDS = 8


class Worker:
    def __init__(self, options: Mapping[str, object], aws: AwsOptions, dead_letter: DeadLetterFunction | None) -> None:
        _process.check_not_forked_while_busy()
        self.channel = Channel()
        self.handle = _native.open_consumer(
            {**options, "aws": aws.for_native()}, self.channel.handle, log_lines.handle()
        )
        self.dispatcher = Dispatcher(dead_letter, self._note_failure)
        self.stop_seconds = int(_native.setting(self.handle, "shutdownGraceMillis")) / 1000 + STOP_MARGIN_SECONDS
        self.has_ended = False
        self.handler_threads: set[int] = set()
        self._aws = aws
        self._process_id = os.getpid()
        self._lock = threading.RLock()
        self._mode: Literal["pulling", "handling"] | None = None
        self._is_closed = False
        self._last_failure: Exception | None = None
        # It may be started on another thread, which could not.
        _process.handle_sigterm()

    def start_pulling(self) -> None:
        self._start("pulling")

    def start_handlers(self, factory: ProcessorFactory) -> None:
        self._start("handling", factory)

    def look_for_end(self) -> None:
        """Raises what ended the run."""
        with self._noting_end():
            if not self.has_ended and _native.has_ended(self.handle):
                self._end()

    def next_batch(self) -> Batch | None:
        """Does not wait. Raises what ended the run."""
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

    def _start(self, mode: Literal["pulling", "handling"], factory: ProcessorFactory | None = None) -> None:
        _native.worker_id(self.handle)  # In a child of fork, this raises before a lock that nobody will release.
        with self._lock:
            if self._mode == mode == "pulling":
                return
            if self._mode or self._is_closed:
                state = "has been closed" if self._is_closed or self.has_ended else "is already running"
                raise InvalidArgumentError(f"this consumer {state}", "a consumer runs once, so make another")
            self.dispatcher.factory = factory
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
        except Error as error:
            if isinstance(error, HandlerFailedError):
                error.__cause__ = self._last_failure
            self._end()
            raise

    def _end(self) -> None:
        self.has_ended = True
        self.channel.close()
        self.dispatcher.forget_all()
        _native.note_end(self.handle)
        _process.note_end(self)
        log_lines.flush()

    def _note_failure(self, failure: Exception) -> None:
        """The library logs each failure in one line. The traceback is added when it is a new one."""
        if failure.__traceback__ and repr(failure) != repr(self._last_failure):
            logger.warning("your code raised an exception", exc_info=failure)
        self._last_failure = failure
