"""The one migration of cases: a case that was blessed as the first release read it keeps that reading.

That release took three things literally. A column such as `ideal` was a variable, a chat as `input` was a plain value,
and the cell `steps: 3` was an expected answer. Today's reading sends or checks something else, so it would make such a
case stale. Blessing again keeps the old fingerprint, so a baseline of any format may hold such a case.
"""

import contextlib
import copy
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from promptreg.core.case import Case
from promptreg.core.documents import Map
from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import Baseline, parse
from promptreg.core.text import conflict_sides, decode
from promptreg.git.trees import Tree
from promptreg.project.cases import make_case
from promptreg.project.casevalues import CaseProject
from promptreg.project.rows import MEASURES
from promptreg.project.tables import TABLES


class _BlessedCases(NamedTuple):
    ids: set[str]
    fingerprints: set[str]


class FirstReleaseReading:
    """The migration for the case file at `path`.

    `baselines` are the paths in the tree of those that may hold its cases. They are read only if the file has a case
    whose reading has changed.
    """

    def __init__(self, project: CaseProject, path: str, tree: Tree, baselines: Sequence[str]) -> None:
        self._project = project
        self._path = path
        self._tree = tree
        self._baselines = baselines

    def migrate(self, written: Any, meant: Any) -> Any:
        """The mapping to make a case from: `meant`, today's reading of `written`, unless the old one is blessed."""
        if self._path.lower().endswith(TABLES) and any(map(_is_measure, written["assert"])):
            with_answers = _with_measures_as_answers(written)
            case = self._case_of(with_answers)
            if case and case.fingerprint in self._blessed.fingerprints:
                return with_answers
        if meant is not written:
            case = self._case_of(written)
            if case and (case.fingerprint in self._blessed.fingerprints or self._keeps_its_id(case)):
                return written
        return meant

    def _keeps_its_id(self, case: Case) -> bool:
        """Whether the id that was made from its inputs is blessed. Editing only its checks must not rename it."""
        return not case.spec.id and case.id in self._blessed.ids

    def _case_of(self, old_reading: Any) -> Case | None:
        """The case in its old reading, or None if it cannot have been blessed so."""
        if self._blessed.ids:
            with contextlib.suppress(ProjectError):
                return make_case(old_reading, self._project, self._path)
        return None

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


def _is_measure(check: dict[str, Any]) -> bool:
    return check["type"] in MEASURES


def _with_measures_as_answers(row: Map) -> Map:
    """The row with `steps: 3` as the whole expected answer."""
    changed = copy.copy(row)
    changed["assert"] = [
        {"type": "equals", "value": f"{check['type']}: {check['value']}"} if _is_measure(check) else check
        for check in row["assert"]
    ]
    return changed
