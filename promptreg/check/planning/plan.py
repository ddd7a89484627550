"""The parts of a plan: what will be sent, and what it will be compared with."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from promptreg.check.planning.workspace import Selection
from promptreg.core.case import Case
from promptreg.core.formats.baseline import Accepted, Baseline, Record
from promptreg.core.formats.identity import Models
from promptreg.core.formats.run import Note, Shard
from promptreg.core.schema import Gate
from promptreg.project.project import Project
from promptreg.project.subject import Subject

if TYPE_CHECKING:  # it needs Jinja, which is slow to import, and a plan may be empty
    from promptreg.targets.variant import Variant

ServerMoved = Callable[[str, Models], bool]  # whether a model's server differs from that of a baseline


class CasePlan(Struct, frozen=True, kw_only=True):
    """One case of a check: how it is run, and the record that it is held against."""

    id: str
    case: Case
    project: Project  # has the code of its checks: the head, or the base for the base's version of a case
    variant: "Variant"
    samples: int
    gate: Gate
    why: str  # the reason to run this case, or "" if all of the prompt's are run
    record: Record | None = None
    baseline: Baseline | None = None  # the one that holds the record
    comparable: bool = True  # False if another judge, embedding model or model made the record
    case_differs: bool = False  # the record is of the case as it once was
    afresh: bool = False  # answers that may be outdated are asked anew
    base_id: str | None = None  # its id at the base
    from_base: bool = False  # the case as the base has it, which the change edits or removes
    tags: frozenset[str] = frozenset()

    @property
    def hard(self) -> bool:
        return self.case.is_hard(self.gate)

    @property
    def is_graded(self) -> bool:
        """True for one of today's cases whose checks can fail and count."""
        return not (self.from_base or self.case.cannot_fail or self.case.spec.quarantine)


class Baselines(Struct, frozen=True, kw_only=True):
    """The baselines that matter to one prompt in a run."""

    own: Baseline | None = None  # at the head
    base: Baseline | None = None  # at the base, or at --against
    usual: Baseline | None = None  # of the prompt's usual model, where the base has none for this one
    model: str | None = None  # the model in the name of their file
    trying_model: bool = False  # another model is held against the usual baselines
    damaged: bool = False  # a merge conflict has left its own unreadable
    earlier: list[Baseline] = []  # under its old name, and yet to be replaced by its own

    @property
    def blessed(self) -> Baseline | None:
        return self.base or self.own


class PromptPlan(Struct, frozen=True, kw_only=True):
    """What a check does for one prompt or app."""

    name: str
    subject: Subject | None = None  # None if it was deleted
    suite: dict[str, Case] = {}  # all its cases
    baselines: Baselines = Baselines()
    base_project: Project | None = None
    renamed_from: str | None = None
    stale: str | None = None  # why its baseline is stale
    stored_accepts: list[Accepted] = []  # all that its baseline holds for today's text
    active_accepts: list[Accepted] = []  # those that excuse this change
    accepts_before_an_edit: list[Accepted] = []  # those that excuse it if an app was only refactored since
    is_edited: bool = False  # the change edits the prompt, its code or its model
    is_asked_for: bool = False  # by its name, or with --all
    base_stands_in: bool = False  # the base's code may be a refactor of the blessed app, and run in its place
    edited_code: list[str] = []  # the application's files that the change edits
    last_blessed: Project | None = None  # the project before those edits, if they are not the change's own
    model_changed: bool = False  # its model's settings are not as blessed, or there is `edited_code`
    reasons: list[str] = []  # why all its cases are run
    cases: list[CasePlan] = []  # the cases to run
    removed: dict[str, Record | None] = {}
    notes: list[Note] = []
    diff: str = ""

    @property
    def name_at_base(self) -> str:
        return self.renamed_from or self.name

    @property
    def shown_reasons(self) -> list[str]:
        """Why it is in the run, even if only some of its cases are run, or none."""
        return self.reasons or ["its cases changed" if self.cases or self.removed else "its settings changed"]

    def reason_for(self, finding: str) -> str | None:
        """Return the reason with which this branch accepted a finding about the prompt as a whole, if it did."""
        return next((accepted.reason for accepted in self.active_accepts if finding in accepted.findings), None)

    @property
    def calls(self) -> int:
        return sum(case.samples * case.case.calls for case in self.cases)


class Plan(Struct, frozen=True):
    """What a check runs. `total_cases` counts all shards, since the false-alarm share is split over the whole run."""

    head: Project
    selection: Selection
    prompts: list[PromptPlan]
    notes: list[Note]
    total_cases: int
    shard: Shard | None = None

    def share_of(self, prompt: PromptPlan) -> float:
        """Return a prompt's part of the run, by cases."""
        return len(prompt.cases) / self.total_cases
