"""The samples of one prompt that `suggest` draws, within its allowance of calls, and the proof of a candidate."""

import asyncio
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from promptreg.authoring.suggest.habits import Reply, WrittenCheck
from promptreg.authoring.suggest.inputs import Input
from promptreg.core.case import Case
from promptreg.core.data import as_text
from promptreg.core.errors import EvaluationError, FatalError, ProjectError, RejectedError
from promptreg.core.formats.run import Sample
from promptreg.core.redact import scrub
from promptreg.core.schema import JUDGE_VOTES
from promptreg.core.trace import Trace
from promptreg.engine.caller import FIRST
from promptreg.engine.scheduler import Engine
from promptreg.gate.evidence import Pair, both_sides, pair_odds
from promptreg.gate.experiment import Experiment
from promptreg.project.cases import make_case
from promptreg.targets.variant import Variant

# The purposes of samples. Checks are learnt from a case's own first samples, which `bless` then finds in the cache.
LEARNING = FIRST
PROBING = "suggest probe"
PROVING = "suggest proof"

# benchmarks/suggest.py measures what these find and cost.
_PROVEN_ODDS = 100.0  # as for coverage; five pairs reach it, if the check holds on only one side of each
_PAIR_BATCHES = (3, 2, 2, 3, 3, 3)
_GIVE_UP_ODDS = 0.3  # three ties fall below this
_FRESH_SAMPLES = (6, 12, 20, 25)  # on how many a check must hold. The later looks are for one that just misses.
_SECOND_LOOK = 3  # samples of an input whose first ones failed a check
_USUAL_SHARE = 0.8  # a real model slips now and then


class AllowanceSpentError(Exception):
    """The next step could take more calls than were announced."""


class SampleId(NamedTuple):
    """Names one sample."""

    variant: Variant
    input: Input
    purpose: str
    number: int = 0


@dataclass(frozen=True, eq=False)
class Candidate:
    """A check to prove. With no `check`, it stands for the checks that the cases have already.

    One that `is_shared` may hold for any input, and is tried on all of `inputs`.
    """

    check: WrittenCheck | None
    inputs: Sequence[Input]
    is_shared: bool = False


class Trials:
    """Draws and scores samples of `whole`, the prompt as it is, and of variants of it. Each is drawn once."""

    def __init__(self, engine: Engine, whole: Variant) -> None:
        self.whole = whole
        self.allowance: int | None = None
        self._engine = engine
        self._spent_before = self._spent_in_run
        self._traces: dict[SampleId, Trace] = {}
        self._calls_a_sample: dict[Input, int] = {}
        self._cases: dict[tuple[str, Input], Case | None] = {}
        self._samples: dict[tuple[str, SampleId], Sample] = {}

    @property
    def _spent_in_run(self) -> int:
        return self._engine.pool.budget.calls + len(self._engine.caller.cached)  # so that the cache changes no result

    @property
    def calls_left(self) -> float:
        spent = self._spent_in_run - self._spent_before
        return float("inf") if self.allowance is None else self.allowance - spent

    def reserve(self, calls: int) -> None:
        if calls > self.calls_left:
            raise AllowanceSpentError

    def calls_a_sample(self, one: Input) -> int:
        """Return the most calls that a sample of an input has taken or, before its first, that any sample has."""
        return self._calls_a_sample.get(one) or max([one.case.calls, *self._calls_a_sample.values()])

    async def traces(self, draws: Sequence[SampleId]) -> list[Trace]:
        """Return the traces of draws. An error that is not the fault of an input or a deletion is raised."""
        new = [draw for draw in dict.fromkeys(draws) if draw not in self._traces]
        self.reserve(sum(self.calls_a_sample(draw.input) for draw in new))
        await asyncio.gather(*map(self._draw, new))
        traces = [self._traces[draw] for draw in draws]
        for trace in traces:
            if trace.error and (isinstance(trace.error, FatalError) or not isinstance(trace.error, RejectedError)):
                raise trace.error
        return traces

    async def _draw(self, draw: SampleId) -> None:
        numbers = range(draw.number, draw.number + 1)
        [trace] = await self._engine.trace(draw.variant, draw.input.case, numbers, draw.purpose)
        self._engine.count_scored(1)
        self._traces[draw] = trace
        self._calls_a_sample[draw.input] = max(1, len(trace.calls), self._calls_a_sample.get(draw.input, 0))

    async def answered(self, draws: Sequence[SampleId]) -> list[SampleId]:
        """Take samples, and return those that have an answer. A blank one would fail any check, and proves none."""
        traces = await self.traces(draws)
        return [draw for draw, trace in zip(draws, traces, strict=True) if _has_answer(trace)]

    def reply(self, draw: SampleId) -> Reply:
        """Return what a sample that was answered said and did."""
        trace = self._traces[draw]
        case = draw.input.case
        tools = tuple(tool.name for call in trace.calls for tool in call.answer.all_calls)
        variables = {name: value for name, value in case.vars.items() if isinstance(value, str)}
        return Reply(scrub(trace.answers[len(case.later_turns)].output), tools, variables)

    async def score(self, candidate: Candidate, draw: SampleId) -> Sample:
        """Score a sample that was answered. It has an error if the check is broken, slow or cannot be judged."""
        name = as_text(candidate.check)
        if (name, draw) not in self._samples:
            case = self._case_with(candidate.check, draw.input)
            if case is None:
                return Sample(error="the check does not load.")
            if "judge" in case.needs:
                self.reserve(2 * JUDGE_VOTES * max(1, len(case.spec.all_checks)))  # `as-good` asks in both orders
            sample = await self._engine.score_given(case, self._traces[draw])
            if sample.error and (self._engine.caller.fatal or self._engine.pool.budget.is_spent):
                raise EvaluationError(sample.error)
            self._samples[name, draw] = sample
        return self._samples[name, draw]

    def _case_with(self, check: WrittenCheck | None, one: Input) -> Case | None:
        if check is None:
            return one.case
        key = (as_text(check), one)
        if key not in self._cases:
            try:
                self._cases[key] = make_case(one.question | {"assert": [check]}, self.whole.project)
            except ProjectError:
                self._cases[key] = None
        return self._cases[key]

    async def misses(self, candidate: Candidate, draws: Sequence[SampleId]) -> list[SampleId] | None:
        """Return those of the answered samples that fail a candidate, or None if it cannot be evaluated."""
        missed = []
        for draw in draws:
            sample = await self.score(candidate, draw)
            if sample.error:
                return None
            if not sample.passed:
                missed.append(draw)
        return missed

    async def is_caused(self, candidate: Candidate, shortened: Variant, witnesses: Sequence[Input]) -> bool:
        """True if fresh pairs, drawn from the witnesses in turn, show that a check holds less often in a variant.

        The pairs of all candidates share their samples of the whole prompt, which halves the calls.
        """
        draw = functools.partial(self._pairs, candidate, shortened, witnesses)
        finding = await Experiment(draw, _odds_of_harm, _PAIR_BATCHES, _GIVE_UP_ODDS).until(_PROVEN_ODDS)
        return finding.odds >= _PROVEN_ODDS and not finding.error

    async def _pairs(
        self, candidate: Candidate, shortened: Variant, witnesses: Sequence[Input], numbers: range
    ) -> list[Pair]:
        whole = self._in_turn(witnesses, numbers)
        without = [draw._replace(variant=shortened) for draw in whole]
        answered = await self.answered(whole + without)
        pairs = []
        for old, new in zip(whole, without, strict=True):
            if old in answered and new in answered:
                pairs.append(Pair(await self.score(candidate, old), await self.score(candidate, new)))
            else:
                pairs.append(Pair(None, Sample()))
        return pairs

    def _in_turn(self, inputs: Sequence[Input], numbers: range) -> list[SampleId]:
        return [
            SampleId(self.whole, inputs[number % len(inputs)], PROVING, number // len(inputs)) for number in numbers
        ]

    async def holds_afresh(self, candidate: Candidate, inputs: Sequence[Input]) -> bool:
        """True if a check usually holds on samples of these inputs that it was not learnt from."""
        totals = [max(total, len(inputs)) for total in _FRESH_SAMPLES]
        for total in totals:
            answered = await self.answered(self._in_turn(inputs, range(total)))
            missed = await self.misses(candidate, answered)
            held = 0 if missed is None else len(answered) - len(missed)
            if held >= _USUAL_SHARE * total:
                return True
            if held + totals[-1] - total < _USUAL_SHARE * totals[-1]:  # it would fall short even if all the rest held
                break
        return False

    async def mostly_holds(self, candidate: Candidate, one: Input) -> bool:
        """True if most of a few fresh samples of one input pass a check."""
        answered = await self.answered(self._in_turn([one], range(_SECOND_LOOK)))
        missed = await self.misses(candidate, answered)
        return missed is not None and 2 * (len(answered) - len(missed)) > _SECOND_LOOK


def _has_answer(trace: Trace) -> bool:
    if trace.error:
        return False
    return not any(answer.is_empty for answer in trace.answers) or any(call.answer.all_calls for call in trace.calls)


def _odds_of_harm(pairs: Sequence[Pair]) -> float:
    return pair_odds(both_sides(pairs), None)
