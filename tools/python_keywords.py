"""Prints python/tailrace/_keywords.py, which lets a type checker and an editor see the settings of a Consumer."""

import re
import textwrap
from collections.abc import Iterator

from tailrace._settings import Setting, all_settings, snake_case

HEAD = '''"""The settings of a Consumer, for type checkers. `make docs` writes this file from the library's table."""

from collections.abc import Mapping
from datetime import timedelta
from os import PathLike
from typing import Literal, TypedDict


# fmt: off
class Settings(TypedDict, total=False):'''


def type_of(setting: Setting) -> str:
    if setting.choices == ["false", "true"]:
        return "bool"
    if setting.choices:
        return "Literal[{}]".format(", ".join(f'"{snake_case(choice)}"' for choice in setting.choices))
    if setting.keyword.endswith("tags"):
        return "Mapping[str, str]"
    if setting.name == "deadLetters":
        return "str | PathLike[str]"
    if setting.accepts == "text":
        return "str"
    return "int | timedelta" if setting.unit else "int"


def lines() -> Iterator[str]:
    yield HEAD
    for setting in all_settings().values():
        line = f"    {setting.keyword}: {type_of(setting)} | None"
        yield line if len(line) <= 120 else f"{line}  # noqa: E501"
        without_links = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", setting.help)
        yield textwrap.fill(f'"""{without_links}"""', 120, initial_indent="    ", subsequent_indent="    ")


print(*lines(), sep="\n")
