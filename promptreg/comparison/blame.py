"""Finding the smallest set of an edit's hunks that breaks the regressed cases."""

import functools
from collections.abc import Callable
from statistics import fmean

from promptreg.comparison.entries import Entry
from promptreg.comparison.hunks import Edit
from promptreg.errors import EvaluationError, ProjectError
from promptreg.formats.run import Blame
from promptreg.gate import stats
from promptreg.gate.evidence import Outcome
from promptreg.gate.status import outcomes
from promptreg.planning.plan import PromptPlan, Side, script_for
from promptreg.project.prompts import Places, Template
from promptreg.sampling.sampler import Draw, Sampler

_CASES, _ROUND, _MOST_ROUNDS, _MARGIN = 3, 3, 5, 4.0
_LEAST_GAP = 0.02
Subset = tuple[int, ...]


def smallest_breaking(hunks: Subset, breaks: Callable[[Subset], bool], given: Subset = ()) -> Subset:
    """A minimal part of `hunks` that breaks together with `given`, by halving (QuickXplain).

    All of `hunks` break and `given` alone does not. It also finds hunks that only break together.
    """
    if len(hunks) <= 1:
        return hunks
    first, second = hunks[: len(hunks) // 2], hunks[len(hunks) // 2 :]
    for half in (first, second):
        if breaks(tuple(sorted(given + half))):
            return smallest_breaking(half, breaks, given)
    needed = smallest_breaking(second, breaks, given + first)
    return smallest_breaking(first, breaks, given + needed) + needed


def _level(outcome: Outcome) -> float:
    return (outcome.score + outcome.passed) / 2


def _mean_level(drawn: list[Outcome]) -> float:
    return fmean(map(_level, drawn))


class _Probe:
    """Runs the blessed prompt with some of the hunks on a few regressed cases."""

    def __init__(self, edit: Edit, entries: list[Entry], sampler: Sampler) -> None:
        self._edit, self._entries, self._sampler = edit, entries, sampler

    def run(self, subset: Subset, label: str, rounds: range) -> list[Outcome] | None:
        """None when the subset is no valid prompt, as with half of a Jinja block."""
        if (text := self._edit.apply(subset)) is None:
            return None
        template, draws = Template(text, Places("")), []
        for turn in range(rounds.start * _ROUND, rounds.stop * _ROUND):
            case = self._entries[turn % len(self._entries)].plan
            try:
                side = Side(case.side.project, case.side.model, script_for(template, case.case))
            except ProjectError:
                return None
            draws.append(Draw(case, (label, turn), side=side))
        samples = [drawn.edited for drawn in self._sampler.draw(draws, "Blaming")]
        if error := next((sample.error for sample in samples if sample.error), None):
            raise EvaluationError(error)
        return outcomes(samples)

    def breaks(self, subset: Subset, good: float, bad: float) -> bool:
        """Samples until they lie clearly nearer to the edit's level or to the blessed one."""
        lean = 0.0
        for number in range(_MOST_ROUNDS):
            if (drawn := self.run(subset, "blame", range(number, number + 1))) is None:
                return False
            lean += sum(max(-1.0, min(1.0, (good + bad - 2 * _level(one)) / (good - bad))) for one in drawn)
            if abs(lean) >= _MARGIN:
                break
        return lean > 0


def blame(prompt: PromptPlan, entries: list[Entry], sampler: Sampler) -> Blame | None:
    """None when nothing regressed."""
    guilty = [entry for entry in entries if entry.is_worse]
    guilty.sort(key=lambda entry: -(entry.contender.odds if entry.contender else 0))
    baseline = guilty[0].plan.baseline if guilty else None
    if not (baseline and prompt.prompt):
        return None
    guilty = [entry for entry in guilty if entry.plan.baseline is baseline][:_CASES]
    edit, spent = Edit(baseline.prompt, prompt.prompt.template), sampler.pool.budget.calls
    try:
        (found, evidence), finished = _search(edit, guilty, sampler), True
    except EvaluationError as error:
        found, evidence, finished = (), f"The search could not finish: {error}", False
    return Blame(
        hunks=[edit.hunks[index] for index in sorted(found)],
        of=len(edit.hunks),
        cases=[entry.plan.id for entry in guilty],
        evidence=evidence,
        calls=sampler.pool.budget.calls - spent,
        finished=finished,
    )


def _search(edit: Edit, guilty: list[Entry], sampler: Sampler) -> tuple[Subset, str]:
    if not edit.hunks:
        return (), "The prompt's text and parameters are as blessed, so the cause is its model."
    probe = _Probe(edit, guilty, sampler)
    if (blessed := probe.run((), "blame evidence", range(3))) is None:
        return (), "The blessed prompt cannot be rendered for these cases."
    edited = [one for entry in guilty for one in outcomes([*entry.samples, *entry.confirmations])]
    good, bad = _mean_level(blessed), _mean_level(edited)
    if good - bad < _LEAST_GAP:
        return (), "The blessed prompt does no better on this model, so no line of the edit is the cause."
    breaks = functools.cache(lambda subset: probe.breaks(subset, good, bad))
    # When hunks each do a part of the harm, a subset can look guilty by luck; fresh samples have the last word.
    found = smallest_breaking(tuple(range(len(edit.hunks))), breaks)
    alone = probe.run(found, "blame evidence", range(3)) or blessed
    if good - _mean_level(alone) < (good - bad) / 3:
        return (), "No small set of hunks breaks these cases reliably; the harm is spread over the edit."
    these = "this hunk" if len(found) == 1 else "these hunks"
    return found, f"The blessed prompt passes {_tally(blessed)}. With only {these} applied, it passes {_tally(alone)}."


def _tally(drawn: list[Outcome]) -> str:
    return f"{stats.passes(drawn)} of {len(drawn)} fresh samples (median score {stats.median(drawn):.2f})"
