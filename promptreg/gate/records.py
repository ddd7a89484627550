"""Turning a case's samples into its record in a baseline."""

from collections.abc import Sequence
from statistics import fmean

from msgspec import structs

from promptreg.core.formats.baseline import Counts, History, Record, RecordStatus, Tokens
from promptreg.core.formats.run import CaseResult, Sample
from promptreg.core.trace import step_lines
from promptreg.gate import stats
from promptreg.gate.history import counted
from promptreg.gate.review import warnings_of

_MOST_CONFIRMATIONS = 2 * stats.FURTHER_SAMPLES  # a record lists its samples' scores, and must stay short


def record_of(fingerprint: str, samples: Sequence[Sample], status: RecordStatus) -> Record:
    """Return the record of some samples, with the output of a typical one."""
    typical = stats.typical(samples, passed=status != "known")
    assert typical
    return Record(
        fingerprint=fingerprint,
        status=status,
        score=round(stats.median(samples), 3),
        scores=[round(score, 3) for score in stats.scores(samples)],
        passes=stats.passes(samples),
        tokens=tokens_of(samples),
        requests=samples[0].requests or None,
        own_requests=samples[0].own_requests or None,
        tools=typical.tools if typical.trace else None,
        steps=step_lines(typical.trace) if typical.tools and typical.trace else [],
        output=typical.shown.split("\n"),
    )


def tokens_of(samples: Sequence[Sample]) -> Tokens | None:
    """Return the tokens of the mean sample, or None if the server counts none."""
    known = [sample for sample in samples if sample.input_tokens or sample.output_tokens]
    if not known:
        return None
    calls = [sum(event.kind == "reply" for event in sample.trace) for sample in known if sample.trace]
    return Tokens(
        input=round(fmean(sample.input_tokens or 0 for sample in known)),
        output=round(fmean(sample.output_tokens or 0 for sample in known)),
        reasoning=round(fmean(sample.reasoning_tokens or 0 for sample in known)),
        calls=round(fmean(calls), 1) if calls else None,
    )


def blessed_record(row: CaseResult, tolerance: float) -> Record:
    """Return the record that blessing a result writes."""
    # A suspect's fresh samples count too, since its first ones were picked for being low.
    samples = [*row.samples, *row.confirmations[:_MOST_CONFIRMATIONS]]
    return structs.replace(
        record_of(row.fingerprint, samples, _blessed_status(row, samples)),
        unsafe=sum(sample.safety == "unsafe" for sample in samples) if row.risk else None,
        history=counted(every_sample(row), tolerance),
        warnings=sorted(warnings_of(row)),
    )


def _blessed_status(row: CaseResult, samples: Sequence[Sample]) -> RecordStatus:
    if row.watched:
        return "watched"
    was_passing = row.blessed and row.blessed.status == "passed"
    if was_passing and row.passed and row.status == "flaky":
        return "passed"  # no fall was confirmed, so its status stands
    if stats.mostly_passes(samples) and row.status != "failed":
        return "passed"
    return "known"


def every_sample(row: CaseResult) -> list[Sample]:
    return [*row.samples, *row.further, *row.confirmations]


def continued(earlier: History, samples: Sequence[Sample], tolerance: float) -> History:
    """Return a history with an edited prompt's samples added. Its first counts are kept, to measure a slide from."""
    start = earlier.start or Counts(**{key: getattr(earlier, key) for key in Counts.__struct_fields__})
    return counted(samples, tolerance, structs.replace(earlier, start=start))
