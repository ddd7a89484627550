"""Running the sides of `compare`, until each is known to be no worse than the first, or worse."""

import asyncio
from collections.abc import Sequence
from statistics import fmean, median

from msgspec import structs

from promptreg.check.rows import first_reason, typical
from promptreg.core.formats.compare import DifferingCase, Side, SideAnswer, SideBySide
from promptreg.core.formats.run import Note, Sample
from promptreg.core.text import count
from promptreg.engine.scheduler import Engine
from promptreg.gate import stats
from promptreg.gate.records import tokens_of
from promptreg.models.connection import Connection
from promptreg.questions.compare.intervals import Difference, Passes, differences
from promptreg.questions.compare.sides import SidedCase, Sides

CaseSamples = list[list[Sample]]  # the samples of one case, by side


class _Sampler:
    """Draws every case on every side, in rounds. Its samples are those that `check` draws, so they share the cache."""

    def __init__(self, engine: Engine, sides: Sides) -> None:
        self._engine = engine
        self._sides = sides
        self.drawn: dict[int, CaseSamples] = {}  # by the case's place
        self.notes: list[Note] = []

    async def draw(self, rounds: int) -> list[Passes] | None:
        """Bring each case to this many rounds of samples, and return which of them passed, by side.

        Leaving out the cases that a side could not answer would flatter it, so after an error this returns None.
        """
        cases = await asyncio.gather(*(self._draw_case(place, rounds) for place in range(len(self._sides.cases))))
        errors = [error for error in map(_first_error, cases) if error]
        if errors and self.drawn:
            self.notes.append(Note(level="error", kind="stopped", text=f"No more samples could be drawn: {errors[0]}"))
            return None
        self.drawn = {place: case for place, case in enumerate(cases) if not _first_error(case)}
        if errors:
            text = f"{count(len(errors), 'case')} could not be evaluated: {errors[0]}"
            self.notes.append(Note(level="error", kind="stopped", text=text))
            return None
        return [list(map(_passes, self.of_side(side))) for side in range(len(self._sides.names))]

    def of_side(self, side: int) -> list[list[Sample]]:
        """Return one side's samples, by case."""
        return [case[side] for case in self.drawn.values()]

    async def _draw_case(self, place: int, rounds: int) -> CaseSamples:
        _, plan, variants = self._sides.cases[place]
        earlier = self.drawn.get(place) or [[] for _ in variants]
        numbers = range(len(earlier[0]), plan.samples * rounds)
        further = await asyncio.gather(*(self._engine.sample(variant, plan.case, numbers) for variant in variants))
        return [old + new for old, new in zip(earlier, further, strict=True)]


async def compare(engine: Engine, sides: Sides, margin: float) -> SideBySide:
    """Compare each side with the first. A side is no worse if its pass rate is within `margin` of the first's."""
    models = [_models_of(engine, sides, side) for side in range(len(sides.names))]
    sampler = _Sampler(engine, sides)
    leads = await differences(sampler.draw, margin)
    lead_by_side: Sequence[Difference | None] = [None, *leads] if leads else [None] * len(sides.names)
    samples = [sample for case in sampler.drawn.values() for side in case for sample in side]
    in_money = bool(samples) and all(sample.cost is not None for sample in samples)
    rows = []
    for side, name in enumerate(sides.names):
        row = _side(name, sampler.of_side(side), lead_by_side[side], in_money=in_money)
        rows.append(structs.replace(row, models=[model.observed() for model in models[side]]))
    rows[0] = structs.replace(rows[0], verdict="reference")
    differing = [place for place, case in sampler.drawn.items() if len(set(map(stats.mostly_passes, case))) > 1]
    differing.sort(key=lambda place: _worst_difference(sampler.drawn[place]))
    return SideBySide(
        margin=margin,
        prompts=list(dict.fromkeys(case.prompt for case in sides.cases)),
        compared=len(sampler.drawn),
        cost_unit="money" if in_money else "tokens",
        sides=rows,
        cases=[_differing_case(sides.names, sides.cases[place], sampler.drawn[place]) for place in differing],
        notes=sides.notes + sampler.notes,
        **engine.effort(),
    )


def _models_of(engine: Engine, sides: Sides, side: int) -> list[Connection]:
    variants = [case.variants[side] for case in sides.cases]
    return list(dict.fromkeys(engine.pool.connection(variant.project, variant.model) for variant in variants))


def _first_error(case: CaseSamples) -> str | None:
    return stats.first_error([sample for side in case for sample in side])


def _passes(samples: list[Sample]) -> list[bool]:
    return [bool(sample.passed) for sample in samples]


def _pass_rate(samples: list[Sample]) -> float:
    return stats.passes(samples) / len(samples)


def _worst_difference(case: CaseSamples) -> float:
    reference, *others = map(_pass_rate, case)
    return min(others) - reference


def _side(name: str, cases: list[list[Sample]], lead: Difference | None, *, in_money: bool) -> Side:
    samples = [sample for case in cases for sample in case]
    tokens = tokens_of(samples)
    seconds = [sample.latency for sample in samples if sample.latency is not None]
    cost: float | None = tokens.input + tokens.output if tokens else None
    if in_money:
        cost = round(fmean(sample.cost or 0 for sample in samples), 9)
    return Side(
        name=name,
        pass_rate=round(fmean(map(_pass_rate, cases)), 4) if cases else None,
        difference=round(lead.mean, 4) if lead else None,
        interval=(round(lead.interval[0], 4), round(lead.interval[1], 4)) if lead else None,
        cost=cost,
        input_tokens=tokens.input if tokens else None,
        output_tokens=tokens.output if tokens else None,
        latency=round(median(seconds), 4) if seconds else None,
        verdict=lead.verdict if lead else "undecided",
        more_cases=lead.more_cases if lead else None,
        models=[],
    )


def _differing_case(names: list[str], case: SidedCase, by_side: CaseSamples) -> DifferingCase:
    answers = []
    for name, samples in zip(names, by_side, strict=True):
        shown = typical(samples)
        assert shown
        reason = "" if shown.passed else first_reason(shown)
        passes = stats.passes(samples)
        answers.append(SideAnswer(side=name, passes=passes, samples=len(samples), output=shown.shown, reason=reason))
    return DifferingCase(prompt=case.prompt, id=case.plan.id, input=case.plan.case.input, answers=answers)
