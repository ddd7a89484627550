"""The saved run (`--json`), which is also what reports are made from. Every name in it is public.

Its samples, notes and blame have files of their own, and can be imported from here.
"""

from pathlib import Path
from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

from promptreg.core.data import Sparse
from promptreg.core.formats.baseline import Record
from promptreg.core.formats.blame import Blame as Blame
from promptreg.core.formats.blame import Hunk as Hunk
from promptreg.core.formats.fix import Fix
from promptreg.core.formats.identity import Models
from promptreg.core.formats.notes import Cause as Cause
from promptreg.core.formats.notes import Note as Note
from promptreg.core.formats.notes import NoteKind as NoteKind
from promptreg.core.formats.sample import CheckResult as CheckResult
from promptreg.core.formats.sample import Exchange as Exchange
from promptreg.core.formats.sample import Safety as Safety
from promptreg.core.formats.sample import Sample as Sample
from promptreg.core.formats.stored import parse_stored

RUN_FORMAT = 1

Status = Literal[
    "regressed", "failed", "error", "drifted", "suspect", "flaky", "accepted", "removed", "known", "quarantined",
    "fixed", "new", "passed",
]  # fmt: skip
Verdict = Literal["pass", "conditional", "fail", "error"]
EXIT_CODES: dict[Verdict, int] = {"pass": 0, "conditional": 0, "fail": 1, "error": 3}


class Evidence(Sparse, frozen=True, kw_only=True):
    """What a suspect's fresh pairs showed.

    `blessed_passes` is None if the blessed side was not run, and the case's record stood in for it.
    """

    pairs: int
    edited_passes: int
    edited_score: float
    blessed_passes: int | None = None
    blessed_score: float | None = None
    odds: float
    cleared: bool = False


class CaseResult(Struct, frozen=True, kw_only=True):
    """One case's row in a run.

    `samples` decide the score. `further` are the samples that a surprising result earned, and `confirmations` are the
    edited side of its pairs. `watched` says that the case cannot fail, and `from_base` that it is the case as the base
    had it.
    """

    id: str
    status: Status
    blocks: bool = False
    score: float | None = None
    passed: bool | None = None
    pass_rate: float | None = None
    stability: float | None = None
    reason: str = ""
    input: str = ""
    output: str = ""
    blessed: Record | None = None
    similarity: float | None = None
    agreement: float | None = None
    suspect: bool = False
    evidence: Evidence | None = None
    samples: list[Sample] = []
    further: list[Sample] = []
    confirmations: list[Sample] = []
    fingerprint: str = ""
    path: str = ""
    line: int = 0
    category: str | None = None
    tags: list[str] = []
    labels: dict[str, Any] = {}
    risk: str | None = None
    hard: bool = False
    watched: bool = False
    from_base: bool = False


class Summary(Sparse, frozen=True, kw_only=True):
    """A prompt's cases as a whole. `distribution` counts the samples in five equal bands of score."""

    cases: int
    passing: int
    pass_rate: float
    interval: tuple[float, float]
    score: float
    stability: float
    distribution: list[int]


class Spent(Sparse, frozen=True, kw_only=True):
    """What a sample takes, on average over the cases. `cost` leaves out what the server's cache saves."""

    input_tokens: int
    output_tokens: int
    cost: float | None = None


class Spending(Sparse, frozen=True, kw_only=True):
    """What a sample took when the prompt was blessed, and what it takes now.

    If there is a `before`, both are over the cases whose records have tokens.
    """

    before: Spent | None = None
    after: Spent


class PromptResult(Struct, frozen=True, kw_only=True):
    """One prompt's part of a run.

    `small_drops` says that the prompt is worse beyond the cases that are marked. `fingerprint` covers the prompt and
    `model_fingerprint` the model's settings, for `bless --from`. `sent` is as in an app's baseline. An edited app
    `sends` the "same" requests as its own baseline has, with no change of a status, or "other" ones; it is left out
    where that is not known. `uses` is as in a baseline. `not_run` has the ids of the cases that --fail-fast left
    out, which have no rows.
    """

    name: str
    version: str | None = None
    base_version: str | None = None
    path: str = ""
    reasons: list[str] = []
    small_drops: bool = False
    summary: Summary | None = None
    spending: Spending | None = None
    notes: list[Note] = []
    diff: str = ""
    blame: Blame | None = None
    fix: Fix | UnsetType = UNSET
    models: Models = Models()
    blessed_models: Models = Models()
    fingerprint: str = ""
    model_fingerprint: str = ""
    sent: list[list[str]] | UnsetType = UNSET
    sends: Literal["same", "other"] | UnsetType = UNSET
    uses: list[str] | UnsetType = UNSET
    cases: list[CaseResult] = []
    not_run: list[str] | UnsetType = UNSET


class Usage(Sparse, frozen=True, kw_only=True):
    """What one model was asked in this run; answers from the cache cost nothing."""

    model: str
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None = None


class Effort(Struct, frozen=True, kw_only=True):
    """The calls and the time that a question other than `check` took, and what it tested. All are as in a run."""

    calls: int = 0
    cached: int = 0
    cache_age: int | None = None
    usage: list[Usage] = []
    seconds: float = 0.0
    date: str | None = None
    head: str | None = None
    uncommitted: bool = False
    notes: list[Note] = []


class Shard(Sparse, frozen=True, kw_only=True):
    """One part of a run that was split with --shard. `plan` is the fingerprint of the whole run."""

    index: int
    count: int
    plan: str


class Run(Struct, frozen=True, kw_only=True):
    """The result of `check`.

    `cache_age` is the age of the oldest answer from the cache, in seconds. `date` is when the run began, in UTC.
    `uncommitted` says that the working tree was tested, and differed from `head`. `flags` are those that a later
    command needs to check against the same base and model. `causes` are what makes it red, the worst first.
    """

    format: int = RUN_FORMAT
    verdict: Verdict
    causes: list[Cause] = []
    calls: int = 0
    cached: int = 0
    cache_age: int | None = None
    usage: list[Usage] = []
    seconds: float = 0.0
    project: str = ""
    base: str | None = None
    head: str | None = None
    uncommitted: bool = False
    date: str | None = None
    flags: list[str] = []
    model: str | None = None
    shard: Shard | None = None
    notes: list[Note] = []
    prompts: list[PromptResult] = []

    @property
    def not_run(self) -> int:
        """How many cases --fail-fast left out."""
        return sum(len(prompt.not_run or ()) for prompt in self.prompts)


def read_run(path: Path) -> Run:
    """Read a saved run from its file."""
    return parse_stored(path.read_bytes(), Run, RUN_FORMAT, str(path), "Give a file written by `check --json`.")
