"""What a prompt's samples cost before and after, and whether cost or latency grew by more than its gate allows."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from statistics import fmean, median

from msgspec import structs

from promptreg.baselines.costs import blessed_pricing
from promptreg.core.trace import Answer
from promptreg.engine.scheduler import Engine
from promptreg.experiments.check.blessed import BlessedSides
from promptreg.experiments.check.screen import Screened
from promptreg.formats.baseline import Tokens
from promptreg.formats.run import Note, NoteKind, Sample, Spending, Spent
from promptreg.gate import stats
from promptreg.gate.evidence import Pair
from promptreg.gate.experiment import Finding
from promptreg.gate.growth import Amounts, Growth, against_records, grows, paired_growth
from promptreg.gate.records import tokens_of
from promptreg.planning.plan import Plan, PromptPlan
from promptreg.project.prices import Pricing
from promptreg.project.variant import Variant
from promptreg.text import count

_WORTH_A_LOOK = 0.5


class Bill:
    """One prompt's. Its amounts are money if both sides have a price, and else tokens."""

    def __init__(self, engine: Engine, plan: Plan, prompt: PromptPlan, cases: Sequence[Screened]) -> None:
        self._engine = engine
        self._plan = plan
        self._prompt = prompt
        self._cases = [case for case in cases if not (case.plan.from_base or stats.first_error(case.samples))]
        self._now = {case: tokens for case in self._cases if (tokens := tokens_of(case.samples))}
        self._before = {
            case: case.record.tokens for case in self._now if case.record and case.record.tokens and not case.changed
        }
        self._old, self._new = self._pricing(blessed=True), self._pricing(blessed=False)
        self._priced = [price(Answer(input_tokens=1)) is not None for price in (self._old, self._new)]
        self._is_money = all(self._priced)
        self._sides = BlessedSides(prompt, engine.pool)

    def _pricing(self, *, blessed: bool) -> Callable[[Answer], float | None]:
        """At the list price, since a harmless edit empties the server's cache too."""
        if not self._now:
            return lambda answer: None
        first = next(iter(self._now))
        pool = self._engine.pool
        baseline = self._prompt.baselines.blessed
        price: Pricing = pool.connection(pool.head, first.plan.variant.model).cost_of
        served = first.samples[0].model
        if blessed and baseline and baseline.model_fingerprint != pool.head.model_fingerprint(first.plan.variant.model):
            name = baseline.model.name
            served = baseline.model.served
            homes = (
                project
                for project in (pool.head, self._prompt.base_project)
                if project
                and project.config.has_model(name)
                and project.model_fingerprint(name) == baseline.model_fingerprint
            )
            price = blessed_pricing(next(homes, pool.head), baseline.model)
        return lambda answer: price(
            structs.replace(answer, cached_input_tokens=None, cache_write_tokens=None, cost=None, model=served)
        )

    def _amount(self, price: Pricing, answer: Answer) -> float:
        return (price(answer) or 0) if self._is_money else (answer.input_tokens or 0) + (answer.output_tokens or 0)

    def spending(self) -> Spending | None:
        def spent(price: Pricing, tokens: Sequence[Tokens]) -> Spent:
            costs = [cost for one in tokens if (cost := price(one.answer)) is not None]
            return Spent(
                input_tokens=round(fmean(one.input for one in tokens)),
                output_tokens=round(fmean(one.output for one in tokens)),
                cost=round(fmean(costs), 9) if costs else None,
            )

        if not self._now:
            return None
        before = spent(self._old, [*self._before.values()]) if self._before else None
        return Spending(before=before, after=spent(self._new, [self._now[case] for case in self._before or self._now]))

    async def notes(self) -> AsyncIterator[Note]:
        assert self._prompt.prompt
        head = self._plan.head
        said = False
        groups = [("", head.gate(self._prompt.prompt), self._cases)] + [
            (f" in the category {name}", category.gate, [c for c in self._cases if c.plan.case.spec.category == name])
            for name, category in head.config.categories.items()
        ]
        for where, gate, cases in groups:
            for test, limit in ((self._cost, gate.max_cost_growth), (self._latency, gate.max_latency_growth)):
                blessed = [case for case in cases if case.plan.baseline] if limit is not None else []
                if limit is not None and blessed and (note := await test(blessed, limit, where)):
                    said |= note.kind == "max_cost_growth"
                    yield note
        if any(self._priced) and not self._is_money and any(gate.max_cost_growth is not None for _, gate, _ in groups):
            text = "max_cost_growth was tested in tokens, since only one of the two models has a known price."
            yield Note(level="review", kind="max_cost_growth", text=text)
        growth = self._recorded_growth(self._cases)
        if growth and not said and growth.share >= _WORTH_A_LOOK and growth.at_least > 0:
            yield Note(level="review", kind="cost", text=f"{self._dearer(growth.share, '')} than when it was blessed.")

    def _dearer(self, share: float, where: str) -> str:
        grown = f"costs {share:,.0%} more" if self._is_money else f"takes {share:,.0%} more tokens"
        return f"A sample{where} {grown}"

    def _recorded_growth(self, cases: Sequence[Screened]) -> Growth | None:
        amounts = [
            (self._amount(self._old, tokens.answer), [self._amount(self._new, sample) for sample in case.samples])
            for case in cases
            if (tokens := self._before.get(case))
        ]
        return against_records(amounts) if amounts else None

    def _paired(self, cases: Sequence[Screened]) -> list[tuple[Screened, Variant]]:
        return [(case, variant) for case in cases if (variant := self._sides.of(case.plan).variant)]

    @property
    def _bar(self) -> float:
        assert self._prompt.prompt
        share = len(self._prompt.cases) / self._plan.total_cases
        return 1 / (self._plan.head.gate(self._prompt.prompt).bounds.false_alarm * share)

    async def _cost(self, cases: list[Screened], limit: float, where: str) -> Note | None:
        kind: NoteKind = "max_cost_growth"
        counted = [case for case in cases if case in self._now]
        if not counted:
            return Note(level="review", kind=kind, text=f"{kind} was not tested{where}: the server counts no tokens.")
        growth = self._recorded_growth(counted)
        paired = self._paired(counted)
        unrecorded = any(self._is_altered(case) for case in counted if case not in self._before)
        if not (unrecorded or (growth and growth.earns_pairs(limit))):
            return None
        if self._prompt.reason_for(kind):
            return Note(level="info", kind=kind, text=f"Its cost{where} may grow by more than {kind}, as accepted.")
        if not paired:
            return self._without_pairs(growth, limit, where)

        def amounts(pair: Pair) -> tuple[float, float]:
            return self._amount(self._old, pair.blessed or Sample()), self._amount(self._new, pair.edited)

        async def draw(place: int, number: int) -> Pair:
            return await self._engine.unscored_pair(paired[place][1], paired[place][0].plan, "cost", number, keep=True)

        sizes = [
            self._amount(self._new, self._now[case].answer)
            + self._amount(self._old, self._before.get(case, self._now[case]).answer)
            for case, _ in paired
        ]
        # Where the edit reaches only a part of the cases, that part has to grow by more to move the whole.
        reached = sum(self._amount(self._old, self._before[case].answer) for case, _ in paired if case in self._before)
        whole = sum(self._amount(self._old, self._before[case].answer) for case in counted if case in self._before)
        finding = await grows(
            draw, [size or 1e-12 for size in sizes], amounts, limit * (whole / reached if reached else 1), self._bar
        )
        share = growth.share if growth and growth.share > limit else _share(finding, amounts)
        return self._found(kind, finding, f"{self._dearer(share, where)} than the blessed one", share, limit)

    def _is_altered(self, case: Screened) -> bool:
        return self._sides.of(case.plan).altered

    def _without_pairs(self, growth: Growth | None, limit: float, where: str) -> Note | None:
        kind: NoteKind = "max_cost_growth"
        if growth is None:
            text = f"{kind} was not tested{where}: the baseline has no tokens, and the blessed side cannot be run."
            return Note(level="review", kind=kind, text=text)
        said = f"{self._dearer(growth.share, where)} than when it was blessed, and {kind} is {limit:g}."
        if growth.at_least > limit:
            return Note(level="block", kind=kind, text=said)
        return Note(level="review", kind=kind, text=f"{said} That is not confirmed.") if growth.share > limit else None

    async def _latency(self, cases: list[Screened], limit: float, where: str) -> Note | None:
        kind: NoteKind = "max_latency_growth"
        if self._prompt.reason_for(kind):
            return Note(level="info", kind=kind, text=f"Its latency{where} may grow by more than {kind}, as accepted.")
        paired = self._paired(cases)
        if not paired:
            text = f"{kind} was not tested{where}: the blessed side cannot be run."
            return Note(level="review", kind=kind, text=text) if any(map(self._is_altered, cases)) else None
        # On a server of your own, requests wait for one another, which would drown the difference.
        pool = self._engine.pool
        is_own = pool.connection(pool.head, paired[0][0].plan.variant.model).identity.sha256
        turn = asyncio.Lock() if is_own else contextlib.nullcontext()

        async def draw(place: int, number: int) -> Pair:
            case, blessed = paired[place]
            async with turn:
                return await self._engine.unscored_pair(blessed, case.plan, "latency", number, keep=False)

        finding = await grows(draw, [1] * len(paired), _seconds, limit, self._bar)
        old, new = map(median, zip(*map(_seconds, finding.drawn), strict=True)) if finding.drawn else (0, 0)
        share = _share(finding, _seconds)
        said = f"A sample{where} takes {share:.0%} longer than the blessed one (medians {old:.3g} s and {new:.3g} s)"
        return self._found(kind, finding, said, share, limit)

    def _found(self, kind: NoteKind, finding: Finding[Pair], said: str, share: float, limit: float) -> Note | None:
        said = f"{said}, and {kind} is {limit:g}."
        pairs = count(len(finding.drawn), "fresh pair")
        if finding.odds >= self._bar:
            return Note(level="block", kind=kind, text=f"{said} That is confirmed by {pairs}.")
        if finding.error:
            return Note(level="error", kind=kind, text=f"{kind} could not be tested: {finding.error}")
        text = f"{said} That is not confirmed by {pairs}."
        return Note(level="review", kind=kind, text=text) if share > limit and finding.odds > 1 else None


def _seconds(pair: Pair) -> tuple[float, float]:
    return (pair.blessed or Sample()).latency or 0, pair.edited.latency or 0


def _share(finding: Finding[Pair], amounts: Amounts) -> float:
    return paired_growth(list(map(amounts, finding.drawn))) if finding.drawn else 0.0
