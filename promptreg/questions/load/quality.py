"""Whether answers got worse under load: than at the lowest level, than earlier in a level, or than when blessed."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from promptreg.core.formats.baseline import Record
from promptreg.core.formats.run import Note, Sample
from promptreg.core.schema import Bounds
from promptreg.core.text import count, listing
from promptreg.gate import stats
from promptreg.gate.evidence import sign, sign_odds
from promptreg.questions.load.figures import Attempt, scored_samples

_NOTABLE_FALL = 0.05 - stats.ROUNDING  # of the share that passes; a smaller fall is reported only once it is sure
_REVIEW_ODDS = 3.0  # three pairs lost and none won reach this


def quality_notes(levels: dict[int, list[Attempt]], bounds: Bounds) -> Iterator[Note]:
    """A note wherever the answers got worse. It blocks if chance is ruled out, and else asks for a review.

    `levels` has the attempts by concurrency. Each level is held against the lowest, and each level's second half
    against its first.
    """
    lowest = min(levels)
    comparisons = {}
    for concurrency, attempts in levels.items():
        if concurrency != lowest:
            comparisons[f"at concurrency {concurrency} than at {lowest}"] = levels[lowest], attempts
    for concurrency, attempts in levels.items():
        half = len(attempts) // 2
        comparisons[f"late than early at concurrency {concurrency}"] = attempts[:half], attempts[half:]
    odds_needed = len(comparisons) / bounds.false_alarm  # the comparisons share one rate of false alarms
    for words, (before, after) in comparisons.items():
        pairs = list(_same_case_pairs(before, after))
        signs = [sign(old, new, bounds.tolerance / 4) for old, new in pairs]
        odds = sign_odds(signs)
        if odds >= odds_needed:
            tally = f"of {len(signs)} pairs on the same case, {signs.count(1)} were worse and {signs.count(-1)} better"
            yield Note(level="block", kind="quality", text=f"Answers are worse {words}: {tally}.")
        elif pairs:
            is_between_levels = before is levels[lowest]
            yield from _unconfirmed_fall(words, pairs, odds, is_between_levels=is_between_levels)


def _unconfirmed_fall(
    words: str, pairs: Sequence[tuple[Sample, Sample]], odds: float, *, is_between_levels: bool
) -> Iterator[Note]:
    """A note on a notable fall that is unlikely to be chance, or that the table shows as one from 100%."""
    before = stats.passes([old for old, _ in pairs]) / len(pairs)
    after = stats.passes([new for _, new in pairs]) / len(pairs)
    is_from_all = is_between_levels and before == 1
    if before - after >= _NOTABLE_FALL and (odds >= _REVIEW_ODDS or is_from_all):
        text = (
            f"Fewer answers pass {words}: {after:.0%} against {before:.0%}, in {count(len(pairs), 'pair')}. "
            "That may yet be chance; more `--requests` would tell."
        )
        yield Note(level="review", kind="quality", text=text)


def _same_case_pairs(before: Sequence[Attempt], after: Sequence[Attempt]) -> Iterator[tuple[Sample, Sample]]:
    """Pairs of samples of one case, one from each side. No sample is in two pairs."""
    unpaired: dict[str, list[Sample]] = {}
    for plan, sample in scored_samples(before):
        unpaired.setdefault(plan.id, []).append(sample)
    for plan, sample in scored_samples(after):
        if unpaired.get(plan.id):
            yield unpaired[plan.id].pop(), sample


def baseline_notes(levels: dict[int, list[Attempt]]) -> Iterator[Note]:
    """A note on the cases that passed when blessed and never here or, without any, on a fall of all cases together.

    Answers that are equally bad at every level show no effect of load, but are no reason for a green.
    """
    results_by_case: dict[str, list[bool]] = {}
    for attempts in levels.values():
        for plan, sample in scored_samples(attempts):
            if plan.record and plan.record.status == "passed":
                results_by_case.setdefault(plan.id, []).append(bool(sample.passed))
    failing = [case for case, results in results_by_case.items() if len(results) > 1 and not any(results)]
    if failing:
        text = f"{count(len(failing), 'case')} that passed when blessed never passed here: {listing(failing)}."
        yield Note(level="review", kind="quality", text=text)
    else:
        yield from _fall_since_blessed(min(levels), levels[min(levels)])


def _fall_since_blessed(concurrency: int, attempts: Sequence[Attempt]) -> Iterator[Note]:
    """A note if the blessed cases pass notably less often than their records say, by more than this run's chance."""
    blessed = [(plan.record, sample) for plan, sample in scored_samples(attempts) if plan.record]
    if not blessed:
        return
    before = fmean(_recorded_rate(record) for record, _ in blessed)
    passes = stats.passes([sample for _, sample in blessed])
    after = passes / len(blessed)
    _, at_most = stats.wilson(passes, len(blessed))
    if before - after >= _NOTABLE_FALL and at_most < before:
        text = f"Fewer answers pass at concurrency {concurrency} than when blessed: {after:.0%} against {before:.0%}."
        yield Note(level="review", kind="quality", text=text)


def _recorded_rate(record: Record) -> float:
    if record.history:
        return record.history.passes / record.history.samples
    return record.passes / len(record.scores)
