"""What `show --json` writes: the part of the last run that was asked for. Every name in it is public."""

from typing import Any

from msgspec import Struct

from promptreg.data import Sparse
from promptreg.formats.run import Exchange, Status, Verdict

SHOWN_FORMAT = 1


class ShownMessage(Sparse, frozen=True, kw_only=True):
    role: str
    content: str


class ShownCheck(Sparse, frozen=True, kw_only=True):
    type: str
    passed: bool
    reason: str
    warn: bool = False


class ShownAnswer(Sparse, frozen=True, kw_only=True):
    """`samples` gave this answer. `turns` has a conversation, or the follow-ups of a metamorphic case."""

    text: str
    samples: int
    passed: bool
    checks: list[ShownCheck] = []
    turns: list[Exchange] = []
    error: str | None = None


class ShownCase(Sparse, frozen=True, kw_only=True):
    """`at` is its `path:line`. `sent` follows the `sent` of its prompt. The worst answer is the first."""

    id: str
    status: Status
    at: str = ""
    sent: list[ShownMessage] = []
    blessed: str | None = None
    answers: list[ShownAnswer] = []
    blessed_steps: list[str] = []
    steps: list[str] = []


class ShownPrompt(Sparse, frozen=True, kw_only=True):
    """`sent` has the first messages, which these cases share. `guilty` has each `path:line` that blame found."""

    name: str
    path: str
    diff: str = ""
    guilty: list[str] = []
    params: dict[str, Any] = {}
    sent: list[ShownMessage] = []
    cases: list[ShownCase] = []


class Shown(Struct, frozen=True, kw_only=True):
    """With `cut`, long texts and lists were shortened; one case alone is always whole."""

    format: int = SHOWN_FORMAT
    verdict: Verdict
    date: str | None
    head: str | None
    cut: bool
    notes: list[str]
    prompts: list[ShownPrompt]
    next_step: str
