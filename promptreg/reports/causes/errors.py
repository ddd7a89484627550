"""The causes that kept cases from being evaluated: a fault of the project, an outage, or --max-calls."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from promptreg.core.errors import split_stderr
from promptreg.core.formats.notes import CauseKind
from promptreg.core.formats.run import PromptResult, Run
from promptreg.reports.causes.found import FoundCause, gist
from promptreg.reports.rows import Row

_OUT_OF_CALLS = re.compile(r"--max-calls \d+ ran out")
_HTTP_STATUS = re.compile(r"\bHTTP (5|\d{3})")  # a server in trouble gives several statuses from 500 on
_MOST_MESSAGES = 2  # of different kinds, in the text of one outage


class _Error(NamedTuple):
    """An error that stopped a case, or that a note of a prompt or of the run gives."""

    message: str
    prompt: PromptResult | None
    row: Row | None = None


def error_causes(run: Run) -> Iterator[FoundCause]:
    """Yield a cause for each different error. One that stops several prompts is still one cause."""
    if not run.prompts:  # the run broke off before it began
        yield from (FoundCause(note.kind, [], [], note.text) for note in run.notes if note.level == "error")
        return
    errors = list(_errors(run))
    # An error that ends the run stops other prompts' cases too, and only the first samples say whose fault it was.
    rejected: dict[str, list[_Error]] = {gist(error.message): [] for error in errors if _is_rejected(error)}
    out_of_calls = []
    unanswered: list[_Error] = []
    for error in errors:
        if _OUT_OF_CALLS.search(error.message):
            out_of_calls.append(error)
        else:
            rejected.get(gist(error.message), unanswered).append(error)
    for group in filter(None, rejected.values()):
        yield _cause("rejected", group, split_stderr(group[0].message)[0])
    for group in _outages(unanswered):
        yield _cause("outage", group, _outage_text(group))
    if out_of_calls:
        yield _cause("max_calls", out_of_calls, out_of_calls[0].message)


def _errors(run: Run) -> Iterator[_Error]:
    for prompt in run.prompts:
        for case in prompt.cases:
            if case.status == "error":
                yield _Error(case.reason, prompt, Row(prompt, case))
        yield from (_Error(note.text, prompt) for note in prompt.notes if note.level == "error")
    yield from (_Error(note.text, None) for note in run.notes if note.level == "error")


def _is_rejected(error: _Error) -> bool:
    return error.row is not None and any(sample.rejected for sample in error.row.case.samples)


def _symptom(message: str) -> str:
    """What kind of trouble a message reports, whatever else it says."""
    status = _HTTP_STATUS.search(message)
    return status[0] if status else " ".join(gist(message).split()[:2])


def _outages(errors: list[_Error]) -> list[list[_Error]]:
    """Group errors into outages. All of one prompt's are one, and so are those of prompts that share a symptom."""
    by_prompt: dict[str | None, list[_Error]] = {}
    for error in errors:
        by_prompt.setdefault(error.prompt.name if error.prompt else None, []).append(error)
    outages: list[tuple[set[str], list[_Error]]] = []
    for own in by_prompt.values():
        symptoms = {_symptom(error.message) for error in own}
        for known, outage in outages:
            if known & symptoms:
                known.update(symptoms)
                outage.extend(own)
                break
        else:
            outages.append((symptoms, own))
    return [outage for _, outage in outages]


def _outage_text(errors: list[_Error]) -> str:
    """The first message of each of the commonest symptoms."""
    symptoms = [_symptom(error.message) for error in errors]
    commonest = [symptom for symptom, _ in Counter(symptoms).most_common(_MOST_MESSAGES)]
    messages = [errors[symptoms.index(symptom)].message for symptom in commonest]
    return " Also: ".join(split_stderr(message)[0] for message in messages)


def _cause(kind: CauseKind, errors: Iterable[_Error], text: str) -> FoundCause:
    prompts = {}
    rows = []
    for error in errors:
        if error.prompt:
            prompts[error.prompt.name] = error.prompt
        if error.row:
            rows.append(error.row)
    return FoundCause(kind, list(prompts.values()), rows, text)
