"""The search for a proven check of each instruction.

Each instruction is deleted for a few inputs. A candidate that those replies fail, and the usual ones pass, goes to
the proof. What is then left is deleted together, since lines that say the same hide each other.
"""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from promptreg.authoring.suggest.author import JUDGED_CHECKS, Author
from promptreg.authoring.suggest.habits import Contrast, WrittenCheck, own_habits, shared_habits
from promptreg.authoring.suggest.inputs import Input, is_inert, nearest_first
from promptreg.authoring.suggest.rules import Rules
from promptreg.authoring.suggest.stated import stated_checks
from promptreg.authoring.suggest.trials import PROBING, Candidate, Draw, Trials
from promptreg.core.data import as_text
from promptreg.gate.halving import Subset, smallest_breaking

_MOST_PROBED = 8  # inputs for which each instruction is deleted
_FEWEST_PROBES = 3  # samples, if there are fewer inputs
_MOST_WITNESSES = 3  # inputs on which a candidate is proven
_MOST_PROOFS = 3  # candidates that are put to the proof for one deletion
_MOST_SLIPS = 1 / 3  # of the usual replies. This only spares calls, so it is laxer than the proof.
_MOST_HALVINGS = 2  # candidates that are looked into when many instructions are deleted together
_HALVING_SAMPLES = 2


class Proof(NamedTuple):
    """A candidate that guards the `deleted` instructions, of which the first is the one to quote.

    It holds for the inputs in `scope`, and the `witnesses` among them notice the deletion.
    """

    candidate: Candidate
    deleted: Subset
    scope: list[Input]
    witnesses: list[Input]


class Disobeyed(NamedTuple):
    """An instruction whose check the whole prompt fails, with one such input and the reason."""

    instruction: int
    input: Input
    reason: str
    by_author: bool


class _Lead(NamedTuple):
    """A candidate that is worth the proof. `misses` counts the probes that fail it."""

    candidate: Candidate
    scope: list[Input]
    witnesses: list[Input]
    misses: int


class Search:
    """Finds proofs for one prompt. `learnt` are the answered samples of the whole prompt that it learns from.

    `proofs` and `disobeyed` hold what was found, even after a method has raised an error.
    """

    def __init__(self, trials: Trials, rules: Rules, learnt: Sequence[Draw]) -> None:
        self.proofs: list[Proof] = []
        self.disobeyed: dict[int, Disobeyed] = {}
        self._trials = trials
        self._rules = rules
        self._without = functools.cache(rules.without)
        self._learnt = learnt
        self._inputs = list(dict.fromkeys(draw.input for draw in learnt))
        self._ordinary = [one for one in self._inputs if not one.case.spec.kind]
        graded = [one for one in self._inputs if not one.case.cannot_fail]
        self._existing = [Candidate(None, graded)] if graded else []

    def is_guarded(self, index: int) -> bool:
        return any(index in proof.deleted for proof in self.proofs)

    async def try_alone(self, index: int, *, may_add: bool) -> None:
        """Look for one instruction's guard: among the suite's checks and then, if it `may_add` one, in the replies."""
        deleted = (index,)
        probes = await self._probe(deleted)
        if await self._prove_first(self._existing, deleted, probes) or not may_add:
            return
        instruction = self._rules.instructions[index]
        checks = [] if instruction.is_example else filter(is_inert, stated_checks(instruction.text))
        stated = [Candidate(check, self._ordinary, is_shared=True) for check in checks]
        await self._note_disobeyed(index, stated, self._ordinary)
        kept = [proof.candidate for proof in self.proofs if proof.candidate.check and proof.candidate.is_shared]
        # A schema says more than "is JSON", so the habits' own version of that check goes first.
        plain = [one for one in stated if one.check and "json" not in one.check["type"]]
        await self._prove_first([*plain, *kept, *self._habits(deleted, probes), *stated], deleted, probes)

    async def try_together(self, together: Subset, unguarded: Sequence[int]) -> bool:
        """Delete many instructions at once, and find the fewest that break a check. True if that guards a new one."""
        probes = await self._probe(together)
        kept = [proof.candidate.check for proof in self.proofs]
        habits = [habit for habit in self._habits(together, probes) if habit.is_shared and habit.check not in kept]
        found = [await self._lead(candidate, probes) for candidate in (*self._existing, *habits)]
        leads = [lead for lead in found if lead and 2 * lead.misses > len(probes)]
        for lead in leads[:_MOST_HALVINGS]:
            needed = await smallest_breaking(together, functools.partial(self._breaks, lead))
            examples_last = sorted(needed, key=lambda index: self._rules.instructions[index].is_example)
            if set(needed) & set(unguarded) and await self._prove(lead, tuple(examples_last)):
                return True
        return False

    async def try_author(self, index: int, author: Author) -> None:
        """Ask the author for checks of an instruction, and put them to the proof."""
        deleted = (index,)
        probes = [draw for draw in await self._probe(deleted) if draw.input in self._ordinary]
        if not probes:
            return
        shown = probes[0].input
        answer = self._trials.reply(self._learnt_from([shown])[0]).output
        without = self._trials.reply(probes[0]).output
        self._trials.reserve(1)
        checks = await author.propose_checks(self._rules.instructions[index].text, shown.case.input, answer, without)
        candidates = []
        for check in checks:
            is_judged = check["type"] in JUDGED_CHECKS  # each sample costs calls, so it gets one input
            inputs = [shown] if is_judged else self._ordinary
            candidates.append(Candidate(check | {"written_by": author.name}, inputs, is_shared=not is_judged))
            if not is_judged:
                candidates.append(Candidate(candidates[-1].check, [shown]))
        for candidate in candidates:
            if await self._prove_first([candidate], deleted, probes):
                return
        await self._note_disobeyed(index, candidates, [shown])

    async def _probe(self, deleted: Subset) -> list[Draw]:
        """Return answered samples without some instructions, for the inputs to which they are likeliest to matter."""
        shortened = self._without(deleted)
        whole = self._trials.whole
        nearest = nearest_first(self._inputs, deleted[0], self._text_of(deleted))
        runnable = [one for one in nearest if shortened.can_run(one.case)]
        reached = [one for one in runnable if whole.runs_code or not shortened.sends_the_same_as(whole, one.case)]
        if not reached:
            return []
        calls_a_sample = max(map(self._trials.calls_a_sample, reached))
        samples = max(_FEWEST_PROBES, min(len(reached), 2 * _MOST_PROBED // (1 + calls_a_sample)))
        turns = [divmod(number, len(reached)) for number in range(samples)]
        return await self._trials.answered([Draw(shortened, reached[at], PROBING, turn) for turn, at in turns])

    def _text_of(self, deleted: Subset) -> str:
        return "\n".join(self._rules.instructions[index].text for index in deleted)

    def _learnt_from(self, inputs: Sequence[Input]) -> list[Draw]:
        return [draw for draw in self._learnt if draw.input in inputs]

    def _habits(self, deleted: Subset, probes: Sequence[Draw]) -> Iterator[Candidate]:
        """Yield the candidates that the replies suggest: first for all inputs, then for each one."""
        probed = list(dict.fromkeys(draw.input for draw in probes if draw.input in self._ordinary))
        if not probed:
            return

        def contrast(inputs: Sequence[Input]) -> Contrast:
            whole = list(map(self._trials.reply, self._learnt_from(inputs)))
            without = [self._trials.reply(draw) for draw in probes if draw.input in inputs]
            return Contrast(whole, without, self._text_of(deleted), self._rules.text)

        for check in shared_habits(contrast(self._ordinary)):
            yield Candidate(check, self._ordinary, is_shared=True)
        inputs_by_check: dict[str, tuple[WrittenCheck, list[Input]]] = {}
        for one in probed:
            for check in filter(is_inert, own_habits(contrast([one]))):
                inputs_by_check.setdefault(as_text(check), (check, []))[1].append(one)
        for check, inputs in inputs_by_check.values():
            yield Candidate(check, inputs)

    async def _lead(self, candidate: Candidate, probes: Sequence[Draw]) -> _Lead | None:
        """Return a lead if some probes fail a candidate, for inputs whose usual replies pass it."""
        missed = await self._trials.misses(candidate, [draw for draw in probes if draw.input in candidate.inputs])
        if not missed:
            return None
        tried = candidate.inputs if candidate.is_shared else list(dict.fromkeys(draw.input for draw in missed))
        learnt = self._learnt_from(tried)
        slips = await self._trials.misses(candidate, learnt)
        if slips is None:
            return None
        slips_of = Counter(draw.input for draw in slips)
        scope = [one for one, samples in Counter(draw.input for draw in learnt).items() if 2 * slips_of[one] < samples]
        if candidate.is_shared and len(slips) > _MOST_SLIPS * len(learnt):
            return None
        failing = [draw.input for draw in missed if draw.input in scope]
        witnesses = list(dict.fromkeys(failing))[:_MOST_WITNESSES]
        return _Lead(candidate, scope, witnesses, len(failing)) if witnesses else None

    async def _prove_first(self, candidates: Iterable[Candidate], deleted: Subset, probes: Sequence[Draw]) -> bool:
        """Keep the first candidate that is proven. Those that only a few probes fail may be slips, and come last."""
        found = [await self._lead(candidate, probes) for candidate in candidates]
        leads = list(filter(None, found))
        most = max((lead.misses for lead in leads), default=0)
        leads.sort(key=lambda lead: 2 * lead.misses <= most)
        for lead in leads[:_MOST_PROOFS]:
            if await self._prove(lead, deleted):
                return True
        return False

    async def _prove(self, lead: _Lead, deleted: Subset) -> bool:
        candidate = lead.candidate
        if not await self._trials.is_caused(candidate, self._without(tuple(sorted(deleted))), lead.witnesses):
            return False
        scope = lead.scope if candidate.is_shared else lead.witnesses
        if candidate.check and not await self._trials.holds_afresh(candidate, scope):
            return False
        proof = Proof(candidate, deleted, list(scope), lead.witnesses)
        self.proofs.append(proof)
        if candidate.is_shared:
            await self._widen(proof)
        return True

    async def _widen(self, proof: Proof) -> None:
        """Add to a proof's scope the inputs whose replies only slipped. The others disobey its instruction."""
        for one in proof.candidate.inputs:
            if one in proof.scope:
                continue
            if await self._trials.mostly_holds(proof.candidate, one):
                proof.scope.append(one)
            else:
                await self._note_disobeyed(proof.deleted[0], [proof.candidate], [one])

    async def _breaks(self, lead: _Lead, deleted: Subset) -> bool:
        """True if a few samples without these instructions all fail a lead. It may be rough, as the proof follows."""
        for number in range(_HALVING_SAMPLES):
            witness = lead.witnesses[number % len(lead.witnesses)]
            answered = await self._trials.answered([Draw(self._without(deleted), witness, "suggest halving", number)])
            if not await self._trials.misses(lead.candidate, answered):
                return False
        return True

    async def _note_disobeyed(self, index: int, candidates: Iterable[Candidate], inputs: Sequence[Input]) -> None:
        """Note an instruction if most replies to the whole prompt fail one of its checks."""
        learnt = self._learnt_from(inputs)
        for candidate in candidates:
            missed = await self._trials.misses(candidate, learnt)
            if missed and 2 * len(missed) > len(learnt):
                [result, *_] = (await self._trials.score(candidate, missed[0])).checks
                by_author = "written_by" in (candidate.check or {})
                found = Disobeyed(index, missed[0].input, f"{result.type}: {result.reason}", by_author)
                self.disobeyed.setdefault(index, found)
