"""The cases of a prompt that were added, edited or removed."""

from promptreg.baselines.staleness import stale_cases
from promptreg.check.planning.before import Snapshot
from promptreg.check.planning.plan import Baselines
from promptreg.core.case import Case
from promptreg.core.formats.baseline import Baseline, Record


def changed_cases(before: Snapshot | None, now: Snapshot, baselines: Baselines, *, with_stale: bool) -> dict[str, str]:
    """Return the cases to run although the prompt is as it was, each with the reason."""
    own = baselines.own
    stale = stale_cases(own, now.cases) if own and with_stale else set()
    chosen = {}
    for key, case in now.cases.items():
        if before and key not in before.cases:
            chosen[key] = "new"
        elif before and before is not now and _gist(before, before.cases[key]) != _gist(now, case):
            chosen[key] = "changed"
        elif key in stale:
            chosen[key] = "not blessed"
        elif before and _record(baselines.base, key) != _record(own, key):
            chosen[key] = "its record changed"
    return chosen


def removed_cases(
    before: Snapshot | None, now: Snapshot, blessed: Baseline | None, *, with_blessed: bool
) -> dict[str, Record | None]:
    """Return the cases that are gone, each with its record. A case under a new id is not gone.

    `with_blessed` also counts those that only the baseline still has.
    """
    suite = now.cases
    earlier: dict[str, str] = {}
    if blessed and with_blessed:
        earlier |= {key: record.fingerprint for key, record in blessed.cases.items()}
    kept = {case.fingerprint for case in suite.values()}
    if before:
        earlier |= {key: case.fingerprint for key, case in before.cases.items()}
        kept |= {old.fingerprint for old in map(before.counterpart, suite.values()) if old}
    return {key: _record(blessed, key) for key in earlier if key not in suite and earlier[key] not in kept}


def _gist(snapshot: Snapshot, case: Case) -> object:
    """Return all that decides how a case is run and judged in a snapshot."""
    return case.fingerprint, case.helpers, snapshot.strictness(case)


def _record(baseline: Baseline | None, case_id: str) -> Record | None:
    return baseline.cases.get(case_id) if baseline else None
