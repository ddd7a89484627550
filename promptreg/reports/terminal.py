"""The report in a terminal. It ends with the verdict, since the last line is the one that is read."""

from promptreg.formats.run import Blame, Note, Run
from promptreg.reports import wording
from promptreg.reports.advice import command, next_step
from promptreg.reports.casepage import at_a_glance, wants_a_look
from promptreg.reports.escape import one_line
from promptreg.reports.facts import Fact, models
from promptreg.reports.runpage import tested
from promptreg.reports.screen import Look, Screen
from promptreg.reports.steps import changed_steps, mark_of
from promptreg.reports.worddiff import short_diff
from promptreg.reports.wording import Row
from promptreg.text import clip, count, listing

VERDICT_STYLES = {"fail": "bold red", "error": "bold red", "conditional": "bold yellow", "pass": "bold green"}
_ROWS = 30
_SHORT_ROWS = 8
_IN_FULL = 3  # one row in so many, the worst ones, has its question and answers


def terminal(run: Run, look: Look, *, short: bool = False, advise: bool = True) -> str:
    """`short` is for the hook: only the worst rows, and what to do."""
    screen = Screen(look)
    most = _SHORT_ROWS if short else _ROWS
    for prompt in [] if short else run.prompts[:most]:
        summary = wording.prompt_summary(prompt, with_cost=False)
        screen.line(one_line(f"{wording.prompt_title(prompt)}: {summary}"), "bold")
        if prompt.spending:
            screen.line(f"  {wording.sample_cost(prompt.spending)}", "dim")
    for prompt in [] if short else [prompt for prompt in run.prompts if prompt.sent and prompt.diff][:3]:
        screen.gap()
        screen.line(one_line(f"What {prompt.name} sends has changed"), "bold")
        screen.diff(short_diff(prompt.diff, 400, 40).split("\n"))  # an app's, which `diff` cannot show
    _cases(screen, run, most, short=short)
    if not short:
        _details(screen, run)
    elif run.cached:
        screen.line(wording.spending(run), "dim")
    for prompt in run.prompts:
        if prompt.blame:
            screen.gap()
            screen.line(one_line(f"What broke {prompt.name}"), "bold")
            show_blame(screen, prompt.blame)
    _notes(screen, run, most)
    screen.gap()
    show_verdict(screen, run, advise=advise)
    return screen.text()


def show_verdict(screen: Screen, run: Run, *, advise: bool) -> None:
    screen.line(f"{wording.VERDICT_MARKS[run.verdict]} {wording.headline(run)}", VERDICT_STYLES[run.verdict])
    if advise and any(case.blocks for prompt in run.prompts for case in prompt.cases):
        show = command(run, "show")
        review = command(run, "review")
        screen.message(f"See what was sent with `{show}`, or decide case by case with `{review}`.")
    if advise and (step := next_step(run)):
        screen.message(step)


def _cases(screen: Screen, run: Run, most: int, *, short: bool) -> None:
    rows = wording.table_rows(run)
    if short or len(rows) > most:
        rows = [row for row in rows if row.case.status not in wording.PASSING and not (short and _is_flaky(row))]
    worst = [row for row in rows if wants_a_look(row.case) and not _is_flaky(row)][: most // _IN_FULL + 1]
    for row in worst:
        _in_full(screen, run, row)
    others = [row for row in rows if not any(row is shown for shown in worst)]
    _table(screen, run, "", [row for row in others if not _is_flaky(row)], most - len(worst))
    _table(screen, run, "Flaky", list(filter(_is_flaky, others)), most)


def _is_flaky(row: Row) -> bool:
    return row.case.status == "flaky"


def _in_full(screen: Screen, run: Run, row: Row) -> None:
    case = row.case
    seen = at_a_glance(row.case, 300)
    scores = f"{wording.before(case)} → {wording.after(case)}" if case.score is not None else ""
    screen.gap()
    about = (
        wording.mark(case),
        clip(wording.case_name(run, row), 60),
        wording.status(case),
        scores.removeprefix("– → "),
    )
    screen.line(one_line("  ".join(about)).rstrip(), "bold")
    fields = {"question": seen.question, "blessed": seen.blessed, "today": seen.today, "why": clip(case.reason, 400)}
    for label, text in fields.items():
        if text:
            screen.field(label, one_line(text), "dim" if label == "why" else "")


def _table(screen: Screen, run: Run, title: str, rows: list[Row], most: int) -> None:
    if not rows:
        return
    screen.gap()
    if title:
        screen.line(title, "bold")
    cells = [
        [
            wording.mark(row.case),
            clip(wording.case_name(run, row), 60),
            wording.status(row.case),
            wording.before(row.case),
            wording.after(row.case),
            clip(row.case.reason, 200) + (f" ({wording.spread(row.case)})" if _is_flaky(row) else ""),
        ]
        for row in rows[:most]
    ]
    width = 6 if any(row[5] for row in cells) else 5
    screen.table(["", "case", "status", "before", "after", "why"][:width], (row[:width] for row in cells))
    if rows[most:]:
        screen.message(f"… and {len(rows) - most:,} more; `promptreg show --open` shows them all.", "dim")


def _details(screen: Screen, run: Run) -> None:
    rows = wording.rows(run)
    for row in [row for row in rows if row.case.blocks and row.case.samples[0].transcript][:3]:
        screen.gap()
        screen.line(one_line(wording.case_name(run, row)), "bold")
        for label, exchange in wording.transcript(wording.worst_sample(row.case) or row.case.samples[0]):
            screen.line(f"  {label}: {one_line(clip(exchange.input, 200))}")
            screen.line(f"    → {one_line(clip(exchange.output, 300))}", "red" if label.endswith("fail)") else "dim")
    for row, steps in changed_steps(run)[:3]:
        screen.gap()
        screen.line(one_line(f"{wording.case_name(run, row)}: its steps, with → at the first difference"), "bold")
        screen.table(["", "blessed", "today"], ([mark_of(step), step.blessed, step.now] for step in steps[:30]))
    unlike = [wording.case_name(run, row) for row in rows if wording.is_unlike(row.case)]
    if unlike:
        screen.gap()
        screen.line(
            one_line(f"{count(len(unlike), 'case')} with samples unlike one another: {clip(', '.join(unlike), 200)}")
        )
    safety = list(wording.safety_rows(run))
    if safety:
        screen.gap()
        screen.table(wording.SAFETY_HEADER, safety)
    screen.gap()
    for title, facts in models(run):
        show_model(screen, title, facts)
    if run.prompts:
        screen.line(wording.spending(run), "dim")
        screen.line(one_line(tested(run)), "dim")


def show_model(screen: Screen, title: str, facts: list[Fact]) -> None:
    screen.line(one_line(title), "dim")
    for fact in facts:
        known = f"{fact.value} ({fact.remark})" if fact.value else fact.remark
        was = f"; was {fact.was}" if fact.was else ""
        screen.line(one_line(f"  {fact.label}: {known}{was}"), "yellow" if was else "dim")


def show_blame(screen: Screen, blame: Blame) -> None:
    for hunk in blame.hunks:
        screen.line(one_line(f"{hunk.path}:{hunk.line}"), "bold")
        screen.diff(wording.hunk_lines(hunk))
    screen.line(one_line(blame.evidence))
    share = f"{len(blame.hunks)} of {count(blame.of, 'hunk')}"
    screen.line(one_line(f"{share}, in {count(blame.calls, 'call')} on {listing(blame.cases)}"), "dim")


def show_notes(screen: Screen, notes: list[Note]) -> None:
    _notes(screen, Run(verdict="pass", notes=notes), _ROWS)


def _notes(screen: Screen, run: Run, most: int) -> None:
    for title, levels in (("", ("info",)), ("To review", ("review",)), ("", ("error", "block"))):
        notes = wording.notes(run, *levels, beside_table=True)
        if not notes:
            continue
        screen.gap()
        if title:
            screen.line(title, "bold")
        for about, note in notes[:most]:
            screen.message(f"{wording.NOTE_MARKS[note.level]} {about + ': ' if about else ''}{clip(note.text, 1000)}")
        if len(notes) > most:
            screen.line(f"… and {len(notes) - most:,} more.", "dim")
