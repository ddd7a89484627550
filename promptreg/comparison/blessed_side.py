"""The blessed side of a comparison: the prompt as it was blessed, run today."""

import contextlib
from typing import NamedTuple

from msgspec import structs

from promptreg.comparison.entries import Entry
from promptreg.comparison.identity import models_of, same_scorer
from promptreg.comparison.records import record_of
from promptreg.errors import EvaluationError, ProjectError
from promptreg.formats.baseline import Baseline
from promptreg.formats.run import Sample
from promptreg.gate import stats
from promptreg.gate.status import outcomes
from promptreg.planning.plan import CasePlan, PromptPlan, Side, script_for
from promptreg.project.project import Project
from promptreg.project.prompts import Places, Template
from promptreg.sampling.models import ModelPool
from promptreg.sampling.sampler import Draw, Sampler


class BlessedSide(NamedTuple):
    """`side` is None when it cannot be run or would be the same as today's.

    `edited` says that the prompt differs from the blessed one, and `altered` that the request or the model does.
    """

    side: Side | None
    altered: bool
    edited: bool


class BlessedSides:
    def __init__(self, plan: PromptPlan, pool: ModelPool) -> None:
        assert plan.prompt
        self._plan, self._prompt, self._pool = plan, plan.prompt, pool
        self._model_fingerprint = pool.head.model_fingerprint(plan.prompt.model)
        self._templates: dict[str, Template] = {}

    def of(self, case: CasePlan) -> BlessedSide:
        baseline = case.baseline
        assert baseline
        if baseline.fingerprint not in self._templates:
            self._templates[baseline.fingerprint] = Template(baseline.prompt, Places(self._plan.name))
        template, side = self._templates[baseline.fingerprint], None
        edited = template.fingerprint != self._prompt.template.fingerprint
        altered = edited or baseline.model_fingerprint != self._model_fingerprint
        if altered and (model := self._model(baseline)):
            with contextlib.suppress(ProjectError):  # the case no longer has the blessed prompt's variables
                side = Side(*model, script_for(template, case.case))
        if side == case.side:  # the edit is in a part of the template that this case does not reach
            return BlessedSide(None, False, edited)
        return BlessedSide(side, altered, edited)

    def _model(self, baseline: Baseline) -> tuple[Project, str] | None:
        """The model that a baseline was blessed on, while a config still has it and it still answers."""
        head, name = self._pool.head, baseline.model.name
        if self._model_fingerprint == baseline.model_fingerprint:
            return head, self._prompt.model
        for project in filter(None, (head, self._plan.base_project)):
            with contextlib.suppress(EvaluationError, ProjectError):
                if name not in project.config.models or project.model_fingerprint(name) != baseline.model_fingerprint:
                    continue
                # Only a Python application can be run as it was; an address serves today's code.
                watched_today = head.watch_fingerprint(name) if name in head.config.models else None
                if project.config.models[name].provider == "python" or project.watch_fingerprint(name) in (
                    None,
                    watched_today,
                ):
                    self._pool.connection(project, name)
                    return project, name
        return None


def replace_incomparable(prompt: PromptPlan, entries: list[Entry], sampler: Sampler) -> None:
    """A record by another judge or model cannot be compared, so the blessed prompt is scored afresh in its place.

    Otherwise an edit could hide behind a change of judge.
    """
    now = models_of(prompt, sampler.pool)

    def same_scorers(entry: Entry, baseline: Baseline | None) -> bool:
        needs = entry.plan.case.needs & {"judge", "embeddings"}
        return baseline is not None and all(same_scorer(getattr(baseline, need), getattr(now, need)) for need in needs)

    outdated = [
        one for one in entries if one.record and not (one.plan.comparable and same_scorers(one, one.plan.baseline))
    ]
    if not outdated:
        return
    blessed, own = BlessedSides(prompt, sampler.pool), prompt.baselines.own
    sides = [blessed.of(entry.plan).side for entry in outdated]
    draws = [
        Draw(entry.plan, ("sample", number), side=side)
        for entry, side in zip(outdated, sides, strict=True)
        for number in range(entry.plan.samples if side else 0)
    ]
    drawn = iter(sampler.draw(draws, "Scoring the blessed prompt"))
    for entry, side in zip(outdated, sides, strict=True):
        samples = [next(drawn).edited for _ in range(entry.plan.samples)] if side else []
        record = own.cases.get(entry.plan.id) if own and same_scorers(entry, own) else None
        old, entry.rescored = entry.record, entry.plan.baseline is not prompt.baselines.usual
        entry.record = record if record and record.fingerprint == entry.plan.case.fingerprint else None
        if failed := next((one for one in samples if one.error and not one.rejected), None):
            entry.samples.append(Sample(error=f"the blessed prompt could not be scored afresh: {failed.error}"))
        elif _all_scored(samples) and stats.mostly_passes(outcomes(samples)):
            entry.record = record_of(entry.plan.case.fingerprint, samples, "passed")
        elif not entry.record and entry.rescored and old and old.status == "known" and _all_scored(entry.samples):
            entry.record = structs.replace(record_of(old.fingerprint, entry.samples, "known"), output=old.output)


def _all_scored(samples: list[Sample]) -> bool:
    return bool(samples) and not any(sample.error for sample in samples)
