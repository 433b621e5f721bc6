"""From boto3's way of giving expressions to the library's."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from tailrace._attributes import encode_item
from tailrace.errors import InvalidArgumentError

Request = dict[str, object]
KEYWORDS = {
    "key_condition": "KeyConditionExpression",
    "condition": "ConditionExpression",
    "filter": "FilterExpression",
    "update": "UpdateExpression",
    "projection": "ProjectionExpression",
}


def request_of(names: Mapping[str, str] | None, values: Mapping[str, Any] | None, **expressions: object) -> Request:
    """Each expression is None, text, or one of boto3's condition objects."""
    all_names, all_values, texts, builder = dict(names or {}), dict(values or {}), {}, None
    for kind, expression in expressions.items():
        if expression is None or isinstance(expression, str):
            # The library takes an empty condition for none, and would write whatever the item holds.
            if expression is not None and not expression.strip():
                raise InvalidArgumentError(f"{KEYWORDS[kind]} is empty")
            texts[kind] = expression or ""
            continue
        from boto3.dynamodb.conditions import ConditionExpressionBuilder

        builder = builder or ConditionExpressionBuilder()
        texts[kind], more_names, more_values = builder.build_expression(expression, kind == "key_condition")
        if clashing := sorted({*more_names, *more_values} & {*all_names, *all_values}):
            raise InvalidArgumentError(f"boto3 uses {clashing[0]} for {KEYWORDS[kind]}", "name yours otherwise")
        all_names |= more_names
        all_values |= more_values

    used = set(re.findall(r"[#:]\w+", " ".join(texts.values())))
    if undefined := sorted(used - {*all_names, *all_values}):
        keyword = "ExpressionAttributeNames" if undefined[0].startswith("#") else "ExpressionAttributeValues"
        raise InvalidArgumentError(f"an expression uses {undefined[0]}, which is not in {keyword}")
    # As DynamoDB does. It catches a write whose condition was forgotten.
    if unused := sorted({*all_names, *all_values} - used):
        raise InvalidArgumentError(f"{unused[0]} is given, but no expression uses it")
    return {**texts, "names": all_names, "values": encode_item(all_values)}


def projection_of(
    expression: str | None, names: Mapping[str, str] | None, attributes: Sequence[str] | None = None
) -> Request:
    if attributes is None:
        return request_of(names, None, projection=expression)
    if isinstance(attributes, str):
        raise TypeError("AttributesToGet takes a list of names")
    if expression is not None or names:
        raise InvalidArgumentError("AttributesToGet cannot be combined with ProjectionExpression")
    numbered = {f"#a{number}": name for number, name in enumerate(dict.fromkeys(attributes))}
    return request_of(numbered, None, projection=",".join(numbered) or None)
