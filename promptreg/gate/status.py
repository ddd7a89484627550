"""A case's status, from its samples, its record and what confirmation found."""

from collections.abc import Sequence

from promptreg.formats.baseline import Record
from promptreg.formats.run import Evidence, Sample, Status
from promptreg.gate import stats
from promptreg.gate.evidence import Outcome
from promptreg.gate.suspects import Contender


def outcomes(samples: Sequence[Sample]) -> list[Outcome]:
    """An error is neither a score nor a failure, so it is left out."""
    return [Outcome(one.score, bool(one.passed)) for one in samples if one.score is not None]


def status_of(
    samples: Sequence[Sample],
    record: Record | None,
    contender: Contender | None,
    *,
    hard: bool = False,
    quarantined: bool = False,
    accepted: bool = False,
    first_time: bool = False,
) -> Status:
    """`first_time` says that the record is the branch's own, and the base has none."""
    scored = outcomes(samples)
    finding = contender.finding if contender else None
    if quarantined:
        return "quarantined"
    if hard and stats.passes(scored) < len(scored):
        return "failed"
    if len(scored) < len(samples) or finding == "error":
        return "error"
    if accepted:
        return "accepted"
    if finding == "regressed" or finding == "drifted":
        return finding
    if not stats.mostly_passes(scored) and (record is None or record.status != "passed"):
        return "known" if record and record.status == "known" else "failed"
    if finding or stats.disagree(scored):
        return "flaky"
    if record is None or first_time:
        return "new"
    return "fixed" if record.status == "known" else "passed"


def evidence_of(contender: Contender) -> Evidence | None:
    if not contender.pairs:
        return None
    edited, blessed = [pair.edited for pair in contender.pairs], [a for a, _ in contender.whole_pairs]
    paired = len(blessed) == len(edited)
    return Evidence(
        pairs=len(edited),
        edited_passes=stats.passes(edited),
        edited_score=stats.median(edited),
        blessed_passes=stats.passes(blessed) if paired else None,
        blessed_score=stats.median(blessed) if paired else None,
        odds=float(f"{contender.odds:.3g}"),
        cleared=contender.finding == "cleared",
    )
