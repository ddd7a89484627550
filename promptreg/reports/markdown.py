"""The pull request's comment: what happened, the failing rows, the diff, the model, a command; the rest is folded."""

from collections.abc import Iterable, Iterator, Sequence

from tabulate import tabulate

from promptreg.formats.run import CaseResult, PromptResult, Run
from promptreg.reports import wording
from promptreg.reports.advice import command, from_folder, next_step, worse_prompt
from promptreg.reports.casepage import at_a_glance
from promptreg.reports.escape import inline_html, markdown_code, markdown_fence, markdown_prose, markdown_text, one_line
from promptreg.reports.facts import Fact, models
from promptreg.reports.question import question
from promptreg.reports.runpage import tested
from promptreg.reports.sections import Section, fit, folded, size
from promptreg.reports.steps import StepRow, changed_steps, mark_of
from promptreg.reports.worddiff import short_diff, word_diff
from promptreg.reports.wording import Row
from promptreg.text import clip, count

_ANSWER_HEADER = "| | case | question | blessed answer | today's answer |\n|---|---|---|---|---|\n"
_SCORE_HEADER = "| | case | question | status | before | after |\n|---|---|---|---|---|---|\n"
_OPEN_ROWS = 10
_OPEN_DIFF_LINES = 40
_BLOCKING = {"small_drops": "many small drops", "stale": "a stale baseline"}
_WITHOUT_CASES = {"pass": "nothing new", "conditional": "something to review", "fail": "a failure", "error": "an error"}
_UNKNOWN = {"SHA-256": "no file hash, since its weights are not visible from here", "flags": "no flags known"}
_TAGS = {"same": "{}", "removed": "<del>{}</del>", "added": "<ins>{}</ins>"}


def table(header: Sequence[str], cells: Iterable[Sequence[str]]) -> str:
    """For cells that are already escaped."""
    return tabulate(list(cells), header, tablefmt="github", disable_numparse=True)


def markdown(run: Run, limit: int | None = None) -> str:
    """`limit` is in bytes. The verdict, the models' hashes and flags and the command are always kept."""
    head = _first_line(run)
    middle = _models(run, limit and limit // 3) + _commands(run)
    foot = _footer(run)
    rows = wording.table_rows(run)
    shown = list(_open_sections(run, rows))
    room = limit - size(head + middle + foot) if limit else float("inf")
    texts = fit([*shown, *_folded_sections(run, rows)], room)
    return "".join([head, *texts[: len(shown)], middle, *texts[len(shown) :], foot])


def _first_line(run: Run) -> str:
    """What happened, and to which prompts."""
    names = wording.concerned(run)
    title = wording.headline(run)
    if names:
        cases = [case for prompt in run.prompts for case in prompt.cases]
        sign = wording.VERDICT_MARKS[run.verdict]
        kinds = dict.fromkeys(note.kind for _, note in wording.notes(run, "block"))
        news = wording.tally(case for case in cases if wording.mark(case) == sign)
        news += [_BLOCKING.get(kind, f"{markdown_code(kind)} not met") for kind in kinds]
        rest = ", ".join(wording.tally(case for case in cases if wording.mark(case) != sign))
        where = ", ".join(markdown_code(clip(name, 60)) for name in names[:3])
        where += f" and {len(names) - 3:,} more" if names[3:] else ""
        found = f"{', '.join(news) or _WITHOUT_CASES[run.verdict]} in {where}"
        title = " · ".join(filter(None, [title.partition(" · ")[0], found, rest]))
    return f"### {wording.VERDICT_MARKS[run.verdict]} {title}\n\n"


def _open_sections(run: Run, rows: list[Row]) -> Iterator[Section]:
    worst = [row for row in rows if row.case.status not in (*wording.PASSING, "flaky")]
    yield _notes(run, "", "block", "error")._replace(share=0.2)
    yield Section(
        _ANSWER_HEADER, (_answer_row(run, row) for row in worst[:_OPEN_ROWS]), len(worst[:_OPEN_ROWS]), share=0.6
    )
    rest = worst[_OPEN_ROWS:]
    yield folded(count(len(rest), "more case"), (_answer_row(run, row) for row in rest), len(rest), _ANSWER_HEADER)
    names = wording.concerned(run)
    diffs = [prompt for prompt in run.prompts if prompt.diff and prompt.name in names]
    if run.verdict == "fail" and sum(prompt.diff.count("\n") for prompt in diffs) <= _OPEN_DIFF_LINES:
        yield Section("", map(_diff, diffs), len(diffs))
        diffs = [prompt for prompt in run.prompts if prompt.diff and prompt.name not in names]
    else:
        diffs = [prompt for prompt in run.prompts if prompt.diff]
    yield folded(f"The diff of {count(len(diffs), 'prompt')}", map(_diff, diffs), len(diffs))
    blamed = [prompt for prompt in run.prompts if prompt.blame]
    yield Section("", map(_blame, blamed), len(blamed))
    yield _notes(run, "**To review**\n\n", "review")


def _folded_sections(run: Run, rows: list[Row]) -> Iterator[Section]:
    passing = [row for row in rows if row.case.status in wording.PASSING]
    title = f"✅ {count(len(passing), 'passing case')}"
    yield folded(title, (_score_row(run, row) for row in passing), len(passing), _SCORE_HEADER)._replace(share=0.3)
    flaky = [row for row in rows if row.case.status == "flaky"]
    title = f"⚠️ {count(len(flaky), 'flaky case')}"
    yield folded(title, (_score_row(run, row) for row in flaky), len(flaky), _SCORE_HEADER)
    moved = changed_steps(run)
    yield folded("Steps, with → at the first difference", (_steps(run, *pair) for pair in moved), len(moved))
    statistics = list(_statistics(run))
    yield folded("Statistics, cost and notes", statistics, len(statistics))
    changed = [row for row in rows if _has_news(row)]
    yield folded("Answers, word by word", (_answer(run, row) for row in changed), len(changed))._replace(share=0.9)


def _statistics(run: Run) -> Iterator[str]:
    yield from map(_prompt_line, run.prompts)
    yield from _notes(run, "", "info").items
    for row in wording.rows(run):
        if wording.is_unlike(row.case):
            yield f"- {_name(run, row)}: its samples are unlike one another, and agree {row.case.agreement or 0:.2f}"
    safety = list(wording.safety_rows(run))
    if safety:
        yield f"\n**Safety**\n\n{table(wording.SAFETY_HEADER, safety)}"
    yield from ("\n" + model_block(title, facts).rstrip() for title, facts in models(run))


def _notes(run: Run, start: str, *levels: str) -> Section:
    notes = wording.notes(run, *levels, beside_table=True)
    items = (
        f"- {wording.NOTE_MARKS[note.level]} {markdown_code(clip(about, 200)) + ': ' if about else ''}"
        + markdown_prose(clip(from_folder(note.text, run.project), 1000))
        for about, note in notes
    )
    return Section(start, items, len(notes))


def _name(run: Run, row: Row) -> str:
    return markdown_code(clip(wording.case_name(run, row), 120), in_table=True)


def _answer_row(run: Run, row: Row) -> str:
    case = row.case
    seen = at_a_glance(row.case, 200)
    why = case.reason and f"<sub>{markdown_text(clip(case.reason, 240))}</sub>"
    cells = [
        wording.mark(case),
        f"{_name(run, row)}<br><sub>{wording.status(case)} {_passes(case)}</sub>",
        markdown_text(seen.question),
        seen.blessed and markdown_text(seen.blessed),
        "<br>".join(filter(None, [seen.today and markdown_text(seen.today), why])),
    ]
    return f"| {' | '.join(cells)} |"


def _passes(case: CaseResult) -> str:
    """How many samples passed before and now or, where that says nothing, the scores."""
    if case.score is None:
        return ""
    now = f"{sum(bool(sample.passed) for sample in case.samples)}/{len(case.samples)}"
    record = case.blessed
    if not record:
        return now
    before = f"{record.passes}/{len(record.scores)}"
    return f"{before}&nbsp;→&nbsp;{now}" if before != now else f"{record.score:.2f}&nbsp;→&nbsp;{case.score:.2f}"


def _score_row(run: Run, row: Row) -> str:
    case = row.case
    after = wording.after(case) + (f"<br><sub>{wording.spread(case)}</sub>" if case.status == "flaky" else "")
    after += f"<br><sub>{markdown_text(clip(case.reason, 240))}</sub>" if case.reason else ""
    asked = markdown_text(question(case, 80)) if case.input else ""
    return f"| {wording.mark(case)} | {_name(run, row)} | {asked} | {case.status} | {wording.before(case)} | {after} |"


def _diff(prompt: PromptResult) -> str:
    title = markdown_code(clip(wording.prompt_title(prompt), 200))
    return f"**The change** to {title}\n\n{markdown_fence(short_diff(prompt.diff, 400, 60), 'diff')}\n"


def _prompt_line(prompt: PromptResult) -> str:
    title = clip(wording.prompt_title(prompt), 200)
    summary = clip(wording.prompt_summary(prompt), 600)
    return f"- {markdown_code(title)}: {markdown_text(summary)}"


def _blame(prompt: PromptResult) -> str:
    assert prompt.blame
    parts = []
    for hunk in prompt.blame.hunks:
        lines = markdown_fence(clip("\n".join(wording.hunk_lines(hunk)), 2000), "diff")
        parts += [f"**Guilty line:** {markdown_code(f'{hunk.path}:{hunk.line}')}", lines]
    evidence = markdown_text(prompt.blame.evidence)
    said = f"<sub>{evidence}</sub>" if parts else f"**Blame** for {markdown_code(prompt.name)}: {evidence}"
    return "\n\n".join([*parts, said]) + "\n"


def _steps(run: Run, row: Row, steps: list[StepRow]) -> str:
    cells = (
        [mark_of(step), *(side and markdown_code(side, in_table=True) for side in (step.blessed, step.now))]
        for step in steps[:40]
    )
    return f"{_name(run, row)}\n\n{table(['', 'blessed', 'today'], cells)}\n"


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
    lines = [f"<b>question:</b> {inline_html(question(case, 300))}", f"<b>answer:</b> {answer}"]
    sample = wording.worst_sample(case)
    if sample:
        turns = [
            f"<b>{inline_html(label)}:</b> "
            + inline_html(f"{clip(exchange.input, 300)}\n  → {clip(exchange.output, 500)}")
            for label, exchange in wording.transcript(sample)
        ]
        lines = [*turns, f"<b>change:</b> {answer}"] if turns else lines
    return f"{wording.mark(case)} {_name(run, row)} {about}\n\n<pre>{'&#10;'.join(lines)}</pre>\n"


def _models(run: Run, room: int | None) -> str:
    """A line each: its name, hash and flags, and whatever is not as it was blessed."""

    def part(fact: Fact) -> str:
        value = (
            f"{fact.label} {markdown_code(fact.value)}" if fact.value else _UNKNOWN.get(fact.label, f"no {fact.label}")
        )
        return value + (f" (**was** {markdown_code(fact.was)})" if fact.was else "")

    lines = dict.fromkeys(
        f"**{markdown_text(title)}:** {' · '.join(map(part, filter(_is_key, facts)))}\n\n"
        for title, facts in models(run)
    )
    while room and size("".join(lines)) > room:
        lines.popitem()
    return "".join(lines)


def _is_key(fact: Fact) -> bool:
    return fact.label in ("model", "served as", "SHA-256", "flags") or bool(fact.was)


def _commands(run: Run) -> str:
    if run.verdict != "fail":
        return ""
    names = wording.concerned(run)
    blame = ["--blame"] * bool((worse := worse_prompt(run)) and not worse.blame)
    folder = run.project
    named = names if len(" ".join(names)) < 300 else []
    again = from_folder(f"`{command(run, 'check', *named, *blame)}", folder).removeprefix("`")
    what = "To see this on your machine, and find the guilty line:" if blame else "To see this on your machine:"
    step = markdown_prose(from_folder(next_step(run, with_blame=False), folder))
    return (
        "\n\n".join(filter(None, [what, markdown_fence(clip(one_line(again), 500), "sh"), clip(step, 1000)])) + "\n\n"
    )


def _footer(run: Run) -> str:
    return f"<sub>{markdown_text(clip(' · '.join(filter(None, [tested(run), wording.spending(run)])), 400))}</sub>\n"


def model_block(title: str, facts: list[Fact]) -> str:
    lines = [
        f"- {fact.label}: "
        + (f"{markdown_code(fact.value)} ({markdown_text(fact.remark)})" if fact.value else fact.remark)
        + (f"; **was** {markdown_code(fact.was)}" if fact.was else "")
        for fact in facts
    ]
    return f"**{markdown_text(title)}**\n\n" + "\n".join(lines) + "\n\n"
