"""The pull request's comment: the causes, the failing rows, the diff, the model, a command; the rest is folded."""

import math
from collections.abc import Iterable, Iterator, Sequence

from tabulate import tabulate

from promptreg.core.formats.run import CaseResult, Note, PromptResult, Run
from promptreg.core.text import clip, count
from promptreg.reports import case_text, run_text
from promptreg.reports.advice import command, from_folder
from promptreg.reports.causes import find_causes
from promptreg.reports.causes.found import FoundCause, rows_without_cause
from promptreg.reports.causes.next_steps import prompt_words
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
)
from promptreg.reports.markdown_causes import cause_sections
from promptreg.reports.markdown_models import model_block, model_lines
from promptreg.reports.marks import NEUTRAL, NOTE_MARKS, PASSING, VERDICT_MARKS, case_mark
from promptreg.reports.model_facts import models_of_run
from promptreg.reports.rows import (
    Row,
    all_cases,
    concerned_prompts,
    notes_of,
    small_drop_rows,
    worst_first,
)
from promptreg.reports.sections import Section, fit, folded, size
from promptreg.reports.step_diff import StepRow, changed_steps
from promptreg.reports.worddiff import short_diff

# A comment is read in one screenful, so what goes beyond these is folded or only counted.
_OPEN_ROWS = 10
_ALL_OPEN = 5  # up to this many failing rows are all in plain view; of more, a cause has only its example there
_OPEN_DIFF_LINES = 40
_PROMPTS_IN_HEADING = 3
_STEPS_SHOWN = 40

_LEGEND = "<sub>3/3 → 0/3 is how many samples passed when blessed, and how many pass today.</sub>"
_BLOCKING_NOTE_WORDS = {"small_drops": "many small drops", "stale": "a stale baseline"}
# What the heading says was found, if no case and no blocking note explains the verdict.
_FOUND_WORDS = {"pass": "nothing new", "conditional": "something to review", "fail": "a failure", "error": "an error"}


def table(header: Sequence[str], cells: Iterable[Sequence[str]]) -> str:
    """A Markdown table of cells that are already escaped."""
    return tabulate(list(cells), header, tablefmt="github", disable_numparse=True)


def markdown(run: Run, limit: int | None = None) -> str:
    """The comment, in at most `limit` bytes. The verdict, the models' hashes and flags and the command are kept."""
    causes = find_causes(run)
    names = _worst_prompts(run, causes)
    heading = _heading(run, names)
    room_for_models = limit // 3 if limit else None
    models_and_command = model_lines(models_of_run(run), room_for_models) + _how_to_reproduce(run, names)
    footer = _footer(run)
    room = limit - size(heading + models_and_command + footer) if limit else math.inf
    upper_sections = list(_upper_sections(run, causes, names))
    texts = fit([*upper_sections, *_lower_sections(run, worst_first(run))], room)
    upper = texts[: len(upper_sections)]
    lower = texts[len(upper_sections) :]
    return "".join([heading, *upper, models_and_command, *lower, footer])


def _worst_prompts(run: Run, causes: list[FoundCause]) -> list[str]:
    """The names of the prompts that the verdict is about, in the order of their causes."""
    concerned = concerned_prompts(run)
    with_causes = [name for cause in causes for name in cause.names if name in concerned]
    return list(dict.fromkeys(with_causes + concerned))


def _heading(run: Run, names: list[str]) -> str:
    """The comment's first line: the verdict, what was found in which prompts, and how the other cases did."""
    mark = VERDICT_MARKS[run.verdict]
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
    others = run_text.tally(case for case in cases if case_mark(case) != mark) + run_text.not_run(run)
    title = run_text.dotted(run_text.verdict(run), f"{found} in {where}", ", ".join(others))
    return f"### {mark} {title}\n\n"


def _upper_sections(run: Run, causes: list[FoundCause], names: list[str]) -> Iterator[Section]:
    """The sections above the models and the command, which say what went wrong."""
    yield from cause_sections(run, causes)

    first, rest = _failing_rows(run, causes)
    yield Section(ANSWER_HEADER, (answer_row(run, row) for row in first), len(first), share=0.6)
    if any(case_text.has_score(row.case) for row in first):
        yield Section("", [_LEGEND], 1)
    yield folded(count(len(rest), "more case"), (answer_row(run, row) for row in rest), len(rest), ANSWER_HEADER)

    yield from _diff_sections(run, names)

    to_review = _note_items(run, notes_of(run, "review"))
    yield Section("**To review**\n\n", to_review, len(to_review))


def _failing_rows(run: Run, causes: list[FoundCause]) -> tuple[list[Row], list[Row]]:
    """The rows of the table that are in plain view, and those that are folded. An error has one row for its cases."""
    examples = []
    alike = []
    for cause in causes:
        if cause.is_error and cause.rows:
            examples.append(_error_row(cause))
        else:
            examples += cause.rows[:1]
            alike += cause.rows[1:]
    examples += small_drop_rows(run)
    others = [row for row in rows_without_cause(run, causes) if row.case.status not in (*PASSING, "flaky")]
    if len(examples + alike + others) <= _ALL_OPEN:
        return examples + alike + others, []
    first = examples + others
    return first[:_OPEN_ROWS], first[_OPEN_ROWS:] + alike


def _error_row(cause: FoundCause) -> Row:
    """The row of all the cases that an error stopped. The cause above the table has its message."""
    prompt, case = cause.rows[0]
    if cause.prompts[1:]:
        prompt = PromptResult(name="several prompts")
    name = f"({len(cause.rows):,} cases)" if cause.rows[1:] else case.id
    return Row(prompt, CaseResult(id=name, status="error"))


def _diff_sections(run: Run, names: list[str]) -> Iterator[Section]:
    """The prompts' diffs. Those of the prompts that fail are in plain view if they are short, and the rest folded."""
    to_fold = [prompt for prompt in run.prompts if prompt.diff]
    concerned = [prompt for prompt in to_fold if prompt.name in names]
    concerned.sort(key=lambda prompt: names.index(prompt.name))
    lines = sum(prompt.diff.count("\n") for prompt in concerned)
    if run.verdict == "fail" and lines <= _OPEN_DIFF_LINES:
        yield Section("", map(_diff, concerned), len(concerned))
        to_fold = [prompt for prompt in to_fold if prompt.name not in names]
    yield folded(f"The diff of {count(len(to_fold), 'prompt')}", map(_diff, to_fold), len(to_fold))


def _lower_sections(run: Run, rows: list[Row]) -> Iterator[Section]:
    """The sections below the command, which are all folded."""
    passing = [row for row in rows if row.case.status in PASSING and not row.case.watched]
    title = f"✅ {count(len(passing), 'passing case')}"
    yield folded(title, (score_row(run, row) for row in passing), len(passing), SCORE_HEADER, share=0.3)

    watched = [row for row in rows if row.case.status in PASSING and row.case.watched]
    title = f"{NEUTRAL} {count(len(watched), 'watched case')}, which no check can fail"
    yield folded(title, (score_row(run, row) for row in watched), len(watched), SCORE_HEADER, share=0.2)

    flaky = [row for row in rows if row.case.status == "flaky"]
    title = f"⚠️ {count(len(flaky), 'flaky case')}"
    yield folded(title, (score_row(run, row) for row in flaky), len(flaky), SCORE_HEADER)

    changed = changed_steps(rows)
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
    yield from _note_items(run, notes_of(run, "info"))
    for row in worst_first(run):
        if case_text.has_unlike_samples(row.case):
            yield f"- {name_in_code(run, row)}: its samples are unlike one another, and agree {row.case.agreement:.2f}"
    safety = list(run_text.safety_rows(run))
    if safety:
        yield f"\n**Safety**\n\n{table(run_text.SAFETY_HEADER, safety)}"
    for model in models_of_run(run):
        yield "\n" + model_block(model).rstrip()


def _note_items(run: Run, notes: list[tuple[str, Note]]) -> list[str]:
    items = []
    for about, note in notes:
        subject = f"{markdown_code(clip(about, 200))}: " if about else ""
        text = clip(from_folder(note.text, run.project), 1000)
        items.append(f"- {NOTE_MARKS[note.level]} {subject}{markdown_prose(text)}")
    return items


def _title(prompt: PromptResult) -> str:
    return markdown_code(clip(run_text.prompt_title(prompt), 200))


def _diff(prompt: PromptResult) -> str:
    diff = short_diff(prompt.diff, width=400, most_lines=60)
    return f"**The change** to {_title(prompt)}\n\n{markdown_fence(diff, 'diff')}\n"


def _step_table(run: Run, row: Row, steps: list[StepRow]) -> str:
    cells = [[step.mark, _step_cell(step.blessed), _step_cell(step.today)] for step in steps[:_STEPS_SHOWN]]
    return f"{name_in_code(run, row)}\n\n{table(['', 'blessed', 'today'], cells)}\n"


def _step_cell(step: str) -> str:
    return markdown_code(step, in_table=True) if step else ""


def _how_to_reproduce(run: Run, names: list[str]) -> str:
    """The command that shows a failure on the reader's machine."""
    if run.verdict != "fail":
        return ""
    check = command(run, "check", *prompt_words(names))
    # from_folder knows a command by the backtick before it.
    check = from_folder(f"`{check}", run.project).removeprefix("`")
    return f"To see this on your machine:\n\n{markdown_fence(clip(one_line(check), 500), 'sh')}\n\n"


def _footer(run: Run) -> str:
    text = run_text.dotted(run_text.tested(run), spending(run))
    return f"<sub>{markdown_text(clip(text, 400))}</sub>\n"
