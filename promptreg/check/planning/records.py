"""Finding the record that a case is held against. A case keeps its identity when its checks or its files change."""

from typing import NamedTuple

from promptreg.check.planning.before import Snapshot
from promptreg.check.planning.plan import Baselines
from promptreg.core.case import Case
from promptreg.core.formats.baseline import Baseline, Record


class Recorded(NamedTuple):
    """The record that a case is held against, and the baseline that it is from.

    It is not `comparable` when another judge, embedding model or model made it. With `case_differs`, it is a record of
    the case as it once was.
    """

    record: Record | None
    baseline: Baseline | None
    comparable: bool = True
    case_differs: bool = False


class Records:
    """The records in one prompt's baselines, looked up by case.

    `earlier` are the prompt's cases at the base and, where those are not the blessed ones, as they were blessed.
    """

    def __init__(self, baselines: Baselines, now: Snapshot, earlier: list[Snapshot]) -> None:
        self._baselines = baselines
        self._now = now
        self._earlier = earlier
        self._blessed = baselines.base or baselines.usual
        records = self._blessed.cases.values() if self._blessed else ()
        self._by_fingerprint = {record.fingerprint: record for record in records}

    def has(self, case: Case) -> bool:
        """Whether the case was blessed exactly as it is."""
        return case.fingerprint in self._by_fingerprint

    def of(self, case: Case, snapshot: Snapshot) -> Recorded:
        """The best record for a snapshot's case: of the very case, of an earlier version, or under the same id."""
        blessed = self._blessed
        is_base = blessed is self._baselines.base
        earlier_versions = self._earlier_versions(case) if snapshot is self._now else []
        record = self._exact_record(case)
        if record:
            comparable = is_base and self._has_todays_scorers(case, snapshot)
            case_differs = any(old.helpers != case.helpers for old in earlier_versions)
            return Recorded(record, blessed, comparable=comparable, case_differs=case_differs)
        for old in earlier_versions:
            record = self._by_fingerprint.get(old.fingerprint)
            if record:
                case_differs = old.definition != case.definition
                return Recorded(record, blessed, comparable=is_base and case_differs, case_differs=case_differs)
        if blessed and case.id in blessed.cases:
            return Recorded(blessed.cases[case.id], blessed, comparable=is_base, case_differs=True)
        own = self._baselines.own
        if own and case.id in own.cases:
            record = own.cases[case.id]
            return Recorded(record, own, case_differs=record.fingerprint != case.fingerprint)
        return Recorded(None, blessed or own)

    def _exact_record(self, case: Case) -> Record | None:
        """The record of the case as it is, under its own id or else under another."""
        if not self._blessed:
            return None
        return self._blessed.record_of(case) or self._by_fingerprint.get(case.fingerprint)

    def _earlier_versions(self, case: Case) -> list[Case]:
        counterparts = [snapshot.counterpart(case) for snapshot in self._earlier]
        return [old for old in counterparts if old]

    def _has_todays_scorers(self, case: Case, snapshot: Snapshot) -> bool:
        """Whether the snapshot has the same judge and other scoring models as the head, where the case needs them."""
        if snapshot is self._now:
            return True
        head = self._now.project
        scorers = case.needs - {"code"}
        return all(snapshot.project.scorer_fingerprint(need) == head.scorer_fingerprint(need) for need in scorers)
