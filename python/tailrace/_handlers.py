"""Calls the application's handlers, processors and dead-letter function for the library."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any, NamedTuple

from tailrace import _native
from tailrace._background import logger, reason_of
from tailrace._batch import Batch, Checkpointer, HandledBatch
from tailrace._native import Record
from tailrace._values import Shard
from tailrace.errors import HandlerFailedError


class Processor(ABC):
    """Handles one shard for as long as this worker holds it. Pass your subclass to `Consumer.run`.

    The order is `initialize`, any number of `process`, and then one of the three endings. `lease_lost` can also follow
    either of the others. Calls on one processor never overlap.
    """

    def initialize(self, shard: Shard) -> None:  # noqa: B027
        """If it raises, it is called again after a pause."""

    @abstractmethod
    def process(self, batch: Batch) -> None:
        """Returning acknowledges the batch, unless it was deferred. Raising has it delivered again."""

    def shard_ended(self, checkpointer: Checkpointer) -> None:  # noqa: B027
        """Every record has been delivered, so flush what you have buffered. If it raises, it is called again. So it
        is with explicit checkpoints, until one covers the last record."""

    def shutdown_requested(self, checkpointer: Checkpointer) -> None:  # noqa: B027
        """The worker is stopping or handing the shard over. Checkpoints and acknowledgements still count."""

    def lease_lost(self) -> None:  # noqa: B027
        """Another worker may already be reading the shard. Nothing more can be checkpointed."""


Handler = Callable[[Batch], object]
ProcessorFactory = Callable[[], Processor]
DeadLetterFunction = Callable[[Shard, Record, str], object]


class Misuse(TypeError):
    """The application's code can never do its work, so to call it again or to skip its records would be wrong."""


class _FunctionProcessor(Processor):
    def __init__(self, handler: Handler) -> None:
        self._handler = handler

    def process(self, batch: Batch) -> Any:
        return self._handler(batch)


def factory_of(handler: Handler | type[Processor] | None, factory: ProcessorFactory | None = None) -> ProcessorFactory:
    if factory is not None and handler is None:
        return factory
    if isinstance(handler, type) and issubclass(handler, Processor) and factory is None:
        return handler
    if factory is not None or isinstance(handler, type) or not callable(handler):
        raise TypeError("give one of these: a function of a batch, a subclass of tailrace.Processor, or factory=")
    return lambda: _FunctionProcessor(handler)


def _check_work_was_done(result: object, is_deferred: bool = False) -> None:
    """Such a function returns before it has done anything, and to acknowledge its batch would lose the records."""
    if isinstance(result, CoroutineType):
        result.close()
        raise Misuse("an async function was given, and nothing would await it; use `async for batch in consumer`")
    if isinstance(result, GeneratorType | AsyncGeneratorType | map | filter):
        raise Misuse("your function returned a generator or the like, and nothing would run it")
    if not is_deferred and (isinstance(result, Awaitable) or hasattr(type(result), "add_done_callback")):
        raise Misuse("your function returned a future; wait for its result, or leave the batch to it with `defer`")
    if isinstance(result, Processor):
        raise Misuse("the handler returned a Processor; give what makes those as factory=")


class Call(NamedTuple):
    """A thread of the library waits for the reply. Releasing it unanswered says that Python was interrupted."""

    reply: _native.Handle
    method: str
    processor: int
    argument: Any


class Dispatcher:
    """Carries out calls, on whichever threads bring them. It holds all that refers to the application's objects."""

    def __init__(self, dead_letter: DeadLetterFunction | None = None, *, logs: bool = True) -> None:
        self.factory: ProcessorFactory | None = None
        self.last_failure: BaseException | None = None
        self._dead_letter = dead_letter
        self._logs = logs
        self._processors: dict[int, Processor] = {}

    def serve(self, call: Call) -> None:
        """Raises only what must end the run: KeyboardInterrupt and its like, or Misuse."""
        if call.method == "forget":
            self._processors.pop(call.processor, None)
            return
        with self._answering(call):
            self._reply(call, self._invoke(call))

    async def serve_async(self, call: Call) -> None:
        """For the dead letters of `async for`, whose function may be an async one."""
        with self._answering(call):
            result = self._dead_letter and self._dead_letter(*call.argument)
            _check_work_was_done(await result if isinstance(result, Awaitable) else result)
            self._reply(call, None)

    @contextmanager
    def _answering(self, call: Call) -> Iterator[None]:
        try:
            yield
        except Misuse:
            raise
        except Exception as failure:
            self._reply(call, failure)
        finally:
            _native.release(call.reply)

    def _on_failure(self, failure: Exception) -> None:
        """The library logs each failure in one line. The traceback is added when it is a new one."""
        if self._logs and failure.__traceback__ and repr(failure) != repr(self.last_failure):
            logger.warning("your code raised an exception", exc_info=failure)
        self.last_failure = failure

    def _reply(self, call: Call, failure: str | BaseException | None) -> None:
        if failure is None:
            _native.reply_done(call.reply)
            return
        self._on_failure(failure if isinstance(failure, Exception) else HandlerFailedError(str(failure)))
        _native.reply_failed(call.reply, reason_of(failure), False)

    def _invoke(self, call: Call) -> str | BaseException | None:
        """Returns the reason, if the handler called `Batch.fail`."""
        if call.method == "dead_letter":
            _check_work_was_done(self._dead_letter and self._dead_letter(*call.argument))
            return None
        method = getattr(self._processor(call.processor), call.method)
        if call.method == "process":
            return self._process(method, HandledBatch(call.argument))
        if call.method == "lease_lost":
            _check_work_was_done(method())
        else:
            _check_work_was_done(method(call.argument if call.method == "initialize" else Checkpointer(call.argument)))
        return None

    def _process(self, process: Handler, batch: HandledBatch) -> str | BaseException | None:
        try:
            result = process(batch)
            _check_work_was_done(result, batch.is_deferred or batch.is_acknowledged)
        except Exception as failure:
            if not batch.is_acknowledged or isinstance(failure, Misuse):
                raise
            self._on_failure(failure)
        finally:
            batch._drop()
        return batch.failure

    def _processor(self, number: int) -> Processor:
        if number not in self._processors:
            self._processors[number] = self._make_processor()
        return self._processors[number]

    def _make_processor(self) -> Processor:
        try:
            made = self.factory and self.factory()
        except TypeError as failure:  # It needs arguments, or lacks `process`.
            raise Misuse(f"cannot make a processor: {failure}") from failure
        if not isinstance(made, Processor):
            raise Misuse(f"the factory returned a {type(made).__name__}, which is not a tailrace.Processor")
        return made
