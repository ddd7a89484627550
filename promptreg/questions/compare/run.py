"""Running the sides of `compare`, until each is known to be no worse than the first, or worse."""

from collections.abc import Sequence
from statistics import fmean, median

from msgspec import structs

from promptreg.check.rows import first_reason
from promptreg.core.formats.compare import DifferingCase, PromptSides, Side, SideAnswer, SideBySide
from promptreg.core.formats.run import Sample
from promptreg.engine.scheduler import Engine
from promptreg.gate import stats
from promptreg.gate.records import tokens_of
from promptreg.models.connection import Connection
from promptreg.questions.compare.decision import CasePlaces, SideDecision, decide
from promptreg.questions.compare.intervals import Difference
from promptreg.questions.compare.sampler import CaseSamples, Sampler, error_on_any_side
from promptreg.questions.compare.sides import Sides


async def compare(engine: Engine, sides: Sides, margin: float) -> SideBySide:
    """Compare each side with the first. A side is no worse if its pass rate is within `margin` of the first's."""
    models = [_models_of(engine, sides, side) for side in range(len(sides.names))]
    prompts: dict[str, list[int]] = {}
    for place, case in enumerate(sides.cases):
        prompts.setdefault(case.prompt, []).append(place)
    sampler = Sampler(engine, sides)
    decisions = await decide(sampler, list(prompts.values()), margin)
    figures = _Figures(sides, sampler.drawn, decisions)
    overall = figures.sides(range(len(sides.cases)), [decision.overall for decision in decisions])
    by_prompt = []
    for index, (name, places) in enumerate(prompts.items()):
        of_prompt = figures.sides(places, [decision.prompts[index] for decision in decisions])
        by_prompt.append(PromptSides(name=name, cases=len(places), sides=of_prompt))
    return SideBySide(
        margin=margin,
        prompts=list(prompts),
        compared=sum(not error_on_any_side(case) for case in sampler.drawn),
        cost_unit="money" if figures.in_money else "tokens",
        sides=[_with_models(side, used) for side, used in zip(overall, models, strict=True)],
        by_prompt=by_prompt,
        cases=figures.differing_cases(),
        notes=sides.notes + sampler.notes(),
        **engine.effort(),
    )


def _models_of(engine: Engine, sides: Sides, side: int) -> list[Connection]:
    variants = [case.variants[side] for case in sides.cases]
    return list(dict.fromkeys(engine.pool.connection(variant.project, variant.model) for variant in variants))


def _with_models(side: Side, models: list[Connection]) -> Side:
    return structs.replace(side, models=[model.observed() for model in models])


class _Figures:
    """Turns the samples and the decisions into the rows of the result."""

    def __init__(self, sides: Sides, drawn: list[CaseSamples], decisions: list[SideDecision]) -> None:
        self._sides = sides
        self._drawn = drawn
        self._surely_worse = {side: decision.surely_worse for side, decision in enumerate(decisions, 1)}
        answered = [sample for case in drawn for side in case for sample in side if not sample.error]
        self.in_money = bool(answered) and all(sample.cost is not None for sample in answered)

    def sides(self, places: CasePlaces, leads: Sequence[Difference]) -> list[Side]:
        """Return every side's figures on some cases. `leads` has all sides but the first, or none after an error."""
        reference = structs.replace(self._side(0, places), verdict="reference")
        others = [self._side(side, places) for side in range(1, len(self._sides.names))]
        if leads:
            others = [_with_lead(side, lead) for side, lead in zip(others, leads, strict=True)]
        return [reference, *(_with_saving(side, reference) for side in others)]

    def _side(self, side: int, places: CasePlaces) -> Side:
        cases = [self._drawn[place][side] for place in places]
        errors = sum(bool(stats.first_error(case)) for case in cases)
        samples = [sample for case in cases for sample in case if not sample.error]
        tokens = tokens_of(samples)
        seconds = [sample.latency for sample in samples if sample.latency is not None]
        cost: float | None = tokens.input + tokens.output if tokens else None
        if self.in_money and samples:
            cost = round(fmean(sample.cost or 0 for sample in samples), 9)
        return Side(
            name=self._sides.names[side],
            pass_rate=None if errors else round(fmean(map(_pass_rate, cases)), 4),
            errors=errors,
            difference=None,
            interval=None,
            cost=cost,
            input_tokens=tokens.input if tokens else None,
            output_tokens=tokens.output if tokens else None,
            latency=round(median(seconds), 4) if seconds else None,
            verdict="undecided",
            more_cases=None,
            surely_worse=sum(self._is_surely_worse(side, place) for place in places),
            models=[],
        )

    def _is_surely_worse(self, side: int, place: int) -> bool:
        return place in self._surely_worse.get(side, ())

    def differing_cases(self) -> list[DifferingCase]:
        """Return the cases that mostly pass on one side and mostly fail on another, the worst first."""
        places = [place for place, case in enumerate(self._drawn) if _sides_differ(case)]
        places.sort(key=self._worst_first)
        return [self._differing_case(place) for place in places]

    def _worst_first(self, place: int) -> tuple[bool, float]:
        is_sure = any(place in places for places in self._surely_worse.values())
        reference, *others = map(_pass_rate, self._drawn[place])
        return not is_sure, min(others) - reference

    def _differing_case(self, place: int) -> DifferingCase:
        answers = []
        for side, samples in enumerate(self._drawn[place]):
            shown = stats.typical(samples)
            assert shown
            answer = SideAnswer(
                side=self._sides.names[side],
                passes=stats.passes(samples),
                samples=len(samples),
                output=shown.shown,
                reason="" if shown.passed else first_reason(shown),
                surely_worse=self._is_surely_worse(side, place),
            )
            answers.append(answer)
        prompt, plan, _ = self._sides.cases[place]
        return DifferingCase(prompt=prompt, id=plan.id, input=plan.case.input, answers=answers)


def _pass_rate(samples: list[Sample]) -> float:
    return stats.passes(samples) / len(samples)


def _sides_differ(case: CaseSamples) -> bool:
    return not error_on_any_side(case) and len(set(map(stats.mostly_passes, case))) > 1


def _with_lead(side: Side, lead: Difference) -> Side:
    low, high = lead.interval
    return structs.replace(
        side,
        difference=round(lead.mean, 4),
        interval=(round(low, 4), round(high, 4)),
        verdict=lead.verdict,
        more_cases=lead.more_cases,
    )


def _with_saving(side: Side, reference: Side) -> Side:
    """Return a side with what it saves. After an error the two costs are of different cases, so there is no saving."""
    if side.cost is None or reference.cost is None or side.errors or reference.errors:
        return side
    saved = reference.cost - side.cost
    share = round(saved / reference.cost, 4) if reference.cost else None
    return structs.replace(side, saving=share, saving_per_1000=round(1000 * saved, 6))
