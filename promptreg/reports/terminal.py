"""The report in a terminal. It ends with the verdict, since the last line is the one that is read."""

from collections.abc import Sequence

from promptreg.core.formats.run import Blame, Note, Run
from promptreg.core.text import clip, count, listing
from promptreg.reports import cause_text, cost_text, run_text
from promptreg.reports.advice import command
from promptreg.reports.case_text import LEGEND, hunk_lines
from promptreg.reports.causes import find_causes
from promptreg.reports.causes.found import FoundCause, rows_without_cause
from promptreg.reports.causes.next_steps import can_be_blessed
from promptreg.reports.escape import one_line
from promptreg.reports.guilty_commit import commit_title
from promptreg.reports.marks import NOTE_MARKS, VERDICT_MARKS
from promptreg.reports.model_facts import ModelFacts, brief, models_of_run
from promptreg.reports.patch import show_fix
from promptreg.reports.rows import all_cases, news, notes_of
from promptreg.reports.terminal_cases import show_conversations, show_rows, show_steps, show_unlike_samples
from promptreg.reports.terminal_causes import Detail, show_causes
from promptreg.reports.terminal_layout import Look, Screen
from promptreg.reports.worddiff import short_diff

VERDICT_STYLES = {"fail": "bold red", "error": "bold red", "conditional": "bold yellow", "pass": "bold green"}
_MOST_APP_DIFFS = 3  # each may take a screenful
_LINES_OF_A_RED_RUN = 60  # a tall terminal; in a longer report the worst cause scrolls out of sight
_FULLEST_FIRST = (
    Detail(),
    Detail(rows=6, notes=4),
    Detail(rows=6, notes=4, has_extras=False),
    Detail(causes=5, rows=0, notes=3, has_extras=False, has_whole_texts=False),
    Detail(causes=5, rows=0, notes=2, has_extras=False, has_whole_texts=False, has_blessed_answers=False),
)
_IN_HOOK = Detail(causes=5, rows=8, notes=8, has_extras=False)  # the hook's report stands among git's own lines


def terminal(run: Run, look: Look, *, short: bool = False, advise: bool = True) -> str:
    """The report of a run. That of a red run starts with its causes, and leaves out details until it fits the screen.

    `short` is for the hook, which shows only what went wrong and what to do.
    """
    causes = find_causes(run)
    for detail in [_IN_HOOK] if short else _FULLEST_FIRST:
        screen = Screen(look)
        show_causes(screen, run, causes, detail, advise=advise)
        _show_findings_without_cause(screen, run, causes)
        if short:
            _show_in_short(screen, run, causes, detail)
        else:
            _show_the_rest(screen, run, causes, detail)
        _show_note_list(screen, "", news(run), detail.notes)
        _show_note_list(screen, "To review", notes_of(run, "review"), detail.notes)
        screen.gap()
        show_verdict(screen, run)
        if advise:
            _show_where_to_look(screen, run, causes)
        if not causes or screen.height <= _LINES_OF_A_RED_RUN:
            break
    return screen.text()


def _show_findings_without_cause(screen: Screen, run: Run, causes: Sequence[FoundCause]) -> None:
    """Show the guilty lines and the patches that stand with no cause."""
    for prompt in cause_text.blamed_without_cause(run, causes):
        assert prompt.blame
        screen.gap()
        screen.line(one_line(f"What broke {prompt.name}"), "bold")
        show_blame(screen, prompt.blame)
    for prompt in cause_text.fixed_without_cause(run, causes):
        show_fix(screen, prompt)


def _show_in_short(screen: Screen, run: Run, causes: Sequence[FoundCause], detail: Detail) -> None:
    show_rows(screen, run, rows_without_cause(run, causes), detail.rows, short=True)
    if run.cached:
        screen.gap()
        screen.line(cost_text.spending(run), "dim")


def _show_the_rest(screen: Screen, run: Run, causes: Sequence[FoundCause], detail: Detail) -> None:
    """Show all that is not a cause or a note: the prompts, the other cases, the models and the cost."""
    examples = [cause.rows[0] for cause in causes if cause.rows]
    rows = rows_without_cause(run, causes)
    if detail.has_extras:
        show_conversations(screen, run, examples)
        show_steps(screen, run, examples + rows)
    _show_prompts(screen, run, detail.rows)
    if detail.has_extras:
        _show_app_diffs(screen, run)
    show_rows(screen, run, rows, detail.rows, short=False)
    if detail.has_extras:
        show_unlike_samples(screen, run)
        _show_safety(screen, run)
    _show_models_and_cost(screen, run)
    if detail.has_blessed_answers and any(cause.has_answers for cause in causes):
        screen.line(LEGEND, "dim")


def _show_prompts(screen: Screen, run: Run, most: int) -> None:
    screen.gap()
    for prompt in run.prompts[:most]:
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
    """Show each model on one line, and below it in yellow each fact that is not as blessed."""
    for model in models:
        screen.line(one_line(f"{model.title}: {brief(fact for fact in model.in_brief if not fact.was)}"), "dim")
        for fact in model.facts:
            if fact.was:
                today = f"{fact.value} ({fact.remark})" if fact.value else fact.remark
                screen.line(one_line(f"  {fact.label}: {today}; was {fact.was}"), "yellow")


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
    """Show the notes of a result other than a run, with the gravest last, next to the verdict."""
    run = Run(verdict="pass", notes=notes)
    most = Detail().notes
    _show_note_list(screen, "", notes_of(run, "info"), most)
    _show_note_list(screen, "To review", notes_of(run, "review"), most)
    _show_note_list(screen, "", notes_of(run, "error", "block"), most)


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


def show_verdict(screen: Screen, run: Run) -> None:
    screen.line(f"{VERDICT_MARKS[run.verdict]} {run_text.headline(run)}", VERDICT_STYLES[run.verdict])


def _show_where_to_look(screen: Screen, run: Run, causes: Sequence[FoundCause]) -> None:
    """Show the last line of a run with failing cases, for a reader whose screen has only the end."""
    sentences = []
    if len(causes) > 1:
        sentences.append(f"{cause_text.headline(causes)}, above.")
    if any(case.blocks for case in all_cases(run)):
        sentences.append(f"See what was sent with `{command(run, 'show')}`{_or_review(run)}.")
    if sentences:
        screen.message(" ".join(sentences))


def _or_review(run: Run) -> str:
    """The offer of `review`. It ends with a bless, so it is for the prompts that can be blessed."""
    ready = [prompt for prompt in run.prompts if can_be_blessed(run, prompt)]
    failing = [prompt.name for prompt in ready if any(case.blocks for case in prompt.cases)]
    if not failing:
        return ""
    names = failing if len(ready) < len(run.prompts) else []
    return f", or decide case by case with `{command(run, 'review', *names)}`"
