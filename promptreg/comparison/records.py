"""A case's samples as its record in a baseline."""

from collections.abc import Sequence

from msgspec import structs

from promptreg.formats.baseline import Record, RecordStatus
from promptreg.formats.run import CaseResult, Sample
from promptreg.gate import stats
from promptreg.gate.review import warnings_of
from promptreg.gate.status import outcomes
from promptreg.sampling.scoring import shown_output


def record_of(fingerprint: str, samples: Sequence[Sample], status: RecordStatus) -> Record:
    """Its output is that of the median sample among those that agree with the status."""
    scored = outcomes(samples)
    alike = [one for one in samples if one.passed == (status != "known")] or list(samples)
    alike.sort(key=lambda one: one.score or 0)
    return Record(
        fingerprint=fingerprint,
        status=status,
        score=round(stats.median(scored), 3),
        scores=[round(one.score, 3) for one in scored],
        passes=stats.passes(scored),
        output=shown_output(alike[(len(alike) - 1) // 2]).split("\n"),
    )


def blessed_record(row: CaseResult) -> Record:
    """A suspect's fresh samples count too, since its first ones were picked for being low."""
    samples = [one for one in (*row.samples, *row.confirmations[: 2 * stats.FURTHER_SAMPLES]) if one.score is not None]
    stands = bool(row.passed and row.status == "flaky" and row.blessed and row.blessed.status == "passed")
    passed = stands or (stats.mostly_passes(outcomes(samples)) and row.status != "failed")
    record = record_of(row.fingerprint, samples, "watched" if row.watched else "passed" if passed else "known")
    return structs.replace(record, warnings=sorted(warnings_of(row)))
