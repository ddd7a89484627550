"""The report in a terminal. It ends with the verdict, since the last line is the one that is read."""

from promptreg.core.formats.run import Blame, Note, Run
from promptreg.core.text import clip, count, listing
from promptreg.reports import cost_text, run_text
from promptreg.reports.advice import command, next_step
from promptreg.reports.case_text import hunk_lines
from promptreg.reports.escape import one_line
from promptreg.reports.guilty_commit import commit_title
from promptreg.reports.marks import NOTE_MARKS, VERDICT_MARKS
from promptreg.reports.model_facts import ModelFacts, models_of_run
from promptreg.reports.rows import all_cases, notes_of
from promptreg.reports.terminal_cases import show_conversations, show_rows, show_steps, show_unlike_samples
from promptreg.reports.terminal_layout import Look, Screen
from promptreg.reports.worddiff import short_diff

VERDICT_STYLES = {"fail": "bold red", "error": "bold red", "conditional": "bold yellow", "pass": "bold green"}
_MOST_ROWS = 30  # of prompts, of cases and of each kind of note: about a screenful
_MOST_ROWS_IN_HOOK = 8  # the hook's report stands among git's own lines
_MOST_APP_DIFFS = 3  # each may take a screenful


def terminal(run: Run, look: Look, *, short: bool = False, advise: bool = True) -> str:
    """The report of a run. `short` is for the hook, which shows only the worst rows and what to do."""
    screen = Screen(look)
    most = _MOST_ROWS_IN_HOOK if short else _MOST_ROWS
    if short:
        show_rows(screen, run, most, short=True)
        if run.cached:
            screen.line(cost_text.spending(run), "dim")
    else:
        _show_prompts(screen, run)
        _show_app_diffs(screen, run)
        show_rows(screen, run, most, short=False)
        show_conversations(screen, run)
        show_steps(screen, run)
        show_unlike_samples(screen, run)
        _show_safety(screen, run)
        _show_models_and_cost(screen, run)
    for prompt in run.prompts:
        if prompt.blame:
            screen.gap()
            screen.line(one_line(f"What broke {prompt.name}"), "bold")
            show_blame(screen, prompt.blame)
    _show_notes_of_run(screen, run, most)
    screen.gap()
    show_verdict(screen, run, advise=advise)
    return screen.text()


def _show_prompts(screen: Screen, run: Run) -> None:
    for prompt in run.prompts[:_MOST_ROWS]:
        summary = run_text.prompt_summary(prompt, with_cost=False)
        screen.line(one_line(f"{run_text.prompt_title(prompt)}: {summary}"), "bold")
        if prompt.spending:
            screen.line(f"  {cost_text.sample_cost(prompt.spending)}", "dim")


def _show_app_diffs(screen: Screen, run: Run) -> None:
    """Show the change in what each app sends. The `diff` command cannot, since it runs nothing."""
    apps = [prompt for prompt in run.prompts if prompt.sent and prompt.diff]
    for app in apps[:_MOST_APP_DIFFS]:
        screen.gap()
        screen.line(one_line(f"What {app.name} sends has changed"), "bold")
        screen.diff(short_diff(app.diff, width=400, most_lines=40).split("\n"))


def _show_safety(screen: Screen, run: Run) -> None:
    rows = list(run_text.safety_rows(run))
    if rows:
        screen.gap()
        screen.table(run_text.SAFETY_HEADER, rows)


def _show_models_and_cost(screen: Screen, run: Run) -> None:
    screen.gap()
    show_models(screen, models_of_run(run))
    if run.prompts:
        screen.line(cost_text.spending(run), "dim")
        screen.line(one_line(run_text.tested(run)), "dim")


def show_models(screen: Screen, models: list[ModelFacts]) -> None:
    """Show each model's facts, in yellow where they are not as blessed."""
    for model in models:
        screen.line(one_line(model.title), "dim")
        for fact in model.facts:
            text = f"{fact.value} ({fact.remark})" if fact.value else fact.remark
            if fact.was:
                text += f"; was {fact.was}"
            screen.line(one_line(f"  {fact.label}: {text}"), "yellow" if fact.was else "dim")


def show_blame(screen: Screen, blame: Blame) -> None:
    """Show the guilty commit and hunks, the evidence, and what it took to find them."""
    if blame.commit:
        screen.line(one_line(commit_title(blame)), "bold")
    for hunk in blame.hunks:
        screen.line(one_line(f"{hunk.path}:{hunk.line}"), "bold")
        screen.diff(hunk_lines(hunk))
    screen.line(one_line(blame.evidence))
    effort = f"{count(blame.calls, 'call')} on {listing(blame.cases)}"
    if blame.of:
        effort = f"{len(blame.hunks)} of {count(blame.of, 'hunk')}, in {effort}"
    screen.line(one_line(effort), "dim")


def show_notes(screen: Screen, notes: list[Note]) -> None:
    """Show the notes of a result other than a run, as a run's are shown."""
    _show_notes_of_run(screen, Run(verdict="pass", notes=notes), _MOST_ROWS)


def _show_notes_of_run(screen: Screen, run: Run, most: int) -> None:
    """Show the notes with the gravest last, next to the verdict."""
    _show_note_list(screen, "", notes_of(run, "info", beside_table=True), most)
    _show_note_list(screen, "To review", notes_of(run, "review", beside_table=True), most)
    _show_note_list(screen, "", notes_of(run, "error", "block", beside_table=True), most)


def _show_note_list(screen: Screen, title: str, notes: list[tuple[str, Note]], most: int) -> None:
    if not notes:
        return
    screen.gap()
    if title:
        screen.line(title, "bold")
    for about, note in notes[:most]:
        subject = f"{about}: " if about else ""
        screen.message(f"{NOTE_MARKS[note.level]} {subject}{clip(note.text, 1000)}")
    if len(notes) > most:
        screen.line(f"… and {len(notes) - most:,} more.", "dim")


def show_verdict(screen: Screen, run: Run, *, advise: bool) -> None:
    """Show the headline and, with `advise`, the next step."""
    screen.line(f"{VERDICT_MARKS[run.verdict]} {run_text.headline(run)}", VERDICT_STYLES[run.verdict])
    if not advise:
        return
    if any(case.blocks for case in all_cases(run)):
        show = command(run, "show")
        review = command(run, "review")
        screen.message(f"See what was sent with `{show}`, or decide case by case with `{review}`.")
    advice = next_step(run)
    if advice:
        screen.message(advice)
