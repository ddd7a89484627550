"""Confirming a prompt's suspects with fresh pairs, side by side and while its other cases are still screened."""

import asyncio
import functools
import itertools
import math
from collections import OrderedDict
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from promptreg.gate.comparison import Comparison
from promptreg.gate.evidence import Pair, history_odds, pair_odds
from promptreg.gate.experiment import Experiment, Finding
from promptreg.schema import Bounds

# Two parts of a prompt's share of `false_alarm`: each suspect alone, and all of them together.
_ALONE = 0.45
_TOGETHER = 0.05
# The rest trade calls against power, as measured by benchmarks/gate.py. None of them bears on the false-alarm bound.
_BATCHES = (3, 6, 9, 12, 20, 40)
_GIVE_UP = 0.1
_MOST_SUSPICION = 100  # the more surprising the screen, the longer a suspect is kept on trial
_WAVE = 32  # suspects tried at once, so that a wide break is confirmed before all are paid for
_NAMING_ODDS = 25.0  # enough to mark a row once the prompt is known to be worse

Cause = Literal["regressed", "drifted"]


class Decision(NamedTuple):
    """What became of a suspect. It is "untested" when the verdict stood before its turn came."""

    outcome: Cause | Literal["cleared", "untested", "error"]
    blocks: bool = False
    finding: Finding[Pair] = Finding()


class _Weight(NamedTuple):
    """The likelier cause with its odds, and the odds that count towards a red verdict."""

    cause: Cause
    odds: float
    blocking_odds: float


def _weigh(case: Comparison, pairs: Sequence[Pair]) -> _Weight:
    tolerance = case.bounds.tolerance
    fallen = history_odds(case.history, [pair.edited for pair in pairs], tolerance)
    whole = [(pair.blessed, pair.edited) for pair in pairs if pair.blessed]
    if not case.paired or len(whole) < len(pairs):
        return _Weight("regressed" if case.altered else "drifted", fallen, fallen * (case.altered or case.drift_blocks))
    is_graded = 0 < (case.history.score or 0) < 1 or any(sample.passed and sample.score != 1 for sample in case.samples)
    worse = pair_odds(whole, tolerance if is_graded else None)
    both_fallen = min(fallen, history_odds(case.history, [blessed for blessed, _ in whole], tolerance))
    blocking = (worse + both_fallen) / 2 if case.drift_blocks else worse  # two ways to go red share one part
    return (
        _Weight("drifted", both_fallen, blocking)
        if worse < min(1, both_fallen)
        else _Weight("regressed", worse, blocking)
    )


def _experiment(case: Comparison, *, for_the_verdict: bool = False) -> Experiment[Pair]:
    def measure(pairs: Sequence[Pair]) -> float:
        weight = _weigh(case, pairs)
        return weight.blocking_odds if for_the_verdict else weight.odds

    give_up = _GIVE_UP / min(case.further.odds, _MOST_SUSPICION)
    return Experiment(functools.partial(case.draw, "confirm"), measure, _BATCHES, give_up)


async def confirm(
    screens: Sequence[Awaitable[Comparison | None]], share: float, bounds: Bounds
) -> dict[Comparison, Decision | None]:
    """Each case with a history, in order, with None for those that were clear after screening.

    `share` is the prompt's part of the run, by cases.
    """
    cases, started = await _start_first_wave(screens)
    suspects = [case for case in cases if case.is_suspect]
    findings: dict[Comparison, Finding[Pair]] = {}

    def blocking_odds(case: Comparison) -> float:
        return _weigh(case, findings[case].drawn).blocking_odds

    def bar(case: Comparison) -> float:
        return len(suspects) / (case.bounds.false_alarm * share * _ALONE)

    worse = False
    while not worse and (wave := suspects[len(findings) :][:_WAVE]):
        first = await asyncio.gather(*(started.get(case) or _experiment(case).until(_NAMING_ODDS) for case in wave))
        findings.update(zip(wave, first, strict=True))
        likely = [case for case in wave if findings[case].odds >= _NAMING_ODDS and blocking_odds(case) >= 1]
        together = sum(math.log((1 + blocking_odds(case)) / 2) for case in findings)
        worse = bool(likely) and together >= -math.log(bounds.false_alarm * share * _TOGETHER)
        if not worse:
            resumed = {case: replace(findings[case], odds=blocking_odds(case)) for case in likely}
            further = (_experiment(case, for_the_verdict=True).until(bar(case), resumed[case]) for case in likely)
            findings.update(zip(likely, await asyncio.gather(*further), strict=True))
            worse = any(blocking_odds(case) >= bar(case) for case in likely)
    return {case: _decision(case, findings.get(case), worse=worse) for case in cases}


async def _start_first_wave(
    screens: Sequence[Awaitable[Comparison | None]],
) -> tuple[list[Comparison], dict[Comparison, Awaitable[Finding[Pair]]]]:
    """The wave is the first suspects in the prompt's order. Each starts as soon as it is certain to be among them."""
    line: OrderedDict[int, Comparison | None] = OrderedDict.fromkeys(range(len(screens)))
    started: dict[Comparison, Awaitable[Finding[Pair]]] = {}

    async def admit(place: int) -> Comparison | None:
        case = line[place] = await screens[place]
        if not (case and case.is_suspect):
            del line[place]
        for suspect in itertools.islice(line.values(), _WAVE):
            if suspect and suspect not in started:
                started[suspect] = asyncio.create_task(_experiment(suspect).until(_NAMING_ODDS))
        return case

    return [case for case in await asyncio.gather(*map(admit, range(len(screens)))) if case], started


def _decision(case: Comparison, finding: Finding[Pair] | None, *, worse: bool) -> Decision | None:
    if not case.is_suspect:
        return Decision("error", finding=Finding(error=case.further.error)) if case.further.error else None
    if finding is None:
        return Decision("untested")
    cause, odds, _ = _weigh(case, finding.drawn)
    blocks = cause == "regressed" or case.drift_blocks
    if odds >= _NAMING_ODDS and (worse or not blocks):
        return Decision(cause, blocks, replace(finding, odds=odds))
    return Decision("error" if finding.error else "cleared", finding=replace(finding, odds=odds))
