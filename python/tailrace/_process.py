"""What concerns the whole process: SIGTERM, the interpreter's exit, and `fork`."""

import _thread
import atexit
import contextlib
import math
import os
import signal
import sys
import threading
import time
import weakref
from collections.abc import Iterator
from types import FrameType
from typing import Protocol

from tailrace import _native
from tailrace._background import flush_log, logger
from tailrace.errors import Error, ForkError

# After SIGTERM, how long the program has to end by itself once its consumers have stopped.
LAST_SECONDS = 10
# The same for a program that only produces. Kubernetes and ECS allow 30 by default.
FLUSH_SECONDS = 25
# What producers still get once the signal has come again.
LAST_FLUSH_SECONDS = 2


class Terminated(SystemExit):
    """SIGTERM has come again, or to a program that has producers to flush and no consumer to stop."""


class Running(Protocol):
    stop_seconds: float

    def stop(self) -> None: ...
    def close(self) -> None: ...


class Sending(Protocol):
    def flush(self, timeout: float | None = None) -> None: ...
    def close(self, timeout: float | None = None) -> None: ...


_running: set[Running] = set()
# Those that are open. This keeps them alive, so that their records are flushed at the exit at the latest.
_producers: set[Sending] = set()
# Any thread may open one of these, and only the main thread can set a handler for SIGTERM.
_unclosed_producers: weakref.WeakSet[Sending] = weakref.WeakSet()
_flush_deadline: float | None = None
_has_finalizer = False
_is_terminating = False
_was_forked_while_busy = False


def check_not_forked_while_busy() -> None:
    """A lock that another thread held at the fork, such as one of OpenSSL's, stays locked in the child for ever."""
    if _was_forked_while_busy:
        raise ForkError(
            "this process was forked while Tailrace was at work in its parent, and cannot use it",
            "fork first, or use multiprocessing's 'spawn' or 'forkserver'",
        )


def note_start(consumer: Running) -> None:
    # Otherwise a program that makes one consumer after another would outlive the signal.
    if _is_terminating:
        raise SystemExit(0)
    _running.add(consumer)
    handle_sigterm()


def note_end(consumer: Running) -> None:
    _running.discard(consumer)
    _restore_sigterm_if_idle()


def note_producer_made(producer: Sending) -> None:
    _unclosed_producers.add(producer)
    handle_sigterm()


def note_producer_open(producer: Sending) -> None:
    global _has_finalizer
    _producers.add(producer)
    # Its children end with `os._exit`, which skips `atexit`.
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.parent_process() and not _has_finalizer:
        from multiprocessing.util import Finalize

        Finalize(None, _close_producers, exitpriority=100)
        _has_finalizer = True


def seconds_to_flush() -> float | None:
    """After SIGTERM, what is left of the time that all producers have between them."""
    return None if _flush_deadline is None else max(0, _flush_deadline - time.monotonic())


def note_producer_closed(producer: Sending) -> None:
    _producers.discard(producer)
    _unclosed_producers.discard(producer)
    _restore_sigterm_if_idle()


def _restore_sigterm_if_idle() -> None:
    if not _running and not _unclosed_producers and not _is_terminating and _is_main_thread():
        _restore_sigterm()


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def handle_sigterm() -> None:
    """Only where the signal would kill the process. Python lets only the main thread set a handler."""
    if _is_main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _on_sigterm)


def _restore_sigterm() -> None:
    if signal.getsignal(signal.SIGTERM) is _on_sigterm:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _on_sigterm(number: int, frame: FrameType | None) -> None:
    global _is_terminating, _flush_deadline
    if _is_terminating:
        _flush_deadline = min(_flush_deadline or math.inf, time.monotonic() + LAST_FLUSH_SECONDS)
        raise Terminated(128 + number)
    consumers = list(_running)
    if not consumers:
        # If the application has put a handler of its own in front of this one, the signal is for that to deal with.
        if signal.getsignal(number) is not _on_sigterm:
            return
        if _producers:
            # Leaving their `with` blocks, or the interpreter, flushes them. The signal itself would lose their queues.
            _is_terminating = True
            _flush_deadline = time.monotonic() + FLUSH_SECONDS
            _thread.start_new_thread(_insist, (0, FLUSH_SECONDS + 1))
            raise Terminated(128 + number)
        _restore_sigterm()
        signal.raise_signal(number)
        return
    for consumer in consumers:
        consumer.stop()
    if signal.getsignal(number) is _on_sigterm:
        _is_terminating = True
        # Not `threading`, whose locks the code that this signal interrupted may hold.
        _thread.start_new_thread(_insist, (max(consumer.stop_seconds for consumer in consumers), LAST_SECONDS))


def _insist(stop_seconds: float, last_seconds: float) -> None:
    """The signal asked the whole process to end, and the program may have other things to do than to consume."""
    deadline = time.monotonic() + stop_seconds
    while _running and time.monotonic() < deadline:
        time.sleep(0.1)
    time.sleep(last_seconds)
    os.kill(os.getpid(), signal.SIGTERM)


@contextlib.contextmanager
def errors_logged() -> Iterator[None]:
    try:
        yield
    except Error as error:
        logger.error("%s", error)


def _close_producers() -> None:
    try:
        # A callback of one may send to another, so all are flushed before any is closed.
        for producer in list(_producers):
            with errors_logged(), contextlib.suppress(TimeoutError):
                producer.flush(seconds_to_flush())
        for producer in list(_producers):
            with errors_logged():
                producer.close()
    finally:
        for producer in list(_producers):  # Left by Ctrl-C. Each still says what it has lost.
            with errors_logged():
                producer.close(0)


@atexit.register
def _close_all() -> None:
    try:
        for consumer in list(_running):
            consumer.stop()
        for consumer in list(_running):
            with errors_logged():
                consumer.close()
        _close_producers()  # Last, since a consumer's handler may still send.
        flush_log()
    finally:
        _native.skip_exit_handlers_if_busy()


def _after_fork_in_child() -> None:
    global _is_terminating, _was_forked_while_busy, _flush_deadline, _has_finalizer
    _flush_deadline, _has_finalizer = None, False
    _was_forked_while_busy = _native.is_busy()
    _is_terminating = False
    _running.clear()
    _producers.clear()
    _restore_sigterm()


os.register_at_fork(after_in_child=_after_fork_in_child)
