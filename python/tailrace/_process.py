"""What concerns the whole process: SIGTERM, the interpreter's exit, and `fork`."""

import _thread
import atexit
import os
import signal
import threading
import time
from types import FrameType
from typing import Protocol

from tailrace import _native
from tailrace._background import flush_log, logger
from tailrace.errors import Error, ForkError

# After SIGTERM, how long the program has to end by itself once its consumers have stopped.
LAST_SECONDS = 10
# The same for a program that only produces. Kubernetes and ECS allow 30 by default.
FLUSH_SECONDS = 25


class Terminated(SystemExit):
    """SIGTERM has come again, or to a program that has producers to flush and no consumer to stop."""


class Running(Protocol):
    stop_seconds: float

    def stop(self) -> None: ...
    def close(self) -> None: ...


class Closable(Protocol):
    def close(self) -> None: ...


_running: set[Running] = set()
_producers: set[Closable] = set()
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


def note_producer_open(producer: Closable) -> None:
    """This keeps it alive, so that its records are flushed at the exit at the latest."""
    _producers.add(producer)


def note_producer_closed(producer: Closable) -> None:
    _producers.discard(producer)
    _restore_sigterm_if_idle()


def _restore_sigterm_if_idle() -> None:
    if not _running and not _producers and not _is_terminating and _is_main_thread():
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
    global _is_terminating
    if _is_terminating:
        raise Terminated(128 + number)
    consumers = list(_running)
    if not consumers:
        # If the application has put a handler of its own in front of this one, the signal is for that to deal with.
        if signal.getsignal(number) is not _on_sigterm:
            return
        if _producers:
            # Leaving their `with` blocks, or the interpreter, flushes them. The signal itself would lose their queues.
            _is_terminating = True
            _thread.start_new_thread(_insist, (0, FLUSH_SECONDS))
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


@atexit.register
def _close_all() -> None:
    try:
        for consumer in list(_running):
            consumer.stop()
        # A consumer's handler may still send, so the producers come last.
        for each in (*_running, *_producers):
            try:
                each.close()
            except Error as error:
                logger.error("%s", error)
        flush_log()
    finally:
        _native.skip_exit_handlers_if_busy()


def _after_fork_in_child() -> None:
    global _is_terminating, _was_forked_while_busy
    _was_forked_while_busy = _native.is_busy()
    _is_terminating = False
    _running.clear()
    _producers.clear()
    _restore_sigterm()


os.register_at_fork(after_in_child=_after_fork_in_child)
