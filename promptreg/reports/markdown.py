"""The pull request's comment: the verdict first, the worst rows next, and the rest folded."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tabulate import tabulate

from promptreg.formats.run import PromptResult, Run
from promptreg.reports import wording
from promptreg.reports.escape import inline_html, markdown_code, markdown_fence, markdown_prose, markdown_text
from promptreg.reports.steps import StepRow, changed_steps, mark_of
from promptreg.reports.worddiff import word_diff
from promptreg.reports.wording import Row
from promptreg.text import clip, count

_CASE_HEADER = "| | case | status | before | after | why |\n|---|---|---|---|---|---|\n"
_TAGS = {"same": "{}", "removed": "<del>{}</del>", "added": "<ins>{}</ins>"}


class Section(NamedTuple):
    """`items` are made only while there is room. `share` is the most that the section takes of what is left."""

    start: str
    items: Iterable[str]
    total: int
    end: str = ""
    share: float = 0.5


def table(header: Sequence[str], cells: Iterable[Sequence[str]]) -> str:
    """For cells that are already escaped."""
    return tabulate(list(cells), header, tablefmt="github", disable_numparse=True)


def markdown(run: Run, limit: int | None = None) -> str:
    """`limit` is in bytes. The verdict and the models' hashes and flags are always kept."""
    head = f"### {wording.VERDICT_MARKS[run.verdict]} {wording.headline(run)}\n\n"
    foot = _footer(run, limit and limit // 3)
    room = limit - _size(head + foot) if limit else float("inf")
    body = []
    for section in _sections(run):
        body.append(text := _fitted(section, room * section.share))
        room -= _size(text)
    return head + "".join(body) + foot


def _size(text: str) -> int:
    return len(text.encode())


def _fitted(section: Section, room: float) -> str:
    room -= _size(section.start + section.end) + 100
    kept = []
    for item in section.items if room > 0 else ():
        if (room := room - _size(item) - 1) < 0:
            break
        kept.append(item + "\n")
    if not kept:
        return ""
    cut = f"\n_{section.total - len(kept):,} more left out to fit._\n" if len(kept) < section.total else ""
    return f"{section.start}{''.join(kept)}{cut}{section.end}\n"


def _folded(title: str, items: Iterable[str], total: int, start: str = "") -> Section:
    return Section(f"<details><summary>{title}</summary>\n\n{start}", items, total, "\n</details>\n")


def _sections(run: Run) -> Iterator[Section]:
    rows = wording.table_rows(run)
    passing = [row for row in rows if row.case.status in wording.PASSING]
    flaky = [row for row in rows if row.case.status == "flaky"]
    worst = [row for row in rows if row.case.status not in (*wording.PASSING, "flaky")]
    yield _notes(run, "", "block", "error")._replace(share=0.2)
    yield Section(_CASE_HEADER, (_case_row(run, row) for row in worst), len(worst), share=0.7)
    blamed = [prompt for prompt in run.prompts if prompt.blame]
    yield Section("", map(_blame, blamed), len(blamed))
    yield Section("", filter(None, [markdown_prose(wording.next_step(run))]), 1)
    moved = changed_steps(run)
    yield _folded("Steps, with → at the first difference", (_steps(run, *pair) for pair in moved), len(moved))
    yield _notes(run, "**To review**\n\n", "review")
    yield Section(f"**Flaky**\n\n{_CASE_HEADER}", (_case_row(run, row) for row in flaky), len(flaky))
    safety = list(wording.safety_rows(run))
    yield Section("**Safety**\n\n", [table(wording.SAFETY_HEADER, safety)] if safety else [], 1)
    yield Section("", map(_prompt_line, run.prompts), len(run.prompts), share=0.3)
    yield _notes(run, "", "info")
    title = f"✅ {count(len(passing), 'passing case')}"
    yield _folded(title, (_case_row(run, row) for row in passing), len(passing), _CASE_HEADER)._replace(share=0.3)
    diffs = [prompt.diff for prompt in run.prompts if prompt.diff]
    yield _folded("The prompt's diff", (markdown_fence(clip(diff, 6000), "diff") for diff in diffs), len(diffs))
    changed = [row for row in rows if _has_news(row)]
    yield _folded("Answers, before and after", (_answer(run, row) for row in changed), len(changed))._replace(share=0.9)
    unlike = [row for row in rows if wording.is_unlike(row.case)]
    lines = (f"- {_name(run, row)}: its samples agree {row.case.agreement or 0:.2f}" for row in unlike)
    yield _folded(f"{count(len(unlike), 'case')} whose samples are unlike one another", lines, len(unlike))


def _notes(run: Run, start: str, *levels: str) -> Section:
    notes = wording.notes(run, *levels, beside_table=True)
    items = (
        f"- {wording.NOTE_MARKS[note.level]} {markdown_code(clip(about, 200)) + ': ' if about else ''}"
        + markdown_prose(clip(note.text, 1000))
        for about, note in notes
    )
    return Section(start, items, len(notes))


def _name(run: Run, row: Row) -> str:
    return markdown_code(clip(wording.case_name(run, row), 120), in_table=True)


def _case_row(run: Run, row: Row) -> str:
    case = row.case
    why = markdown_text(clip(case.reason, 240)) + (f" ({wording.spread(case)})" if case.status == "flaky" else "")
    cells = [wording.mark(case), _name(run, row), wording.status(case), wording.before(case), wording.after(case), why]
    return f"| {' | '.join(cells)} |"


def _prompt_line(prompt: PromptResult) -> str:
    title, summary = clip(wording.prompt_title(prompt), 200), clip(wording.prompt_summary(prompt), 600)
    return f"- {markdown_code(title)}: {markdown_text(summary)}"


def _blame(prompt: PromptResult) -> str:
    assert prompt.blame
    parts = [f"**Blame** for {markdown_code(prompt.name)}: {markdown_text(prompt.blame.evidence)}"]
    for hunk in prompt.blame.hunks:
        lines = wording.hunk_lines(hunk)
        parts += [markdown_code(f"{hunk.path}:{hunk.line}"), markdown_fence(clip("\n".join(lines), 2000), "diff")]
    return "\n\n".join(parts) + "\n"


def _steps(run: Run, row: Row, steps: list[StepRow]) -> str:
    cells = (
        [mark_of(step), *(side and markdown_code(side, in_table=True) for side in (step.blessed, step.now))]
        for step in steps[:40]
    )
    return f"{_name(run, row)}\n\n{table(['', 'blessed', 'now'], cells)}\n"


def _has_news(row: Row) -> bool:
    case = row.case
    if not case.samples or case.status == "error":
        return False
    return case.status not in wording.PASSING or bool(case.blessed and case.blessed.text != case.output)


def _answer(run: Run, row: Row) -> str:
    case = row.case
    about = ". ".join(filter(None, [wording.change(case), wording.evidence(case)]))
    pieces = word_diff(case.blessed.text if case.blessed else case.output, case.output, 1500)
    answer = "".join(_TAGS[piece.kind].format(inline_html(piece.text)) for piece in pieces)
    lines = [f"<b>input:</b> {inline_html(clip(case.input, 300))}", f"<b>answer:</b> {answer}"]
    if sample := wording.worst_sample(case):
        turns = [
            f"<b>{inline_html(label)}:</b> "
            + inline_html(f"{clip(exchange.input, 300)}\n  → {clip(exchange.output, 500)}")
            for label, exchange in wording.transcript(sample)
        ]
        lines = [*turns, f"<b>change:</b> {answer}"] if turns else lines
    return f"{wording.mark(case)} {_name(run, row)} {about}\n\n<pre>{'&#10;'.join(lines)}</pre>\n"


def _footer(run: Run, room: int | None) -> str:
    models = wording.models(run)
    blocks = [model_block(title, facts) for title, facts in models]
    if room and _size("".join(blocks)) > room:
        short = ((title, [fact for fact in facts if fact.label in ("SHA-256", "flags")]) for title, facts in models)
        blocks = list(dict.fromkeys(model_block(title, facts) for title, facts in short))
        while _size("".join(blocks)) > room:
            blocks.pop()
    return f"---\n\n{''.join(blocks)}<sub>{inline_html(clip(wording.spending(run), 300))}</sub>\n"


def model_block(title: str, facts: list[wording.Fact]) -> str:
    lines = [
        f"- {fact.label}: "
        + (f"{markdown_code(fact.value)} ({markdown_text(fact.remark)})" if fact.value else fact.remark)
        + (f"; **was** {markdown_code(fact.was)}" if fact.was else "")
        for fact in facts
    ]
    return f"**{markdown_text(title)}**\n\n" + "\n".join(lines) + "\n\n"
