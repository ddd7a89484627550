"""The gate as a whole: each prompt's suspects, then many small drops over the run, then a slide over many blesses."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from promptreg.gate.comparison import Comparison
from promptreg.gate.confirm import Decision, confirm
from promptreg.gate.small_drops import Drops, Groups, slipping, small_drops
from promptreg.schema import Bounds

_SMALL_DROPS = 0.5  # its part of `false_alarm`; confirm.py spends the rest
_SLIDE_ODDS = 100.0  # a slide blocks nothing, so it takes no part

Incoming = Sequence[Awaitable[Comparison | None]]


class Screening(NamedTuple):
    """A prompt's cases as they come in. `share` is its part of the run, by cases.

    `cases` may be a function that gives them once their turn has come: waiting for all of a large run takes memory.
    """

    cases: Incoming | Callable[[], Awaitable[Incoming]]
    share: float
    bounds: Bounds
    drops_accepted: bool = False


class Decided(NamedTuple):
    cases: dict[Comparison, Decision | None]
    small_drops: Drops | None
    slide: Drops | None


async def decide(prompts: Mapping[str, Screening]) -> Decided:
    confirmed = await asyncio.gather(*map(_confirmed, prompts.values()))
    unharmed = {
        name: [case for case, decision in decisions.items() if not decision or decision.outcome == "cleared"]
        for (name, prompt), decisions in zip(prompts.items(), confirmed, strict=True)
        if not prompt.drops_accepted
    }
    drops = slide = None
    pooled = slipping(unharmed)
    if pooled:
        false_alarm = sum(prompt.share * prompt.bounds.false_alarm for prompt in prompts.values())
        drops = await small_drops(pooled, "small drops", 1 / (false_alarm * _SMALL_DROPS))
    if not (drops and drops.outcome != "untestable") and (slid := slipping(_from_the_start(unharmed))):
        paired = {name: list(map(_against_its_origin, cases)) for name, cases in slid.items()}
        slide = await small_drops(paired, "slide", _SLIDE_ODDS)
    return Decided({case: decision for cases in confirmed for case, decision in cases.items()}, drops, slide)


async def _confirmed(prompt: Screening) -> dict[Comparison, Decision | None]:
    return await confirm(await prompt.cases() if callable(prompt.cases) else prompt.cases, prompt.share, prompt.bounds)


def _from_the_start(groups: Groups) -> Groups:
    """A history takes in each small drop, so a slide shows only against the counts that it started with."""
    return {
        name: [replace(case, history=start) for case in cases if (start := getattr(case.history, "start", None))]
        for name, cases in groups.items()
    }


def _against_its_origin(case: Comparison) -> Comparison:
    draw = case.origin()
    return replace(case, draw=draw or case.draw, paired=draw is not None)
