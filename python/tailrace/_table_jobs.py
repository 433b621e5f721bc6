"""What `tailrace item` does to a whole table, as methods of Table."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from tailrace import _native
from tailrace._channel import Channel
from tailrace._store import Store, stopped_if_interrupted
from tailrace.errors import InvalidArgumentError

FilePath = str | os.PathLike[str]
Progress = Callable[[int], object] | None
Report = dict[str, Any]


class TableJobs:
    """A report is the command's JSON, with `Decimal` for fractions. Rates are units a second. `progress` is called now
    and then, on the caller's thread, with the number of items so far. A job that is interrupted stops."""

    _store: Store

    def rewrite(
        self,
        *,
        apply: bool = False,
        inline: bool = False,
        writers_are_local: bool = False,
        resume_file: FilePath | None = None,
        prices: Mapping[str, float] | None = None,
        read_rate: float | None = None,
        write_rate: float | None = None,
        segments: int = 1,
        progress: Progress = None,
    ) -> Report:
        """Gives the items that are there this table's forms and `target_bytes`, or with `inline` makes each that fits
        an ordinary item. It is safe beside any writer in this region. Without `apply` it only plans."""
        goal = {"goal": "inlined" if inline else "forms", "apply": apply, "writers_are_local": writers_are_local}
        pace = {"read_rate": read_rate, "write_rate": write_rate, "segments": segments}
        return self._rewrite({**goal, **pace, "prices": dict(prices or {})}, resume_file, progress)

    def adopt(
        self,
        *,
        apply: bool = False,
        writers_are_local: bool = False,
        resume_file: FilePath | None = None,
        read_rate: float | None = None,
        write_rate: float | None = None,
        segments: int = 1,
        progress: Progress = None,
    ) -> Report:
        """Gives a restored or copied table objects of its own, in its `bucket`. Without `apply` it only plans."""
        goal = {"goal": "adopted", "apply": apply, "writers_are_local": writers_are_local, "prices": {}}
        pace = {"read_rate": read_rate, "write_rate": write_rate, "segments": segments}
        return self._rewrite({**goal, **pace}, resume_file, progress)

    def verify(self, *, read_rate: float | None = None, segments: int = 1, progress: Progress = None) -> Report:
        """Reads every value that is not inline, and checks its digest. Look at the report's "problems"."""
        return _report_of(self._run(_native.store_verify, {"read_rate": read_rate, "segments": segments}, progress))

    def export_file(
        self, path: FilePath, *, read_rate: float | None = None, segments: int = 1, progress: Progress = None
    ) -> int:
        """Writes every item, whole, to a new file. Returns how many."""
        options = {"path": os.fsencode(path), "read_rate": read_rate, "segments": segments}
        return int(self._run(_native.store_export, options, progress))

    def import_files(self, *paths: FilePath, typed: bool = False, batch: bool = True, progress: Progress = None) -> int:
        """Puts the items of what `tailrace item put` reads. Returns how many."""
        options = {"paths": list(map(os.fsencode, paths)), "typed": typed, "batch": batch}
        return int(self._run(_native.store_import, options, progress))

    def audit(self, *, read_rate: float | None = None, progress: Progress = None) -> Report:
        """The sizes of the items, what compression would save, and which items are damaged."""
        return _report_of(self._run(_native.store_audit, {"read_rate": read_rate}, progress))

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
        if not 0 <= grace < 2**32:
            raise InvalidArgumentError(f"grace cannot be {grace}", "give a number of seconds")
        options = {"apply": apply, "grace": grace, "ignore": ignore, "deleted": deleted, "read_rate": read_rate}
        return _report_of(self._run(_native.store_collect, options, None))

    def _rewrite(self, options: Mapping[str, object], resume_file: FilePath | None, progress: Progress) -> Report:
        with_file = {**options, "resume_file": os.fsencode(resume_file or "")}
        return _report_of(self._run(_native.store_rewrite, with_file, progress))

    def _run(self, start: Callable[..., _native.Job], options: Mapping[str, object], progress: Progress) -> str:
        counts = Channel()

        def wait(job: _native.Job) -> Any:
            outcomes = Channel(job)
            while True:
                outcome = outcomes.take()
                while (count := counts.take()) is not None:
                    if progress:
                        progress(count)
                if outcome is not None:
                    return outcome
                outcomes.wait(None, counts)

        with self._store.calling("Scan") as store:
            return str(stopped_if_interrupted(start, store, {**options, "progress": counts.handle}, wait=wait))


def _report_of(text: str) -> Report:
    # A key may be a number that no float holds.
    report: Report = json.loads(text, parse_float=Decimal)
    return report
