"""The baseline file. People read its diff in review, so it is stable, sorted and free of volatile facts."""

import json
import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, structs

from promptreg.core.case import Case
from promptreg.data import Sparse, fingerprint
from promptreg.formats.identity import Identity, Models
from promptreg.formats.stored import parse_stored
from promptreg.formats.versions import VERSION
from promptreg.schema import Syntax

BASELINE_FORMAT = 1
RecordStatus = Literal["passed", "known", "watched"]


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


class TextMessage(Sparse, frozen=True, kw_only=True):
    """`role` is "text" for a text prompt, whose role depends on the case."""

    role: str
    content: list[str]


class PromptText(Sparse, frozen=True, kw_only=True):
    """All that is needed to send a prompt again. Text is kept as lists of lines."""

    template: Syntax
    messages: Annotated[list[TextMessage], Meta(min_length=1)]
    partials: dict[str, list[str]] = {}
    params: dict[str, Any] = {}


class Accepted(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One `--accept`. `findings` are about the prompt as a whole: "small_drops" and "max_dissimilar"."""

    reason: str
    cases: list[str] = []
    findings: list[str] = []


class Baseline(Struct, frozen=True, kw_only=True, omit_defaults=True):
    format: int
    version: Annotated[str, Meta(pattern=f"^{VERSION}$")]
    fingerprint: str
    accepted: list[Accepted] = []
    prompt: PromptText
    model_fingerprint: str
    model: Identity
    judge: Identity | None = None
    embeddings: Identity | None = None
    cases: dict[str, Record]

    @property
    def models(self) -> Models:
        return Models(model=self.model, judge=self.judge, embeddings=self.embeddings)

    def record_of(self, case: Case) -> Record | None:
        """The record under the case's id, if it is of the case as it stands."""
        record = self.cases.get(case.id)
        return record if record and record.fingerprint == case.fingerprint else None

    def sealed(self) -> "Baseline":
        """With a fingerprint of all else but the version. It is near the top, so that two blessings conflict."""
        return structs.replace(self, fingerprint=fingerprint(structs.replace(self, version="", fingerprint="")))


def dump(baseline: Baseline) -> bytes:
    text = json.dumps(msgspec.to_builtins(baseline), indent=2, ensure_ascii=False)
    # Numbers in a list, and a list of one line, go on one line. A raw newline is never inside a JSON string.
    text = re.sub(r"\[\n((?: +[-\d.e]+,?\n)+) +\]", lambda match: f"[{' '.join(match[1].split())}]", text)
    return (re.sub(r'\[\n +("[^\n]*")\n +\]', r"[\1]", text) + "\n").encode()


def parse(content: bytes, path: str) -> Baseline:
    return parse_stored(content, Baseline, BASELINE_FORMAT, path, "Run `promptreg bless` to record it afresh.")
