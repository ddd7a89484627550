"""The one migration of cases: a case that was blessed as an earlier release read it keeps that reading.

The first release took three things literally. A column such as `ideal` was a variable, a chat as `input` was a plain
value, and the cell `steps: 3` was an expected answer. The first two took the quotes in `contains-all: "a", "b"` for
part of the items, several right answers for one, and the cell `language: en` for an expected answer. The second knew
fewer names of columns, took `answer` for the reference even beside `ground_truth`, and knew fewer forms of chat.
Today's reading sends or checks something else, so it would make such a case stale. Blessing again keeps the old
fingerprint, so a baseline of any format may hold one.
"""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from promptreg.core.case import Case
from promptreg.core.documents import Map
from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import Baseline, parse
from promptreg.core.text import conflict_sides, decode
from promptreg.git.trees import Tree
from promptreg.project.casechecks import SharedCheck
from promptreg.project.cases import make_case
from promptreg.project.casevalues import CaseProject, RightAnswers
from promptreg.project.datasets import PromptInputs, changed_case, with_columns_as, with_history
from promptreg.project.rows import MEASURES, CellCheck, QuotedItems
from promptreg.project.tables import TABLES, column_key

_SECOND_RELEASES_COLUMNS = {
    **dict.fromkeys(("question", "query", "messages"), "input"),
    **dict.fromkeys(("expected_output", "expected_answer", "ideal", "ground_truth", "answer"), "reference"),
}
_CHECKS_SINCE_THE_SECOND_RELEASE = ("any-of", "as-good", "language", "line-count", "one-of")


class _BlessedCases(NamedTuple):
    ids: set[str]
    fingerprints: set[str]


class EarlierReading:
    """The migration for the case file at `path`.

    `baselines` are the paths in the tree of those that may hold its cases. They are read only if the file has a case
    whose reading has changed. `shared` has the prompt's `all_cases`, which may be newer than the baselines.
    """

    def __init__(
        self,
        project: CaseProject,
        path: str,
        inputs: PromptInputs,
        tree: Tree,
        baselines: Sequence[str],
        shared: Sequence[SharedCheck],
    ) -> None:
        self._inputs = inputs
        self._project = project
        self._path = path
        self._tree = tree
        self._baselines = baselines
        self._shared = shared

    def migrate(self, written: Any, meant: Any) -> Any:
        """The mapping to make a case from: `meant`, today's reading of `written`, unless the old one is blessed."""
        for old_reading in self._old_readings(written, meant):
            if any(map(self._is_blessed, self._cases_of(old_reading))):
                return old_reading
        if meant is not written:
            for case in self._cases_of(written):
                if self._is_blessed(case) or self._keeps_its_id(case):
                    return written
        return meant

    def _is_blessed(self, case: Case) -> bool:
        return case.fingerprint in self._blessed.fingerprints

    def _old_readings(self, written: Any, meant: Any) -> Iterator[Map]:
        """Yield the ways, other than as it is written, in which a release may have read a case unlike today."""
        if not isinstance(written, Map):
            return
        if isinstance(written.get("reference"), RightAnswers):
            as_one = changed_case(written, {"reference": list(written["reference"])})
            yield as_one
            yield with_history(as_one, self._inputs, self._path)
        if not self._path.lower().endswith(TABLES):
            return
        names = {column: _SECOND_RELEASES_COLUMNS.get(column_key(column)) for column in written["vars"]}
        meanings = {column: name for column, name in names.items() if name}
        renamed = with_columns_as(written, meanings, self._inputs, self._project.config)
        split = with_history(renamed, self._inputs, self._path)
        second = [renamed] if split is renamed else [split, renamed]
        if any(map(_was_read_otherwise, written["assert"])):
            first = _with_checks(written, _with_measure_as_answer)
            yield from (_with_checks(row, _as_both_releases_read) for row in (first, *second))
        yield from (row for row in second if row != meant and row is not written)

    def _keeps_its_id(self, case: Case) -> bool:
        """Whether the id that was made from its inputs is blessed. Editing only its checks must not rename it."""
        return not case.spec.id and case.id in self._blessed.ids

    def _cases_of(self, old_reading: Any) -> Iterator[Case]:
        """The case in its old reading, without and with `all_cases`, unless it cannot have been blessed so."""
        if self._blessed.ids:
            with contextlib.suppress(ProjectError):
                yield make_case(old_reading, self._project, self._path)
                if self._shared:
                    yield make_case(old_reading, self._project, self._path, self._shared)

    @functools.cached_property
    def _blessed(self) -> _BlessedCases:
        blessed = _BlessedCases(ids=set(), fingerprints=set())
        for path in self._baselines:
            for baseline in _baselines_in(self._tree.read(path) or b"", path):
                blessed.ids.update(baseline.cases)
                blessed.fingerprints.update(record.fingerprint for record in baseline.cases.values())
        return blessed


def _baselines_in(content: bytes, path: str) -> list[Baseline]:
    """The baseline in a file or, where a merge left a conflict for `bless` to settle, each side's.

    One that cannot be read is left out here, and reported when its own prompt is checked.
    """
    baselines = []
    with contextlib.suppress(ProjectError):
        for side in conflict_sides(decode(content, path)):
            with contextlib.suppress(ProjectError):
                baselines.append(parse(side.encode(), path))
    return baselines


def _was_read_otherwise(check: dict[str, Any]) -> bool:
    return check["type"] in MEASURES or _was_an_answer(check) or _had_quotes_in_items(check)


def _was_an_answer(check: dict[str, Any]) -> bool:
    return isinstance(check, CellCheck) and check["type"].removeprefix("not-") in _CHECKS_SINCE_THE_SECOND_RELEASE


def _had_quotes_in_items(check: dict[str, Any]) -> bool:
    """True for a list whose quotes were part of its items. Under `not-` that let bad answers pass, and is not kept."""
    return isinstance(check.get("value"), QuotedItems) and not check["type"].startswith("not-")


def _with_checks(row: Map, changed: Callable[[dict[str, Any]], dict[str, Any]]) -> Map:
    copied = copy.copy(row)
    copied["assert"] = list(map(changed, row["assert"]))
    return copied


def _with_measure_as_answer(check: dict[str, Any]) -> dict[str, Any]:
    return _as_answer(check) if check["type"] in MEASURES else check


def _as_answer(check: dict[str, Any]) -> dict[str, Any]:
    assert isinstance(check, CellCheck)
    return {"type": "equals", "value": check.written}


def _as_both_releases_read(check: dict[str, Any]) -> dict[str, Any]:
    if _was_an_answer(check):
        return _as_answer(check)
    return check | {"value": check["value"].written} if _had_quotes_in_items(check) else check
