"""The blessed side of a comparison: the prompt as it was blessed, run today."""

import contextlib
import functools
import itertools
from typing import NamedTuple

from promptreg.baselines.history import by_version, committed, logged, whole
from promptreg.baselines.outline import Logged
from promptreg.data import fingerprint
from promptreg.engine.models import ModelPool
from promptreg.errors import EvaluationError, ProjectError
from promptreg.formats.baseline import Baseline
from promptreg.planning.plan import CasePlan, PromptPlan
from promptreg.planning.workspace import at_commit
from promptreg.project.project import Project
from promptreg.project.variant import Variant


class BlessedSide(NamedTuple):
    """`variant` is None when it cannot be run or would be the same as today's.

    `edited` says that the prompt differs from the blessed one, and `altered` that the request or the model does.
    """

    variant: Variant | None
    altered: bool
    edited: bool


class BlessedSides:
    def __init__(self, plan: PromptPlan, pool: ModelPool) -> None:
        self._plan = plan
        self._pool = pool
        self._by_baseline: dict[int, BlessedSide] = {}
        self._origins: dict[str, Variant] = {}

    def of(self, plan: CasePlan) -> BlessedSide:
        assert plan.baseline
        if id(plan.baseline) not in self._by_baseline:
            self._by_baseline[id(plan.baseline)] = self._side(plan.baseline, plan.variant)
        side = self._by_baseline[id(plan.baseline)]
        today = plan.variant
        if not (side.variant and side.variant.can_run(plan.case)):
            return side._replace(variant=None)
        same_model = (side.variant.project, side.variant.model) == (today.project, today.model)
        if same_model and side.variant.script(plan.case) == today.script(plan.case):
            return BlessedSide(None, False, side.edited)  # the edit is in a part that this case does not reach
        return side

    def origin(self, plan: CasePlan, version: str) -> Variant | None:
        """The prompt of an earlier version on today's model, if this clone's history has it."""
        entry = None if plan.variant.app else self._versions.get(version)
        if entry and version not in self._origins:
            baseline = whole(
                self._pool.head, self._plan.renamed_from or self._plan.name, self._plan.baselines.model, entry
            )
            self._origins[version] = plan.variant.with_text(baseline.prompt)
        return variant if (variant := self._origins.get(version)) and variant.can_run(plan.case) else None

    @functools.cached_property
    def _versions(self) -> dict[str, Logged]:
        head = self._pool.head
        return by_version(head, logged(head, self._plan.renamed_from or self._plan.name, self._plan.baselines.model))

    def _side(self, baseline: Baseline, today: Variant) -> BlessedSide:
        if today.app or baseline.prompt.template == "app":
            return self._app_side(baseline, today)
        blessed = today.with_text(baseline.prompt)
        edited = blessed.template.fingerprint != today.template.fingerprint
        if baseline.model_fingerprint == today.project.model_fingerprint(today.model) and not self._plan.code:
            return BlessedSide(blessed if edited else None, edited, edited)
        project = self._home_of_model(baseline)
        return BlessedSide(Variant(project, baseline.model.name, blessed.template) if project else None, True, edited)

    def _app_side(self, baseline: Baseline, today: Variant) -> BlessedSide:
        """An app is run at a tree that holds it as it was blessed: the base, or the commit that wrote its baseline."""
        if baseline.tested == fingerprint(today.template.text, today.project.model_fingerprint(today.model)):
            return BlessedSide(None, False, False)
        name = self._plan.renamed_from or self._plan.name
        head = self._pool.head
        earlier = (
            blessing.commit
            for blessing in committed(head, name, self._plan.baselines.model)
            if blessing.baseline.tested == baseline.tested
        )
        for project in itertools.chain([self._plan.base_project], (at_commit(head, commit) for commit in earlier)):
            with contextlib.suppress(ProjectError, EvaluationError):
                if (
                    project
                    and name in project.prompt_files
                    and (prompt := project.prompt(name, baseline.model.name)).template.text == baseline.prompt
                ):
                    self._pool.connection(project, prompt.model)
                    return BlessedSide(Variant(project, prompt.model, prompt.template, prompt.app), True, True)
        return BlessedSide(None, True, True)

    def _home_of_model(self, baseline: Baseline) -> Project | None:
        """The project whose config still has the model that a baseline was blessed on, if that still answers."""
        head = self._pool.head
        name = baseline.model.name
        base = self._plan.base_project
        for project in filter(None, (base, head) if self._plan.code else (head, base)):
            with contextlib.suppress(EvaluationError, ProjectError):
                if not project.config.has_model(name) or project.model_fingerprint(name) != baseline.model_fingerprint:
                    continue
                # Only code of the repository can be run as it was; an address serves today's code.
                as_today = (None, head.watched.fingerprint(name) if head.config.has_model(name) else None)
                settings = project.config.model(name)
                is_code = settings.provider in ("python", "promptfoo") and not settings.url
                if is_code or project.watched.fingerprint(name) in as_today:
                    self._pool.connection(project, name)
                    return project
        return None
