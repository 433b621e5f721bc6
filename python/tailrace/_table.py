"""The library's ItemStore, with the methods of boto3's `dynamodb.Table`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, Literal

from tailrace import _native, _process
from tailrace._attributes import decode, encode, encode_item
from tailrace._aws import AwsOptions, Endpoints, Role, Session
from tailrace._background import log_lines
from tailrace._boto3_errors import Boto3Errors
from tailrace._channel import Channel, result_of
from tailrace._expressions import (
    MISSING,
    Condition,
    Path,
    assignment_of,
    check_all_used,
    condition_of,
    only_if_absent,
    paths_of,
    project,
)
from tailrace.errors import ConditionFailedError, Error, ForkError, InvalidArgumentError, NotFoundError

Item = Mapping[str, Any]

UPDATE_ATTEMPTS = 5
# A write stops at once, unless it is still packing a large item. It then stops before it sends anything.
STOP_WAIT_SECONDS = 1


class Table:
    """A DynamoDB table that takes items of any size, in place of boto3's `dynamodb.Table(name)`.

        table = tailrace.Table("orders", bucket="big-orders")
        table.put_item(Item={"id": "a", "scan": pdf})
        table.get_item(Key={"id": "a"})["Item"]

    An item that fits stays an ordinary item. In one that does not, the largest attributes are compressed, and if that
    is not enough, moved to items of their own or to S3. A reader gets one whole version or an error.

    It takes and returns what boto3 does. Its errors are `tailrace.Error`s, and botocore's too if that is installed.
    Calls block, and any number of threads may make them at once.
    """

    name: str
    table_name: str
    meta: Any
    """Only for `table.meta.client.exceptions`."""

    def __init__(
        self,
        name: str,
        *,
        bucket: str | None = None,
        object_prefix: str | None = None,
        compression: Literal["gzip", "zstd"] = "gzip",
        forms: Mapping[str, Literal["inline", "compressed", "partitioned", "offloaded"]] | None = None,
        target_bytes: int | None = None,
        max_bytes: int | None = None,
        warning_share: float | None = None,
        partition_write_units_per_second: float | None = None,
        keep_replaced_parts: bool = False,
        session: Session | None = None,
        region: str | None = None,
        profile: str | None = None,
        endpoint_url: str | None = None,
        endpoints: Endpoints | None = None,
        role: Role | str | None = None,
    ) -> None:
        """Contacts nothing.

        Args:
            bucket: Allows offloading to S3. Without one, the table needs a String or Binary sort key to hold what
                compression cannot make fit.
            object_prefix: Begins the key of each object. By default `tailrace/`.
            forms: Fixes the form of attributes, by name. Keys, index keys and the TTL always stay inline.
            target_bytes: Items above this size are made smaller where that is possible. By default 400 KiB.
            max_bytes: The most that one call holds in memory. By default 256 MiB.
            warning_share: Logs a warning for an item with more than this share of the limit. By default 0.8.
            partition_write_units_per_second: The pace for the parts of one partition key. By default 900.
            keep_replaced_parts: Leaves the chunks of replaced values for `tailrace item gc`, for slow readers.
            session: A `boto3.Session`, for its credentials and region. Whatever is not given here or in the next five
                is found as the AWS CLI finds it.
        """
        for keyword, size in (("target_bytes", target_bytes), ("max_bytes", max_bytes)):
            if size is not None and size < 1:
                raise InvalidArgumentError(f"{keyword} cannot be {size}", "give a positive number")
        self.name = self.table_name = name
        self._errors = Boto3Errors(session)
        self.meta = SimpleNamespace(client=self._errors)
        self._aws = AwsOptions(session, region, profile, endpoint_url, endpoints, role)
        self._options = {
            "table": name,
            "bucket": bucket or "",
            "object_prefix": object_prefix,
            "compression": compression,
            "forms": dict(forms or {}),
            "target_bytes": target_bytes,
            "max_bytes": max_bytes,
            "warning_share": warning_share,
            "partition_write_units_per_second": partition_write_units_per_second,
            "keep_replaced_parts": keep_replaced_parts,
        }
        self._open()

    def __repr__(self) -> str:
        return f"tailrace.Table({self.name!r})"

    def put_item(
        self,
        *,
        Item: Item,
        ConditionExpression: object = None,
        ExpressionAttributeNames: Mapping[str, str] | None = None,
        ExpressionAttributeValues: Item | None = None,
        ReturnValues: Literal["NONE"] = "NONE",
    ) -> dict[str, Any]:
        """Creates or replaces the item. The attributes that a condition names are kept inline."""
        with self._calling("PutItem") as store:
            _check_return_values(ReturnValues, "NONE")
            condition = condition_of(ConditionExpression, ExpressionAttributeNames, ExpressionAttributeValues)
            check_all_used(ExpressionAttributeNames, ExpressionAttributeValues, ConditionExpression)
            _write(_native.store_put, store, encode_item(Item), condition)
        return _reply()

    def get_item(
        self,
        *,
        Key: Item,
        ProjectionExpression: str | None = None,
        ExpressionAttributeNames: Mapping[str, str] | None = None,
        AttributesToGet: Sequence[str] | None = None,
        ConsistentRead: bool = True,
    ) -> dict[str, Any]:
        """The reply has "Item" if there is one. Reads are always strongly consistent. A projection fetches only the
        attributes that it names."""
        with self._calling("GetItem") as store:
            if isinstance(AttributesToGet, str):
                raise TypeError("AttributesToGet takes a list of names")
            paths: list[Path] = [[name] for name in AttributesToGet or ()]
            if ProjectionExpression is not None:
                paths += paths_of(ProjectionExpression, ExpressionAttributeNames)
            attributes = sorted({str(path[0]) for path in paths})
            item = result_of(_native.store_get(store, encode_item(Key), attributes))
        if item is None:
            return _reply()
        item = project(item, paths) if paths else item
        return _reply(Item={} if item is MISSING else decode(item))

    def update_item(
        self,
        *,
        Key: Item,
        UpdateExpression: str,
        ConditionExpression: object = None,
        ExpressionAttributeNames: Mapping[str, str] | None = None,
        ExpressionAttributeValues: Item | None = None,
        ReturnValues: Literal["NONE", "UPDATED_NEW"] = "NONE",
    ) -> dict[str, Any]:
        """Sets one attribute, with an expression of the form `SET name = :value`. Creates the item if there is none."""
        with self._calling("UpdateItem") as store:
            _check_return_values(ReturnValues, "NONE", "UPDATED_NEW")
            attribute, given = assignment_of(UpdateExpression, ExpressionAttributeNames, ExpressionAttributeValues)
            condition = condition_of(ConditionExpression, ExpressionAttributeNames, ExpressionAttributeValues)
            check_all_used(ExpressionAttributeNames, ExpressionAttributeValues, ConditionExpression, UpdateExpression)
            value = encode(given)
            _update_or_create(store, encode_item(Key), attribute, value, condition)
        return _reply(Attributes={attribute: decode(value)}) if ReturnValues == "UPDATED_NEW" else _reply()

    def delete_item(
        self,
        *,
        Key: Item,
        ConditionExpression: object = None,
        ExpressionAttributeNames: Mapping[str, str] | None = None,
        ExpressionAttributeValues: Item | None = None,
        ReturnValues: Literal["NONE"] = "NONE",
    ) -> dict[str, Any]:
        """Deletes the item and its chunks, if there is one. Its S3 objects are left for `tailrace item gc`."""
        with self._calling("DeleteItem") as store:
            _check_return_values(ReturnValues, "NONE")
            condition = condition_of(ConditionExpression, ExpressionAttributeNames, ExpressionAttributeValues)
            check_all_used(ExpressionAttributeNames, ExpressionAttributeValues, ConditionExpression)
            _write(_native.store_remove, store, encode_item(Key), condition)
        return _reply()

    def _open(self) -> None:
        _process.check_not_forked_while_busy()
        self._store = _native.open_store({**self._options, "aws": self._aws.for_native()}, log_lines.handle())
        self._process_id = os.getpid()
        self._was_used = False

    @contextmanager
    def _calling(self, operation: str) -> Iterator[_native.Handle]:
        # A server that loads the application and then forks its workers has made the table, but not used it.
        if not self._was_used and self._process_id != os.getpid():
            self._open()
        self._was_used = True
        try:
            yield self._store
        except ForkError:
            raise
        except Error as error:
            raise self._errors.translate(error, operation) from None


def _write(start: Callable[..., _native.Job], *arguments: object) -> None:
    """A write that is interrupted, as by Ctrl-C or a task's time limit, is stopped. If it went on by itself, it could
    commit seconds later, and replace what the program has written since."""
    stop, job = _native.open_stop(), None
    try:
        result_of(job := start(*arguments, stop))
    except BaseException:
        _native.request_stop(stop)
        if job:
            Channel(job).wait(STOP_WAIT_SECONDS)
        raise


def _update_or_create(
    store: _native.Handle, key: dict[str, object], attribute: str, value: object, condition: Condition
) -> None:
    """The library updates only an item that exists, where DynamoDB makes one. Other writers may make and delete it
    between the steps."""
    for attempts_left in reversed(range(UPDATE_ATTEMPTS)):
        try:
            return _write(_native.store_update, store, key, attribute, value, condition)
        except NotFoundError as missing:
            if missing.service_code or not attempts_left:  # It is the table or the bucket that is missing.
                raise
        try:
            return _write(_native.store_put, store, {**key, attribute: value}, only_if_absent(key, condition))
        except ConditionFailedError:
            if condition[0] and result_of(_native.store_get(store, key, list(key))) is None:
                raise


def _check_return_values(given: str, *supported: str) -> None:
    if given not in supported:
        raise InvalidArgumentError(f"tailrace.Table cannot return {given} here", f"it has {' and '.join(supported)}")


def _reply(**members: object) -> dict[str, Any]:
    return {**members, "ResponseMetadata": {"HTTPStatusCode": 200}}
