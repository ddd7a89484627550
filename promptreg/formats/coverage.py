"""What `coverage --json` writes. Every name in it is public."""

from typing import Literal

from msgspec import Struct

from promptreg.formats.identity import Identity
from promptreg.formats.run import Effort, Verdict

COVERAGE_FORMAT = 1
Guarding = Literal["guarded", "unguarded", "unknown"]


class Instruction(Struct, frozen=True, kw_only=True):
    """`guarded_by` has cases that were confirmed to get worse without it; there may be more.

    It is "unknown" when the search broke off. `remark` says what else was seen.
    """

    path: str
    line: int
    text: str
    status: Guarding
    guarded_by: list[str]
    remark: str = ""


class Passage(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A piece of the prompt's text, in order. `instruction` is an index; what has none is never deleted."""

    path: str
    line: int
    text: str
    role: str | None = None
    instruction: int | None = None


class PromptCoverage(Struct, frozen=True, kw_only=True):
    """`cases` counts those that pass, since only they can notice."""

    name: str
    cases: int
    model: Identity | None
    instructions: list[Instruction]
    passages: list[Passage]


class Coverage(Effort, frozen=True, kw_only=True):
    """`share` is that of the instructions which are guarded."""

    format: int = COVERAGE_FORMAT
    verdict: Verdict
    share: float | None
    prompts: list[PromptCoverage]
