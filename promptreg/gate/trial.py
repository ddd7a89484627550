"""One suspect's trial: its fresh pairs, what they show, and when to stop drawing them."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from promptreg.gate.evidence import Pair, both_sides, history_odds, pair_odds
from promptreg.gate.experiment import Experiment, Finding
from promptreg.gate.history import suspicion, tally, tally_of
from promptreg.gate.suspects import Fall, GateCase

# These trade calls against power, as measured by benchmarks/gate.py. None of them bears on the false-alarm bound.
NAMING_ODDS = 25.0  # enough to mark a row once the prompt is known to be worse
_BATCHES = (3, 4, 5, 6, 12, 20, 40, 40)
_GIVE_UP_ODDS = 0.1  # divided by the case's suspicion, so that a more surprising case stays on trial for longer
_MOST_SUSPICION = 100  # more than this keeps no case on trial for longer
_EXPLAINED_ODDS = 1.5  # a case whose suspicion falls below this, once its pairs are counted in, was only flaky

_HARM_OF_THE_EDIT = Fall("regressed", blocks=True)


class Weight(NamedTuple):
    """What a suspect's pairs show: the likelier cause with its odds, and the odds that count towards a red verdict."""

    cause: Fall
    odds: float
    blocking_odds: float


async def try_for_naming(case: GateCase) -> Finding[Pair]:
    """Draw pairs until the odds of the likelier cause are enough to mark the case's row."""
    return await _experiment(case, lambda pairs: weigh(case, pairs).odds).until(NAMING_ODDS)


async def try_for_the_verdict(case: GateCase, earlier: Finding[Pair], bar: float) -> Finding[Pair]:
    """Draw more pairs, until the case alone is enough to make the run red."""
    experiment = _experiment(case, functools.partial(blocking_odds, case))
    return await experiment.until(bar, replace(earlier, odds=blocking_odds(case, earlier.drawn)))


def is_likely_to_block(case: GateCase, finding: Finding[Pair]) -> bool:
    return finding.odds >= NAMING_ODDS and blocking_odds(case, finding.drawn) >= 1


def blocking_odds(case: GateCase, pairs: Sequence[Pair]) -> float:
    return weigh(case, pairs).blocking_odds


def weigh(case: GateCase, pairs: Sequence[Pair]) -> Weight:
    """Return what a suspect's pairs show. Without a blessed side, its samples are held against its history."""
    tolerance = case.bounds.tolerance
    edited_fell = history_odds(case.history, [pair.edited for pair in pairs], tolerance)
    whole_pairs = both_sides(pairs)
    if not case.paired or len(whole_pairs) < len(pairs):
        fall = _HARM_OF_THE_EDIT if case.request_differs else case.explain_fall(pairs)
        return Weight(fall, edited_fell, edited_fell if fall.blocks else 0.0)

    edit_is_worse = pair_odds(whole_pairs, tolerance if _is_graded(case) else None)
    blessed_fell = history_odds(case.history, [blessed for blessed, _ in whole_pairs], tolerance)
    both_fell = min(edited_fell, blessed_fell)
    fall = case.explain_fall(pairs)
    odds_of_red = edit_is_worse
    if fall.blocks:
        odds_of_red = (edit_is_worse + both_fell) / 2  # the two ways to go red share one part
    if edit_is_worse < min(1, both_fell):
        return Weight(fall, both_fell, odds_of_red)
    return Weight(_HARM_OF_THE_EDIT, edit_is_worse, odds_of_red)


def _experiment(case: GateCase, measure: Callable[[Sequence[Pair]], float]) -> Experiment[Pair]:
    draw = functools.partial(case.draw, "confirm")
    give_up = _GIVE_UP_ODDS / min(case.further.odds, _MOST_SUSPICION)
    return Experiment(draw, measure, _BATCHES, give_up, is_futile=functools.partial(_was_only_flaky, case))


def _was_only_flaky(case: GateCase, pairs: Sequence[Pair]) -> bool:
    """True if the pairs show no harm, and take away the surprise that made the case a suspect.

    The blessed side's samples add to the history. A few misses there say that the case was never so steady.
    """
    tolerance = case.bounds.tolerance
    fresh = tally([pair.edited for pair in pairs], case.history, tolerance)
    if 2 * fresh.held < fresh.samples or weigh(case, pairs).odds >= 1:
        return False
    blessed = tally([pair.blessed for pair in pairs if pair.blessed], case.history, tolerance)
    earlier = tally([*case.samples, *case.further.drawn], case.history, tolerance)
    return suspicion(tally_of(case.history).plus(blessed), earlier.plus(fresh)) < _EXPLAINED_ODDS


def _is_graded(case: GateCase) -> bool:
    """True if a case's scores say more than whether it passed."""
    if 0 < (case.history.score or 0) < 1:
        return True
    return any(sample.passed and sample.score != 1 for sample in case.samples)
