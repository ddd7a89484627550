"""The records of a plan: what will be sent, and what it will be compared with."""

from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from promptreg.baselines.format import Accepted, Baseline
from promptreg.data import plain
from promptreg.errors import ProjectError
from promptreg.planning.workspace import Selection
from promptreg.project.cases import Case
from promptreg.project.project import Project
from promptreg.project.prompts import Prompt, Template
from promptreg.results import Note, Record, Shard
from promptreg.schema import Gate


class Script(Struct, frozen=True):
    """The requests of one sample: the first, then the later turns or the follow-ups."""

    messages: list[dict[str, str]]
    params: dict[str, Any]
    turns: list[str]
    follow_ups: list[list[dict[str, str]]]

    @property
    def calls(self) -> int:
        return 1 + len(self.turns) + len(self.follow_ups)


def script_for(template: Template, case: Case) -> Script:
    try:
        messages, *follow_ups = (template.render(variables) for variables in (case.vars, *case.follow_ups))
    except ProjectError as error:
        raise ProjectError(f'{error} (For the case "{case.id}" at {case.path}:{case.line}.)') from None
    return Script(messages, template.text.params, [turn.user for turn in case.spec.turns[1:]], follow_ups)


class Side(Struct, frozen=True):
    """A script and the model that answers it."""

    project: Project
    model: str
    script: Script


class CasePlan(Struct, frozen=True, kw_only=True):
    """`project` scores it: the head, or the base for the base's version of a case. `record` is from `baseline`."""

    id: str
    case: Case
    project: Project
    side: Side
    samples: int
    gate: Gate
    why: str
    record: Record | None = None
    baseline: Baseline | None = None
    from_base: bool = False

    @property
    def hard(self) -> bool:
        spec = self.case.spec
        return spec.hard or (spec.kind == "safety" and self.gate.max_unsafe_rate is None)

    @property
    def variables(self) -> list[dict[str, Any]]:
        return [plain(variables) for variables in (self.case.vars, *self.case.follow_ups)]


@dataclass
class PromptPlan:
    """`base` and `own` are the baselines at the base (or at --against) and at the head.

    `variant` is the model in the name of the baseline's file, and `removed` has the cases that are gone. A deleted
    prompt has no `prompt`.
    """

    name: str
    prompt: Prompt | None = None
    suite: dict[str, Case] = field(default_factory=dict)
    base: Baseline | None = None
    own: Baseline | None = None
    base_project: Project | None = None
    variant: str | None = None
    renamed_from: str | None = None
    stale: str | None = None
    accepted: Accepted | None = None
    model_changed: bool = False
    reasons: list[str] = field(default_factory=list)
    cases: list[CasePlan] = field(default_factory=list)
    removed: dict[str, Record | None] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    diff: str = ""

    @property
    def blessed(self) -> Baseline | None:
        return self.base or self.own

    @property
    def calls(self) -> int:
        return sum(case.samples * case.side.script.calls for case in self.cases)


@dataclass(frozen=True)
class Plan:
    """`total_cases` counts those of all shards, since the false-alarm share is split over the whole run."""

    head: Project
    base_commit: str | None
    selection: Selection
    prompts: list[PromptPlan]
    notes: list[Note]
    total_cases: int
    shard: Shard | None = None
