"""Which lines of an edit broke these cases? The smallest set of its hunks that still does."""

import asyncio
import functools
import itertools
import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from promptreg.engine.scheduler import Engine
from promptreg.errors import EvaluationError
from promptreg.experiments.check.blessed import BlessedSides
from promptreg.formats.baseline import Baseline
from promptreg.formats.run import Blame, CaseResult, PromptResult, Sample
from promptreg.gate import stats
from promptreg.gate.experiment import Experiment
from promptreg.gate.halving import Subset, smallest_breaking
from promptreg.planning.code_hunks import CodeEdit
from promptreg.planning.hunks import Edit
from promptreg.planning.plan import CasePlan, PromptPlan
from promptreg.text import listing

_CASES = 3
_BATCHES = (3, 3, 3, 6)
_CLEAR_ODDS = math.exp(3.999)
_EVIDENCE = range(9)
_LEAST_GAP = 0.02
_CLEARING = 3


async def blame(engine: Engine, prompt: PromptPlan, result: PromptResult) -> Blame | None:
    """None when nothing regressed."""
    plans = {plan.id: plan for plan in prompt.cases}
    worse = sorted(filter(_is_worse, result.cases), key=lambda row: -(row.evidence.odds if row.evidence else 0))
    if result.small_drops and not worse:
        worse = sorted((row for row in result.cases if _drop(row) > 0), key=_drop, reverse=True)
    if not (worse and (baseline := plans[worse[0].id].baseline)):
        return None
    rows = [row for row in worse if plans[row.id].baseline is baseline]
    spent = engine.pool.budget.calls
    edit = _edit_of(engine, prompt, plans[rows[0].id], baseline)
    if not edit:
        evidence = "The app as it was blessed is at no commit of this clone, so its edit cannot be taken apart."
        return Blame(hunks=[], of=0, cases=[row.id for row in rows], evidence=evidence, calls=0, finished=False)
    # Cases that are each only a little worse cannot tell one by one whether they are explained.
    confirmed = _is_worse(rows[0])
    rows += [
        row for row in result.cases if confirmed and row.status == "suspect" and plans[row.id].baseline is baseline
    ]
    left = [_Harmed(plans[row.id], row) for row in rows]
    guilty: Subset = ()
    said = []
    finished = True
    try:
        while left and ((search := _Search(engine, edit, guilty)).hunks or not guilty):
            found, evidence = await search.culprits(left[:_CASES], _other_cause(prompt, [case.plan for case in left]))
            if not found and confirmed and left[1:] and search.hunks[1:]:  # each may have a cause of its own
                alone = await search.culprits(left[:1], "")
                found, evidence = alone if alone[0] else ((), evidence)
            said += [evidence] if found or not guilty else []
            if not found:
                break
            guilty = tuple(sorted(guilty + found))
            left = await _Search(engine, edit, guilty).still_harmed(left) if confirmed else []
    except EvaluationError as error:
        said = [*said, f"The search could not finish: {error}"]
        finished = False
    unexplained = [case.row.id for case in left] if guilty else []
    said += [f"That does not explain {listing(unexplained)}."] if unexplained else []
    return Blame(
        hunks=[edit.hunks[index] for index in guilty],
        of=len(edit.hunks),
        cases=[row.id for row in (rows if confirmed else rows[:_CASES]) if row.id not in unexplained],
        evidence=" ".join(dict.fromkeys(said)),
        calls=engine.pool.budget.calls - spent,
        finished=finished,
        unexplained=unexplained,
    )


def _edit_of(engine: Engine, prompt: PromptPlan, plan: CasePlan, baseline: Baseline) -> Edit | CodeEdit | None:
    today = plan.variant
    if not today.app or baseline.prompt == today.template.text:
        return Edit(baseline.prompt, today)
    blessed = BlessedSides(prompt, engine.pool).of(plan).variant
    if not blessed or not blessed.app:
        return None
    return CodeEdit(
        blessed,
        today,
        blessed.project.watched.app_files(prompt.renamed_from or prompt.name),
        today.project.watched.app_files(prompt.name),
    )


def _other_cause(prompt: PromptPlan, cases: list[CasePlan]) -> str:
    if prompt.code and not cases[0].variant.app:
        return f"the change in {listing(prompt.code, 5)}"
    return "the change in the case, or in a file that it reads" if all(case.changed for case in cases) else ""


def _drop(row: CaseResult) -> float:
    scored = row.blessed and row.score is not None and not row.watched
    return row.blessed.score - fmean(stats.scores(row.samples)) if row.blessed and scored else 0


def _is_worse(row: CaseResult) -> bool:
    """Confirmed as regressed, or hard and no longer passing every sample."""
    return row.status == "regressed" or bool(row.status == "failed" and row.blessed and row.blessed.status == "passed")


class _Harmed(NamedTuple):
    plan: CasePlan
    row: CaseResult

    @property
    def edited(self) -> list[Sample]:
        return [sample for sample in (*self.row.samples, *self.row.confirmations) if not sample.error]


class _Search:
    """Runs the blessed prompt with some of the hunks that are not yet known to be `guilty`."""

    def __init__(self, engine: Engine, edit: Edit | CodeEdit, guilty: Subset) -> None:
        self._engine = engine
        self._edit = edit
        self.hunks = tuple(index for index in range(len(edit.hunks)) if index not in guilty)

    async def still_harmed(self, cases: list[_Harmed]) -> list[_Harmed]:
        """Those that do no better with the guilty hunks taken back. One sample as good as the record clears a case."""

        async def is_harmed(case: _Harmed) -> bool:
            blessed = case.row.blessed
            bad = fmean(map(_level, case.edited))
            middle = (bad + ((blessed.score + 1) / 2 if blessed else 1)) / 2
            for number in range(_CLEARING):
                samples = await self._draw([case], self.hunks, "blame rest", range(number, number + 1))
                if samples and _level(samples[0]) > middle:
                    return False
            return True

        return list(itertools.compress(cases, await asyncio.gather(*map(is_harmed, cases))))

    async def culprits(self, cases: list[_Harmed], other_cause: str) -> tuple[Subset, str]:
        """The fewest hunks that break these cases, which are drawn in turn, and the evidence."""
        if not self._edit.hunks:
            return (), f"The prompt's text and parameters are as blessed, so the cause is {other_cause or 'its model'}."
        blessed = await self._draw(cases, (), "blame evidence", _EVIDENCE)
        if not blessed:
            return (), "The blessed prompt cannot be run for these cases."
        edited = [sample for case in cases for sample in case.edited]
        good = fmean(map(_level, blessed))
        bad = fmean(map(_level, edited))
        if good - bad < _LEAST_GAP:
            instead = f" It is {other_cause}." if other_cause else ""
            return (), f"The blessed prompt does no better on this model, so no line of the edit is the cause.{instead}"

        def nearer_the_edit(samples: Sequence[Sample]) -> float:
            return math.exp(
                sum(max(-1, min(1, (good + bad - 2 * _level(sample)) / (good - bad))) for sample in samples)
            )

        async def breaks(subset: Subset) -> bool:
            draw = functools.partial(self._draw, cases, subset, "blame")
            return (await Experiment(draw, nearer_the_edit, _BATCHES, 1 / _CLEAR_ODDS).until(_CLEAR_ODDS)).odds > 1

        guilty = await smallest_breaking(self.hunks, breaks)
        # When hunks each do a part of the harm, a subset can look guilty by luck; fresh samples have the last word.
        alone = await self._draw(cases, guilty, "blame evidence", _EVIDENCE) or blessed
        if good - fmean(map(_level, alone)) < (good - bad) / 3:
            return (), "No small set of hunks breaks these cases reliably; the harm is spread over the edit."
        these = "this hunk" if len(guilty) == 1 else "these hunks"
        if len(self.hunks) < len(self._edit.hunks):
            places = [f"{hunk.path}:{hunk.line}" for hunk in map(self._edit.hunks.__getitem__, guilty)]
            ids = listing([case.row.id for case in cases])
            return guilty, f"With only {listing(places)} applied, it passes {_tally(alone)} of {ids}."
        said = f"The blessed prompt passes {_tally(blessed)}. With only {these} applied, it passes {_tally(alone)}."
        return guilty, said

    async def _draw(self, cases: list[_Harmed], subset: Subset, purpose: str, numbers: range) -> list[Sample]:
        """Empty when the subset is no valid prompt, as with half of a Jinja block."""
        variant = self._edit.variant(subset)
        if not (variant and all(variant.can_run(case.plan.case) for case in cases)):
            return []
        turns = [(cases[number % len(cases)].plan, range(number, number + 1)) for number in numbers]
        drawn = await asyncio.gather(*(self._engine.samples(variant, plan, purpose, turn) for plan, turn in turns))
        samples = [sample for (sample,) in drawn]
        if variant.app and any(sample.rejected for sample in samples):
            return []  # half of an edit of code need not run
        error = stats.first_error(samples)
        if error:
            raise EvaluationError(error)
        return samples


def _level(sample: Sample) -> float:
    return ((sample.score or 0) + bool(sample.passed)) / 2


def _tally(samples: list[Sample]) -> str:
    return f"{stats.passes(samples)} of {len(samples)} fresh samples (median score {stats.median(samples):.2f})"
