"""A prompt with each instruction marked as guarded or not, for the terminal, Markdown and HTML."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from promptreg.formats.coverage import Coverage, Instruction, PromptCoverage
from promptreg.reports import wording
from promptreg.reports.escape import markdown_code, markdown_prose, markdown_text, one_line
from promptreg.reports.facts import Fact, identities
from promptreg.reports.markdown import model_block, table
from promptreg.reports.screen import Look, Screen
from promptreg.reports.terminal import VERDICT_STYLES, show_model, show_notes
from promptreg.text import clip, count

MEANING = (
    "Guarded: a case got worse when the instruction was deleted. Unguarded: none did, so it may be untested, or "
    "needless. Variables and template syntax are never deleted."
)
_SIGNS = {"guarded": "✓", "unguarded": "✗", "unknown": "?"}
_MARKS = {"guarded": "✅", "unguarded": "⚠️", "unknown": "❗"}
_STYLES = {"guarded": "green", "unguarded": "yellow", "unknown": "red"}


class Line(NamedTuple):
    """An instruction, or text between two. `heading` names a message or a partial that starts here."""

    heading: str
    number: str
    text: str
    instruction: Instruction | None
    finding: str


def lines(prompt: PromptCoverage) -> Iterator[Line]:
    heading = ""
    last = {passage.instruction: passage for passage in prompt.passages}
    for passage in prompt.passages:
        heading = {"partial": passage.path, "text": passage.path}.get(passage.role or "", passage.role) or heading
        text = passage.text.strip()
        if text:
            instruction = None if passage.instruction is None else prompt.instructions[passage.instruction]
            found = finding(instruction) if instruction and passage is last[passage.instruction] else ""
            yield Line(heading, str(passage.line) if instruction else "", text, instruction, found)
            heading = ""


def finding(instruction: Instruction) -> str:
    said = f"guarded by {', '.join(instruction.guarded_by)}" if instruction.guarded_by else instruction.status
    return f"{said}: {instruction.remark}" if instruction.remark else said


def tally(prompts: list[PromptCoverage]) -> str:
    statuses = [instruction.status for prompt in prompts for instruction in prompt.instructions]
    if not statuses:
        return "no instruction was found"
    guarded = statuses.count("guarded")
    unknown = statuses.count("unknown")
    said = f"{guarded:,} of {count(len(statuses), 'instruction')} guarded ({guarded / len(statuses):.0%})"
    return f"{said}, {unknown:,} unknown" if unknown else said


def headline(coverage: Coverage) -> str:
    return f"promptreg coverage: {tally(coverage.prompts)}"


def summary(prompt: PromptCoverage) -> str:
    return f"{tally([prompt])}, with {count(prompt.cases, 'passing case')}"


def _models(coverage: Coverage) -> list[tuple[str, list[Fact]]]:
    return identities(prompt.model for prompt in coverage.prompts)


def terminal(coverage: Coverage, look: Look) -> str:
    screen = Screen(look)
    for prompt in coverage.prompts:
        screen.gap()
        screen.line(one_line(f"{prompt.name}: {summary(prompt)}"), "bold")
        for line in lines(prompt):
            if line.heading:
                screen.line(one_line(f"{'':17}{line.heading}:"), "dim")
            status = line.instruction.status if line.instruction else ""
            starts = itertools.chain(
                [f"{line.number:>4} {_SIGNS.get(status, ' ')} {status:9}"], itertools.repeat(" " * 16)
            )
            for start, text in zip(starts, line.text.split("\n"), strict=False):
                screen.line(one_line(f"{start}   {text}").rstrip(), _STYLES.get(status, "dim"))
            if line.finding not in ("", status):
                screen.line(one_line(f"{'':19}└ {line.finding}"), "dim")
    screen.gap()
    for title, facts in _models(coverage):
        show_model(screen, title, facts)
    screen.line(wording.spending(coverage), "dim")
    show_notes(screen, coverage.notes)
    screen.gap()
    screen.line(MEANING, "dim")
    screen.line(headline(coverage), VERDICT_STYLES[coverage.verdict] if coverage.verdict != "pass" else "bold")
    return screen.text()


def markdown(coverage: Coverage) -> str:
    parts = [f"### {headline(coverage)}", MEANING]
    parts += [f"{wording.NOTE_MARKS[note.level]} {markdown_prose(note.text)}" for note in coverage.notes]
    for prompt in coverage.prompts:
        cells = (
            [
                _MARKS[one.status],
                markdown_code(f"{one.path}:{one.line}", in_table=True),
                markdown_text(clip(one.text, 400)),
                markdown_text(finding(one)),
            ]
            for one in prompt.instructions
        )
        parts += [
            f"{markdown_code(prompt.name)}: {summary(prompt)}",
            table(["", "where", "instruction", "finding"], cells),
        ]
    blocks = "".join(model_block(title, facts) for title, facts in _models(coverage))
    return "\n\n".join([*parts, f"---\n\n{blocks}<sub>{wording.spending(coverage)}</sub>\n"])


def html(coverage: Coverage) -> str:
    from promptreg.reports.html import page

    words = {"headline": headline(coverage), "meaning": MEANING, "lines": lines, "summary": summary, "signs": _SIGNS}
    return page("coverage.html", coverage=coverage, models=_models(coverage), **words)
