"""What `tailrace item` does to a whole table, as methods of Table."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from tailrace import _native
from tailrace._channel import result_of
from tailrace._store import Store, stopped_if_interrupted
from tailrace.errors import InvalidArgumentError

FilePath = str | os.PathLike[str]
Report = dict[str, Any]


class TableJobs:
    """A report is the command's JSON, with `Decimal` for fractions. Rates are units a second."""

    _store: Store

    def rewrite(
        self,
        *,
        apply: bool = False,
        inline: bool = False,
        resume_file: FilePath | None = None,
        prices: Mapping[str, float] | None = None,
        read_rate: float | None = None,
        write_rate: float | None = None,
        segments: int = 1,
    ) -> Report:
        """Gives the items that are there this table's forms and `target_bytes`, or with `inline` makes each that fits
        an ordinary item. It is safe beside any writer. Without `apply` it only plans."""
        goal = "inlined" if inline else "forms"
        return self._rewrite(goal, apply, resume_file, prices, read_rate, write_rate, segments)

    def adopt(
        self,
        *,
        apply: bool = False,
        resume_file: FilePath | None = None,
        read_rate: float | None = None,
        write_rate: float | None = None,
        segments: int = 1,
    ) -> Report:
        """Gives a restored or copied table objects of its own, in its `bucket`. Without `apply` it only plans."""
        return self._rewrite("adopted", apply, resume_file, None, read_rate, write_rate, segments)

    def verify(self, *, read_rate: float | None = None, segments: int = 1) -> Report:
        """Reads every value that is not inline, and checks its digest. Look at the report's "problems"."""
        report: Report = self._run(_native.store_verify, read_rate=read_rate, segments=segments)
        return report

    def export_file(self, path: FilePath, *, read_rate: float | None = None, segments: int = 1) -> int:
        """Writes every item, whole, to a new file. Returns how many."""
        return int(self._run(_native.store_export, path=os.fsencode(path), read_rate=read_rate, segments=segments))

    def import_files(self, *paths: FilePath, typed: bool = False, batch: bool = True) -> int:
        """Puts the items of what `tailrace item put` reads. Returns how many."""
        return int(self._run(_native.store_import, paths=list(map(os.fsencode, paths)), typed=typed, batch=batch))

    def audit(self, *, read_rate: float | None = None) -> Report:
        """The sizes of the items, what compression would save, and which items are damaged."""
        with self._store.calling("Scan") as store:
            return _report_of(result_of(_native.store_audit(store, {"read_rate": read_rate})))

    def collect_garbage(
        self,
        *,
        apply: bool = False,
        grace: int = 3600,
        ignore: Sequence[str] = (),
        deleted: bool = False,
        read_rate: float | None = None,
    ) -> Report:
        """Removes the parts that nothing needs, as `tailrace item gc` does. Without `apply` it only counts them."""
        options = {"apply": apply, "grace": grace, "ignore": ignore, "deleted": deleted, "read_rate": read_rate}
        with self._store.calling("Scan") as store:
            if grace < 0:
                raise InvalidArgumentError(f"grace cannot be {grace}", "give a number of seconds")
            return _report_of(result_of(_native.store_collect(store, options)))

    def _rewrite(
        self,
        goal: str,
        apply: bool,
        resume_file: FilePath | None,
        prices: Mapping[str, float] | None,
        read_rate: float | None,
        write_rate: float | None,
        segments: int,
    ) -> Report:
        report: Report = self._run(
            _native.store_rewrite,
            goal=goal,
            apply=apply,
            resume_file=os.fsencode(resume_file or ""),
            prices=dict(prices or {}),
            read_rate=read_rate,
            write_rate=write_rate,
            segments=segments,
        )
        return report

    def _run(self, start: Callable[..., _native.Job], **options: object) -> Any:
        with self._store.calling("Scan") as store:
            return _report_of(stopped_if_interrupted(start, store, options))


def _report_of(text: str) -> Report:
    # A key may be a number that no float holds.
    report: Report = json.loads(text, parse_float=Decimal)
    return report
