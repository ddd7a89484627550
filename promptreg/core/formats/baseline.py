"""The baseline file. People read its diff in review, so it is stable, sorted and free of volatile facts."""

import json
import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, structs

from promptreg.core.case import FIRST_GRADING, Case
from promptreg.core.data import Sparse, fingerprint
from promptreg.core.formats.identity import Identity, Models
from promptreg.core.formats.stored import parse_stored
from promptreg.core.formats.versions import VERSION
from promptreg.core.trace import Answer

BASELINE_FORMAT = 3  # earlier formats only lack some fields, so the same structs read them
RecordStatus = Literal["passed", "known", "watched"]


class Counts(Sparse, frozen=True, kw_only=True):
    """How often a case's samples have passed and held.

    A sample holds if it passes, and its score is not much lower than usual. Only a case with graded scores has `held`,
    its usual `score`, and `spread`, the standard deviation of its scores.
    """

    samples: Annotated[int, Meta(ge=1)]
    passes: Annotated[int, Meta(ge=0)]
    held: Annotated[int, Meta(ge=0)] | None = None
    score: float | None = None
    spread: float | None = None


class History(Counts, frozen=True, kw_only=True):
    """A case's counts over every bless from the version `since` on.

    Once the prompt has been edited, `start` has the counts of that first version alone.
    """

    since: str = ""
    start: Counts | None = None


class Tokens(Sparse, frozen=True, kw_only=True):
    """The tokens that one sample takes, on average.

    `reasoning` is part of `output`. Only an app or a tool loop has `calls`, its number of calls to the model.
    """

    input: int
    output: int
    reasoning: int = 0
    calls: float | None = None

    @property
    def answer(self) -> Answer:
        """An answer with these tokens, to be priced. What the server's cache saves varies, so it is left out."""
        return Answer(input_tokens=self.input, output_tokens=self.output, reasoning_tokens=self.reasoning)


class Record(Sparse, frozen=True, kw_only=True):
    """A case's results as they were blessed.

    `scores` are in the order drawn, `passes` counts the samples that passed, and `output` has the lines of a typical
    answer. `requests`, `own_requests`, `tools` and `steps` are from the trace of an app or a tool loop.

    `unsafe` counts a safety case's unsafe samples. `case` is the case itself, unless it is long or runs code. Format 1
    has neither of these, and no `history` or `tokens`. `grading` says how a judged case was put to the judge.

    Only a record that was added after its prompt was blessed has a `seal`. See `Baseline.sealed`.
    """

    fingerprint: str
    seal: str = ""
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
    own_requests: str | None = None
    tools: list[str] | None = None
    steps: list[str] = []
    grading: int = FIRST_GRADING
    output: list[str]

    @property
    def text(self) -> str:
        """The blessed answer."""
        return "\n".join(self.output)

    @property
    def flaky(self) -> bool:
        """True if the case has both passed and failed."""
        history = self.history or Counts(samples=len(self.scores), passes=self.passes)
        return 0 < history.passes < history.samples


APP_TEMPLATE = "app"


class TextMessage(Sparse, frozen=True, kw_only=True):
    """One message of a prompt, as lines of template text.

    `role` is "text" where the role depends on the case, or where the text itself marks the roles.
    """

    role: str
    content: list[str]


class PromptText(Sparse, frozen=True, kw_only=True):
    """All that is needed to send a prompt again. Text is kept as lists of lines.

    `template` names a template syntax, or the dialect of another tool's prompt format. `options` has whatever else that
    needs, such as defaults.
    """

    template: str
    messages: Annotated[list[TextMessage], Meta(min_length=1)]
    partials: dict[str, list[str]] = {}
    params: dict[str, Any] = {}
    options: dict[str, Any] = {}

    @property
    def is_app(self) -> bool:
        """True if this stands for an app, whose one message is how it is started, and which cannot be rendered."""
        return self.template == APP_TEMPLATE


class Accepted(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One `--accept`, with the cases and the findings that it covers.

    `findings` are about the prompt as a whole, such as "small_drops" or "max_cost_growth".

    An accept belongs to the change from one blessed prompt (`before`) to another (`after`), which became `version`.
    `repeat` counts the times that the very same change was accepted earlier. Format 1 has none of these four.
    """

    reason: str
    cases: list[str] = []
    findings: list[str] = []
    before: str = ""
    after: str = ""
    version: str = ""
    repeat: int = 0

    def in_format_1(self) -> "Accepted":
        """Return the accept without the fields that format 1 lacks."""
        return Accepted(reason=self.reason, cases=self.cases, findings=self.findings)


class Baseline(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A prompt as it was blessed, with its models and a record of each case.

    `follows` is the fingerprint of the baseline that its version was derived from; format 1 does not have it. `sent`
    has each set of instructions and tools that an app sent, as lines. `drifted` has the cases whose records were kept
    from an earlier prompt because the model had drifted, each with the version of that prompt. `uses` has the files
    that its code was seen to read and the folders that it listed, as far as nothing else shows them.
    """

    format: int
    version: Annotated[str, Meta(pattern=f"^{VERSION}$")]
    fingerprint: str
    follows: str = ""
    accepted: list[Accepted] = []
    drifted: dict[str, str] = {}
    prompt: PromptText
    sent: list[list[str]] = []
    uses: list[str] = []
    model_fingerprint: str
    model: Identity
    other_models: list[Identity] = []
    judge: Identity | None = None
    embeddings: Identity | None = None
    cases: dict[str, Record]

    @property
    def models(self) -> Models:
        return Models(model=self.model, other_models=self.other_models, judge=self.judge, embeddings=self.embeddings)

    @property
    def tested(self) -> str:
        """The fingerprint of the prompt and the model together."""
        return fingerprint(self.prompt, self.model_fingerprint)

    def record_of(self, case: Case) -> Record | None:
        """Return the record under a case's id, or None if there is none or the case has changed since."""
        record = self.cases.get(case.id)
        return record if record and record.fingerprint == case.fingerprint else None

    @property
    def added(self) -> list[str]:
        """The ids of the cases that were added after the prompt was blessed."""
        return [case_id for case_id, record in self.cases.items() if record.seal]

    @property
    def lowest_format(self) -> int:
        """The oldest format that holds the whole baseline. A team need not upgrade for what it does not use."""
        in_the_head = self.drifted or self.other_models or self.uses
        in_a_record = any(record.seal or record.own_requests for record in self.cases.values())
        is_graded_anew = any(record.grading != FIRST_GRADING for record in self.cases.values())
        return 3 if in_the_head or in_a_record or is_graded_anew else 2

    def sealed(self) -> "Baseline":
        """Return the baseline with its `fingerprint` set, and the `seal` of each added record.

        The fingerprint shows an edit by hand, and makes two branches that each bless an edit conflict. It leaves out
        the version and what adding a case writes, so branches that only add cases agree on it.
        """
        earlier = {case_id: record for case_id, record in self.cases.items() if not record.seal}
        content = structs.replace(self, version="", fingerprint="", cases=earlier)
        if self.format >= 3:
            content = structs.replace(content, uses=[], judge=None, embeddings=None)  # a new case may need them
        added = {case_id: self.with_seal(self.cases[case_id]) for case_id in self.added}
        return structs.replace(self, fingerprint=fingerprint(content), cases=self.cases | added)

    def with_seal(self, record: Record) -> Record:
        """Return a record with the seal that says that it was made with this baseline's prompt and model."""
        seal = fingerprint(self.tested, self.sent, self.model.pinned, structs.replace(record, seal=""))
        return structs.replace(record, seal=seal)

    def as_outdated(self, record: Record) -> Record:
        """Return a record that another prompt or model made, as an added record that matches no case.

        Its case is then stale, and is treated as one that was edited: all that is known is whether it used to pass.
        """
        return self.with_seal(structs.replace(record, fingerprint=""))


# Parts of the indented JSON that `dump` puts on one line. None can match within a string, which has no raw newline.
_RECORD_DETAIL = r'(?ms)^( {6}"(?:history|tokens|case|tools)": )([{[]\n.*?^ {6}[]}])'  # the key, and its value
_LIST_OF_NUMBERS = r"\[\n((?: +[-\d.e]+,?\n)+) +\]"
_LIST_OF_ONE_STRING = r'\[\n +("[^\n]*")\n +\]'


def dump(baseline: Baseline) -> bytes:
    """Return the content of a baseline's file. Details are put on one line each, so that a diff stays short."""
    text = json.dumps(msgspec.to_builtins(baseline), indent=2, ensure_ascii=False)
    text = re.sub(_RECORD_DETAIL, lambda match: match[1] + _on_one_line(match[2]), text)
    text = re.sub(_LIST_OF_NUMBERS, lambda match: _on_one_line(match[0]), text)
    text = re.sub(_LIST_OF_ONE_STRING, r"[\1]", text)
    return (text + "\n").encode()


def _on_one_line(indented_json: str) -> str:
    spaced = re.sub(r",\n +", ", ", indented_json)
    return re.sub(r"\n +", "", spaced)


def parse(content: bytes, path: str, bless: str = "promptreg bless") -> Baseline:
    """Read the content of a baseline's file. `path` and the command `bless` are for the error message.

    Git can merge one branch's added record with another's edit of the prompt. Such a record comes back as outdated.
    """
    baseline = parse_stored(content, Baseline, BASELINE_FORMAT, path, f"Run `{bless}` to mend it.")
    cases = dict(baseline.cases)
    for case_id in baseline.added:
        if baseline.with_seal(cases[case_id]) != cases[case_id]:
            cases[case_id] = baseline.as_outdated(cases[case_id])
    return structs.replace(baseline, cases=cases)
