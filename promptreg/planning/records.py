"""Finding the record that a case is held against. A case keeps its identity when its checks or its files change."""

from typing import NamedTuple

from promptreg.core.case import Case
from promptreg.formats.baseline import Baseline, Record
from promptreg.planning.before import Snapshot
from promptreg.planning.plan import Baselines


class Recorded(NamedTuple):
    """As the fields of these names in a CasePlan."""

    record: Record | None
    baseline: Baseline | None
    comparable: bool = True
    changed: bool = False


class Records:
    """`earlier` are the prompt's cases at the base and, where those are not the blessed ones, as they were blessed."""

    def __init__(self, baselines: Baselines, now: Snapshot, earlier: list[Snapshot]) -> None:
        self._baselines = baselines
        self._now = now
        self._earlier = earlier
        self._source = source = baselines.base or baselines.usual
        self._by_fingerprint = {record.fingerprint: record for record in source.cases.values()} if source else {}

    def has(self, case: Case) -> bool:
        return case.fingerprint in self._by_fingerprint

    def of(self, case: Case, tree: Snapshot) -> Recorded:
        source = self._source
        own = self._baselines.own
        is_base = source is self._baselines.base
        olds = [old for snapshot in self._earlier if (old := snapshot.counterpart(case))] if tree is self._now else []
        record = (source and source.record_of(case)) or self._by_fingerprint.get(case.fingerprint)
        if record:
            changed = any(old.helpers != case.helpers for old in olds)
            return Recorded(record, source, is_base and self._has_todays_scorers(case, tree), changed)
        for old in olds:
            record = self._by_fingerprint.get(old.fingerprint)
            if record:
                changed = old.definition != case.definition
                return Recorded(record, source, is_base and changed, changed)
        if source and (record := source.cases.get(case.id)):
            return Recorded(record, source, is_base, changed=True)
        if own and (record := own.cases.get(case.id)):
            return Recorded(record, own, changed=record.fingerprint != case.fingerprint)
        return Recorded(None, source or own)

    def _has_todays_scorers(self, case: Case, tree: Snapshot) -> bool:
        scorers = case.needs - {"code"} if tree is not self._now else ()
        return all(
            tree.project.scorer_fingerprint(need) == self._now.project.scorer_fingerprint(need) for need in scorers
        )
