"""Between the values that boto3's resource uses and those of the extension, which python/native/items.cpp lists."""

import decimal
import functools
import sys
from collections.abc import Callable, Mapping, Set
from decimal import Decimal
from typing import Any

from tailrace.errors import InvalidArgumentError

# DynamoDB's limits. As in boto3, a number beyond them raises one of `decimal`'s exceptions, and is never rounded.
MOST_LEVELS = 32
NUMBERS = decimal.Context(
    prec=38,
    Emin=-130,
    Emax=125,
    traps=[decimal.Overflow, decimal.Underflow, decimal.Inexact, decimal.InvalidOperation],
)


class Binary(bytes):
    """What a binary value is read as where boto3, and so its class of this name, is not installed."""

    @property
    def value(self) -> bytes:
        return bytes(self)


@functools.cache
def _binary_class() -> Callable[[bytes], object]:
    try:
        from boto3.dynamodb.types import Binary as Boto3Binary
    except ImportError:
        return Binary
    found: Callable[[bytes], object] = Boto3Binary
    return found


def _bytes_in(value: Any) -> bytes | None:
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    boto3_types = sys.modules.get("boto3.dynamodb.types")
    return bytes(value.value) if boto3_types and isinstance(value, boto3_types.Binary) else None


def _number_text(number: int | Decimal) -> str:
    exact = NUMBERS.create_decimal(number)
    if not exact.is_finite():
        raise TypeError("DynamoDB has no Infinity or NaN")
    return str(exact)


def _encode_set(members: Set[object]) -> tuple[str, list[Any]]:
    if not members:
        raise InvalidArgumentError("DynamoDB stores no empty set")
    encoded: list[Any] = [encode(member) for member in members]
    if all(isinstance(member, str) for member in encoded):
        return "SS", encoded
    if all(isinstance(member, bytes) for member in encoded):
        return "BS", encoded
    if all(isinstance(member, tuple) and member[0] == "N" for member in encoded):
        return "NS", [text for _, text in encoded]
    raise TypeError("a set must hold only strings, only numbers or only binaries")


def encode(value: object, level: int = 0) -> object:
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int | Decimal):
        return "N", _number_text(value)
    if isinstance(value, float):
        raise TypeError("a float cannot be stored exactly; use a Decimal")
    if (binary := _bytes_in(value)) is not None:
        return binary
    if isinstance(value, Set):
        return _encode_set(value)
    if level > MOST_LEVELS:
        raise InvalidArgumentError(f"a value is nested more than {MOST_LEVELS} levels deep")
    if isinstance(value, Mapping):
        return encode_item(value, level + 1)
    if isinstance(value, list | tuple):
        return [encode(element, level + 1) for element in value]
    raise TypeError(f"DynamoDB has no type for a {type(value).__name__}")


def encode_item(item: Mapping[str, object], level: int = 0) -> dict[str, object]:
    if not isinstance(item, Mapping):
        raise TypeError(f"an item or a key is a dict, not a {type(item).__name__}")
    for name in item:
        if not isinstance(name, str):
            raise TypeError(f"an attribute's name must be a string, and {name!r} is not")
    return {name: encode(value, level) for name, value in item.items()}


def decode(value: Any) -> Any:
    match value:
        case bytes():
            return _binary_class()(value)
        case dict():
            return {name: decode(each) for name, each in value.items()}
        case list():
            return [decode(each) for each in value]
        case ("N", text):
            return Decimal(text)
        case ("NS", texts):
            return set(map(Decimal, texts))
        case (_, members):
            return set(map(decode, members))
    return value
