"""The library's ItemStore, with the methods of boto3's `dynamodb.Table`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, Literal

from tailrace import _native
from tailrace._attributes import decode, encode_item
from tailrace._aws import AwsOptions, Endpoints, Role, Session
from tailrace._batch_writer import BatchWriter, Write
from tailrace._boto3_errors import Boto3Errors
from tailrace._channel import result_of
from tailrace._expressions import projection_of, request_of
from tailrace._store import Store, stopped_if_interrupted
from tailrace._table_jobs import TableJobs
from tailrace.errors import InvalidArgumentError

Item = Mapping[str, Any]
Reply = dict[str, Any]
Select = Literal["ALL_ATTRIBUTES", "ALL_PROJECTED_ATTRIBUTES", "SPECIFIC_ATTRIBUTES", "COUNT"]
UPDATE_RETURNS = ("NONE", "ALL_OLD", "UPDATED_OLD", "ALL_NEW", "UPDATED_NEW")


class Table(TableJobs):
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
        errors = Boto3Errors(session)
        self.meta = SimpleNamespace(client=errors)
        options = {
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
        self._store = Store(options, AwsOptions(session, region, profile, endpoint_url, endpoints, role), errors)

    def __repr__(self) -> str:
        return f"tailrace.Table({self.name!r})"

    def put_item(
        self,
        *,
        Item: Item,
        ConditionExpression: object = None,
        ExpressionAttributeNames: Mapping[str, str] | None = None,
        ExpressionAttributeValues: Item | None = None,
        ReturnValues: Literal["NONE", "ALL_OLD"] = "NONE",
    ) -> Reply:
        """Creates or replaces the item. The attributes that a condition names are kept inline."""
        with self._store.calling("PutItem") as store:
            _check_choice("ReturnValues", ReturnValues, "NONE", "ALL_OLD")
            request = request_of(ExpressionAttributeNames, ExpressionAttributeValues, condition=ConditionExpression)
            old = stopped_if_interrupted(_native.store_put, store, encode_item(Item), request, ReturnValues != "NONE")
        return _reply(Attributes=decode(old or None))

    def get_item(
        self,
        *,
        Key: Item,
        ProjectionExpression: str | None = None,
        ExpressionAttributeNames: Mapping[str, str] | None = None,
        AttributesToGet: Sequence[str] | None = None,
        ConsistentRead: bool = True,
    ) -> Reply:
        """The reply has "Item" if there is one. It is always strongly consistent. A projection fetches only the
        attributes that it names."""
        with self._store.calling("GetItem") as store:
            projection = projection_of(ProjectionExpression, ExpressionAttributeNames, AttributesToGet)
            item = result_of(_native.store_get(store, encode_item(Key), projection))
        return _reply(Item=decode(item))

    def update_item(
        self,
        *,
        Key: Item,
        UpdateExpression: str | None = None,
        ConditionExpression: object = None,
        ExpressionAttributeNames: Mapping[str, str] | None = None,
        ExpressionAttributeValues: Item | None = None,
        ReturnValues: Literal["NONE", "ALL_OLD", "UPDATED_OLD", "ALL_NEW", "UPDATED_NEW"] = "NONE",
    ) -> Reply:
        """Takes any update expression, on attributes in any form. Creates the item if there is none."""
        with self._store.calling("UpdateItem") as store:
            _check_choice("ReturnValues", ReturnValues, *UPDATE_RETURNS)
            request = request_of(
                ExpressionAttributeNames,
                ExpressionAttributeValues,
                update=UpdateExpression,
                condition=ConditionExpression,
            )
            returned = stopped_if_interrupted(_native.store_update, store, encode_item(Key), request, ReturnValues)
        return _reply(Attributes=decode(returned or None))

    def delete_item(
        self,
        *,
        Key: Item,
        ConditionExpression: object = None,
        ExpressionAttributeNames: Mapping[str, str] | None = None,
        ExpressionAttributeValues: Item | None = None,
        ReturnValues: Literal["NONE", "ALL_OLD"] = "NONE",
    ) -> Reply:
        """Deletes the item and its chunks, if there is one. Its S3 objects are left for `collect_garbage`."""
        with self._store.calling("DeleteItem") as store:
            _check_choice("ReturnValues", ReturnValues, "NONE", "ALL_OLD")
            request = request_of(ExpressionAttributeNames, ExpressionAttributeValues, condition=ConditionExpression)
            old = stopped_if_interrupted(_native.store_remove, store, encode_item(Key), request, ReturnValues != "NONE")
        return _reply(Attributes=decode(old or None))

    def query(
        self,
        *,
        KeyConditionExpression: object,
        FilterExpression: object = None,
        ProjectionExpression: str | None = None,
        ExpressionAttributeNames: Mapping[str, str] | None = None,
        ExpressionAttributeValues: Item | None = None,
        IndexName: str | None = None,
        Select: Select | None = None,
        Limit: int | None = None,
        ExclusiveStartKey: Item | None = None,
        ConsistentRead: bool = False,
        ScanIndexForward: bool = True,
    ) -> Reply:
        """One page of whole items. Go on from its "LastEvaluatedKey" for as long as it has one. A filter is refused
        when it meets an item that does not hold what it tests inline."""
        with self._store.calling("Query") as store:
            request = request_of(
                ExpressionAttributeNames,
                ExpressionAttributeValues,
                key_condition=KeyConditionExpression,
                filter=FilterExpression,
                projection=ProjectionExpression,
            )
            request |= _page_options(request, IndexName, Select, Limit, ExclusiveStartKey, ConsistentRead)
            request |= {"descending": not ScanIndexForward, "segment": None, "total_segments": None}
            return _page_reply(result_of(_native.store_search(store, request, True)), Select)

    def scan(
        self,
        *,
        FilterExpression: object = None,
        ProjectionExpression: str | None = None,
        ExpressionAttributeNames: Mapping[str, str] | None = None,
        ExpressionAttributeValues: Item | None = None,
        IndexName: str | None = None,
        Select: Select | None = None,
        Limit: int | None = None,
        ExclusiveStartKey: Item | None = None,
        ConsistentRead: bool = False,
        Segment: int | None = None,
        TotalSegments: int | None = None,
    ) -> Reply:
        """One page of whole items, as for `query`. Threads may scan the segments side by side."""
        with self._store.calling("Scan") as store:
            request = request_of(
                ExpressionAttributeNames,
                ExpressionAttributeValues,
                key_condition=None,
                filter=FilterExpression,
                projection=ProjectionExpression,
            )
            request |= _page_options(request, IndexName, Select, Limit, ExclusiveStartKey, ConsistentRead)
            request |= {"descending": False, "segment": Segment, "total_segments": TotalSegments}
            return _page_reply(result_of(_native.store_search(store, request, False)), Select)

    def batch_get_item(self, *, RequestItems: Mapping[str, Mapping[str, Any]]) -> Reply:
        """As that of boto3's resource, for this table alone. It takes any number of keys, gives the items in their
        order, and leaves none unprocessed."""
        with self._store.calling("BatchGetItem") as store:
            items = _get_batch(store, **self._own_request(RequestItems))
        return _reply(Responses={self.name: [decode(item) for item in items if item is not None]}, UnprocessedKeys={})

    def batch_write_item(self, *, RequestItems: Mapping[str, Sequence[Mapping[str, Any]]]) -> Reply:
        """As that of boto3's resource, for this table alone. It takes any number of writes, and leaves none
        unprocessed. Of those to one key, the last counts."""
        with self._store.calling("BatchWriteItem"):
            writes = [_write_of(request) for request in self._own_request(RequestItems)]
        self._write_batch(writes)
        return _reply(UnprocessedItems={})

    def batch_writer(self, overwrite_by_pkeys: Sequence[str] | None = None) -> BatchWriter:
        """Gathers puts and deletes, and sends many at once. Of those to one key the last always counts, so
        `overwrite_by_pkeys` is not needed."""
        return BatchWriter(self._write_batch)

    def _write_batch(self, writes: list[Write]) -> None:
        with self._store.calling("BatchWriteItem") as store:
            stopped_if_interrupted(_native.store_write_batch, store, writes)

    def _own_request(self, by_table: Mapping[str, Any]) -> Any:
        if list(by_table) != [self.name]:
            raise InvalidArgumentError(f"RequestItems must name the table '{self.name}', and no other")
        return by_table[self.name]


def _get_batch(
    store: _native.Handle,
    *,
    Keys: Sequence[Item],
    ProjectionExpression: str | None = None,
    ExpressionAttributeNames: Mapping[str, str] | None = None,
    AttributesToGet: Sequence[str] | None = None,
    ConsistentRead: bool = False,
) -> Any:
    projection = projection_of(ProjectionExpression, ExpressionAttributeNames, AttributesToGet)
    return result_of(_native.store_get_batch(store, [encode_item(key) for key in Keys], projection, ConsistentRead))


def _write_of(request: Mapping[str, Any]) -> Write:
    match request:
        case {"PutRequest": {"Item": item}} if len(request) == 1:
            return encode_item(item), False
        case {"DeleteRequest": {"Key": key}} if len(request) == 1:
            return encode_item(key), True
    raise InvalidArgumentError("each write needs either a PutRequest with an Item, or a DeleteRequest with a Key")


def _page_options(
    request: Mapping[str, object],
    index: str | None,
    select: str | None,
    limit: int | None,
    after: Item | None,
    consistent: bool,
) -> dict[str, object]:
    if select is not None and request["projection"]:
        _check_choice("Select", select, "SPECIFIC_ATTRIBUTES")
    elif select is not None:
        _check_choice("Select", select, "ALL_ATTRIBUTES", "COUNT", *(["ALL_PROJECTED_ATTRIBUTES"] if index else []))
    if after is not None and not after:
        raise InvalidArgumentError("ExclusiveStartKey is empty")
    options = {"index": index or "", "select": select or "", "limit": limit, "consistent": consistent}
    return {**options, "after": encode_item(after or {})}


def _page_reply(page: tuple[list[object], int, int, object], select: str | None) -> Reply:
    items, count, scanned, last_key = page
    found = None if select == "COUNT" else decode(items)
    return _reply(Items=found, Count=count, ScannedCount=scanned, LastEvaluatedKey=decode(last_key or None))


def _check_choice(keyword: str, given: str, *choices: str) -> None:
    if given not in choices:
        raise InvalidArgumentError(f"{keyword} cannot be {given} here", f"use {' or '.join(choices)}")


def _reply(**members: object) -> Reply:
    """Leaves out the members that are None."""
    given = {name: value for name, value in members.items() if value is not None}
    return {**given, "ResponseMetadata": {"HTTPStatusCode": 200}}
