"""What users may write in a case."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, structs

FILE_PREFIX = "file://"  # a value that starts so names a file of the project
JUDGE_VOTES = 3  # the fewest among which a majority outvotes one slip
FIRST_VOTES = 2  # if these agree, they are the majority already
CASE_ALIASES = {"case_id": "id", "prompt": "input", "expected": "reference"}  # other names for a case's keys

Share = Annotated[float, Meta(ge=0, le=1)]
Amount = Annotated[float, Meta(ge=0)]
Samples = Annotated[int, Meta(ge=1, le=1000)]


class Settings(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The base of all that users write. A key that it does not know is an error."""


class Check(Settings, frozen=True, rename={"checks": "assert"}):
    """One test of an answer. Put `not-` before the type to turn it round.

    `guards` quotes the instruction that it tests, and `written_by` names the model that proposed it.
    """

    type: str
    value: Any = UNSET
    threshold: Amount | None = None
    weight: Amount = 1.0
    severity: Literal["fail", "warn"] = "fail"
    path: str | None = None
    min: float | None = None
    max: float | None = None
    config: dict[str, Any] = {}
    transform: list[str] = []
    checks: "list[Check]" = []
    judge: str | None = None
    dialect: Literal["promptfoo"] | None = None
    guards: str = ""
    written_by: str | None = None

    @property
    def parts(self) -> "list[Check]":
        """The check itself and, if it is a set, those in it. They count for no more than the set does."""
        inner = [part for check in self.checks for part in check.parts]
        if self.severity == "warn":
            inner = [structs.replace(part, severity="warn") for part in inner]
        elif not self.weight:
            inner = [structs.replace(part, weight=0) for part in inner]
        return [self, *inner]


class EarlierMessage(Settings, frozen=True):
    """A message of a case's history. It is sent as it is, and is no template."""

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Any = ""
    tool_calls: list[dict[str, Any]] = []
    tool_call_id: str | None = None


class Anchor(Settings, frozen=True, rename={"checks": "assert"}):
    """Checks that hold from this turn's answer on, until lifted or an answer cites one of `unless`."""

    id: str
    checks: list[Check]
    unless: list[str] = []


class Turn(Settings, frozen=True, rename={"checks": "assert"}):
    """One user message of a conversation."""

    user: str
    checks: list[Check] = []
    anchors: list[Anchor] = []
    lifts: list[str] = []


class Relation(Settings, frozen=True):
    """A follow-up input, and how its answer must relate to the source's."""

    expect: Literal["same", "different", "value", "not-higher", "not-lower"] = "same"
    transform: (
        Literal["whitespace", "preamble", "signature", "reorder", "replace", "append", "rename", "remove"] | None
    ) = None
    vars: dict[str, Any] = {}
    var: str = "input"
    text: str | None = None
    table: dict[str, str] = {}
    field: str | None = None
    to: str | None = None
    value: Any = UNSET
    order: list[str] = []
    written_by: str | None = None


class Stub(Settings, frozen=True):
    """What a tool gives back when it is called with at least the arguments under `when`."""

    when: dict[str, Any] = {}
    result: Any = UNSET
    error: str | None = None


class Label(Settings, frozen=True, rename={"passed": "pass"}):
    """An answer whose verdict is known, which tests the judge.

    `by` names the model that gave the verdict, if one did. `earlier` has the answers to a conversation's other turns.
    """

    output: Any
    passed: bool
    by: str | None = None
    earlier: list[str] = []


class CaseSpec(Settings, frozen=True, rename={"checks": "assert"}):
    """One case."""

    id: str | None = None
    input: Any = UNSET
    vars: dict[str, Any] = {}
    reference: Any = UNSET
    category: str | None = None
    tags: list[str] = []
    hard: bool = False
    quarantine: str = ""
    threshold: Share | None = None
    samples: Samples | None = None
    checks: list[Check] = []
    turns: list[Turn] = []
    kind: Literal["safety"] | None = None
    risk: Literal["low", "medium", "high", "critical"] | None = None
    extract: str | None = None
    relations: list[Relation] = []
    difficulty: str | None = None
    question_type: str | None = None
    description: str | None = None
    metadata: dict[str, Any] = {}
    history: list[EarlierMessage] = []
    tools: dict[str, list[Stub]] = {}
    max_steps: Samples | None = None
    transform: list[str] = []
    dialect: Literal["promptfoo"] | None = None
    labelled: list[Label] = []
    all_cases: bool = True
    written_by: str | None = None

    @property
    def takes_shared_checks(self) -> bool:
        """Whether the checks under `all_cases` are for this case too."""
        return self.all_cases and not self.kind

    @property
    def all_checks(self) -> list[Check]:
        """Every check of the case: its own, its turns' and its anchors', with those inside sets."""
        checks = list(self.checks)
        for turn in self.turns:
            checks += turn.checks
        for turn in self.turns:
            for anchor in turn.anchors:
                checks += anchor.checks
        return [part for check in checks for part in check.parts]


class CaseFile(Settings, frozen=True):
    """A file of cases, with what they have in common. `all_cases` has checks for the prompt's cases in any file."""

    cases: list[CaseSpec] = []
    defaults: CaseSpec = CaseSpec()
    all_cases: list[Check] = []


def split_target(target: str) -> tuple[str, str]:
    """The file and the function's name, if any, of `file://checks.py:name`."""
    path, _, name = target.removeprefix(FILE_PREFIX).partition(":")
    return path, name
