"""The search for a proven check of each instruction.

First come the checks that most answers fail without an instruction, and then those that only a few fail. What is left
is deleted together, since lines that say the same hide each other. The author is asked last.
"""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from promptreg.authoring.suggest.author import JUDGED_CHECKS, Author
from promptreg.authoring.suggest.inputs import Input, is_inert
from promptreg.authoring.suggest.leads import Lead, Scout
from promptreg.authoring.suggest.rules import Rules
from promptreg.authoring.suggest.stated import stated_checks
from promptreg.authoring.suggest.trials import Candidate, SampleId, Trials
from promptreg.gate.halving import Subset, smallest_breaking

_MOST_PROOFS = 3  # candidates that are put to the proof in one try
_MOST_HALVINGS = 2  # candidates that are looked into when many instructions are deleted together
_HALVING_SAMPLES = 2


class Proof(NamedTuple):
    """A candidate that guards the `deleted` instructions, of which the first is the one to quote.

    It holds for the inputs in `scope`, and the `witnesses` among them notice the deletion. `missed` is the share
    of probes that failed it.
    """

    candidate: Candidate
    deleted: Subset
    scope: list[Input]
    witnesses: list[Input]
    missed: float


class Disobeyed(NamedTuple):
    """An instruction whose check the whole prompt fails, with one such input and the reason."""

    instruction: int
    input: Input
    reason: str
    by_author: bool


class Search:
    """Finds proofs for one prompt. `learnt` are the answered samples of the whole prompt that it learns from.

    `proofs` and `disobeyed` hold what was found, even after a method has raised an error.
    """

    def __init__(self, trials: Trials, rules: Rules, learnt: Sequence[SampleId]) -> None:
        self.proofs: list[Proof] = []
        self.disobeyed: dict[int, Disobeyed] = {}
        self.dropped: list[Input] = []
        self._trials = trials
        self._rules = rules
        self._scout = Scout(trials, rules, learnt)
        graded = [one for one in self._scout.inputs if not one.case.cannot_fail]
        self._existing = [Candidate(None, graded)] if graded else []
        self._quiet: list[int] = []  # the instructions without which most answers keep their habits

    def is_guarded(self, index: int) -> bool:
        return any(index in proof.deleted for proof in self.proofs)

    async def try_broad(self, index: int, *, may_add: bool) -> None:
        """Look for one instruction's guard: among the suite's checks and, if it `may_add` one, among broad leads."""
        deleted = (index,)
        probes = await self._scout.probes(deleted)
        if await self._prove_first(await self._scout.leads(self._existing, probes), deleted) or not may_add:
            return
        await self._note_disobeyed(index, self._stated(index), self._scout.ordinary)
        broad = [lead for lead in await self._leads_of(index) if lead.is_broad]
        if not await self._prove_first(broad, deleted):
            self._quiet.append(index)

    async def drop_unsteady_inputs(self) -> None:
        """Drop the author's inputs that fail a proven check without a line that most answers do not need.

        They would fail it after a harmless edit too. One that was written for that line stays, and so do half of all.
        """
        most = len(self._scout.inputs) // 2
        for proof, index in itertools.product(self.proofs, self._quiet):
            written = [one for one in proof.scope if one.is_new and one.case.spec.written_by and one.aim != index]
            for one in await self._scout.upset(proof.candidate, written, index):
                if len(self.dropped) < most:
                    self.dropped.append(one)
                    self._scout.drop(one)

    async def try_narrow(self, index: int) -> None:
        """Look for one instruction's guard among the other leads. Every instruction has had `try_broad` by now."""
        narrow = [lead for lead in await self._leads_of(index) if not lead.is_broad]
        await self._prove_first(narrow, (index,), steady_without=self._quiet_but(index))

    async def try_together(self, together: Subset, unguarded: Sequence[int]) -> bool:
        """Delete many instructions at once, and find the fewest that break a check. True if that guards a new one."""
        probes = await self._scout.probes(together)
        kept = [proof.candidate.check for proof in self.proofs]
        habits = [one for one in self._scout.habits(together, probes) if one.is_shared and one.check not in kept]
        leads = [lead for lead in await self._scout.leads([*self._existing, *habits], probes) if lead.missed > 0.5]
        for lead in leads[:_MOST_HALVINGS]:
            needed = await smallest_breaking(together, functools.partial(self._breaks, lead))
            examples_last = sorted(needed, key=lambda index: self._rules.instructions[index].is_example)
            if set(needed) & set(unguarded) and await self._prove(lead, tuple(examples_last)):
                return True
        return False

    async def try_author(self, index: int, author: Author) -> None:
        """Show the author an answer that changes without an instruction, and put its checks to the proof."""
        probes = [draw for draw in await self._scout.probes((index,)) if draw.input in self._scout.ordinary]
        changed = [draw for draw in probes if self._trials.reply(draw).output != self._usual_answer(draw.input)]
        if not changed:
            return
        shown = changed[0].input
        answers = (self._usual_answer(shown), self._trials.reply(changed[0]).output)
        self._trials.reserve(1)
        for proposed in await author.propose_checks(self._rules.instructions[index].text, shown.case.input, *answers):
            check = proposed | {"written_by": author.name}
            if check["type"] in JUDGED_CHECKS:  # each sample costs calls, so it gets one input
                candidates = [Candidate(check, [shown])]
                await self._note_disobeyed(index, candidates, [shown])
                others = []
            else:
                candidates = [Candidate(check, self._scout.ordinary, is_shared=True), Candidate(check, [shown])]
                others = self._quiet_but(index)
            if await self._prove_first(await self._scout.leads(candidates, probes), (index,), steady_without=others):
                return

    def _usual_answer(self, one: Input) -> str:
        return self._trials.reply(self._scout.learnt_from([one])[0]).output

    def _quiet_but(self, index: int) -> list[int]:
        return [other for other in self._quiet if other != index]

    def _stated(self, index: int) -> list[Candidate]:
        instruction = self._rules.instructions[index]
        checks = [] if instruction.is_example else filter(is_inert, stated_checks(instruction.text))
        return [Candidate(check, self._scout.ordinary, is_shared=True) for check in checks]

    async def _leads_of(self, index: int) -> list[Lead]:
        """Return the leads for one instruction that need no author, the plainest first."""
        probes = await self._scout.probes((index,))
        stated = self._stated(index)
        kept = [proof.candidate for proof in self.proofs if proof.candidate.check and proof.candidate.is_shared]
        # A schema says more than "is JSON", so the habits' own version of that check goes first.
        of_json = [one for one in stated if one.check and "json" in one.check["type"]]
        plain = [one for one in stated if one not in of_json]
        return await self._scout.leads([*plain, *self._scout.habits((index,), probes), *of_json, *kept], probes)

    async def _prove_first(self, leads: Iterable[Lead], deleted: Subset, steady_without: Sequence[int] = ()) -> bool:
        """Keep the first lead that is proven. It must also hold when one of `steady_without` is deleted."""
        tries = 0
        for lead in leads:
            if tries == _MOST_PROOFS:
                break
            if await self._scout.is_steady(lead, steady_without):
                tries += 1
                if await self._prove(lead, deleted):
                    return True
        return False

    async def _prove(self, lead: Lead, deleted: Subset) -> bool:
        candidate = lead.candidate
        if not await self._trials.is_caused(candidate, self._scout.without(tuple(sorted(deleted))), lead.witnesses):
            return False
        scope = lead.scope if candidate.is_shared else lead.witnesses
        if candidate.check and not await self._trials.holds_afresh(candidate, scope):
            return False
        proof = Proof(candidate, deleted, list(scope), lead.witnesses, lead.missed)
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

    async def _breaks(self, lead: Lead, deleted: Subset) -> bool:
        """True if a few samples without these instructions all fail a lead. It may be rough, as the proof follows."""
        for number in range(_HALVING_SAMPLES):
            witness = lead.witnesses[number % len(lead.witnesses)]
            draw = SampleId(self._scout.without(deleted), witness, "suggest halving", number)
            if not await self._trials.misses(lead.candidate, await self._trials.answered([draw])):
                return False
        return True

    async def _note_disobeyed(self, index: int, candidates: Iterable[Candidate], inputs: Sequence[Input]) -> None:
        """Note an instruction if most replies to the whole prompt fail one of its checks."""
        learnt = self._scout.learnt_from(inputs)
        for candidate in candidates:
            missed = await self._trials.misses(candidate, learnt)
            if missed and 2 * len(missed) > len(learnt):
                [result, *_] = (await self._trials.score(candidate, missed[0])).checks
                by_author = "written_by" in (candidate.check or {})
                found = Disobeyed(index, missed[0].input, f"{result.type}: {result.reason}", by_author)
                self.disobeyed.setdefault(index, found)
