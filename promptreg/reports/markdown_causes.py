"""The causes at the top of the comment: each with one example, the guilty line and the next step."""

from collections.abc import Iterator, Sequence

from promptreg.core.formats.run import Blame, Run
from promptreg.core.text import clip, count
from promptreg.reports import case_text, cause_text
from promptreg.reports.advice import from_folder
from promptreg.reports.causes.found import FoundCause
from promptreg.reports.escape import markdown_code, markdown_fence, markdown_prose, markdown_text
from promptreg.reports.glance import plain_glance
from promptreg.reports.guilty_commit import commit_title
from promptreg.reports.patch import fix_markdown
from promptreg.reports.sections import Section, folded

_OPEN_CAUSES = 7  # about a screenful


def cause_sections(run: Run, causes: Sequence[FoundCause]) -> Iterator[Section]:
    """The causes, and then the guilty lines and the patches that stand with none."""
    numbered = list(enumerate(causes, 1))
    first = numbered[:_OPEN_CAUSES]
    rest = numbered[_OPEN_CAUSES:]
    start = f"**{cause_text.headline(causes)}**\n\n"
    yield Section(start, (_cause(run, number, cause, causes) for number, cause in first), len(first), share=0.4)
    others = (_cause(run, number, cause, causes) for number, cause in rest)
    yield folded(count(len(rest), "more cause"), others, len(rest), share=0.3)

    findings = []
    for prompt in cause_text.blamed_without_cause(run, causes):
        assert prompt.blame
        findings.append(f"**What broke** {markdown_code(prompt.name)}\n\n{_blame(prompt.blame)}\n")
    findings += [fix_markdown(run, prompt) for prompt in cause_text.fixed_without_cause(run, causes)]
    yield Section("", findings, len(findings))


def _cause(run: Run, number: int, cause: FoundCause, causes: Sequence[FoundCause]) -> str:
    where = cause_text.where(cause)
    title = ": ".join(filter(None, [where and markdown_code(where), markdown_text(cause_text.what(cause))]))
    lines = [f"{cause_text.mark(cause)} **{number}. {title}**", _why(run, cause)]
    if cause.has_answers:
        lines.append(_example(cause))
    next_step = f"**Next:** {markdown_prose(from_folder(cause.next_step, run.project))}"
    blocks = _blocks(cause)
    paragraphs = ["<br>".join(lines), *blocks, next_step] if blocks else ["<br>".join([*lines, next_step])]
    paragraphs += [fix_markdown(run, prompt).rstrip() for prompt in cause_text.fixed_with(cause, causes)]
    return "\n\n".join(paragraphs) + "\n"


def _why(run: Run, cause: FoundCause) -> str:
    """A cause's text. That of a failing case quotes an answer, and any other is a message that may name a command."""
    if cause.has_answers:
        return markdown_text(clip(cause.text, 300))
    return markdown_prose(clip(from_folder(cause.text, run.project), 1000))


def _example(cause: FoundCause) -> str:
    """The example on one line. The table has it at more length, beside the blessed answer."""
    case = cause.rows[0].case
    glance = plain_glance(case, 70)
    said = " → ".join(markdown_text(text) for text in (glance.question, glance.today) if text)
    return f"<sub>{markdown_code(clip(case.id, 60))} {said}</sub>"


def _blocks(cause: FoundCause) -> list[str]:
    """What takes lines of its own: an app's standard error, and the guilty lines."""
    blocks = []
    stderr = cause_text.stderr(cause)
    if stderr:
        blocks += ["The end of the app's stderr:", markdown_fence(stderr)]
    blame = cause_text.blame_of(cause)
    if blame:
        blocks.append(_blame(blame))
    return blocks


def _blame(blame: Blame) -> str:
    evidence = markdown_text(blame.evidence)
    paragraphs = [markdown_text(commit_title(blame))] if blame.commit else []
    if not blame.hunks:
        return "\n\n".join([*paragraphs, f"**Blame:** {evidence}"])
    for hunk in blame.hunks:
        place = markdown_code(f"{hunk.path}:{hunk.line}")
        diff = "\n".join(case_text.hunk_lines(hunk))
        paragraphs += [f"**Guilty line:** {place}", markdown_fence(clip(diff, 2000), "diff")]
    paragraphs.append(f"<sub>{evidence}</sub>")
    return "\n\n".join(paragraphs)
