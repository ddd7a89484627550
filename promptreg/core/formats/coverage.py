"""What `coverage --json` writes. Every name in it is public."""

from typing import Literal

from msgspec import Struct

from promptreg.core.formats.identity import Identity
from promptreg.core.formats.run import Effort, Verdict

COVERAGE_FORMAT = 1
Guarding = Literal["guarded", "unguarded", "unknown"]


class InstructionResult(Struct, frozen=True, kw_only=True):
    """One instruction of a prompt, and whether a case guards it.

    `guarded_by` has cases that were confirmed to get worse without the instruction; there may be more. `status` is
    "unknown" when the search broke off. `remark` says what else was seen.
    """

    path: str
    line: int
    text: str
    status: Guarding
    guarded_by: list[str]
    remark: str = ""


class TextPiece(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A piece of the prompt's text. A prompt's passages, in order, make up its text.

    `instruction` is an index into the prompt's instructions. A passage without one is never deleted.
    """

    path: str
    line: int
    text: str
    role: str | None = None
    instruction: int | None = None


class PromptCoverage(Struct, frozen=True, kw_only=True):
    """The coverage of one prompt.

    `cases` counts the passing cases, since only they can notice that an instruction is gone.
    """

    name: str
    cases: int
    model: Identity | None
    instructions: list[InstructionResult]
    passages: list[TextPiece]


class Coverage(Effort, frozen=True, kw_only=True):
    """The result of `coverage`. `share` is the share of all instructions that are guarded."""

    format: int = COVERAGE_FORMAT
    verdict: Verdict
    share: float | None
    prompts: list[PromptCoverage]
