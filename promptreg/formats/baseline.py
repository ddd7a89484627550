"""The baseline file. People read its diff in review, so it is stable, sorted and free of volatile facts."""

import json
import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, structs

from promptreg.core.case import Case
from promptreg.core.trace import Answer
from promptreg.data import Sparse, fingerprint
from promptreg.formats.identity import Identity, Models
from promptreg.formats.stored import parse_stored
from promptreg.formats.versions import VERSION

BASELINE_FORMAT = 2  # format 1 is the same without the fields that say so, and opens as it is
RecordStatus = Literal["passed", "known", "watched"]


class Counts(Sparse, frozen=True, kw_only=True):
    """How a case's samples have done. A sample holds if it passes, and its score is no lower than is usual.

    Only a case with graded scores has `held`, its usual `score`, and the `spread` of the scores around that.
    """

    samples: Annotated[int, Meta(ge=1)]
    passes: Annotated[int, Meta(ge=0)]
    held: Annotated[int, Meta(ge=0)] | None = None
    score: float | None = None
    spread: float | None = None


class History(Counts, frozen=True, kw_only=True):
    """The counts over every bless since a version. Once the prompt has been edited, `start` has that version's own."""

    since: str = ""
    start: Counts | None = None


class Tokens(Sparse, frozen=True, kw_only=True):
    """What one sample takes, on average. `reasoning` is part of `output`; `calls` is an app's or a tool loop's."""

    input: int
    output: int
    reasoning: int = 0
    calls: float | None = None

    @property
    def answer(self) -> Answer:
        """To be priced. What the server's cache saves differs from run to run, so it is left out."""
        return Answer(input_tokens=self.input, output_tokens=self.output, reasoning_tokens=self.reasoning)


class Record(Sparse, frozen=True, kw_only=True):
    """A case as blessed. `scores` are in the order drawn, and `passes` counts the samples that passed.

    `unsafe` counts a safety case's unsafe samples. `case` is the case itself, unless it is long or runs code.
    Format 1 has neither, and no `history` or `tokens`.
    `requests`, `tools` and `steps` are from an app's or a tool loop's trace.
    """

    fingerprint: str
    status: RecordStatus
    score: float
    scores: Annotated[list[float], Meta(min_length=1)]
    passes: Annotated[int, Meta(ge=0)]
    unsafe: int | None = None
    history: History | None = None
    tokens: Tokens | None = None
    warnings: list[str] = []
    case: dict[str, Any] | None = None
    requests: str | None = None
    tools: list[str] | None = None
    steps: list[str] = []
    output: list[str]

    @property
    def text(self) -> str:
        return "\n".join(self.output)

    @property
    def flaky(self) -> bool:
        history = self.history or Counts(samples=len(self.scores), passes=self.passes)
        return 0 < history.passes < history.samples


class TextMessage(Sparse, frozen=True, kw_only=True):
    """`role` is "text" where it depends on the case, or where the text itself marks the roles."""

    role: str
    content: list[str]


class PromptText(Sparse, frozen=True, kw_only=True):
    """All that is needed to send a prompt again. Text is kept as lists of lines.

    `template` is a syntax or another format's dialect, and `options` is what that needs besides, such as defaults.
    """

    template: str
    messages: Annotated[list[TextMessage], Meta(min_length=1)]
    partials: dict[str, list[str]] = {}
    params: dict[str, Any] = {}
    options: dict[str, Any] = {}


class Accepted(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One `--accept`. `findings` are about the prompt as a whole, such as "small_drops" or "max_cost_growth".

    It belongs to the step from one blessed prompt (`before`) to another (`after`), which became `version`. `repeat`
    counts the times that the very same step was accepted earlier. Format 1 has none of these four.
    """

    reason: str
    cases: list[str] = []
    findings: list[str] = []
    before: str = ""
    after: str = ""
    version: str = ""
    repeat: int = 0

    def without_step(self) -> "Accepted":
        return Accepted(reason=self.reason, cases=self.cases, findings=self.findings)


class Baseline(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`follows` is the fingerprint of the baseline that its version was derived from. Format 1 does not have it.

    `sent` has each set of instructions and tools that an app sent, as lines.
    """

    format: int
    version: Annotated[str, Meta(pattern=f"^{VERSION}$")]
    fingerprint: str
    follows: str = ""
    accepted: list[Accepted] = []
    prompt: PromptText
    sent: list[list[str]] = []
    model_fingerprint: str
    model: Identity
    judge: Identity | None = None
    embeddings: Identity | None = None
    cases: dict[str, Record]

    @property
    def models(self) -> Models:
        return Models(model=self.model, judge=self.judge, embeddings=self.embeddings)

    @property
    def tested(self) -> str:
        """The fingerprint of its prompt and model together."""
        return fingerprint(self.prompt, self.model_fingerprint)

    def record_of(self, case: Case) -> Record | None:
        """The record under the case's id, if it is of the case as it stands."""
        record = self.cases.get(case.id)
        return record if record and record.fingerprint == case.fingerprint else None

    def sealed(self) -> "Baseline":
        """With a fingerprint of all else but the version. It is near the top, so that two blessings conflict."""
        return structs.replace(self, fingerprint=fingerprint(structs.replace(self, version="", fingerprint="")))


def _joined(block: str) -> str:
    return re.sub(r"(,?)\n +", lambda match: match[1] and ", ", block)


def dump(baseline: Baseline) -> bytes:
    text = json.dumps(msgspec.to_builtins(baseline), indent=2, ensure_ascii=False)
    # A record's history, tokens and case, numbers in a list, and a list of one line each go on one line.
    # A raw newline is never inside a JSON string.
    text = re.sub(
        r'(?ms)^( {6}"(?:history|tokens|case|tools)": )([{[]\n.*?^ {6}[]}])',
        lambda match: match[1] + _joined(match[2]),
        text,
    )
    text = re.sub(r"\[\n((?: +[-\d.e]+,?\n)+) +\]", lambda match: f"[{' '.join(match[1].split())}]", text)
    return (re.sub(r'\[\n +("[^\n]*")\n +\]', r"[\1]", text) + "\n").encode()


def parse(content: bytes, path: str) -> Baseline:
    return parse_stored(content, Baseline, BASELINE_FORMAT, path, "Run `promptreg bless` to record it afresh.")
