"""`Consumer.run`: the Python threads that call handlers until the run is over."""

import threading
import time
from collections.abc import Callable

from tailrace._background import flush_log
from tailrace._handlers import Dispatcher
from tailrace._process import Terminated
from tailrace._worker import END_CHECK_SECONDS, Worker


class HandlerThreads:
    """The library has as many threads as this, each waiting for one call. So no batch waits in a queue, where its lease
    could be lost unnoticed."""

    def __init__(self, worker: Worker, dispatcher: Dispatcher) -> None:
        self._worker = worker
        self._dispatcher = dispatcher
        self._interruptions: list[BaseException] = []

    def run(self, count: int) -> None:
        """With a count of one, handlers run on the calling thread."""
        try:
            if count == 1:
                self._serve()
            else:
                for _ in range(count):
                    threading.Thread(target=self._serve, name="tailrace-handler", daemon=True).start()
                self._until_end(lambda: time.sleep(END_CHECK_SECONDS))
        finally:
            if not self._worker.has_ended:  # After a second signal, nothing serves its calls any more.
                self._worker.stop()
                self._worker.channel.close()
        flush_log()
        if self._interruptions:
            raise self._interruptions[0]
        self._worker.raise_failure()

    def _serve(self) -> None:
        self._worker.handler_threads.add(threading.get_ident())
        try:
            self._until_end(self._serve_one)
        finally:
            self._worker.handler_threads.discard(threading.get_ident())

    def _serve_one(self) -> None:
        if call := self._worker.next_call():
            self._dispatcher.serve(call)
        else:
            self._worker.channel.wait(END_CHECK_SECONDS)

    def _until_end(self, step: Callable[[], None]) -> None:
        """The first interruption only stops the run, so that the processors still hear of the shutdown."""
        while not self._worker.has_ended:
            try:
                step()
                self._worker.look_for_end()
            except BaseException as interruption:
                is_second_signal = bool(self._interruptions) and isinstance(interruption, KeyboardInterrupt)
                self._interruptions.append(interruption)
                self._worker.stop()
                if is_second_signal or isinstance(interruption, Terminated):
                    raise
