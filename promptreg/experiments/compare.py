"""Can I move to that model, or back to that version?"""

import asyncio
from collections.abc import Sequence
from statistics import fmean, median

from msgspec import structs

from promptreg.engine.caller import FIRST
from promptreg.engine.scheduler import Engine
from promptreg.experiments.check.rows import first_reason, typical
from promptreg.formats.run import Note, Sample
from promptreg.formats.side_by_side import DifferingCase, Side, SideAnswer, SideBySide
from promptreg.gate import stats
from promptreg.gate.records import tokens_of
from promptreg.gate.sides import Difference, Passes, differences
from promptreg.planning.plan import CasePlan
from promptreg.planning.sides import SidedCase, Sides
from promptreg.text import count

Samples = list[list[Sample]]  # of one case: by side, then in the order drawn


async def compare(engine: Engine, sides: Sides, margin: float) -> SideBySide:
    """Its samples are those that `check` draws, so the two share the cache."""
    models = [
        dict.fromkeys(engine.pool.connection(plan.variant.project, plan.variant.model) for plan in plans)
        for plans in zip(*(case.sides for case in sides.cases), strict=True)
    ]
    drawn: dict[int, Samples] = {}
    notes = list(sides.notes)

    async def more(plan: CasePlan, earlier: list[Sample], look: int) -> list[Sample]:
        return earlier + await engine.samples(plan.variant, plan, FIRST, range(len(earlier), plan.samples * look))

    async def of_case(place: int, look: int) -> Samples:
        plans = sides.cases[place].sides
        earlier = drawn.get(place) or [[] for _ in plans]
        return await asyncio.gather(*(more(plan, samples, look) for plan, samples in zip(plans, earlier, strict=True)))

    async def draw(look: int) -> list[Passes] | None:
        """Leaving out the cases that a side could not answer would flatter it, so then nothing is decided."""
        cases = dict(enumerate(await asyncio.gather(*(of_case(place, look) for place in range(len(sides.cases))))))
        errors = {place: error for place, case in cases.items() if (error := _first_error(case))}
        if errors:
            what = "No more samples could be drawn" if drawn else f"{count(len(errors), 'case')} could not be evaluated"
            notes.append(Note(level="error", kind="stopped", text=f"{what}: {next(iter(errors.values()))}"))
        if not (errors and drawn):
            drawn.update({place: case for place, case in cases.items() if place not in errors})
        by_side = zip(*drawn.values(), strict=True)
        return None if errors else [[[bool(sample.passed) for sample in case] for case in side] for side in by_side]

    leads = await differences(draw, margin)
    found: Sequence[Difference | None] = [None, *leads] if leads else [None] * len(sides.names)
    by_side = [[case[side] for case in drawn.values()] for side in range(len(sides.names))]
    priced = all(sample.cost is not None for side in by_side for case in side for sample in case)
    rows = [
        structs.replace(_side(name, cases, lead, in_money=priced), models=[model.observed() for model in used])
        for name, cases, lead, used in zip(sides.names, by_side, found, models, strict=True)
    ]
    differing = [
        (sides.cases[place], case) for place, case in drawn.items() if len(set(map(stats.mostly_passes, case))) > 1
    ]
    differing.sort(key=lambda pair: min(map(_rate, pair[1][1:])) - _rate(pair[1][0]))
    return SideBySide(
        margin=margin,
        prompts=list(dict.fromkeys(case.prompt for case in sides.cases)),
        compared=len(drawn),
        cost_unit="money" if priced and drawn else "tokens",
        sides=[structs.replace(rows[0], verdict="reference"), *rows[1:]],
        cases=[_differing(sides.names, *pair) for pair in differing],
        notes=notes,
        **engine.effort(),
    )


def _first_error(case: Samples) -> str | None:
    return stats.first_error([sample for side in case for sample in side])


def _rate(samples: list[Sample]) -> float:
    return stats.passes(samples) / len(samples)


def _side(name: str, cases: list[list[Sample]], lead: Difference | None, *, in_money: bool) -> Side:
    samples = [sample for case in cases for sample in case]
    tokens = tokens_of(samples)
    seconds = [sample.latency for sample in samples if sample.latency is not None]
    in_tokens = tokens.input + tokens.output if tokens else None
    return Side(
        name=name,
        pass_rate=round(fmean(map(_rate, cases)), 4) if cases else None,
        difference=round(lead.mean, 4) if lead else None,
        interval=(round(lead.interval[0], 4), round(lead.interval[1], 4)) if lead else None,
        cost=round(fmean(sample.cost or 0 for sample in samples), 9) if in_money and samples else in_tokens,
        input_tokens=tokens.input if tokens else None,
        output_tokens=tokens.output if tokens else None,
        latency=round(median(seconds), 4) if seconds else None,
        verdict=lead.verdict if lead else "undecided",
        more_cases=lead.more_cases if lead else None,
        models=[],
    )


def _differing(names: list[str], case: SidedCase, by_side: Samples) -> DifferingCase:
    answers = [
        SideAnswer(
            side=name,
            passes=stats.passes(samples),
            samples=len(samples),
            output=shown.shown,
            reason="" if shown.passed else first_reason(shown),
        )
        for name, samples in zip(names, by_side, strict=True)
        if (shown := typical(samples))
    ]
    return DifferingCase(prompt=case.prompt, id=case.sides[0].id, input=case.sides[0].case.input, answers=answers)
