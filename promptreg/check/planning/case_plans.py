"""The plan of each case that is run: today's cases, and the base's versions of those that a change eases."""

import functools

from promptreg.baselines.staleness import staleness
from promptreg.check.planning.before import Snapshot, eased_cases
from promptreg.check.planning.blessed_cases import blessed_cases
from promptreg.check.planning.plan import Baselines, CasePlan
from promptreg.check.planning.records import Records
from promptreg.check.planning.unused_variables import require_an_input, require_fields
from promptreg.check.planning.workspace import Selection
from promptreg.core.case import BASE_SUFFIX, Case
from promptreg.core.copies import one_copy
from promptreg.core.errors import ProjectError
from promptreg.core.formats.run import Note
from promptreg.core.text import listing
from promptreg.targets.variant import AppVariant

_LACKS_A_VARIABLE = "The base's version of this case lacks a variable that the prompt now needs, and was not run."


class CasePlanner:
    """Plans the cases of one prompt. With `afresh`, their cached answers that may be outdated are asked anew."""

    def __init__(
        self,
        selection: Selection,
        baselines: Baselines,
        before: Snapshot | None,
        now: Snapshot,
        name_at_base: str,
        *,
        afresh: bool,
    ) -> None:
        self._selection = selection
        self._baselines = baselines
        self._before = before
        self._now = now
        self._name_at_base = name_at_base
        self._afresh = afresh

    @functools.cached_property
    def _earlier(self) -> list[Snapshot]:
        """The prompt's cases at the base, and before them the blessed ones if the base's baseline is stale."""
        before = self._before
        blessed = self._baselines.base
        if before is None:
            return []
        if blessed and not self._selection.against and staleness(blessed, before.project, before.subject, before.cases):
            return [*blessed_cases(before, blessed, self._name_at_base, self._baselines.model), before]
        return [before]

    @functools.cached_property
    def _records(self) -> Records:
        return Records(self._baselines, self._now, self._earlier)

    def todays_case(self, case_id: str, why: str) -> CasePlan:
        return self._plan(self._now.cases[case_id], self._now, why)

    def base_cases(self) -> tuple[list[CasePlan], list[Note]]:
        """Plan the base's versions of cases that the change eases, so that an edit cannot hide behind new tests."""
        cases = []
        notes = []
        seen = set()
        for earlier in self._earlier:
            for old, new in eased_cases(earlier, self._now):
                if old.id in seen or not self._records.has(old):
                    continue
                case_id = old.id + BASE_SUFFIX if new else old.id
                try:
                    cases.append(self._plan(old, earlier, "as at the base", case_id))
                except ProjectError:
                    notes.append(Note(level="review", kind="coverage", case=old.id, text=_LACKS_A_VARIABLE))
            seen |= {old.id for old in earlier.cases.values() if self._records.has(old)}
        lost = [key for key in self._passed_but_not_in_suite() if key not in seen]
        if lost:
            text = f"The prompt changed, and the blessed version of {listing(lost)} could not be found to be run."
            notes.append(Note(level="review", kind="coverage", text=text))
        return cases, notes

    def _passed_but_not_in_suite(self) -> list[str]:
        base = self._baselines.base
        if base is None or self._selection.against:
            return []
        today = {case.fingerprint for case in self._now.cases.values()}
        passed = {key: record for key, record in base.cases.items() if record.status == "passed"}
        return [key for key, record in passed.items() if record.fingerprint not in today]

    def _plan(self, case: Case, snapshot: Snapshot, why: str, case_id: str | None = None) -> CasePlan:
        """Plan a case of today or of an earlier snapshot. Either is run on today's variant."""
        variant = self._now.variant
        require_an_input(variant, case)
        require_fields(variant, case)
        if case.spec.tools and isinstance(variant, AppVariant):
            raise ProjectError(f'{case.path}:{case.line}: an app runs its own tools. Remove "tools".')
        variant.script(case)  # a case that cannot be rendered is an error before any call
        old = self._before.counterpart(case) if self._before else None
        tags = frozenset([*case.spec.tags, *(old.spec.tags if old else ())])  # a change cannot untag its way out
        recorded = self._records.of(case, snapshot)
        return CasePlan(
            id=case_id or case.id,
            case=case,
            project=snapshot.project,
            variant=variant,
            samples=snapshot.project.samples(snapshot.subject, case),
            gate=one_copy(snapshot.project.gate(snapshot.subject, case)),
            why=why,
            record=recorded.record,
            baseline=recorded.baseline,
            comparable=recorded.comparable,
            case_differs=recorded.case_differs,
            afresh=self._afresh,
            base_id=old.id if old and snapshot is self._now else None,
            from_base=snapshot is not self._now,
            tags=one_copy(tags),
        )
