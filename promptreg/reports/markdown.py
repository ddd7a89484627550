"""The pull request's comment: what happened, the failing rows, the diff, the model, a command; the rest is folded."""

import math
from collections.abc import Iterable, Iterator, Sequence

from tabulate import tabulate

from promptreg.core.formats.run import PromptResult, Run
from promptreg.core.text import clip, count
from promptreg.reports import case_text, run_text
from promptreg.reports.advice import command, from_folder, next_step, prompt_to_blame
from promptreg.reports.cost_text import spending
from promptreg.reports.escape import markdown_code, markdown_fence, markdown_prose, markdown_text, one_line
from promptreg.reports.markdown_cases import (
    ANSWER_HEADER,
    SCORE_HEADER,
    answer_row,
    answer_word_by_word,
    has_answer_to_read,
    name_in_code,
    score_row,
    stderr_block,
)
from promptreg.reports.markdown_models import model_block, model_lines
from promptreg.reports.marks import NOTE_MARKS, PASSING, VERDICT_MARKS, case_mark
from promptreg.reports.model_facts import models_of_run
from promptreg.reports.rows import (
    Row,
    all_cases,
    concerned_prompts,
    notes_of,
    table_rows,
    with_stderr_to_show,
    worst_first,
)
from promptreg.reports.sections import Section, fit, folded, size
from promptreg.reports.step_diff import StepRow, changed_steps
from promptreg.reports.worddiff import short_diff

# A comment is read in one screenful, so what goes beyond these is folded or only counted.
_OPEN_ROWS = 10
_OPEN_DIFF_LINES = 40
_PROMPTS_IN_HEADING = 3
_STEPS_SHOWN = 40

_LONGEST_NAMES = 300  # characters of prompt names in the command to paste; with more, it names none
_BLOCKING_NOTE_WORDS = {"small_drops": "many small drops", "stale": "a stale baseline"}
# What the heading says was found, if no case and no blocking note explains the verdict.
_FOUND_WORDS = {"pass": "nothing new", "conditional": "something to review", "fail": "a failure", "error": "an error"}


def table(header: Sequence[str], cells: Iterable[Sequence[str]]) -> str:
    """A Markdown table of cells that are already escaped."""
    return tabulate(list(cells), header, tablefmt="github", disable_numparse=True)


def markdown(run: Run, limit: int | None = None) -> str:
    """The comment, in at most `limit` bytes. The verdict, the models' hashes and flags and the command are kept."""
    heading = _heading(run)
    room_for_models = limit // 3 if limit else None
    models_and_command = model_lines(models_of_run(run), room_for_models) + _how_to_reproduce(run)
    footer = _footer(run)
    room = limit - size(heading + models_and_command + footer) if limit else math.inf
    rows = table_rows(run)
    upper_sections = list(_upper_sections(run, rows))
    texts = fit([*upper_sections, *_lower_sections(run, rows)], room)
    upper = texts[: len(upper_sections)]
    lower = texts[len(upper_sections) :]
    return "".join([heading, *upper, models_and_command, *lower, footer])


def _heading(run: Run) -> str:
    """The comment's first line: the verdict, what was found in which prompts, and how the other cases did."""
    mark = VERDICT_MARKS[run.verdict]
    names = concerned_prompts(run)
    if not names:
        return f"### {mark} {run_text.headline(run)}\n\n"
    cases = all_cases(run)
    findings = run_text.tally(case for case in cases if case_mark(case) == mark)
    for kind in dict.fromkeys(note.kind for _, note in notes_of(run, "block")):
        findings.append(_BLOCKING_NOTE_WORDS.get(kind, f"{markdown_code(kind)} not met"))
    found = ", ".join(findings) or _FOUND_WORDS[run.verdict]
    where = ", ".join(markdown_code(clip(name, 60)) for name in names[:_PROMPTS_IN_HEADING])
    if len(names) > _PROMPTS_IN_HEADING:
        where += f" and {len(names) - _PROMPTS_IN_HEADING:,} more"
    others = run_text.tally(case for case in cases if case_mark(case) != mark)
    title = run_text.dotted(run_text.verdict(run), f"{found} in {where}", ", ".join(others))
    return f"### {mark} {title}\n\n"


def _upper_sections(run: Run, rows: list[Row]) -> Iterator[Section]:
    """The sections above the models and the command, which say what went wrong."""
    stopping = _note_items(run, "block", "error")
    yield Section("", stopping, len(stopping), share=0.2)

    failing = [row for row in rows if row.case.status not in (*PASSING, "flaky")]
    first = failing[:_OPEN_ROWS]
    yield Section(ANSWER_HEADER, (answer_row(run, row) for row in first), len(first), share=0.6)
    rest = failing[_OPEN_ROWS:]
    yield folded(count(len(rest), "more case"), (answer_row(run, row) for row in rest), len(rest), ANSWER_HEADER)

    crashed = with_stderr_to_show(rows)
    yield Section("", (stderr_block(run, row) for row in crashed), len(crashed))

    yield from _diff_sections(run)

    blamed = [prompt for prompt in run.prompts if prompt.blame]
    yield Section("", map(_blame, blamed), len(blamed))

    to_review = _note_items(run, "review")
    yield Section("**To review**\n\n", to_review, len(to_review))


def _diff_sections(run: Run) -> Iterator[Section]:
    """The prompts' diffs. Those of the prompts that fail are in plain view if they are short, and the rest folded."""
    names = concerned_prompts(run)
    to_fold = [prompt for prompt in run.prompts if prompt.diff]
    concerned = [prompt for prompt in to_fold if prompt.name in names]
    lines = sum(prompt.diff.count("\n") for prompt in concerned)
    if run.verdict == "fail" and lines <= _OPEN_DIFF_LINES:
        yield Section("", map(_diff, concerned), len(concerned))
        to_fold = [prompt for prompt in to_fold if prompt.name not in names]
    yield folded(f"The diff of {count(len(to_fold), 'prompt')}", map(_diff, to_fold), len(to_fold))


def _lower_sections(run: Run, rows: list[Row]) -> Iterator[Section]:
    """The sections below the command, which are all folded."""
    passing = [row for row in rows if row.case.status in PASSING]
    title = f"✅ {count(len(passing), 'passing case')}"
    yield folded(title, (score_row(run, row) for row in passing), len(passing), SCORE_HEADER, share=0.3)

    flaky = [row for row in rows if row.case.status == "flaky"]
    title = f"⚠️ {count(len(flaky), 'flaky case')}"
    yield folded(title, (score_row(run, row) for row in flaky), len(flaky), SCORE_HEADER)

    changed = changed_steps(run)
    tables = (_step_table(run, row, steps) for row, steps in changed)
    yield folded("Steps, with → at the first difference", tables, len(changed))

    statistics = list(_statistics(run))
    yield folded("Statistics, cost and notes", statistics, len(statistics))

    to_read = [row for row in rows if has_answer_to_read(row.case)]
    answers = (answer_word_by_word(run, row) for row in to_read)
    yield folded("Answers, word by word", answers, len(to_read), share=0.9)


def _statistics(run: Run) -> Iterator[str]:
    for prompt in run.prompts:
        summary = clip(run_text.prompt_summary(prompt), 600)
        yield f"- {_title(prompt)}: {markdown_text(summary)}"
    yield from _note_items(run, "info")
    for row in worst_first(run):
        if case_text.has_unlike_samples(row.case):
            yield f"- {name_in_code(run, row)}: its samples are unlike one another, and agree {row.case.agreement:.2f}"
    safety = list(run_text.safety_rows(run))
    if safety:
        yield f"\n**Safety**\n\n{table(run_text.SAFETY_HEADER, safety)}"
    for model in models_of_run(run):
        yield "\n" + model_block(model).rstrip()


def _note_items(run: Run, *levels: str) -> list[str]:
    items = []
    for about, note in notes_of(run, *levels, beside_table=True):
        subject = f"{markdown_code(clip(about, 200))}: " if about else ""
        text = clip(from_folder(note.text, run.project), 1000)
        items.append(f"- {NOTE_MARKS[note.level]} {subject}{markdown_prose(text)}")
    return items


def _title(prompt: PromptResult) -> str:
    return markdown_code(clip(run_text.prompt_title(prompt), 200))


def _diff(prompt: PromptResult) -> str:
    diff = short_diff(prompt.diff, width=400, most_lines=60)
    return f"**The change** to {_title(prompt)}\n\n{markdown_fence(diff, 'diff')}\n"


def _blame(prompt: PromptResult) -> str:
    assert prompt.blame
    evidence = markdown_text(prompt.blame.evidence)
    if not prompt.blame.hunks:
        return f"**Blame** for {markdown_code(prompt.name)}: {evidence}\n"
    paragraphs = []
    for hunk in prompt.blame.hunks:
        place = markdown_code(f"{hunk.path}:{hunk.line}")
        diff = "\n".join(case_text.hunk_lines(hunk))
        paragraphs += [f"**Guilty line:** {place}", markdown_fence(clip(diff, 2000), "diff")]
    paragraphs.append(f"<sub>{evidence}</sub>")
    return "\n\n".join(paragraphs) + "\n"


def _step_table(run: Run, row: Row, steps: list[StepRow]) -> str:
    cells = [[step.mark, _step_cell(step.blessed), _step_cell(step.today)] for step in steps[:_STEPS_SHOWN]]
    return f"{name_in_code(run, row)}\n\n{table(['', 'blessed', 'today'], cells)}\n"


def _step_cell(step: str) -> str:
    return markdown_code(step, in_table=True) if step else ""


def _how_to_reproduce(run: Run) -> str:
    """The command that shows a failure on the reader's machine, and the next step after that."""
    if run.verdict != "fail":
        return ""
    names = concerned_prompts(run)
    words = names if len(" ".join(names)) < _LONGEST_NAMES else []
    lead = "To see this on your machine:"
    to_blame = prompt_to_blame(run)
    if to_blame and not to_blame.blame:
        words.append("--blame")
        lead = "To see this on your machine, and find the guilty line:"
    # from_folder knows a command by the backtick before it.
    check = from_folder("`" + command(run, "check", *words), run.project).removeprefix("`")
    paragraphs = [lead, markdown_fence(clip(one_line(check), 500), "sh")]
    advice = from_folder(next_step(run, with_blame=False), run.project)
    if advice:
        paragraphs.append(clip(markdown_prose(advice), 1000))
    return "\n\n".join(paragraphs) + "\n\n"


def _footer(run: Run) -> str:
    text = run_text.dotted(run_text.tested(run), spending(run))
    return f"<sub>{markdown_text(clip(text, 400))}</sub>\n"
