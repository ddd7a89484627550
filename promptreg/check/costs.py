"""What a prompt's samples cost, before and after the edit."""

from collections.abc import Sequence
from statistics import fmean

from msgspec import UNSET, structs

from promptreg.baselines.costs import blessed_pricing
from promptreg.check.first_samples import SampledCase
from promptreg.check.planning.plan import PromptPlan
from promptreg.core.formats.baseline import Baseline, Tokens
from promptreg.core.formats.run import Spending, Spent
from promptreg.core.trace import Answer
from promptreg.engine.models import ModelPool
from promptreg.gate import stats
from promptreg.gate.growth import Growth, against_records
from promptreg.gate.records import tokens_of
from promptreg.project.prices import Pricing
from promptreg.project.project import Project
from promptreg.targets.variant import Variant


class CostComparison:
    """The cost of one prompt before and after the edit. Amounts are money if both sides have a price, else tokens."""

    def __init__(self, pool: ModelPool, prompt: PromptPlan, cases: Sequence[SampledCase]) -> None:
        self.cases = [case for case in cases if not (case.plan.from_base or stats.first_error(case.samples))]
        self.tokens_now: dict[SampledCase, Tokens] = {}
        self.tokens_before: dict[SampledCase, Tokens] = {}
        for case in self.cases:
            tokens = tokens_of(case.samples)
            if tokens:
                self.tokens_now[case] = tokens
            if tokens and case.record and case.record.tokens and not case.case_differs:
                self.tokens_before[case] = case.record.tokens
        self._old_price, self._new_price = _prices(pool, prompt, next(iter(self.tokens_now), None))
        has_price = [price(Answer(input_tokens=1)) is not None for price in (self._old_price, self._new_price)]
        self.is_money = all(has_price)
        self.only_one_has_a_price = any(has_price) and not self.is_money

    def old_amount(self, answer: Answer) -> float:
        return self._amount(self._old_price, answer)

    def new_amount(self, answer: Answer) -> float:
        return self._amount(self._new_price, answer)

    def spending(self) -> Spending | None:
        """Return the mean of a sample before and after, over the cases that have tokens on both sides if any do."""
        if not self.tokens_now:
            return None
        after = _spent(self._new_price, [self.tokens_now[case] for case in self.tokens_before or self.tokens_now])
        before = _spent(self._old_price, list(self.tokens_before.values())) if self.tokens_before else None
        return Spending(before=before, after=after)

    def recorded_growth(self, cases: Sequence[SampledCase]) -> Growth | None:
        """Return how much dearer these cases' samples are than their records."""
        amounts = []
        for case in cases:
            if case in self.tokens_before:
                before = self.old_amount(self.tokens_before[case].answer)
                amounts.append((before, list(map(self.new_amount, case.samples))))
        return against_records(amounts) if amounts else None

    def _amount(self, price: Pricing, answer: Answer) -> float:
        if self.is_money:
            return price(answer) or 0
        return (answer.input_tokens or 0) + (answer.output_tokens or 0)


def _spent(price: Pricing, tokens: Sequence[Tokens]) -> Spent:
    costs = [price(one.answer) for one in tokens]
    known = [cost for cost in costs if cost is not None]
    return Spent(
        input_tokens=round(fmean(one.input for one in tokens)),
        output_tokens=round(fmean(one.output for one in tokens)),
        cost=round(fmean(known), 9) if known else None,
    )


def _prices(pool: ModelPool, prompt: PromptPlan, case: SampledCase | None) -> tuple[Pricing, Pricing]:
    """Return the prices of the blessed model and of today's, which answered this case."""
    if case is None or _has_several_chat_models(case.plan.variant):
        return _no_price, _no_price
    model = case.plan.variant.model
    today = _list_price(pool.connection(pool.head, model).cost_of, case.samples[0].model)
    baseline = prompt.baselines.blessed
    if baseline is None or baseline.model_fingerprint == pool.head.model_fingerprint(model):
        return today, today
    homes = [project for project in (pool.head, prompt.base_project) if project and _has_model_of(project, baseline)]
    blessed = blessed_pricing(homes[0] if homes else pool.head, baseline.model)
    return _list_price(blessed, baseline.model.served), today


def _has_several_chat_models(variant: Variant) -> bool:
    """True if a sample's tokens have no one price. Records hold only their sum."""
    return sum(not variant.project.config.is_for_embeddings(name) for name in variant.models) > 1


def _has_model_of(project: Project, baseline: Baseline) -> bool:
    name = baseline.model.name
    return project.config.has_model(name) and project.model_fingerprint(name) == baseline.model_fingerprint


def _list_price(price: Pricing, served: str | None) -> Pricing:
    """Return a price without discounts for the server's cache, since a harmless edit empties that too.

    Searches are left out as well, since a record holds only tokens.
    """

    def at_list_price(answer: Answer) -> float | None:
        tokens = structs.replace(answer, cached_input_tokens=None, cache_write_tokens=None, extra_usage=UNSET)
        return price(structs.replace(tokens, cost=None, model=served))

    return at_list_price


def _no_price(answer: Answer) -> None:
    return None
