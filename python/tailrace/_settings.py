"""The library's table of settings, as keywords. A name matches whatever its letter case, underscores and dots."""

import functools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

from tailrace import _native
from tailrace.errors import InvalidArgumentError

UNITS = {"Millis": timedelta(milliseconds=1), "Seconds": timedelta(seconds=1)}

# The Consumer's own keywords, by what boto3 and KCL call them.
OTHER_KEYWORDS = {
    "applicationname": "application",
    "initialpositioninstream": "start",
    "profilename": "profile",
    "regionname": "region",
    "streamname": "stream",
    "workeridentifier": "worker_id",
}


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", "_", name.replace("MiB", "Mib").replace("KBps", "Kbps")).lower()


def _folded(name: str) -> str:
    return re.sub("[_.-]", "", name).lower()


@dataclass(frozen=True)
class Setting:
    name: str
    accepts: str
    choices: list[str]
    default: str
    help: str

    @property
    def keyword(self) -> str:
        return snake_case(self.name)

    @property
    def unit(self) -> timedelta | None:
        return next((unit for suffix, unit in UNITS.items() if self.name.endswith(suffix)), None)

    def text_of(self, value: object) -> str:
        """The library checks the result."""
        if isinstance(value, timedelta) and self.unit:
            return str(-(-value // self.unit))
        if isinstance(value, Mapping):
            return self._tags(value)
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        if not isinstance(value, str | int | float):
            raise TypeError(f"{self.keyword} cannot be a {type(value).__name__}; it takes {self.accepts}")
        return next((choice for choice in self.choices if _folded(choice) == _folded(str(value))), str(value))

    def _tags(self, tags: Mapping[str, object]) -> str:
        if any("," in f"{key}{value}" or "=" in key for key, value in tags.items()):
            raise InvalidArgumentError(f"{self.keyword} has a comma in a tag, or '=' in a key")
        return ",".join(f"{key}={value}" for key, value in tags.items())


@functools.cache
def all_settings() -> dict[str, Setting]:
    return {_folded(row[0]): Setting(*row) for row in _native.describe_settings()}


def setting_named(name: str) -> Setting:
    if setting := all_settings().get(_folded(name)):
        return setting
    import difflib

    keywords = {folded: each.keyword for folded, each in all_settings().items()} | OTHER_KEYWORDS
    similar = difflib.get_close_matches(_folded(name), keywords, n=1)
    remedy = f"did you mean {keywords[similar[0]]}?" if similar else "`tailrace settings` lists them"
    raise InvalidArgumentError(f"there is no setting '{name}'", remedy)


def setting_texts(*given: Mapping[str, object]) -> dict[str, str]:
    """By the library's names. None leaves a setting at its default."""
    texts: dict[str, str] = {}
    for name, value in (entry for mapping in given for entry in mapping.items()):
        setting = setting_named(name)
        if value is not None and texts.setdefault(setting.name, text := setting.text_of(value)) != text:
            raise InvalidArgumentError(f"{setting.keyword} is given as both '{texts[setting.name]}' and '{text}'")
    return texts
