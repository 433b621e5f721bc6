"""A Table's hold on the library's ItemStore."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from tailrace import _native, _process
from tailrace._aws import AwsOptions
from tailrace._background import log_lines
from tailrace._boto3_errors import Boto3Errors
from tailrace._channel import Channel, result_of
from tailrace.errors import Error, ForkError

# A write stops at once, unless it is still packing a large item. It then stops before it sends anything.
STOP_WAIT_SECONDS = 1


class Store:
    _was_used: bool

    def __init__(self, options: Mapping[str, object], aws: AwsOptions, errors: Boto3Errors) -> None:
        self._options, self._aws, self._errors = options, aws, errors
        self._open()

    @contextmanager
    def calling(self, operation: str) -> Iterator[_native.Handle]:
        """What is raised inside comes out as boto3's error for that operation too."""
        # A server that loads the application and then forks its workers has made the table, but not used it.
        if not self._was_used and self._process_id != os.getpid():
            self._open()
        self._was_used = True
        try:
            yield self._handle
        except ForkError:
            raise
        except Error as error:
            raise self._errors.translate(error, operation) from None

    def _open(self) -> None:
        _process.check_not_forked_while_busy()
        self._handle = _native.open_store({**self._options, "aws": self._aws.for_native()}, log_lines.handle())
        self._process_id = os.getpid()
        self._was_used = False


def stopped_if_interrupted(
    start: Callable[..., _native.Job], *arguments: object, wait: Callable[[_native.Job], Any] = result_of
) -> Any:
    """A write that is interrupted, as by Ctrl-C or a task's time limit, is stopped. If it went on by itself, it could
    commit seconds later, and replace what the program has written since."""
    stop, job = _native.open_stop(), None
    try:
        return wait(job := start(*arguments, stop))
    except BaseException:
        _native.request_stop(stop)
        if job:
            Channel(job).wait(STOP_WAIT_SECONDS)
        raise
