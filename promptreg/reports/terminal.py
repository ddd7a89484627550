"""The report in a terminal. It ends with the verdict, since the last line is the one that is read."""

from promptreg.formats.run import Blame, Note, Run
from promptreg.reports import wording
from promptreg.reports.escape import one_line
from promptreg.reports.screen import Look, Screen
from promptreg.reports.steps import changed_steps, mark_of
from promptreg.text import clip, count

VERDICT_STYLES = {"fail": "bold red", "error": "bold red", "conditional": "bold yellow", "pass": "bold green"}
_ROWS, _SHORT_ROWS = 30, 8


def terminal(run: Run, look: Look, *, short: bool = False, advise: bool = True) -> str:
    """`short` is for the hook: only the worst rows, and what to do."""
    screen, most = Screen(look), _SHORT_ROWS if short else _ROWS
    for prompt in [] if short else run.prompts[:most]:
        screen.line(one_line(f"{wording.prompt_title(prompt)}: {wording.prompt_summary(prompt)}"), "bold")
    for prompt in [] if short else [prompt for prompt in run.prompts if prompt.sent and prompt.diff][:3]:
        screen.diff(
            clip(line, 400) for line in prompt.diff.split("\n")[:40]
        )  # `diff` cannot show it, having run nothing
    _cases(screen, run, most, short=short)
    if not short:
        _details(screen, run)
    elif run.cached:
        screen.line(wording.spending(run), "dim")
    for prompt in run.prompts:
        if prompt.blame:
            show_blame(screen, prompt.blame)
    _notes(screen, run, most)
    screen.gap()
    screen.line(f"{wording.VERDICT_MARKS[run.verdict]} {wording.headline(run)}", VERDICT_STYLES[run.verdict])
    if advise and (step := wording.next_step(run)):
        screen.line(one_line(step))
    return screen.text()


def _cases(screen: Screen, run: Run, most: int, *, short: bool) -> None:
    rows = wording.table_rows(run)
    if short or len(rows) > most:
        rows = [row for row in rows if row.case.status not in wording.PASSING]
    flaky = [row for row in rows if row.case.status == "flaky"]
    for title, listed in (("", [row for row in rows if row.case.status != "flaky"]), ("Flaky", [] if short else flaky)):
        if not listed:
            continue
        screen.gap()
        if title:
            screen.line(title, "bold")
        cells = [
            [
                wording.mark(case),
                clip(wording.case_name(run, wording.Row(prompt, case)), 60),
                wording.status(case),
                wording.before(case),
                wording.after(case),
                clip(case.reason, 200) + (f" ({wording.spread(case)})" if title else ""),
            ]
            for prompt, case in listed[:most]
        ]
        screen.table(["", "case", "status", "before", "after", "why"], cells)
        if len(listed) > most:
            screen.line(f"… and {len(listed) - most:,} more; `promptreg check --html FILE` shows them all.", "dim")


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
        screen.table(["", "blessed", "now"], ([mark_of(step), step.blessed, step.now] for step in steps[:30]))
    if unlike := [wording.case_name(run, row) for row in rows if wording.is_unlike(row.case)]:
        screen.gap()
        screen.line(
            one_line(f"{count(len(unlike), 'case')} with samples unlike one another: {clip(', '.join(unlike), 200)}")
        )
    if safety := list(wording.safety_rows(run)):
        screen.gap()
        screen.table(wording.SAFETY_HEADER, safety)
    screen.gap()
    for title, facts in wording.models(run):
        show_model(screen, title, facts)
    if run.prompts:
        screen.line(wording.spending(run), "dim")


def show_model(screen: Screen, title: str, facts: list[wording.Fact]) -> None:
    screen.line(one_line(title), "dim")
    for fact in facts:
        known = f"{fact.value} ({fact.remark})" if fact.value else fact.remark
        was = f"; was {fact.was}" if fact.was else ""
        screen.line(one_line(f"  {fact.label}: {known}{was}"), "yellow" if was else "dim")


def show_blame(screen: Screen, blame: Blame) -> None:
    screen.gap()
    for hunk in blame.hunks:
        screen.line(one_line(f"{hunk.path}:{hunk.line}"), "bold")
        screen.diff(wording.hunk_lines(hunk))
    screen.line(one_line(blame.evidence))
    share = f"{len(blame.hunks)} of {count(blame.of, 'hunk')}"
    screen.line(one_line(f"{share}, in {count(blame.calls, 'call')} on {', '.join(blame.cases)}"), "dim")


def show_notes(screen: Screen, notes: list[Note]) -> None:
    _notes(screen, Run(verdict="pass", notes=notes), _ROWS)


def _notes(screen: Screen, run: Run, most: int) -> None:
    for title, levels in (("", ("info",)), ("To review", ("review",)), ("", ("error", "block"))):
        if not (notes := wording.notes(run, *levels, beside_table=True)):
            continue
        screen.gap()
        if title:
            screen.line(title, "bold")
        for about, note in notes[:most]:
            screen.line(
                one_line(f"{wording.NOTE_MARKS[note.level]} {about + ': ' if about else ''}{clip(note.text, 1000)}")
            )
        if len(notes) > most:
            screen.line(f"… and {len(notes) - most:,} more.", "dim")
