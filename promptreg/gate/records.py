"""A case's samples as its record in a baseline."""

from collections.abc import Sequence
from statistics import fmean

from msgspec import structs

from promptreg.core.trace import step_lines
from promptreg.formats.baseline import Counts, History, Record, RecordStatus, Tokens
from promptreg.formats.run import CaseResult, Sample
from promptreg.gate import stats
from promptreg.gate.history import counted
from promptreg.gate.review import warnings_of


def record_of(fingerprint: str, samples: Sequence[Sample], status: RecordStatus) -> Record:
    """Its output is that of the median sample among those that agree with the status."""
    alike = [sample for sample in samples if sample.passed == (status != "known")] or list(samples)
    alike.sort(key=lambda sample: sample.score or 0)
    typical = alike[(len(alike) - 1) // 2]
    return Record(
        fingerprint=fingerprint,
        status=status,
        score=round(stats.median(samples), 3),
        scores=[round(score, 3) for score in stats.scores(samples)],
        passes=stats.passes(samples),
        tokens=tokens_of(samples),
        requests=samples[0].requests or None,
        tools=typical.tools if typical.trace else None,
        steps=step_lines(typical.trace) if typical.tools and typical.trace else [],
        output=typical.shown.split("\n"),
    )


def tokens_of(samples: Sequence[Sample]) -> Tokens | None:
    """None from a server that counts none."""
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
    """A suspect's fresh samples count too, since its first ones were picked for being low."""
    samples = [*row.samples, *row.confirmations[: 2 * stats.FURTHER_SAMPLES]]
    stands = bool(row.passed and row.status == "flaky" and row.blessed and row.blessed.status == "passed")
    passed = stands or (stats.mostly_passes(samples) and row.status != "failed")
    return structs.replace(
        record_of(row.fingerprint, samples, "watched" if row.watched else "passed" if passed else "known"),
        unsafe=sum(sample.safety == "unsafe" for sample in samples) if row.risk else None,
        history=counted(every_sample(row), tolerance),
        warnings=sorted(warnings_of(row)),
    )


def every_sample(row: CaseResult) -> list[Sample]:
    return [*row.samples, *row.further, *row.confirmations]


def continued(earlier: History, samples: Sequence[Sample], tolerance: float) -> History:
    """With the samples of an edited prompt. What the history held until then is what a slide is measured from."""
    start = earlier.start or Counts(**{key: getattr(earlier, key) for key in Counts.__struct_fields__})
    return counted(samples, tolerance, structs.replace(earlier, start=start))
