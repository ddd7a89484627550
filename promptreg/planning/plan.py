"""The records of a plan: what will be sent, and what it will be compared with."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from promptreg.core.case import Case
from promptreg.formats.baseline import Accepted, Baseline, Record
from promptreg.formats.identity import Models
from promptreg.formats.run import Note, Shard
from promptreg.planning.workspace import Selection
from promptreg.project.project import Project
from promptreg.schema import Gate

if TYPE_CHECKING:  # they need Jinja, and a plan may be empty
    from promptreg.project.prompts import Prompt
    from promptreg.project.variant import Variant

ServerMoved = Callable[[str, Models], bool]  # whether a model's server differs from that of a baseline


class CasePlan(Struct, frozen=True, kw_only=True):
    """`variant` answers it. `project` scores it: the head, or the base for the base's version of a case.

    `record` is from `baseline`. It is not `comparable` when another judge, embedding model or model made it, and
    it is of the case as it once was if that has `changed`. With `afresh`, answers that may be outdated are asked anew.
    """

    id: str
    case: Case
    project: Project
    variant: "Variant"
    samples: int
    gate: Gate
    why: str
    record: Record | None = None
    baseline: Baseline | None = None
    comparable: bool = True
    changed: bool = False
    afresh: bool = False
    base_id: str | None = None
    from_base: bool = False
    tags: frozenset[str] = frozenset()

    @property
    def hard(self) -> bool:
        return self.case.is_hard(self.gate)


class Baselines(Struct, frozen=True, kw_only=True):
    """A prompt's baselines: its `own` at the head, and that at the `base` (or at --against).

    `model` is the model in the name of their file. Where the base has none for that model, the `usual` one gives
    the blessed prompt. With `trying_model`, another model is held against the usual baselines. `earlier` are those
    that its own one is yet to replace: under its old name, or on the two sides of a conflict that left it `damaged`.
    """

    own: Baseline | None = None
    base: Baseline | None = None
    usual: Baseline | None = None
    model: str | None = None
    trying_model: bool = False
    damaged: bool = False
    earlier: list[Baseline] = []

    @property
    def blessed(self) -> Baseline | None:
        return self.base or self.own


class PromptPlan(Struct, frozen=True, kw_only=True):
    """`suite` has all its cases, `cases` those to run and `removed` those gone. A deleted prompt has no `prompt`.

    `accepts` are all that its baseline holds for today's text, and `accepted` those that excuse this change.
    `code` has the application's files that the change edits.
    """

    name: str
    prompt: "Prompt | None" = None
    suite: dict[str, Case] = {}
    baselines: Baselines = Baselines()
    base_project: Project | None = None
    renamed_from: str | None = None
    stale: str | None = None
    accepts: list[Accepted] = []
    accepted: list[Accepted] = []
    code: list[str] = []
    model_changed: bool = False
    reasons: list[str] = []
    cases: list[CasePlan] = []
    removed: dict[str, Record | None] = {}
    notes: list[Note] = []
    diff: str = ""

    def reason_for(self, finding: str) -> str | None:
        """Why this branch accepted a finding about the prompt as a whole, if it did."""
        return next((accepted.reason for accepted in self.accepted if finding in accepted.findings), None)

    @property
    def calls(self) -> int:
        return sum(case.samples * case.case.calls for case in self.cases)


class Plan(Struct, frozen=True):
    """`total_cases` counts those of all shards, since the false-alarm share is split over the whole run."""

    head: Project
    selection: Selection
    prompts: list[PromptPlan]
    notes: list[Note]
    total_cases: int
    shard: Shard | None = None
