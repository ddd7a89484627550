"""The `show` command: showing what the last run sent and got."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from promptreg.cli import options

if TYPE_CHECKING:
    from promptreg.last_run import KeptRun
    from promptreg.reports.rows import Row

_MOST_SHOWN = 20  # cases in the terminal; more are better read on the HTML page


@click.command("show")
@options.prompts
@options.case
@click.option("--causes", is_flag=True, help="Only the verdict, and what went wrong with the next step for each.")
@click.option("--json", metavar="FILE", type=options.OUTPUT_FILE, help="The same as small JSON; - is standard output.")
@click.option("--open", "in_browser", is_flag=True, help="Open the HTML report in a browser.")
def command(**given: Any) -> None:
    """Show what the last run sent, and what was answered.

    It calls no model. With no --case, it shows only what blocks. The exit code is 0 whatever the verdict was.

    \b
    Examples:
      promptreg show
      promptreg show order --case refund
      promptreg show --causes --json -
    """
    import msgspec

    from promptreg.check.planning.workspace import locate
    from promptreg.cli import output
    from promptreg.last_run import LastRun
    from promptreg.reports import excerpt
    from promptreg.reports.causes import with_commands_from

    if given["causes"] and (given["prompts"] or given["only"]):
        raise click.UsageError("--causes is about the whole run. Name no prompt or case with it.")
    repo, prefix = locate(Path())
    last = LastRun(repo, prefix)
    kept = last.read()
    rows = [] if given["causes"] else _rows(kept, given["prompts"], given["only"])
    notes = [*_notes(kept), *_edited_since(kept)]
    if given["in_browser"]:
        _open(kept, last.beside("html"))
    if given["in_browser"] or given["json"] == output.STANDARD_OUTPUT:
        screen = ""
    elif given["causes"]:
        screen = _causes_screen(kept)
    else:
        screen = _screen(kept, rows, notes, unabridged=bool(given["only"]))

    def small_json() -> bytes:
        run = with_commands_from(kept.run, output.look().folder)
        return msgspec.json.encode(excerpt.fitted(run, kept.sent, rows, notes)) + b"\n"

    output.write_reports(given, screen, {"json": small_json})


def _causes_screen(kept: "KeptRun") -> str:
    """The text for the terminal with --causes: all of them, whatever room they take."""
    from promptreg.cli.output import look
    from promptreg.reports.causes import find_causes
    from promptreg.reports.run_text import tested
    from promptreg.reports.terminal import show_verdict
    from promptreg.reports.terminal_causes import Detail, show_causes
    from promptreg.reports.terminal_layout import Screen

    screen = Screen(look())
    causes = find_causes(kept.run)
    show_causes(screen, kept.run, causes, Detail(causes=len(causes)), advise=True)
    screen.gap()
    for note in _edited_since(kept):
        screen.message(note)
    screen.line(f"The last run: {tested(kept.run)}", "dim")
    show_verdict(screen, kept.run)
    return screen.text()


def _screen(kept: "KeptRun", rows: "list[Row]", notes: list[str], *, unabridged: bool) -> str:
    """The text for the terminal: the cases, the notes, and the run's verdict."""
    from promptreg.cli.output import look
    from promptreg.reports import excerpt
    from promptreg.reports.run_text import tested
    from promptreg.reports.show import show_cases
    from promptreg.reports.terminal import show_verdict
    from promptreg.reports.terminal_layout import Screen

    screen = Screen(look())
    limits = excerpt.WHOLE if unabridged else excerpt.Limits(text=1500, items=8)
    show_cases(screen, excerpt.excerpt(kept.run, kept.sent, rows[:_MOST_SHOWN], [], limits))
    screen.gap()
    if len(rows) > _MOST_SHOWN:
        screen.line(f"… and {len(rows) - _MOST_SHOWN:,} more. Name them with --case, or use --open.", "dim")
    if not rows:
        screen.message("No case blocked. To see another, name it with --case.")
    for note in notes:
        screen.message(note)
    screen.line(f"The last run: {tested(kept.run)}", "dim")
    show_verdict(screen, kept.run)
    return screen.text()


def _rows(kept: "KeptRun", prompts: tuple[str, ...], cases: tuple[str, ...]) -> "list[Row]":
    """The cases to show: the named ones, or else those that block or could not be evaluated."""
    from promptreg.check.planning.named_cases import CaseNames
    from promptreg.reports.rows import worst_first

    rows = worst_first(kept.run)
    if prompts:
        named = {_prompt_name(kept, prompt) for prompt in prompts}
        rows = [row for row in rows if row.prompt.name in named]
    if not cases:
        return [row for row in rows if row.case.blocks or row.case.status == "error"]
    names = CaseNames(cases)
    names.require([(row.prompt.name, row.case.id) for row in rows], "the last run had")
    return [row for row in rows if names.has(row.prompt.name, row.case.id)]


def _prompt_name(kept: "KeptRun", name_or_path: str) -> str:
    """The name of a prompt of the last run, which the user may have given by its file's path."""
    from promptreg.core.errors import ProjectError, suggest

    names = {spelling: prompt.name for prompt in kept.run.prompts for spelling in (prompt.path, prompt.name)}
    if name_or_path not in names:
        hint = suggest(name_or_path, set(names.values())) if names else "It ran none."
        raise ProjectError(f'the last run had no prompt "{name_or_path}". {hint}')
    return names[name_or_path]


def _notes(kept: "KeptRun") -> list[str]:
    """The sentences on what blocks besides the run's cases: notes, an early stop, and cases that blocked earlier."""
    from promptreg.core.text import listing
    from promptreg.last_run import EVERY_CASE
    from promptreg.reports.rows import notes_of

    notes = []
    for about, note in notes_of(kept.run, "block", "error"):
        notes.append(f"{about}: {note.text}" if about else note.text)
    notes += [note.text for note in kept.run.notes if note.kind == "not_run"]
    ran = {prompt.name: {EVERY_CASE, *(case.id for case in prompt.cases)} for prompt in kept.run.prompts}
    earlier = []
    for prompt, ids in kept.blocked.items():
        earlier += [f"{prompt}: {case_id}" for case_id in ids if case_id not in ran.get(prompt, ())]
    if earlier:
        notes.append(f"Blocked earlier, and not run since: {listing(earlier)}. Run `promptreg check --failed`.")
    return notes


def _edited_since(kept: "KeptRun") -> list[str]:
    """A sentence for each prompt that was edited after the run, so that old answers are not taken for today's."""
    from promptreg.check.planning.workspace import open_project
    from promptreg.core.errors import ProjectError
    from promptreg.core.formats.run import PromptResult

    def is_edited(ran: PromptResult) -> bool:
        try:
            return project.prompt(ran.name, kept.run.model).fingerprint != ran.fingerprint
        except (ProjectError, KeyError):
            return True

    try:
        project = open_project(Path())
    except ProjectError:
        return ["The config was edited since this run."]
    edited = [ran.name for ran in kept.run.prompts[:_MOST_SHOWN] if ran.fingerprint and is_edited(ran)]
    return [f"{name} was edited since this run. `promptreg check` runs it as it is now." for name in edited]


def _open(kept: "KeptRun", page: Path) -> None:
    """Writes the run's HTML page to this path, and opens it in a browser."""
    import webbrowser

    from promptreg.cli.output import say
    from promptreg.cli.page import run_page
    from promptreg.git.write import write_files

    write_files({page: run_page(kept.run).encode()})
    if webbrowser.open(page.as_uri()):
        say(f"Opened {page}", err=True)
    else:
        say(f"No browser was found. The report is {page}", err=True)
