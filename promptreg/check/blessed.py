"""The blessed side of a pair: the prompt or app as it was blessed, run today."""

import functools
from typing import NamedTuple

from promptreg.baselines.history import by_version, logged, whole
from promptreg.baselines.outline import Logged
from promptreg.check.planning.earlier import blessed_version
from promptreg.check.planning.plan import CasePlan, PromptPlan
from promptreg.core.data import fingerprint
from promptreg.core.errors import EvaluationError, ProjectError
from promptreg.core.formats.baseline import Baseline
from promptreg.engine.models import ModelPool
from promptreg.targets.variant import PromptVariant, Variant, blessed_variants


class BlessedSide(NamedTuple):
    """What today's variant is paired with for a case."""

    variant: Variant | None  # None if it cannot be run, or would send what today's sends
    request_differs: bool  # the case's request, or the model that gets it, is not as blessed
    prompt_differs: bool  # the prompt or app is not as blessed, whether or not this case reaches the edit
    model_differs: bool  # the model's settings or code are not as blessed
    is_faithful: bool  # the baseline still has the text with which its records were made


class BlessedSides:
    """Finds the blessed side for each case of one prompt."""

    def __init__(self, plan: PromptPlan, pool: ModelPool) -> None:
        self._plan = plan
        self._pool = pool
        self._by_baseline: dict[int, BlessedSide] = {}
        self._origins: dict[str, Variant | None] = {}

    def of(self, plan: CasePlan) -> BlessedSide:
        assert plan.baseline
        today = plan.variant
        if id(plan.baseline) not in self._by_baseline:
            self._by_baseline[id(plan.baseline)] = self._side(plan.baseline, today)
        side = self._by_baseline[id(plan.baseline)]
        blessed = side.variant
        if not (blessed and blessed.can_run(plan.case)):
            return side._replace(variant=None)
        same_model = blessed.project is today.project and blessed.model == today.model
        if same_model and blessed.sends_the_same_as(today, plan.case):
            return side._replace(variant=None, request_differs=False)  # this case does not reach the edited part
        return side

    def origin(self, plan: CasePlan, version: str) -> Variant | None:
        """Return the text of an earlier version on today's model, if this clone's history has it."""
        if version not in self._origins:
            self._origins[version] = self._text_of_version(plan.variant, version)
        origin = self._origins[version]
        return origin if origin and origin.can_run(plan.case) else None

    def _text_of_version(self, today: Variant, version: str) -> Variant | None:
        if not isinstance(today, PromptVariant) or version not in self._versions:
            return None
        baseline = whole(self._pool.head, self._plan.name_at_base, self._plan.baselines.model, self._versions[version])
        return None if baseline.prompt.is_app else today.with_text(baseline.prompt)

    @functools.cached_property
    def _versions(self) -> dict[str, Logged]:
        head = self._pool.head
        return by_version(head, logged(head, self._plan.name_at_base, self._plan.baselines.model))

    def _side(self, baseline: Baseline, today: Variant) -> BlessedSide:
        prompt_differs = fingerprint(baseline.prompt) != fingerprint(today.stored)
        same_model = baseline.model_fingerprint == today.project.model_fingerprint(today.model)
        is_text = isinstance(today, PromptVariant) and not baseline.prompt.is_app
        if is_text and self._plan.edited_code:
            same_model = False  # its code uses files that no fingerprint covers
        elif self._plan.edited_code:
            prompt_differs = True  # and so does an app
        side = BlessedSide(
            variant=None,
            request_differs=prompt_differs or not same_model,
            prompt_differs=prompt_differs,
            model_differs=not same_model,
            is_faithful=baseline.sealed() == baseline,  # a formatter that sorts keys is enough to change a request
        )
        if not side.request_differs:
            return side
        version = blessed_version(self._pool.head, self._plan, baseline)
        if same_model and isinstance(today, PromptVariant) and is_text:
            blessed: Variant | None = today.with_text(baseline.prompt)
        elif today.is_remote and not is_text:
            blessed = None
        else:
            blessed = next(filter(self._answers_as_blessed, blessed_variants(version)), None)
        return side._replace(variant=blessed and blessed.derived_from(today))

    def _answers_as_blessed(self, variant: Variant) -> bool:
        """True if a variant's model can be reached, and no address that serves today's code stands in its place."""
        head = self._pool.head
        try:
            if variant.is_remote and variant.stored.is_app:
                return False
            served_code = None if variant.runs_code else variant.project.watched.fingerprint(variant.model)
            if served_code and not (
                head.config.has_model(variant.model) and served_code == head.watched.fingerprint(variant.model)
            ):
                return False
            self._pool.connection(variant.project, variant.model)
        except (EvaluationError, ProjectError):
            return False
        return True
