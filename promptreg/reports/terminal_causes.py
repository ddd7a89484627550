"""The causes of a red run in a terminal: each with one example, the guilty line and the next step."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from promptreg.core.formats.run import Blame, Run
from promptreg.core.text import clip
from promptreg.reports import case_text, cause_text
from promptreg.reports.causes.found import FoundCause
from promptreg.reports.escape import one_line
from promptreg.reports.glance import plain_glance
from promptreg.reports.guilty_commit import commit_title
from promptreg.reports.patch import show_fix
from promptreg.reports.terminal_layout import Screen
from promptreg.reports.worddiff import short_diff

_LONGEST_TEXT = 300  # of a question or an answer
_LONGEST_REASON = 1000
_SHORT_REASON = 280  # still has room for the instruction that a check guards
_SHORTEST_LINE = 20  # of a guilty line that follows a long path
_MOST_TITLES = 10  # of the causes that are not shown in full


class Detail(NamedTuple):
    """How much a terminal's report shows. The numbers are the most of each, and by default about a screenful."""

    causes: int = 10
    rows: int = 30  # of prompts, and of cases that are part of no cause
    notes: int = 30  # of each level
    has_extras: bool = True  # conversations, steps, what an app sends, and the safety table
    has_whole_texts: bool = True  # or else each is cut to one line
    has_blessed_answers: bool = True


def show_causes(screen: Screen, run: Run, causes: Sequence[FoundCause], detail: Detail, *, advise: bool) -> None:
    """Show how many things went wrong, and each of them. `advise` adds their next steps."""
    if not causes:
        return
    screen.line(cause_text.headline(causes) + (", the worst first" if causes[1:] else ""), "bold")
    for number, cause in enumerate(causes[: detail.causes], 1):
        screen.gap()
        _show_title(screen, number, cause)
        _show_evidence(screen, cause, detail)
        if advise:
            screen.advice("next", cause.next_step)
        for prompt in cause_text.fixed_with(cause, causes):
            show_fix(screen, prompt)
    others = causes[detail.causes :]
    if not others:
        return
    screen.gap()
    for number, cause in enumerate(others[:_MOST_TITLES], detail.causes + 1):
        _show_title(screen, number, cause)
    screen.message(f"`promptreg show --causes` shows all {len(causes):,} in full.", "dim")


def _show_title(screen: Screen, number: int, cause: FoundCause) -> None:
    screen.line(one_line(f"{cause_text.mark(cause)} {number}. {cause_text.title(cause)}"), "bold")


def _show_evidence(screen: Screen, cause: FoundCause, detail: Detail) -> None:
    if cause.rows:
        _show_example(screen, cause, detail)
    why = clip(cause.text, _LONGEST_REASON if detail.has_whole_texts else _SHORT_REASON)
    if cause.has_answers:
        screen.field("why", one_line(why))
    else:
        screen.advice("why", why)
    stderr = cause_text.stderr(cause)
    if stderr:
        screen.field("stderr", stderr if detail.has_whole_texts else stderr.rpartition("\n")[2], "dim")
    blame = cause_text.blame_of(cause)
    if blame:
        _show_guilty(screen, blame, detail)


def _show_example(screen: Screen, cause: FoundCause, detail: Detail) -> None:
    case = cause.rows[0].case
    longest = _LONGEST_TEXT if detail.has_whole_texts else screen.field_width
    others = cause_text.other_cases(cause)
    parts = [clip(cause.case_names[0], 60), case_text.scores(case), f"also {others}" if others else ""]
    screen.field("case", clip(one_line("  ".join(filter(None, parts))), longest))
    if not cause.has_answers:
        return
    glance = plain_glance(case, longest)
    blessed = glance.blessed if detail.has_blessed_answers else ""
    for label, text in (("question", glance.question), ("blessed", blessed), ("today", glance.today)):
        if text:
            screen.field(label, one_line(text))


def _show_guilty(screen: Screen, blame: Blame, detail: Detail) -> None:
    if blame.commit:
        screen.field("since", one_line(commit_title(blame)))
    if detail.has_whole_texts:
        for hunk in blame.hunks:
            screen.field("guilty", one_line(f"{hunk.path}:{hunk.line}"))
            screen.diff(case_text.hunk_lines(hunk), as_field=True)
        screen.field("" if blame.hunks else "blame", one_line(blame.evidence), "dim")
    elif blame.hunks:
        screen.field("guilty", clip(one_line(_first_guilty_line(blame, screen.field_width)), screen.field_width))


def _first_guilty_line(blame: Blame, width: int) -> str:
    """The place of the first hunk, with the line that it adds or else removes."""
    hunk = blame.hunks[0]
    more = f" (and {len(blame.hunks) - 1} more)" if blame.hunks[1:] else ""
    place = f"{hunk.path}:{hunk.line}{more}  "
    first_lines = structs.replace(hunk, removed=hunk.removed[:1], added=hunk.added[:1])
    diff = short_diff("\n".join(case_text.hunk_lines(first_lines)), max(_SHORTEST_LINE, width - len(place) - 1), 2)
    return place + diff.rpartition("\n")[2]
