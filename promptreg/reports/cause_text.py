"""What every report says of a cause, in the same words, and which guilty lines and patches stand with it."""

from collections.abc import Sequence

from promptreg.core.formats.run import Blame, PromptResult, Run
from promptreg.core.text import clip, count, listing
from promptreg.reports import case_text
from promptreg.reports.causes.found import FoundCause
from promptreg.reports.marks import BLOCKED, ERROR, REVIEW

_NAMED = 3  # prompts in a cause's title, and cases beside its example
_WHAT_CASES_DID = {
    "unsafe": "got an unsafe answer",
    "hard": "failed",
    "regressed": "regressed",
    "failed": "failed",
    "drifted": "drifted",
    "suspect": "fell too, unconfirmed",
    "rejected": "could not be run",
    "outage": "could not be evaluated",
    "max_calls": "ran out of calls",
}
_NOTE_TITLES = {
    "small_drops": "many small drops",
    "lenient_judge": "the judge got more lenient",
    "files": "the project could not be read",
    "stopped": "the run broke off",
    "outage": "a test could not be finished",
    "max_calls": "a test ran out of calls",
}


def headline(causes: Sequence[FoundCause]) -> str:
    return f"{count(len(causes), 'thing')} went wrong"


def mark(cause: FoundCause) -> str:
    if cause.is_error:
        return ERROR
    is_unconfirmed = cause.rows and not any(row.case.blocks for row in cause.rows)
    return REVIEW if is_unconfirmed else BLOCKED


def where(cause: FoundCause) -> str:
    """The names of a cause's first prompts. It is empty for a cause of the whole run."""
    names = [clip(name, 60) for name in cause.names]
    more = f" and {len(names) - _NAMED:,} more" if names[_NAMED:] else ""
    return ", ".join(names[:_NAMED]) + more


def what(cause: FoundCause) -> str:
    """What happened, and to how many cases."""
    if cause.kind == "stale":
        return "a stale baseline" if len(cause.prompts) == 1 else "stale baselines"
    if not cause.rows:
        return _NOTE_TITLES.get(cause.kind, f"{cause.kind} is not met")
    is_hard = cause.kind in ("unsafe", "hard") and cause.rows[0].case.hard
    unconfirmed = sum(row.case.status == "suspect" for row in cause.rows)
    if cause.kind not in ("regressed", "drifted") or not unconfirmed:
        return f"{count(len(cause.rows), 'hard case' if is_hard else 'case')} {_WHAT_CASES_DID[cause.kind]}"
    confirmed = len(cause.rows) - unconfirmed
    return f"{len(cause.rows):,} cases fail the same way ({confirmed:,} confirmed as {cause.kind})"


def title(cause: FoundCause) -> str:
    return ": ".join(filter(None, [where(cause), what(cause)]))


def other_cases(cause: FoundCause) -> str:
    """The first few cases besides the example."""
    return listing([clip(name, 60) for name in cause.case_names[1:]], _NAMED)


def stderr(cause: FoundCause) -> str:
    """The end of the standard error of an app that failed on the example."""
    return case_text.stderr(cause.rows[0].case) if cause.rows else ""


def blame_of(cause: FoundCause) -> Blame | None:
    """What blame found out about a cause."""
    if cause.is_error:
        return None
    for prompt in cause.prompts:
        if prompt.blame and _explains(prompt.blame, cause):
            return prompt.blame
    return None


def _explains(blame: Blame, cause: FoundCause) -> bool:
    return cause.kind == "small_drops" or not set(blame.cases).isdisjoint(row.case.id for row in cause.rows)


def blamed_without_cause(run: Run, causes: Sequence[FoundCause]) -> list[PromptResult]:
    """The prompts whose blame is about no cause, as when it is about drift that does not block."""
    shown = [blame_of(cause) for cause in causes]
    return [prompt for prompt in run.prompts if prompt.blame and prompt.blame not in shown]


def fixed_with(cause: FoundCause, causes: Sequence[FoundCause]) -> list[PromptResult]:
    """The prompts whose patch stands with a cause. A patch is for a whole prompt, so that is its worst cause."""
    fixed = [prompt for prompt in cause.prompts if prompt.fix]
    return [prompt for prompt in fixed if _worst_cause(prompt, causes) is cause]


def fixed_without_cause(run: Run, causes: Sequence[FoundCause]) -> list[PromptResult]:
    return [prompt for prompt in run.prompts if prompt.fix and not _worst_cause(prompt, causes)]


def _worst_cause(prompt: PromptResult, causes: Sequence[FoundCause]) -> FoundCause | None:
    return next((cause for cause in causes if prompt.name in cause.names), None)
