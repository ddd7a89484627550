"""The proof of a patch: the project with the patch goes through the ordinary check, and then through further samples.

One green check proves little, since a candidate that is right half of the time often gets one.
"""

import asyncio
from typing import NamedTuple

from msgspec import structs

from promptreg.check.planning.candidates import candidates
from promptreg.check.planning.plan import Plan, PromptPlan
from promptreg.check.planning.selection import make_plan
from promptreg.check.planning.workspace import Selection, Workspace
from promptreg.check.refactors import with_standing_accepts
from promptreg.check.rows import first_reason
from promptreg.check.run import check
from promptreg.core.errors import EvaluationError
from promptreg.core.formats.run import CaseResult, PromptResult, Run
from promptreg.core.text import count, listing
from promptreg.engine.models import ModelPool
from promptreg.engine.scheduler import Engine
from promptreg.gate import stats
from promptreg.questions.blame.run import harmed_cases
from promptreg.questions.blame.search import HarmedCase
from promptreg.questions.fix.limits import refuse_edits_of_the_test
from promptreg.questions.fix.patch import Patch
from promptreg.questions.fix.problem import Problem, blocking_notes, failing_cases, needs_a_fix
from promptreg.questions.fix.trials import Steadiness, is_as_good, never_misses, steadiness
from promptreg.targets.variant import Variant, variant_of

_HOLDING = ("passed", "fixed", "new", "flaky")  # the statuses of a case that counts, and that the check lets pass


class Outcome(NamedTuple):
    """What became of a patch. `text` is its evidence, or else what speaks against it."""

    is_proven: bool
    text: str
    failing: tuple[HarmedCase, ...] = ()  # with their rows under the patch


class Prover:
    """Puts the patches for one problem to the proof. Each is held to a higher bar than the one before."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._attempts = 0
        self._failing_today = {case.row.id for case in failing_cases(problem.prompt, problem.result)}
        self._harmed_today = {case.row.id for case in harmed_cases(problem.prompt, problem.result)}
        self._flaky_today = {row.id for row in problem.result.cases if row.status == "flaky"}
        self._once_failed = set(self._failing_today)  # today, or with an earlier patch

    def prove(self, patch: Patch, *, has_new_words: bool) -> Outcome:
        """Return the outcome. New words may harm any case, so with them all cases get further samples.

        Raises ProjectError for a patch that edits the test, and EvaluationError at an outage.
        """
        problem = self._problem
        self._attempts += 1
        patched = problem.workspace.with_files(patch.after)
        others = self._others_reached(patched, patch)
        name = problem.prompt.name
        refuse_edits_of_the_test(problem.workspace.head, patched.head, patch.after, [name, *others])
        with ModelPool(patched.head, within=problem.pool) as pool:
            plan, run = self._check(patched, pool, name)
            outcome = self._weigh(pool, plan.prompts[0], run.prompts[0], has_new_words)
            self._once_failed.update(case.row.id for case in outcome.failing)
            for other in others if outcome.is_proven else []:
                if self._is_made_worse(patched, pool, other):
                    return Outcome(False, f"it breaks {other}, which uses the same file")
        return outcome

    def _check(self, workspace: Workspace, pool: ModelPool, name: str) -> tuple[Plan, Run]:
        """Run the whole check of one prompt, against the base and on the model of the problem's own run."""
        asked = self._problem.selection
        against = asked.against if name == self._problem.prompt.name else None
        plan = make_plan(workspace, Selection(prompts=(name,), model=asked.model, against=against), None)
        engine = Engine(pool, self._problem.progress)

        async def checked() -> tuple[Plan, Run]:
            planned = await with_standing_accepts(engine, plan)
            return planned, await check(engine, planned, [], enforce_bless=False)

        return engine.run(checked())

    def _weigh(self, pool: ModelPool, prompt: PromptPlan, result: PromptResult, has_new_words: bool) -> Outcome:
        if needs_a_fix(result):
            failing = failing_cases(prompt, result)
            ids = listing([case.row.id for case in failing])
            why = f"the check still fails on {ids}" if failing else f"the check says: {blocking_notes(result)[0]}"
            return Outcome(False, why.removesuffix("."), tuple(failing))
        crashed = _crashed(result)
        if crashed:
            return Outcome(False, f"{listing(crashed)} could not be run")
        plans = {plan.id: plan for plan in prompt.cases}
        rows = [row for row in result.cases if row.id in plans and self._needs_samples(row, has_new_words)]
        cases = [HarmedCase(plans[row.id], row) for row in rows]
        engine = Engine(pool, self._problem.progress)
        return engine.run(self._sample_further(engine, cases))

    def _needs_samples(self, row: CaseResult, has_new_words: bool) -> bool:
        """True for a case that may have passed the check by luck."""
        has_failed = row.id in self._once_failed
        if row.status in ("drifted", "suspect"):
            return has_failed  # such a row does not block, and yet it is not mended
        is_known_to_fail = row.blessed is not None and row.blessed.status == "known" and not has_failed
        if row.watched or row.status not in _HOLDING or is_known_to_fail:
            return False
        return has_failed or has_new_words or row.status == "flaky" or row.id in self._flaky_today

    async def _sample_further(self, engine: Engine, cases: list[HarmedCase]) -> Outcome:
        """Return the outcome of further samples. Each case must be steady, or else no less so than it used to be."""

        async def of_case(case: HarmedCase) -> Steadiness:
            if case.plan.hard and case.row.id in self._once_failed:
                return await never_misses(engine, case, self._attempts)
            return await steadiness(engine, case, self._attempts)

        found = await asyncio.gather(*map(of_case, cases))
        sampled = [_with_samples(case, one) for case, one in zip(cases, found, strict=True)]
        unsteady = [case for case, one in zip(sampled, found, strict=True) if not one.is_proven]
        unsteady.sort(key=lambda case: (self._reference(case) is not None, case.row.id not in self._once_failed))
        for case in unsteady:
            reference = self._reference(case)
            if not (reference and await is_as_good(engine, case, reference)):
                return Outcome(False, _how_unsteady(case), (case,))
        return Outcome(True, _evidence([case for case in sampled if case.row.id in self._failing_today]))

    def _reference(self, case: HarmedCase) -> Variant | None:
        """Return a variant with which a case did well enough: the blessed one, or else today's. Drift leaves none."""
        problem = self._problem
        reference = None
        if case.row.id in self._harmed_today:
            reference = problem.blessed
        elif case.row.id not in self._failing_today:
            reference = (problem.blessed if case.row.blessed else None) or problem.today
        return reference if reference and reference.can_run(case.plan.case) and not case.plan.hard else None

    def _others_reached(self, patched: Workspace, patch: Patch) -> list[str]:
        """Return the other prompts and apps that a patch may change, as through a shared partial or module."""
        head = self._problem.workspace.head
        touched = candidates(patched.head, set(patch.after))
        others = []
        for name in sorted(head.prompt_files):
            if name == self._problem.prompt.name or (touched is not None and name not in touched):
                continue
            variant = variant_of(head, name)
            if variant.runs_code or variant.stored != patched.head.prompt(name).stored:
                others.append(name)
        return others

    def _is_made_worse(self, patched: Workspace, pool: ModelPool, name: str) -> bool:
        """True if something of another prompt fails with the patch that does not fail without it."""
        _, with_patch = self._check(patched, pool, name)
        faults = _faults(with_patch.prompts[0])
        if not faults:
            return False
        _, without = self._check(self._problem.workspace, self._problem.pool, name)
        return not faults <= _faults(without.prompts[0])


def _crashed(result: PromptResult) -> list[str]:
    """Return the cases whose errors are the project's fault. Raises EvaluationError for any other error."""
    rows = [row for row in result.cases if row.status == "error"]
    crashed = [row.id for row in rows if any(sample.rejected for sample in row.samples)]
    errors = [row.reason for row in rows] + [note.text for note in result.notes if note.level == "error"]
    if errors and not crashed:
        raise EvaluationError(errors[0])
    return crashed


def _faults(result: PromptResult) -> set[str]:
    kinds = {note.kind for note in result.notes if note.level == "block"}
    return {*kinds, *_crashed(result), *(row.id for row in result.cases if row.blocks)}


def _with_samples(case: HarmedCase, found: Steadiness) -> HarmedCase:
    return case._replace(row=structs.replace(case.row, samples=found.samples, confirmations=[]))


def _how_unsteady(case: HarmedCase) -> str:
    samples = case.row.samples
    failed = len(samples) - stats.passes(samples)
    tally = f"{failed} of {len(samples)}" if failed else "by their scores"
    limit = ", and a hard case may fail none" if case.plan.hard else ""
    reason = first_reason(stats.typical(samples, passed=False))
    return f"further samples of {case.row.id} fail too often: {tally}{limit} ({reason})"


def _evidence(mended: list[HarmedCase]) -> str:
    samples = [sample for case in mended for sample in case.row.samples]
    if not samples:
        return "With it the whole check passes."
    tally = f"{stats.passes(samples):,} of {len(samples):,} fresh samples"
    cases = "case" if len(mended) == 1 else count(len(mended), "case")
    return f"With it the whole check passes, and so do {tally} of the {cases} that failed."
