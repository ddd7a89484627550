"""Confirming a prompt's suspects with fresh pairs, side by side and while its other cases are still being sampled."""

import asyncio
import functools
import itertools
import math
from collections import OrderedDict
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from promptreg.core.schema import Bounds
from promptreg.gate import stats
from promptreg.gate.evidence import Pair, both_sides, history_odds, met_an_outage, pair_odds
from promptreg.gate.experiment import Experiment, Finding
from promptreg.gate.suspects import Fall, GateCase

# These are parts of a prompt's share of `false_alarm`. The other half goes to the test for many small drops.
_PART_ALONE = 0.45  # for showing that one suspect is worse
_PART_TOGETHER = 0.05  # for showing that the suspects are worse as a whole

# The rest trade calls against power, as measured by benchmarks/gate.py. None of them bears on the false-alarm bound.
_BATCHES = (3, 6, 9, 12, 20, 40)
_GIVE_UP_ODDS = 0.1  # divided by the case's suspicion, so that a more surprising case stays on trial for longer
_MOST_SUSPICION = 100  # more than this keeps no case on trial for longer
_WAVE = 32  # suspects tried at once, so that a wide break is confirmed before all are paid for
_NAMING_ODDS = 25.0  # enough to mark a row once the prompt is known to be worse

_HARM_OF_THE_EDIT = Fall("regressed", blocks=True)
_Findings = dict[GateCase, Finding[Pair]]


class Decision(NamedTuple):
    """What became of a suspect. It is "untested" when the verdict stood before its turn came.

    `why_no_drift` is set for a case that has regressed although its blessed side fails too.
    """

    outcome: Literal["regressed", "drifted", "cleared", "untested", "error"]
    blocks: bool = False
    finding: Finding[Pair] = Finding()
    why_no_drift: str = ""


class _Weight(NamedTuple):
    """What a suspect's pairs show: the likelier cause with its odds, and the odds that count towards a red verdict."""

    cause: Fall
    odds: float
    blocking_odds: float


async def confirm(
    incoming: Sequence[Awaitable[GateCase | None]], share: float, bounds: Bounds
) -> dict[GateCase, Decision | None]:
    """Return a decision for each of a prompt's cases that has a history, in order. One that is no suspect has None.

    `share` is the prompt's part of the run, by cases.
    """
    cases, started = await _start_first_wave(incoming)
    suspects = [case for case in cases if case.is_suspect]
    bars = {case: len(suspects) / (case.bounds.false_alarm * share * _PART_ALONE) for case in suspects}
    findings: _Findings = {}
    is_worse = False
    for start in range(0, len(suspects), _WAVE):
        wave = suspects[start : start + _WAVE]
        found = await asyncio.gather(*(started.get(case) or _try_for_naming(case) for case in wave))
        findings.update(zip(wave, found, strict=True))
        likely = [case for case in wave if _is_likely_to_block(case, findings[case])]
        if not likely:
            continue
        is_worse = _are_worse_together(findings, bounds.false_alarm * share * _PART_TOGETHER)
        if not is_worse:
            found = await asyncio.gather(*(_try_for_the_verdict(case, findings[case], bars[case]) for case in likely))
            findings.update(zip(likely, found, strict=True))
            is_worse = any(_blocking_odds(case, findings[case].drawn) >= bars[case] for case in likely)
        if is_worse:
            break
    return {case: _decision(case, findings.get(case), prompt_is_worse=is_worse) for case in cases}


async def _start_first_wave(
    incoming: Sequence[Awaitable[GateCase | None]],
) -> tuple[list[GateCase], dict[GateCase, Awaitable[Finding[Pair]]]]:
    """Wait for all cases, and return them with the experiments that were started meanwhile.

    The first wave is the first suspects in the prompt's order. Each starts as soon as it is certain to be among them.
    """
    # The line has the suspects by their places, and None for each case that has not come in yet.
    line: OrderedDict[int, GateCase | None] = OrderedDict.fromkeys(range(len(incoming)))
    started: dict[GateCase, Awaitable[Finding[Pair]]] = {}

    async def admit(place: int) -> GateCase | None:
        case = await incoming[place]
        if case and case.is_suspect:
            line[place] = case
        else:
            del line[place]
        for suspect in itertools.islice(line.values(), _WAVE):
            if suspect and suspect not in started:
                started[suspect] = asyncio.create_task(_try_for_naming(suspect))
        return case

    cases = await asyncio.gather(*map(admit, range(len(incoming))))
    return [case for case in cases if case], started


async def _try_for_naming(case: GateCase) -> Finding[Pair]:
    """Draw pairs until the odds of the likelier cause are enough to mark the case's row."""
    draw = functools.partial(case.draw, "confirm")
    experiment = Experiment(draw, lambda pairs: _weigh(case, pairs).odds, _BATCHES, _give_up_odds(case))
    return await experiment.until(_NAMING_ODDS)


async def _try_for_the_verdict(case: GateCase, earlier: Finding[Pair], bar: float) -> Finding[Pair]:
    """Draw more pairs, until the case alone is enough to make the run red."""
    draw = functools.partial(case.draw, "confirm")
    experiment = Experiment(draw, lambda pairs: _blocking_odds(case, pairs), _BATCHES, _give_up_odds(case))
    return await experiment.until(bar, replace(earlier, odds=_blocking_odds(case, earlier.drawn)))


def _give_up_odds(case: GateCase) -> float:
    return _GIVE_UP_ODDS / min(case.further.odds, _MOST_SUSPICION)


def _is_likely_to_block(case: GateCase, finding: Finding[Pair]) -> bool:
    return finding.odds >= _NAMING_ODDS and _blocking_odds(case, finding.drawn) >= 1


def _are_worse_together(findings: _Findings, false_alarm: float) -> bool:
    """True if the suspects as a whole are worse. Only half is staked on each, so one cleared case sinks no others."""
    odds = [_blocking_odds(case, finding.drawn) for case, finding in findings.items()]
    return sum(math.log((1 + one) / 2) for one in odds) >= -math.log(false_alarm)


def _blocking_odds(case: GateCase, pairs: Sequence[Pair]) -> float:
    return _weigh(case, pairs).blocking_odds


def _weigh(case: GateCase, pairs: Sequence[Pair]) -> _Weight:
    """Return what a suspect's pairs show. Without a blessed side, its samples are held against its history."""
    tolerance = case.bounds.tolerance
    edited_fell = history_odds(case.history, [pair.edited for pair in pairs], tolerance)
    whole_pairs = both_sides(pairs)
    if not case.paired or len(whole_pairs) < len(pairs):
        fall = _HARM_OF_THE_EDIT if case.request_differs else case.explain_fall(pairs)
        return _Weight(fall, edited_fell, edited_fell if fall.blocks else 0.0)

    edit_is_worse = pair_odds(whole_pairs, tolerance if _is_graded(case) else None)
    blessed_fell = history_odds(case.history, [blessed for blessed, _ in whole_pairs], tolerance)
    both_fell = min(edited_fell, blessed_fell)
    fall = case.explain_fall(pairs)
    blocking_odds = edit_is_worse
    if fall.blocks:
        blocking_odds = (edit_is_worse + both_fell) / 2  # the two ways to go red share one part
    if edit_is_worse < min(1, both_fell):
        return _Weight(fall, both_fell, blocking_odds)
    return _Weight(_HARM_OF_THE_EDIT, edit_is_worse, blocking_odds)


def _is_graded(case: GateCase) -> bool:
    """True if a case's scores say more than whether it passed."""
    if 0 < (case.history.score or 0) < 1:
        return True
    return any(sample.passed and sample.score != 1 for sample in case.samples)


def _decision(case: GateCase, finding: Finding[Pair] | None, *, prompt_is_worse: bool) -> Decision | None:
    if not case.is_suspect:
        error = case.further.error
        return Decision("error", finding=Finding(error=error)) if error else None
    if finding is None:
        return Decision("untested")
    weight = _weigh(case, finding.drawn)
    finding = replace(finding, odds=weight.odds)
    cause = weight.cause
    if weight.odds >= _NAMING_ODDS and cause.outcome == "error":
        return Decision("error", finding=replace(finding, error=cause.why))
    if weight.odds >= _NAMING_ODDS and (prompt_is_worse or not cause.blocks):
        return Decision(cause.outcome, cause.blocks, finding, cause.why)
    if met_an_outage(finding.drawn):
        finding = replace(finding, error=finding.error or stats.EMPTY_ANSWERS)
    return Decision("error" if finding.error else "cleared", finding=finding)
