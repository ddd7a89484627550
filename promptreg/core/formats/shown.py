"""What `show --json` writes: the part of the last run that was asked for. Every name in it is public."""

from typing import Any

from msgspec import Struct

from promptreg.core.data import Sparse
from promptreg.core.formats.run import Cause, Exchange, Status, Verdict

SHOWN_FORMAT = 1


class ShownMessage(Sparse, frozen=True, kw_only=True):
    """One message that was sent to the model."""

    role: str
    content: str


class ShownCheck(Sparse, frozen=True, kw_only=True):
    """What one check found in an answer. With `warn`, a miss only warns. `guards` quotes an instruction."""

    type: str
    passed: bool
    reason: str
    warn: bool = False
    guards: str = ""


class ShownAnswer(Sparse, frozen=True, kw_only=True):
    """One distinct answer to a case.

    `samples` counts the samples that gave it. `turns` has a conversation, or the follow-ups of a metamorphic case.
    """

    text: str
    samples: int
    passed: bool
    checks: list[ShownCheck] = []
    turns: list[Exchange] = []
    error: str | None = None


class ShownCase(Sparse, frozen=True, kw_only=True):
    """One case with its answers, the worst one first.

    `at` is the case's `path:line`. `sent` has the messages that follow those in its prompt's `sent`.
    """

    id: str
    status: Status
    at: str = ""
    sent: list[ShownMessage] = []
    blessed: str | None = None
    answers: list[ShownAnswer] = []
    blessed_steps: list[str] = []
    steps: list[str] = []


class ShownPrompt(Sparse, frozen=True, kw_only=True):
    """One prompt with the cases that were asked for.

    `sent` has the first messages, which these cases share. `guilty` has each `path:line` that blame found.
    """

    name: str
    path: str
    diff: str = ""
    guilty: list[str] = []
    params: dict[str, Any] = {}
    sent: list[ShownMessage] = []
    cases: list[ShownCase] = []


class Shown(Struct, frozen=True, kw_only=True):
    """The result of `show`.

    `cut` says that long texts and lists were shortened. A case that is shown alone is always whole. `causes` are
    those of the whole run, and `next_step` is that of the worst.
    """

    format: int = SHOWN_FORMAT
    verdict: Verdict
    date: str | None
    head: str | None
    cut: bool
    notes: list[str]
    prompts: list[ShownPrompt]
    next_step: str
    causes: list[Cause] = []
