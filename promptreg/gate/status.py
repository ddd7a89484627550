"""A case's status, from its samples, its record and what confirmation found."""

from collections.abc import Sequence

from promptreg.formats.baseline import Record
from promptreg.formats.run import Evidence, Sample, Status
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
    changed: bool = False,
) -> Status:
    """`first_time` says that the record is the branch's own, and the base has none.

    With `changed` it is of the case as it once was, so that a fall of both sides is the case's doing, not the model's.
    """
    outcome = decision.outcome if decision else None
    if quarantined:
        return "quarantined"
    if hard and any(sample.passed is False for sample in samples):
        return "failed"
    if stats.first_error(samples) or outcome == "error":
        return "error"
    if accepted:
        return "accepted"
    if outcome == "regressed" or outcome == "drifted":
        return "failed" if changed and outcome == "drifted" else outcome
    if outcome == "untested":
        return "suspect"
    if not stats.mostly_passes(samples) and (record is None or record.status != "passed"):
        return "known" if record and record.status == "known" else "failed"
    if outcome or stats.passes(samples) < len(samples):
        return "flaky"
    if record is None or first_time or changed:
        return "new"
    return "fixed" if record.status == "known" else "passed"


def evidence_of(decision: Decision) -> Evidence | None:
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
