"""A case's status, from its samples, its record and what confirmation found."""

from collections.abc import Sequence

from promptreg.core.formats.baseline import Record
from promptreg.core.formats.run import Evidence, Sample, Status
from promptreg.gate import stats
from promptreg.gate.confirm import Decision


def status_of(
    samples: Sequence[Sample],
    record: Record | None,
    decision: Decision | None,
    *,
    hard: bool = False,
    quarantined: bool = False,
    accepted: bool = False,
    first_time: bool = False,
    case_differs: bool = False,
) -> Status:
    """Return a case's status. The first rule that fits decides.

    `first_time` says that the record is the branch's own, and the base has none. `case_differs` says that the case
    was edited since its record, so that a fall of both sides is the case's doing, and not the model's.
    """
    outcome = decision.outcome if decision else None
    blessed_as = record.status if record else None
    if quarantined:
        return "quarantined"
    if hard and any(sample.passed is False for sample in samples):
        return "failed"
    if stats.first_error(samples) or outcome == "error":
        return "error"
    if accepted:
        return "accepted"
    if outcome == "regressed":
        return "regressed"
    if outcome == "drifted":
        return "failed" if case_differs else "drifted"
    if outcome == "untested":
        return "suspect"
    if not stats.mostly_passes(samples) and blessed_as != "passed":
        return "known" if blessed_as == "known" else "failed"
    if outcome == "cleared" or stats.passes(samples) < len(samples):
        return "flaky"
    if record is None or first_time or case_differs:
        return "new"
    return "fixed" if blessed_as == "known" else "passed"


def evidence_of(decision: Decision) -> Evidence | None:
    """Return what a report shows of a suspect's pairs, or None if it got none."""
    pairs = decision.finding.drawn
    if not pairs:
        return None
    edited = [pair.edited for pair in pairs]
    blessed = [pair.blessed for pair in pairs if pair.blessed]
    paired = len(blessed) == len(edited)
    return Evidence(
        pairs=len(edited),
        edited_passes=stats.passes(edited),
        edited_score=stats.median(edited),
        blessed_passes=stats.passes(blessed) if paired else None,
        blessed_score=stats.median(blessed) if paired else None,
        odds=float(f"{decision.finding.odds:.3g}"),
        cleared=decision.outcome == "cleared",
    )
