"""The gate as a whole: each prompt's suspects, then many small drops over the run, then a slide over many blesses."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from promptreg.core.formats.baseline import History
from promptreg.core.schema import Bounds
from promptreg.gate.confirm import Decision, confirm
from promptreg.gate.early_stop import EarlyStop
from promptreg.gate.small_drops import CasesByPrompt, Drops, slipping, small_drops
from promptreg.gate.suspects import GateCase

_PART_FOR_SMALL_DROPS = 0.5  # of `false_alarm`; confirm.py spends the rest
_SLIDE_ODDS = 100.0  # a slide blocks nothing, so it takes no part of `false_alarm`

Incoming = Sequence[Awaitable[GateCase | None]]  # a case with no history comes in as None


class GatePrompt(NamedTuple):
    """A prompt's cases, which come in as they are sampled. `share` is the prompt's part of the run, by cases.

    `cases` may be a function that gives them once their turn has come: waiting for all of a large run takes memory.
    """

    cases: Incoming | Callable[[], Awaitable[Incoming]]
    share: float
    bounds: Bounds
    drops_accepted: bool = False


class Decided(NamedTuple):
    """All that the gate found in a run. A case that was no suspect has the decision None.

    A run that `stopped_early` is red already, and was not tested as a whole.
    """

    cases: dict[GateCase, Decision | None]
    small_drops: Drops | None
    slide: Drops | None
    stopped_early: bool = False


async def decide(prompts: Mapping[str, GatePrompt], stop: EarlyStop | None = None) -> Decided:
    """Put a run's prompts through the gate."""
    confirmed = await asyncio.gather(*map(_confirm_suspects, prompts.values()))
    decisions: dict[GateCase, Decision | None] = {}
    unharmed = {}
    for name, of_prompt in zip(prompts, confirmed, strict=True):
        decisions |= of_prompt
        if not prompts[name].drops_accepted:
            unharmed[name] = [case for case, decision in of_prompt.items() if _is_unharmed(decision)]
    if stop and stop.has_stopped:
        return Decided(decisions, small_drops=None, slide=None, stopped_early=True)
    drops = await _find_small_drops(unharmed, prompts.values())
    if drops and drops.outcome != "untestable":
        return Decided(decisions, drops, slide=None)
    return Decided(decisions, drops, await _find_slide(unharmed))


async def _confirm_suspects(prompt: GatePrompt) -> dict[GateCase, Decision | None]:
    incoming = await prompt.cases() if callable(prompt.cases) else prompt.cases
    return await confirm(incoming, prompt.share, prompt.bounds)


def _is_unharmed(decision: Decision | None) -> bool:
    return decision is None or decision.outcome == "cleared"


async def _find_small_drops(unharmed: CasesByPrompt, prompts: Iterable[GatePrompt]) -> Drops | None:
    pooled = slipping(unharmed)
    if not pooled:
        return None
    false_alarm = sum(prompt.share * prompt.bounds.false_alarm for prompt in prompts)
    return await small_drops(pooled, "small drops", 1 / (false_alarm * _PART_FOR_SMALL_DROPS))


async def _find_slide(unharmed: CasesByPrompt) -> Drops | None:
    """Test for small drops since the version where each history starts."""
    pooled = slipping({name: _with_first_counts(cases) for name, cases in unharmed.items()})
    if not pooled:
        return None
    paired = {name: [_against_its_origin(case) for case in cases] for name, cases in pooled.items()}
    return await small_drops(paired, "slide", _SLIDE_ODDS)


def _with_first_counts(cases: Sequence[GateCase]) -> list[GateCase]:
    """Return the cases with the counts that their histories started with, since a history takes in each small drop."""
    return [
        replace(case, history=case.history.start)
        for case in cases
        if isinstance(case.history, History) and case.history.start
    ]


def _against_its_origin(case: GateCase) -> GateCase:
    draw = case.origin()
    return replace(case, draw=draw or case.draw, paired=draw is not None)
