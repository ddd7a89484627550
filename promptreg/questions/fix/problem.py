"""What is to be fixed: one prompt's red result, and the run in which it was found."""

import functools
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, TypeVar

from promptreg.check.planning.plan import PromptPlan
from promptreg.check.planning.workspace import Selection, Workspace
from promptreg.core.formats.run import PromptResult
from promptreg.engine.models import ModelPool
from promptreg.engine.scheduler import Engine, Progress
from promptreg.questions.blame.run import blessed_variant, harmed_cases
from promptreg.questions.blame.search import HarmedCase
from promptreg.targets.variant import Variant

T = TypeVar("T")
P = ParamSpec("P")


@dataclass(frozen=True)
class Problem:
    """A prompt that fails its check."""

    workspace: Workspace
    selection: Selection
    pool: ModelPool
    progress: Progress | None
    prompt: PromptPlan
    result: PromptResult

    @property
    def today(self) -> Variant:
        return self.prompt.cases[0].variant

    @functools.cached_property
    def blessed(self) -> Variant | None:
        """The blessed version on today's model, if there is one that can be run."""
        harmed = harmed_cases(self.prompt, self.result)
        baseline = harmed[0].plan.baseline if harmed else self.prompt.baselines.blessed
        if baseline is None or any(note.kind == "no_old_side" for note in self.result.notes):
            return None
        return blessed_variant(self.prompt, self.today, baseline)

    def ask(
        self, question: Callable[Concatenate[Engine, P], Coroutine[Any, Any, T]], *args: P.args, **named: P.kwargs
    ) -> T:
        """Run one step of the search on an engine of its own."""
        engine = Engine(self.pool, self.progress)
        return engine.run(question(engine, *args, **named))


def failing_cases(prompt: PromptPlan, result: PromptResult) -> list[HarmedCase]:
    """Return the cases that an edit harmed, the surest first, and then the others that block."""
    harmed = harmed_cases(prompt, result)
    known = {case.row.id for case in harmed}
    plans = {plan.id: plan for plan in prompt.cases}
    return harmed + [HarmedCase(plans[row.id], row) for row in result.cases if row.blocks and row.id not in known]


def blocking_notes(result: PromptResult) -> list[str]:
    """Return what blocks a prompt as a whole. A stale baseline is left out, since its cure is `bless`."""
    return [note.text for note in result.notes if note.level == "block" and note.kind != "stale"]


def needs_a_fix(result: PromptResult) -> bool:
    """True if a prompt blocks. Small drops that it shares with other prompts do, though their note is the run's."""
    return result.small_drops or any(row.blocks for row in result.cases) or bool(blocking_notes(result))
