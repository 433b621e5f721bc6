"""The public Producer."""

from __future__ import annotations

import contextlib
import math
import sys
import threading
import time
import weakref
from collections.abc import AsyncIterator, Coroutine, Iterator
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from tailrace import _native, _notices, _process
from tailrace._aws import AwsOptions, Endpoints, Role, Session
from tailrace._background import flush_log, log_lines
from tailrace._channel import result_of, result_of_async
from tailrace._delivery import Delivery
from tailrace._notices import Seconds, seconds_of
from tailrace._values import ProducerSnapshot
from tailrace.errors import BufferFullError, Error, InvalidArgumentError

if TYPE_CHECKING:
    import asyncio

Data: TypeAlias = bytes | bytearray | memoryview | str


class Producer:
    """Writes records to a Kinesis stream, and keeps each key's records in the order in which they were sent.

        with tailrace.Producer("orders") as producer:  # or `async with` and `await producer.send_async(...)`
            producer.send(b"...", key="customer-7")

    Leaving the `with` block flushes, and raises if a record has failed and nobody has seen that.

    It contacts nothing until it is entered or first used. Any number of threads and tasks may share it.
    """

    def __init__(
        self,
        stream: str,
        *,
        aggregate: bool = False,
        create_with_shards: int | None = None,
        linger: Seconds = 0.01,
        memory_bytes: int = 8 * 2**20,
        max_calls_in_flight: int = 32,
        retry_time: Seconds = 120,
        single_shard_order: bool = False,
        session: Session | None = None,
        region: str | None = None,
        profile: str | None = None,
        endpoint_url: str | None = None,
        endpoints: Endpoints | None = None,
        role: Role | str | None = None,
    ) -> None:
        """
        Args:
            stream: A name or an ARN.
            aggregate: Packs the records for one shard together, in the KPL's format. Only readers that unpack that, as
                Tailrace and KCL do, can read them.
            create_with_shards: Creates the stream with this many shards if it does not exist.
            linger: How many seconds a record may wait for others to share its call.
            memory_bytes: For the records that have no outcome yet. While it is full, `send` waits.
            max_calls_in_flight: From 1 to 256.
            retry_time: How many seconds a record, its shard or the stream may fail without one success, before the
                record fails for good. Time in the queue does not count.
            single_shard_order: On a stream of one shard, no record passes one of another key, unless Kinesis refuses
                that one. The stream then gets one call at a time.
            session: A `boto3.Session`, for its credentials and region. Whatever is not given here or in the next five
                is found as the AWS CLI finds it.
        """
        self._options = {
            "stream": stream,
            "aggregate": aggregate,
            "create_with_shards": create_with_shards,
            "linger": _millis_of(linger),
            "memory_bytes": memory_bytes,
            "max_calls_in_flight": max_calls_in_flight,
            "retry_time": _millis_of(retry_time),
            "single_shard_order": single_shard_order,
        }
        self._aws = AwsOptions(session, region, profile, endpoint_url, endpoints, role)
        self._lock = threading.RLock()
        self._opening: Future[_native.Handle] | None = None
        self._handle: _native.Handle | None = None
        self._is_closed = False
        # For each key that tasks are waiting to send to: the lock that keeps them in order, and how many there are.
        self._turns: dict[tuple[asyncio.AbstractEventLoop, str], tuple[asyncio.Lock, int]] = {}
        # The library tells each thread of a failure that another thread's flush has reported. Tasks share a thread, so
        # here is the same for them: the last report, and which one was the last when each task began to send.
        self._last_report: Error | None = None
        self._tasks_sending: weakref.WeakKeyDictionary[object, Error | None] = weakref.WeakKeyDictionary()
        _process.note_producer_made(self)

    def __enter__(self) -> Self:
        self._open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        await self._open_async()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close_async()

    def send(
        self, data: Data, key: str | None = None, *, block: bool = True, timeout: Seconds | None = None
    ) -> Delivery:
        """Queues a record, and returns the future of its shard and sequence number. Text is sent as UTF-8.

        Records without a key are spread evenly over the shards, in no order. While the memory budget has no room, it
        waits. With `block=False`, or after `timeout` seconds, it raises `BufferFullError` instead. It also raises, and
        queues nothing, for a record over the stream's size limit, and for a key that is stopped: see `resume`.
        """
        if type(data) is not bytes or type(key) is not str:
            data, key = _record_of(data, key)
        if self._is_closed:
            raise self._closed_error()
        handle = self._handle or self._open()
        self._note_sending_task()
        if delivery := _native.try_send(handle, data, key):
            return Delivery(delivery)
        deadline = time.monotonic() + (0 if not block else math.inf if timeout is None else seconds_of(timeout))
        while not delivery:
            seconds = deadline - time.monotonic()
            if seconds <= 0 or not _notices.wait(partial(_native.when_room, handle, key), seconds):
                raise BufferFullError("the producer's memory has no room for the record", "send it again later")
            delivery = _native.try_send(handle, data, key)
        return Delivery(delivery)

    def send_async(self, data: Data, key: str | None = None) -> Coroutine[Any, Any, Delivery]:
        """`send`, without blocking the event loop. It returns once the record is queued, and you may await the result.

        Tasks that wait with one key are served in the order of their calls. One that is cancelled has sent nothing.
        """
        self._note_sending_task()  # Here, since `gather` runs the coroutine in a task other than the caller's.
        return self._send_async(*_record_of(data, key))

    async def _send_async(self, data: bytes, key: str) -> Delivery:
        import asyncio

        if self._is_closed:
            raise self._closed_error()
        place = asyncio.get_running_loop(), key
        delivery = self._handle and place not in self._turns and _native.try_send(self._handle, data, key)
        if not delivery:
            async with self._turn(place):
                handle = await self._open_async()
                while not (delivery := _native.try_send(handle, data, key)):
                    await _notices.wait_async(partial(_native.when_room, handle, key))
        return Delivery(delivery)

    def flush(self, timeout: Seconds | None = None) -> None:
        """Waits until every record sent so far has its outcome, and raises for the failures that nobody has seen.

        After `timeout` seconds it raises `TimeoutError`, and the records stay in the queue.
        """
        if not (handle := self._handle):
            return
        if not _wait_for_outcomes(handle, timeout):
            raise TimeoutError(f"{self.snapshot().records_waiting} records, or some callbacks, are not finished")
        with self._reporting():
            _native.check_producer(handle)

    async def flush_async(self) -> None:
        """`flush`, without blocking the event loop."""
        import asyncio

        if not (handle := self._handle):
            return
        task = asyncio.current_task()
        report_before = self._tasks_sending.setdefault(task, self._last_report)
        await _notices.wait_async(partial(_native.when_flushed, handle), _notices.for_flush())
        del self._tasks_sending[task]
        with self._reporting():
            _native.check_producer(handle)
        if (missed := self._last_report) and missed is not report_before:
            raise type(missed)(missed.cause, missed.remedy, missed.service_code)

    def resume(self, key: str) -> None:
        """Lets a key go on, from whichever record you send next.

        A record that fails for good stops its key, so that no later record can overtake it. Those in the queue fail
        with it, and `send` refuses new ones.
        """
        if self._handle:
            _native.resume_key(self._handle, key)

    def resume_all(self) -> None:
        """`resume`, for every key that is stopped."""
        if self._handle:
            _native.resume_all_keys(self._handle)

    def close(self, timeout: Seconds | None = None) -> None:
        """Refuses new records, and flushes. Records with no outcome after `timeout` seconds, or at Ctrl-C, fail."""
        if not (handle := self._begin_close()):
            return
        try:
            is_flushed = _wait_for_outcomes(handle, _process.seconds_to_flush() if timeout is None else timeout)
        except BaseException:
            with _process.errors_logged():
                self._end(handle, 0)
            raise
        self._end(handle, None if is_flushed else 0)

    async def close_async(self) -> None:
        """`close`, without blocking the event loop. If it is cancelled, the records go on being sent."""
        import asyncio

        if not (handle := self._begin_close()):
            return
        timeout_millis = None
        try:
            async with asyncio.timeout(_process.seconds_to_flush()):
                await _notices.wait_async(partial(_native.when_flushed, handle), _notices.for_flush())
        except TimeoutError:
            timeout_millis = 0
        with self._ending(handle):
            await result_of_async(_native.close_producer(handle, timeout_millis))

    def snapshot(self) -> ProducerSnapshot:
        """Its totals, its queues, and the keys and shards that are hot."""
        return _native.producer_snapshot(self._handle or self._open())

    def prometheus_text(self) -> str:
        """The snapshot in Prometheus's text format 0.0.4."""
        return _native.producer_prometheus_text(self._handle or self._open())

    def _note_sending_task(self) -> None:
        asyncio = sys.modules.get("asyncio")
        if asyncio and asyncio._get_running_loop() and (task := asyncio.current_task()):
            self._tasks_sending.setdefault(task, self._last_report)

    def _closed_error(self) -> Error:
        return InvalidArgumentError(f"the producer of stream '{self._options['stream']}' is closed")

    def _open(self) -> _native.Handle:
        return self._begin_open().result()

    async def _open_async(self) -> _native.Handle:
        import asyncio

        if self._handle:
            return self._handle
        return await asyncio.wrap_future(self._begin_open())

    def _begin_open(self) -> Future[_native.Handle]:
        """Several threads or tasks can be the first to use it, and they wait for the same look-up."""
        with self._lock:
            if self._is_closed:
                raise self._closed_error()
            if not self._opening:
                _process.check_not_forked_while_busy()
                _process.handle_sigterm()
                _notices.wake_ups.handle()  # Closing needs its thread, and none can start while Python exits.
                job = _native.open_producer({**self._options, "aws": self._aws.for_native()}, log_lines.handle())
                opening = self._opening = Future()
                opening.set_running_or_notify_cancel()  # One waiter's cancellation must not reach the others.
                threading.Thread(target=self._finish_open, args=(job, opening), daemon=True).start()
            return self._opening

    def _finish_open(self, job: _native.Job, opening: Future[_native.Handle]) -> None:
        try:
            handle = result_of(job)
            with self._lock:
                if self._is_closed:
                    raise self._closed_error()
                self._handle = handle
                _process.note_producer_open(self)
        except Exception as failure:
            with self._lock:
                self._opening = None  # The next use tries again.
            opening.set_exception(failure)
        else:
            opening.set_result(handle)

    @contextlib.asynccontextmanager
    async def _turn(self, place: tuple[asyncio.AbstractEventLoop, str]) -> AsyncIterator[None]:
        import asyncio

        lock, tasks = self._turns.get(place) or (asyncio.Lock(), 0)
        self._turns[place] = lock, tasks + 1
        try:
            async with lock:
                yield
        finally:
            if tasks := self._turns.pop(place)[1] - 1:
                self._turns[place] = lock, tasks

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            self._last_report = error
            raise

    def _begin_close(self) -> _native.Handle | None:
        with self._lock:
            self._is_closed = True
            if self._handle:
                _native.check_not_inherited(self._handle)
            else:
                _process.note_producer_closed(self)
            return self._handle

    def _end(self, handle: _native.Handle, timeout_millis: int | None) -> None:
        with self._ending(handle):
            result_of(_native.close_producer(handle, timeout_millis))

    @contextlib.contextmanager
    def _ending(self, handle: _native.Handle) -> Iterator[None]:
        """The library closes on a thread of its own, so this thread still has to ask what concerns it."""
        with self._reporting():
            try:
                yield
            except Error:
                with contextlib.suppress(Error):
                    _native.check_producer(handle)
                raise
            finally:
                _process.note_producer_closed(self)
                flush_log()
            _native.check_producer(handle)


def _wait_for_outcomes(handle: _native.Handle, timeout: Seconds | None) -> bool:
    seconds = None if timeout is None else seconds_of(timeout)
    return _notices.wait(partial(_native.when_flushed, handle), seconds, _notices.for_flush())


def _millis_of(time: Seconds) -> int:
    return round(seconds_of(time) * 1000)


def _record_of(data: object, key: object) -> tuple[bytes, str]:
    if not isinstance(data, bytes | bytearray | memoryview | str):
        raise TypeError(f"a record's data must be bytes or str, not {type(data).__name__}")
    if not isinstance(key, str | None):
        raise TypeError(f"a partition key must be a str, not {type(key).__name__}")
    return data.encode() if isinstance(data, str) else bytes(data), key or ""
