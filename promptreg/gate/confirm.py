"""Confirming a prompt's suspects with fresh pairs, side by side and while its other cases are still being sampled."""

import asyncio
import itertools
import math
from collections import OrderedDict
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from promptreg.core.schema import Bounds
from promptreg.gate import stats
from promptreg.gate.evidence import Pair, met_an_outage
from promptreg.gate.experiment import Finding
from promptreg.gate.suspects import GateCase
from promptreg.gate.trial import (
    NAMING_ODDS,
    blocking_odds,
    is_likely_to_block,
    try_for_naming,
    try_for_the_verdict,
    weigh,
)

# These are parts of a prompt's share of `false_alarm`. The other half goes to the test for many small drops.
_PART_ALONE = 0.45  # for showing that one suspect is worse
_PART_TOGETHER = 0.05  # for showing that the suspects are worse as a whole

# Suspects are tried in waves, so that a wide break is confirmed before all are paid for.
_FIRST_WAVE = 6
_WAVE = 32
_SPARE_SHARE = 0.5  # once the verdict stands, rows are marked until this share of the first samples is spent
_SAMPLES_TO_NAME = 8  # about what it takes to mark one row
_FEW_LEFT = 6  # so few suspects are not worth leaving untried

_Findings = dict[GateCase, Finding[Pair]]


class Decision(NamedTuple):
    """What became of a suspect. It is "untested" when the verdict stood before its turn came.

    `why_no_drift` is set for a case that has regressed although its blessed side fails too.
    """

    outcome: Literal["regressed", "drifted", "cleared", "untested", "error"]
    blocks: bool = False
    finding: Finding[Pair] = Finding()
    why_no_drift: str = ""


async def confirm(
    incoming: Sequence[Awaitable[GateCase | None]], share: float, bounds: Bounds
) -> dict[GateCase, Decision | None]:
    """Return a decision for each of a prompt's cases that has a history, in order. One that is no suspect has None.

    `share` is the prompt's part of the run, by cases.
    """
    cases, started = await _start_first_wave(incoming)
    suspects = [case for case in cases if case.is_suspect]
    findings: _Findings = {}

    async def try_next(count: int) -> bool:
        """Try the next suspects, and return whether that shows the prompt to be worse."""
        wave = suspects[len(findings) : len(findings) + count]
        found = await asyncio.gather(*(started.get(case) or try_for_naming(case) for case in wave))
        findings.update(zip(wave, found, strict=True))
        likely = [case for case in wave if is_likely_to_block(case, findings[case])]
        if not likely:
            return False
        if _are_worse_together(findings, bounds.false_alarm * share * _PART_TOGETHER):
            return True
        # The break is narrow, if there is one. More pairs also clear a case that only luck has named.
        bars = {case: bar_for_one(case, len(suspects), share) for case in likely}
        found = await asyncio.gather(*(try_for_the_verdict(case, findings[case], bars[case]) for case in likely))
        findings.update(zip(likely, found, strict=True))
        return any(blocking_odds(case, findings[case].drawn) >= bars[case] for case in likely)

    is_worse = False
    while len(findings) < len(suspects) and not is_worse:
        is_worse = await try_next(_WAVE if findings else _FIRST_WAVE)
    if is_worse:
        await try_next(_last_wave(cases, findings, waiting=len(suspects) - len(findings)))
    return {case: _decision(case, findings.get(case), prompt_is_worse=is_worse) for case in cases}


def bar_for_one(case: GateCase, suspects: int, share: float) -> float:
    """Return the odds at which one of a prompt's suspects makes the run red alone."""
    return suspects / (case.bounds.false_alarm * share * _PART_ALONE)


def _last_wave(cases: Sequence[GateCase], findings: _Findings, waiting: int) -> int:
    """Return how many more suspects get pairs once the verdict stands. All that those can do is mark their rows."""
    room = max(0, _WAVE - len(findings))
    if any(weigh(case, finding.drawn).cause.outcome == "drifted" for case, finding in findings.items()):
        return room  # `bless` can keep the record of a drifted case, but not that of a suspect
    allowed = _SPARE_SHARE * sum(len(case.samples) for case in cases)
    further = sum(len(case.further.drawn) for case in cases)
    in_pairs = sum(2 * len(finding.drawn) for finding in findings.values())
    affordable = max(0, int(allowed - further - in_pairs) // _SAMPLES_TO_NAME)
    count = min(room, affordable)
    return waiting if waiting <= count + _FEW_LEFT else count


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
        for suspect in itertools.islice(line.values(), _FIRST_WAVE):
            if suspect and suspect not in started:
                started[suspect] = asyncio.create_task(try_for_naming(suspect))
        return case

    cases = await asyncio.gather(*map(admit, range(len(incoming))))
    return [case for case in cases if case], started


def _are_worse_together(findings: _Findings, false_alarm: float) -> bool:
    """True if the suspects as a whole are worse. Only half is staked on each, so one cleared case sinks no others."""
    odds = [blocking_odds(case, finding.drawn) for case, finding in findings.items()]
    return sum(math.log((1 + one) / 2) for one in odds) >= -math.log(false_alarm)


def _decision(case: GateCase, finding: Finding[Pair] | None, *, prompt_is_worse: bool) -> Decision | None:
    if not case.is_suspect:
        error = case.further.error
        return Decision("error", finding=Finding(error=error)) if error else None
    if finding is None:
        return Decision("untested")
    weight = weigh(case, finding.drawn)
    finding = replace(finding, odds=weight.odds)
    cause = weight.cause
    if weight.odds >= NAMING_ODDS and cause.outcome == "error":
        return Decision("error", finding=replace(finding, error=cause.why))
    if weight.odds >= NAMING_ODDS and (prompt_is_worse or not cause.blocks):
        return Decision(cause.outcome, cause.blocks, finding, cause.why)
    if met_an_outage(finding.drawn):
        finding = replace(finding, error=finding.error or stats.EMPTY_ANSWERS)
    return Decision("error" if finding.error else "cleared", finding=finding)
