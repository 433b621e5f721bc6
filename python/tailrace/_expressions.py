"""What a Table reads of DynamoDB's expressions itself. A condition passes through as text."""

import re
from collections.abc import Mapping
from typing import Any

from tailrace._attributes import encode_item
from tailrace.errors import InvalidArgumentError

Path = list[str | int]
Condition = tuple[str, dict[str, str], dict[str, object]]

NAME = r"#\w+|[A-Za-z]\w*"
PATH = re.compile(rf"\s*(?:{NAME})(?:\s*\.\s*(?:{NAME})|\s*\[\s*\d{{1,9}}\s*\])*\s*", re.ASCII)
SINGLE_SET = re.compile(rf"\s*SET\s+({NAME})\s*=\s*(:\w+)\s*", re.ASCII | re.IGNORECASE)
MISSING = object()


def _look_up(placeholder: str, given: Mapping[str, Any] | None) -> Any:
    if placeholder not in (given or {}):
        keyword = "ExpressionAttributeNames" if placeholder.startswith("#") else "ExpressionAttributeValues"
        raise InvalidArgumentError(f"an expression uses {placeholder}, which is not in {keyword}")
    return (given or {})[placeholder]


def _name_of(word: str, names: Mapping[str, str] | None) -> str:
    return str(_look_up(word, names)) if word.startswith("#") else word


def condition_of(expression: Any, names: Mapping[str, str] | None, values: Mapping[str, Any] | None) -> Condition:
    """`expression` is text, or one of boto3's condition objects."""
    if expression is None:
        return "", {}, {}
    if not isinstance(expression, str):
        from boto3.dynamodb.conditions import ConditionExpressionBuilder

        expression, names, values = ConditionExpressionBuilder().build_expression(expression)
    # The library takes an empty condition for none, and would write whatever the item holds.
    if not expression.strip():
        raise InvalidArgumentError("ConditionExpression is empty")
    used_names = {word: _look_up(word, names) for word in re.findall(r"#\w+", expression)}
    used_values = {word: _look_up(word, values) for word in re.findall(r":\w+", expression)}
    return expression, used_names, encode_item(used_values)


def check_all_used(names: Mapping[str, str] | None, values: Mapping[str, Any] | None, *expressions: object) -> None:
    """As DynamoDB does. It catches a write whose condition was forgotten."""
    used = re.findall(r"[#:]\w+", " ".join(each for each in expressions if isinstance(each, str)))
    if unused := sorted({*(names or ()), *(values or ())} - set(used)):
        raise InvalidArgumentError(f"{unused[0]} is given, but no expression uses it")


def only_if_absent(key: Mapping[str, object], condition: Condition) -> Condition:
    """`condition`, and that there is no item yet."""
    expression, names, values = condition
    absent = "attribute_not_exists(#tailrace_new_key)"
    # The same as `(expression) AND absent`. But DynamoDB refuses doubled parentheses, and it may have its own.
    # With `a OR b` this reads `(a OR (b AND absent)) AND absent`, which is `(a OR b) AND absent`.
    joined = f"({expression} AND {absent}) AND {absent}" if expression else absent
    return joined, {**names, "#tailrace_new_key": next(iter(key))}, values


def assignment_of(
    expression: str, names: Mapping[str, str] | None, values: Mapping[str, Any] | None
) -> tuple[str, Any]:
    """The attribute and its new value."""
    if not (found := SINGLE_SET.fullmatch(expression)):
        raise InvalidArgumentError(
            "tailrace.Table can update only one whole attribute at a time",
            "write it as 'SET name = :value'",
        )
    return _name_of(found[1], names), _look_up(found[2], values)


def paths_of(projection: str, names: Mapping[str, str] | None) -> list[Path]:
    paths: list[Path] = []
    for text in projection.split(","):
        if not PATH.fullmatch(text):
            raise InvalidArgumentError(f"'{text.strip()}' in ProjectionExpression is not an attribute's path")
        paths.append([int(word) if word.isdigit() else _name_of(word, names) for word in re.findall(r"#?\w+", text)])
    return paths


def project(value: Any, paths: list[Path]) -> Any:
    """The parts of `value` that the paths lead to, or MISSING."""
    if [] in paths:
        return value
    steps = dict.fromkeys(path[0] for path in paths)
    if isinstance(value, dict):
        present: list[Any] = [step for step in steps if step in value]
    elif isinstance(value, list):
        present = sorted(step for step in steps if isinstance(step, int) and step < len(value))
    else:
        return MISSING
    parts = {step: project(value[step], [path[1:] for path in paths if path[0] == step]) for step in present}
    parts = {step: part for step, part in parts.items() if part is not MISSING}
    if not parts:
        return MISSING
    return parts if isinstance(value, dict) else list(parts.values())
