"""The report of `coverage`: each prompt with its instructions marked, in the terminal, as Markdown and as HTML."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from promptreg.core.formats.coverage import Coverage, InstructionResult, PromptCoverage
from promptreg.core.text import clip, count
from promptreg.reports.cost_text import spending
from promptreg.reports.escape import markdown_code, markdown_prose, markdown_text, one_line
from promptreg.reports.markdown import table
from promptreg.reports.markdown_models import model_block
from promptreg.reports.marks import NOTE_MARKS
from promptreg.reports.model_facts import ModelFacts, models_without_baseline
from promptreg.reports.run_text import date_and_commit, dotted
from promptreg.reports.terminal import VERDICT_STYLES, show_models, show_notes
from promptreg.reports.terminal_layout import Look, Screen

_TEMPLATE = Path(__file__).with_name("report.html")
_GUTTER = 16  # the columns left of the prompt's text: a line's number, a sign and a status
MEANING = (
    "Guarded: a case got worse when the instruction was deleted. Unguarded: none did, so it may be untested, or "
    "needless. Variables and template syntax are never deleted."
)
_SIGNS = {"guarded": "✓", "unguarded": "✗", "unknown": "?"}
_MARKS = {"guarded": "✅", "unguarded": "⚠️", "unknown": "❗"}
_STYLES = {"guarded": "green", "unguarded": "yellow", "unknown": "red"}


class ListingLine(NamedTuple):
    """A line of a prompt's listing: an instruction, or text between two."""

    heading: str  # the name of a message or a partial that starts here
    number: str
    text: str
    instruction: InstructionResult | None
    finding: str  # on the instruction's last line only


def lines(prompt: PromptCoverage) -> Iterator[ListingLine]:
    """The listing of a prompt, without its blank passages."""
    heading = ""
    last_passages = {passage.instruction: passage for passage in prompt.passages}
    for passage in prompt.passages:
        starts_here = passage.path if passage.role in ("partial", "text") else passage.role
        if starts_here:
            heading = starts_here
        text = passage.text.strip()
        if not text:
            continue
        if passage.instruction is None:
            yield ListingLine(heading, "", text, None, "")
        else:
            instruction = prompt.instructions[passage.instruction]
            found = finding(prompt, instruction) if passage is last_passages[passage.instruction] else ""
            yield ListingLine(heading, str(passage.line), text, instruction, found)
        heading = ""


def finding(prompt: PromptCoverage, instruction: InstructionResult) -> str:
    """What was found of an instruction: some of the cases that guard it, or else its status."""
    said = f"guarded by {', '.join(instruction.guarded_by)}" if instruction.guarded_by else instruction.status
    if 0 < len(instruction.guarded_by) < prompt.cases:
        said += " and perhaps others"
    return f"{said}: {instruction.remark}" if instruction.remark else said


def tally(prompts: list[PromptCoverage]) -> str:
    """How many of these prompts' instructions are guarded."""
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


def _circumstances(coverage: Coverage) -> str:
    return dotted(date_and_commit(coverage), spending(coverage))


def _models(coverage: Coverage) -> list[ModelFacts]:
    return models_without_baseline(prompt.model for prompt in coverage.prompts)


def terminal(coverage: Coverage, look: Look) -> str:
    screen = Screen(look)
    for prompt in coverage.prompts:
        screen.gap()
        screen.line(one_line(f"{prompt.name}: {summary(prompt)}"), "bold")
        for line in lines(prompt):
            _show_line(screen, line)
    screen.gap()
    show_models(screen, _models(coverage))
    screen.line(spending(coverage), "dim")
    show_notes(screen, coverage.notes)
    screen.gap()
    screen.line(MEANING, "dim")
    style = "bold" if coverage.verdict == "pass" else VERDICT_STYLES[coverage.verdict]
    screen.line(headline(coverage), style)
    return screen.text()


def _show_line(screen: Screen, line: ListingLine) -> None:
    blank_gutter = " " * _GUTTER
    if line.heading:
        screen.line(one_line(f"{blank_gutter} {line.heading}:"), "dim")
    status = line.instruction.status if line.instruction else ""
    gutter = f"{line.number:>4} {_SIGNS.get(status, ' ')} {status:9}"
    for text in line.text.split("\n"):
        screen.line(one_line(f"{gutter}   {text}").rstrip(), _STYLES.get(status, "dim"))
        gutter = blank_gutter
    if line.finding not in ("", status):
        screen.line(one_line(f"{blank_gutter}   └ {line.finding}"), "dim")


def markdown(coverage: Coverage) -> str:
    parts = [f"### {headline(coverage)}", MEANING]
    parts += [f"{NOTE_MARKS[note.level]} {markdown_prose(note.text)}" for note in coverage.notes]
    for prompt in coverage.prompts:
        parts.append(f"{markdown_code(prompt.name)}: {summary(prompt)}")
        rows = [_cells(prompt, instruction) for instruction in prompt.instructions]
        parts.append(table(["", "where", "instruction", "finding"], rows))
    models = "".join(map(model_block, _models(coverage)))
    parts.append(f"---\n\n{models}<sub>{_circumstances(coverage)}</sub>\n")
    return "\n\n".join(parts)


def _cells(prompt: PromptCoverage, instruction: InstructionResult) -> list[str]:
    return [
        _MARKS[instruction.status],
        markdown_code(f"{instruction.path}:{instruction.line}", in_table=True),
        markdown_text(clip(instruction.text, 400)),
        markdown_text(finding(prompt, instruction)),
    ]


def html(coverage: Coverage) -> str:
    from promptreg.reports.html import page  # Jinja is slow to import

    return page(
        _TEMPLATE,
        coverage=coverage,
        models=_models(coverage),
        headline=headline(coverage),
        circumstances=_circumstances(coverage),
        meaning=MEANING,
        lines=lines,
        summary=summary,
        signs=_SIGNS,
    )
