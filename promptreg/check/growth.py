"""Testing whether a prompt's cost or latency grew by more than `max_cost_growth` or `max_latency_growth`."""

import asyncio
import contextlib
from collections.abc import Iterator, Sequence
from statistics import median

from promptreg.check.blessed import BlessedSides
from promptreg.check.costs import CostComparison
from promptreg.check.draws import CaseDraws
from promptreg.check.first_samples import SampledCase
from promptreg.check.planning.plan import Plan, PromptPlan
from promptreg.core.formats.run import Note, NoteKind, Sample
from promptreg.core.schema import Gate
from promptreg.core.text import count
from promptreg.engine.scheduler import Engine
from promptreg.gate.evidence import Pair
from promptreg.gate.experiment import Finding
from promptreg.gate.growth import Amounts, Growth, grows, paired_growth
from promptreg.targets.variant import Variant

_COST: NoteKind = "max_cost_growth"
_LATENCY: NoteKind = "max_latency_growth"
_WORTH_A_LOOK = 0.5  # a growth of the cost that is reported even where no limit is set
_TINY = 1e-12  # the size of a case that costs nothing, which must still be drawn


class GrowthLimits:
    """Holds one prompt, and each of its categories, to its limits on the growth of cost and latency."""

    def __init__(self, engine: Engine, plan: Plan, prompt: PromptPlan, costs: CostComparison) -> None:
        assert prompt.subject
        self._engine = engine
        self._plan = plan
        self._prompt = prompt
        self._costs = costs
        self._gate = plan.head.gate(prompt.subject)
        self._blessed = BlessedSides(prompt, engine.pool)

    async def notes(self) -> list[Note]:
        costs = self._costs
        found = []
        has_cost_limit = False
        for where, gate, cases in self._groups():
            has_cost_limit |= gate.max_cost_growth is not None
            if cases and gate.max_cost_growth is not None:
                found.append(await self._test_cost(cases, gate.max_cost_growth, where))
            if cases and gate.max_latency_growth is not None:
                found.append(await self._test_latency(cases, gate.max_latency_growth, where))
        notes = [note for note in found if note]
        cost_is_reported = any(note.kind == _COST for note in notes)
        if has_cost_limit and costs.only_one_has_a_price:
            text = f"{_COST} was tested in tokens, since only one of the two models has a known price."
            notes.append(Note(level="review", kind=_COST, text=text))
        growth = costs.recorded_growth(costs.cases)
        if growth and not cost_is_reported and growth.share >= _WORTH_A_LOOK and growth.at_least > 0:
            text = f"{self._dearer(growth.share, '')} than when it was blessed."
            notes.append(Note(level="review", kind="cost", text=text))
        return notes

    def _groups(self) -> Iterator[tuple[str, Gate, list[SampledCase]]]:
        """Yield the whole prompt and each category: how a note names it, its gate and its blessed cases."""
        cases = [case for case in self._costs.cases if case.plan.baseline]
        yield "", self._gate, cases
        for name, category in self._plan.head.config.categories.items():
            members = [case for case in cases if case.plan.case.spec.category == name]
            yield f" in the category {name}", category.gate, members

    @property
    def _odds_needed(self) -> float:
        share = len(self._prompt.cases) / self._plan.total_cases
        return 1 / (self._gate.bounds.false_alarm * share)

    def _with_blessed_side(self, cases: Sequence[SampledCase]) -> list[tuple[SampledCase, Variant]]:
        sides = [(case, self._blessed.of(case.plan).variant) for case in cases]
        return [(case, variant) for case, variant in sides if variant]

    def _request_differs(self, case: SampledCase) -> bool:
        return self._blessed.of(case.plan).request_differs

    async def _test_cost(self, cases: list[SampledCase], limit: float, where: str) -> Note | None:
        costs = self._costs
        counted = [case for case in cases if case in costs.tokens_now]
        if not counted:
            return Note(level="review", kind=_COST, text=f"{_COST} was not tested{where}: the server counts no tokens.")
        growth = costs.recorded_growth(counted)
        lacks_record = any(self._request_differs(case) for case in counted if case not in costs.tokens_before)
        if not (lacks_record or (growth and growth.earns_pairs(limit))):
            return None
        if self._prompt.reason_for(_COST):
            return Note(level="info", kind=_COST, text=f"Its cost{where} may grow by more than {_COST}, as accepted.")
        paired = self._with_blessed_side(counted)
        if not paired:
            return self._cost_by_records(growth, limit, where)

        def amounts(pair: Pair) -> tuple[float, float]:
            return costs.old_amount(pair.blessed or Sample()), costs.new_amount(pair.edited)

        async def draw(place: int, number: int) -> Pair:
            case, blessed = paired[place]
            return await CaseDraws(self._engine, case.plan).unscored_pair(blessed, "cost", number, keep=True)

        # Where the edit reaches only a part of the cases, that part has to grow by more to move the whole.
        reached = self._recorded_amount([case for case, _ in paired])
        dilution = self._recorded_amount(counted) / reached if reached else 1
        sizes = [self._amount_of_pair(case) or _TINY for case, _ in paired]
        finding = await grows(draw, sizes, amounts, limit * dilution, self._odds_needed)
        share = growth.share if growth and growth.share > limit else _share(finding, amounts)
        return self._note_on(_COST, finding, f"{self._dearer(share, where)} than the blessed one", share, limit)

    def _recorded_amount(self, cases: Sequence[SampledCase]) -> float:
        before = self._costs.tokens_before
        return sum(self._costs.old_amount(before[case].answer) for case in cases if case in before)

    def _amount_of_pair(self, case: SampledCase) -> float:
        now = self._costs.tokens_now[case]
        before = self._costs.tokens_before.get(case, now)
        return self._costs.new_amount(now.answer) + self._costs.old_amount(before.answer)

    def _cost_by_records(self, growth: Growth | None, limit: float, where: str) -> Note | None:
        """Judge the cost without pairs, for when the blessed side cannot be run."""
        if growth is None:
            text = f"{_COST} was not tested{where}: the baseline has no tokens, and the blessed side cannot be run."
            return Note(level="review", kind=_COST, text=text)
        said = f"{self._dearer(growth.share, where)} than when it was blessed, and {_COST} is {limit:g}."
        if growth.at_least > limit:
            return Note(level="block", kind=_COST, text=said)
        if growth.share > limit:
            return Note(level="review", kind=_COST, text=f"{said} That is not confirmed.")
        return None

    def _dearer(self, share: float, where: str) -> str:
        grown = f"costs {share:,.0%} more" if self._costs.is_money else f"takes {share:,.0%} more tokens"
        return f"A sample{where} {grown}"

    async def _test_latency(self, cases: list[SampledCase], limit: float, where: str) -> Note | None:
        if self._prompt.reason_for(_LATENCY):
            text = f"Its latency{where} may grow by more than {_LATENCY}, as accepted."
            return Note(level="info", kind=_LATENCY, text=text)
        paired = self._with_blessed_side(cases)
        if not paired:
            text = f"{_LATENCY} was not tested{where}: the blessed side cannot be run."
            return Note(level="review", kind=_LATENCY, text=text) if any(map(self._request_differs, cases)) else None
        # On a server of your own, requests wait for one another, which would drown the difference.
        pool = self._engine.pool
        is_own_server = pool.connection(pool.head, cases[0].plan.variant.model).identity.sha256
        one_at_a_time = asyncio.Lock() if is_own_server else contextlib.nullcontext()

        async def draw(place: int, number: int) -> Pair:
            case, blessed = paired[place]
            async with one_at_a_time:
                return await CaseDraws(self._engine, case.plan).unscored_pair(blessed, "latency", number, keep=False)

        finding = await grows(draw, [1] * len(paired), _seconds, limit, self._odds_needed)
        seconds = [_seconds(pair) for pair in finding.drawn] or [(0, 0)]
        old = median(old for old, _ in seconds)
        new = median(new for _, new in seconds)
        share = _share(finding, _seconds)
        said = f"A sample{where} takes {share:.0%} longer than the blessed one (medians {old:.3g} s and {new:.3g} s)"
        return self._note_on(_LATENCY, finding, said, share, limit)

    def _note_on(self, kind: NoteKind, finding: Finding[Pair], said: str, share: float, limit: float) -> Note | None:
        said = f"{said}, and {kind} is {limit:g}."
        pairs = count(len(finding.drawn), "fresh pair")
        if finding.odds >= self._odds_needed:
            return Note(level="block", kind=kind, text=f"{said} That is confirmed by {pairs}.")
        if finding.error:
            return Note(level="error", kind=kind, text=f"{kind} could not be tested: {finding.error}")
        if share > limit and finding.odds > 1:
            return Note(level="review", kind=kind, text=f"{said} That is not confirmed by {pairs}.")
        return None


def _seconds(pair: Pair) -> tuple[float, float]:
    blessed = pair.blessed or Sample()
    return blessed.latency or 0, pair.edited.latency or 0


def _share(finding: Finding[Pair], amounts: Amounts) -> float:
    return paired_growth(list(map(amounts, finding.drawn))) if finding.drawn else 0.0
