"""What a saved run says beyond its cases' statuses: its notes, and the causes of a red."""

from typing import Literal

from msgspec import Struct

from promptreg.core.data import Sparse

NoteKind = Literal[
    # of a run
    "base", "cache", "files", "slow", "stopped", "token_limit", "not_run",
    # of a prompt
    "accepted", "coverage", "embeddings", "length", "model_moved", "same_answer", "scorer", "slide", "small_drops",
    "stale", "unwatched", "model_replaced", "recorded", "cost", "unguarded", "max_cost_growth", "max_latency_growth",
    "max_dissimilar", "max_flaky", "max_unsafe_rate", "min_pass_rate", "min_stability", "soft_pass_rate",
    "unread_call", "lenient_judge", "volatile", "model_asked_for", "no_old_side", "missed_call",
    # of a case
    "changed", "path", "drifted", "failed", "flaky", "judge", "known", "low_score", "suspect", "warning", "grading",
    # of a load test
    "max_p95", "max_p99", "min_rps", "min_success", "quality", "requests",
]  # fmt: skip
# The cause that a blocking note stands for has that note's kind.
CauseKind = NoteKind | Literal["unsafe", "hard", "regressed", "rejected", "outage", "max_calls"]


class Note(Sparse, frozen=True, kw_only=True):
    """A finding that is not a case's status.

    `level` says whether it blocks, could not be evaluated, wants a review, or only informs.
    """

    level: Literal["block", "error", "review", "info"]
    kind: NoteKind
    text: str
    case: str | None = None


class Cause(Struct, frozen=True, kw_only=True):
    """One thing that went wrong in a run: the cases of a prompt that fail the same way, an outage, or a blocking note.

    `cases` has the best example first. `prompt` is None if the cause is the whole run's or several prompts', and
    each case is then written `prompt:id`. `next_step` has commands in backticks, to be run in the project's folder.
    """

    prompt: str | None
    kind: CauseKind
    cases: list[str]
    text: str
    next_step: str
