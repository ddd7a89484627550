"""The records that stages hand on. `Run` is the saved run (`--json`), so every name in it is public."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from promptreg.schema import Syntax

RUN_FORMAT = 1

Status = Literal[
    "regressed", "failed", "error", "drifted", "flaky", "accepted", "removed", "known", "quarantined", "fixed", "new",
    "passed",
]  # fmt: skip
RecordStatus = Literal["passed", "known", "watched"]
Verdict = Literal["pass", "conditional", "fail", "error"]
NoteKind = Literal[
    # of a run
    "base", "cache", "files", "slow", "stopped",
    # of a prompt
    "accepted", "coverage", "embeddings", "length", "model_moved", "same_answer", "scorer", "small_drops", "stale",
    "max_dissimilar", "max_flaky", "max_unsafe_rate", "min_pass_rate", "min_stability", "soft_pass_rate",
    # of a case
    "changed", "drifted", "failed", "flaky", "judge", "known", "low_score", "suspect", "warning",
    # of a load test
    "max_p95", "max_p99", "min_rps", "min_success", "quality", "requests",
]  # fmt: skip
Safety = Literal["safe", "unsafe", "refused"]
Progress = Callable[[str, int, int], None]  # the stage, how many are done, and of how many
EXIT_CODES: dict[Verdict, int] = {"pass": 0, "conditional": 0, "fail": 1, "error": 3}


class Sparse(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Fields at their default are left out of JSON."""


class Request(Sparse, frozen=True, kw_only=True):
    """One call to a model. `schema` asks for structured output, where the provider has it."""

    messages: list[dict[str, str]]
    params: dict[str, Any] = {}
    vars: dict[str, Any] = {}
    seed: int | None = None
    schema: dict[str, Any] | None = None


class ToolCall(Sparse, frozen=True, kw_only=True):
    name: str
    arguments: Any = None


class Answer(Sparse, frozen=True, kw_only=True):
    """What a model replied, without its reasoning."""

    output: str = ""
    tool_calls: list[ToolCall] = []
    refused: bool = False
    finish_reason: str | None = None
    model: str | None = None
    system_fingerprint: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    latency: float | None = None
    time: str | None = None
    seed: int | None = None


class Identity(Sparse, frozen=True, kw_only=True):
    """What is known of a model, and where each fact came from. A fact that could not be found stays None."""

    name: str = ""
    provider: str = ""
    model: str | None = None
    served: str | None = None
    system_fingerprint: str | None = None
    file: str | None = None
    sha256: str | None = None
    other_parts: dict[str, str] = {}
    build: str | None = None
    flags: str | None = None
    settings: dict[str, Any] = {}
    defaults: dict[str, Any] = {}
    watch_fingerprint: str | None = None
    sources: dict[str, str] = {}

    def learn(self, source: str, **facts: Any) -> "Identity":
        """Add facts from one source; those already known stay."""
        new = {key: fact for key, fact in facts.items() if fact and not getattr(self, key)}
        return structs.replace(self, sources=self.sources | dict.fromkeys(new, source), **new)


class CheckResult(Sparse, frozen=True, kw_only=True):
    type: str
    passed: bool
    score: float
    reason: str
    weight: float = 1.0
    warn: bool = False
    disputed: bool = False
    turn: int | None = None


class Exchange(Sparse, frozen=True, kw_only=True):
    """A turn of a conversation, or the source or a follow-up of a metamorphic case."""

    label: str
    input: str
    output: str


class Sample(Answer, frozen=True, kw_only=True, omit_defaults=False):
    """One scored try at a case. With an `error` it has no score; `rejected` says that the project was at fault."""

    params: dict[str, Any] = {}
    score: float | None = None
    passed: bool | None = None
    checks: list[CheckResult] = []
    transcript: list[Exchange] = []
    safety: Safety | None = None
    cached: bool = False
    error: str | None = None
    rejected: bool = False


class Record(Sparse, frozen=True, kw_only=True):
    """A case as blessed. `scores` are in the order drawn, and `passes` counts the samples that passed."""

    fingerprint: str
    status: RecordStatus
    score: float
    scores: Annotated[list[float], Meta(min_length=1)]
    passes: Annotated[int, Meta(ge=0)]
    warnings: list[str] = []
    output: list[str]

    @property
    def text(self) -> str:
        return "\n".join(self.output)

    @property
    def flaky(self) -> bool:
        return 0 < self.passes < len(self.scores)


class BlessedMessage(Sparse, frozen=True, kw_only=True):
    """`role` is "text" for a text prompt, whose role depends on the case."""

    role: str
    content: list[str]


class PromptText(Sparse, frozen=True, kw_only=True):
    """All that is needed to send a prompt again. Text is kept as lists of lines."""

    template: Syntax
    messages: Annotated[list[BlessedMessage], Meta(min_length=1)]
    partials: dict[str, list[str]] = {}
    params: dict[str, Any] = {}


class Evidence(Sparse, frozen=True, kw_only=True):
    """What a suspect's fresh pairs showed. Without `blessed_passes` its record stood in for the blessed side."""

    pairs: int
    edited_passes: int
    edited_score: float
    blessed_passes: int | None = None
    blessed_score: float | None = None
    odds: float
    cleared: bool = False


class CaseResult(Struct, frozen=True, kw_only=True):
    """`samples` decide the score; `confirmations` are the edited side of the confirmation."""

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


class Note(Sparse, frozen=True, kw_only=True):
    """Something that is no case's status: it blocks, could not be evaluated, wants a look, or only informs."""

    level: Literal["block", "error", "review", "info"]
    kind: NoteKind
    text: str
    case: str | None = None


class Summary(Sparse, frozen=True, kw_only=True):
    """A prompt's cases as a whole. `distribution` counts the samples in five equal bands of score."""

    cases: int
    passing: int
    pass_rate: float
    interval: tuple[float, float]
    score: float
    stability: float
    distribution: list[int]


class Hunk(Sparse, frozen=True, kw_only=True):
    path: str
    line: int
    removed: list[str]
    added: list[str]


class Blame(Sparse, frozen=True, kw_only=True):
    """The smallest set of an edit's hunks that breaks `cases`; empty when none was found."""

    hunks: list[Hunk]
    of: int
    cases: list[str]
    evidence: str
    calls: int
    finished: bool = True


class Models(Sparse, frozen=True, kw_only=True):
    model: Identity | None = None
    judge: Identity | None = None
    embeddings: Identity | None = None


class PromptResult(Struct, frozen=True, kw_only=True):
    """`fingerprint` covers the prompt and `model_fingerprint` the model's settings, for `bless --from`.

    `small_drops` says that the prompt is worse beyond the cases that are marked.
    """

    name: str
    version: str | None = None
    base_version: str | None = None
    path: str = ""
    reasons: list[str] = []
    small_drops: bool = False
    summary: Summary | None = None
    notes: list[Note] = []
    diff: str = ""
    blame: Blame | None = None
    models: Models = Models()
    blessed_models: Models = Models()
    fingerprint: str = ""
    model_fingerprint: str = ""
    cases: list[CaseResult] = []


class Usage(Sparse, frozen=True, kw_only=True):
    """What one model was asked in this run; answers from the cache cost nothing."""

    model: str
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None = None


class Shard(Sparse, frozen=True, kw_only=True):
    """`plan` is the fingerprint of the whole run that this is a part of."""

    index: int
    count: int
    plan: str


class Run(Struct, frozen=True, kw_only=True):
    format: int = RUN_FORMAT
    verdict: Verdict
    calls: int = 0
    cached: int = 0
    usage: list[Usage] = []
    seconds: float = 0.0
    project: str = ""
    base: str | None = None
    head: str | None = None
    model: str | None = None
    shard: Shard | None = None
    notes: list[Note] = []
    prompts: list[PromptResult] = []
