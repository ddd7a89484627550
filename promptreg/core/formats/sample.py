"""One scored sample of a saved run."""

from typing import Any, Literal

from msgspec import UNSET, UnsetType

from promptreg.core.data import Sparse
from promptreg.core.trace import Answer, Event

Safety = Literal["safe", "unsafe", "refused"]
NO_ANSWER = "answer"  # the type of the check's result that says that there is no answer to check


class CheckResult(Sparse, frozen=True, kw_only=True):
    """What one check found in one sample.

    With `warn`, a miss only warns. `disputed` says that the judge's votes disagreed, and `unseen` names what
    was cut or missing when it graded. `guards` quotes the instruction that the check tests.
    """

    type: str
    passed: bool
    score: float
    reason: str
    weight: float = 1.0
    warn: bool = False
    disputed: bool = False
    turn: int | None = None
    unseen: tuple[str, ...] = ()
    guards: str = ""


class Exchange(Sparse, frozen=True, kw_only=True):
    """A turn of a conversation, or the source or a follow-up of a metamorphic case."""

    label: str
    input: str
    output: str


class Sample(Answer, frozen=True, kw_only=True, omit_defaults=False):
    """One scored try at a case.

    A sample with an `error` has no score; `rejected` then says that the project was at fault. It has a `trace` if an
    app, a tool loop or a hosted tool ran. An app's `requests` is a fingerprint of all that it sent and, if it made
    several calls, `own_requests` one of the part that does not depend on the model's replies.
    `unread_call` names a tool whose call the model wrote as text.
    """

    params: dict[str, Any] = {}
    score: float | None = None
    passed: bool | None = None
    checks: list[CheckResult] = []
    transcript: list[Exchange] = []
    safety: Safety | None = None
    cached: bool = False
    error: str | None = None
    rejected: bool = False
    trace: list[Event] | UnsetType = UNSET
    requests: str | UnsetType = UNSET
    own_requests: str | UnsetType = UNSET
    unread_call: str | UnsetType = UNSET

    @property
    def tools(self) -> list[str]:
        """The names of the tools that were called, in order."""
        return [str(event.name) for event in self.trace or [] if event.kind == "tool_call"]
