"""Finding the candidates that are worth a proof: those that a few answers without an instruction fail.

Those answers are the probes of a deletion. They are rough, and only spare calls. The proof decides.
"""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from promptreg.authoring.suggest.habits import Contrast, WrittenCheck, own_habits, shared_habits
from promptreg.authoring.suggest.inputs import Input, is_inert, nearest_first
from promptreg.authoring.suggest.rules import Rules
from promptreg.authoring.suggest.trials import PROBING, Candidate, SampleId, Trials
from promptreg.core.data import as_text
from promptreg.gate.halving import Subset

_MOST_PROBED = 8  # inputs for which each instruction is deleted
_FEWEST_PROBES = 3  # samples, if there are fewer inputs
_MOST_WITNESSES = 3  # inputs on which a candidate is proven
_MOST_SLIPS = 1 / 3  # of the usual replies
_SECOND_PROBE = "suggest second probe"


class Lead(NamedTuple):
    """A candidate that holds for the inputs in `scope`, and that `missed` of the probes fail, as a share.

    The `witnesses` are some of the inputs of those probes.
    """

    candidate: Candidate
    scope: list[Input]
    witnesses: list[Input]
    missed: float

    @property
    def is_broad(self) -> bool:
        """True if it is for all inputs, and half of the probes fail it. One that only a few fail may be an accident."""
        return self.candidate.is_shared and self.missed >= 0.5


class Scout:
    """Probes deletions for one prompt. `learnt` are the answered samples of the whole prompt that it learns from."""

    def __init__(self, trials: Trials, rules: Rules, learnt: Sequence[SampleId]) -> None:
        self.without = functools.cache(rules.without)
        self.inputs = list(dict.fromkeys(draw.input for draw in learnt))
        self.ordinary = [one for one in self.inputs if not one.case.spec.kind]
        self._trials = trials
        self._rules = rules
        self._learnt = learnt

    def drop(self, one: Input) -> None:
        self.inputs = [other for other in self.inputs if other is not one]
        self.ordinary = [other for other in self.ordinary if other is not one]

    def learnt_from(self, inputs: Sequence[Input]) -> list[SampleId]:
        return [draw for draw in self._learnt if draw.input in inputs]

    async def probes(self, deleted: Subset) -> list[SampleId]:
        """Return answered samples without some instructions, for the inputs to which they are likeliest to matter."""
        shortened = self.without(deleted)
        whole = self._trials.whole
        nearest = nearest_first(self.inputs, deleted[0], self._text_of(deleted))
        runnable = [one for one in nearest if shortened.can_run(one.case)]
        reached = [one for one in runnable if whole.runs_code or not shortened.sends_the_same_as(whole, one.case)]
        if not reached:
            return []
        calls_a_sample = max(map(self._trials.calls_a_sample, reached))
        samples = max(_FEWEST_PROBES, min(len(reached), 2 * _MOST_PROBED // (1 + calls_a_sample)))
        turns = [divmod(number, len(reached)) for number in range(samples)]
        return await self._trials.answered([SampleId(shortened, reached[at], PROBING, turn) for turn, at in turns])

    def _text_of(self, deleted: Subset) -> str:
        return "\n".join(self._rules.instructions[index].text for index in deleted)

    def habits(self, deleted: Subset, probes: Sequence[SampleId]) -> Iterator[Candidate]:
        """Yield the candidates that the replies suggest: first for all inputs, then for each one."""
        probed = list(dict.fromkeys(draw.input for draw in probes if draw.input in self.ordinary))
        if not probed:
            return

        def contrast(inputs: Sequence[Input]) -> Contrast:
            whole = list(map(self._trials.reply, self.learnt_from(inputs)))
            without = [self._trials.reply(draw) for draw in probes if draw.input in inputs]
            return Contrast(whole, without, self._text_of(deleted), self._rules.text)

        for check in shared_habits(contrast(self.ordinary)):
            yield Candidate(check, self.ordinary, is_shared=True)
        inputs_by_check: dict[str, tuple[WrittenCheck, list[Input]]] = {}
        for one in probed:
            for check in filter(is_inert, own_habits(contrast([one]))):
                inputs_by_check.setdefault(as_text(check), (check, []))[1].append(one)
        for check, inputs in inputs_by_check.values():
            yield Candidate(check, inputs)

    async def leads(self, candidates: Iterable[Candidate], probes: Sequence[SampleId]) -> list[Lead]:
        """Return the leads among candidates, in their order. Those that far fewer probes fail than others come last."""
        leads = list(filter(None, [await self._lead(candidate, probes) for candidate in candidates]))
        most = max((lead.missed for lead in leads), default=0)
        return sorted(leads, key=lambda lead: 2 * lead.missed <= most)

    async def _lead(self, candidate: Candidate, probes: Sequence[SampleId]) -> Lead | None:
        """Return a lead if some probes fail a candidate, for inputs whose usual replies pass it."""
        missed = await self._trials.misses(candidate, [draw for draw in probes if draw.input in candidate.inputs])
        if not missed:
            return None
        tried = candidate.inputs if candidate.is_shared else list(dict.fromkeys(draw.input for draw in missed))
        learnt = self.learnt_from(tried)
        slips = await self._trials.misses(candidate, learnt)
        if slips is None:
            return None
        slips_of = Counter(draw.input for draw in slips)
        scope = [one for one, samples in Counter(draw.input for draw in learnt).items() if 2 * slips_of[one] < samples]
        if candidate.is_shared and len(slips) > _MOST_SLIPS * len(learnt):
            return None
        failing = [draw.input for draw in missed if draw.input in scope]
        witnesses = list(dict.fromkeys(failing))[:_MOST_WITNESSES]
        return Lead(candidate, scope, witnesses, len(failing) / len(probes)) if witnesses else None

    async def is_steady(self, lead: Lead, others: Sequence[int]) -> bool:
        """True if a lead still holds when any one of the `others` is deleted, which stands for a harmless edit.

        An answer that is on a knife's edge changes with any edit, and the same way each time. Pairs would prove that.
        """
        guarded = lead.scope if lead.candidate.is_shared else lead.witnesses
        for index in others:
            if await self.upset(lead.candidate, guarded, index):
                return False
        return True

    async def upset(self, candidate: Candidate, inputs: Sequence[Input], index: int) -> list[Input]:
        """Return those of the inputs that fail a candidate twice without one instruction. Once may be a slip."""
        probes = [draw for draw in await self.probes((index,)) if draw.input in inputs]
        missed = await self._trials.misses(candidate, probes) or []
        again = await self._trials.answered([draw._replace(purpose=_SECOND_PROBE) for draw in missed])
        return list(dict.fromkeys(draw.input for draw in await self._trials.misses(candidate, again) or []))
