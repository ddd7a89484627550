"""The `show` command: showing what the last run sent and got."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from promptreg.cli import options

if TYPE_CHECKING:
    from promptreg.last_run import KeptRun
    from promptreg.reports.wording import Row

_SHOWN = 20


@click.command("show")
@options.prompts
@options.case
@click.option("--json", metavar="FILE", type=options.OUTPUT_FILE, help="The same as small JSON; - is standard output.")
@click.option("--open", "in_browser", is_flag=True, help="Open the HTML report in a browser.")
def command(**given: Any) -> None:
    """Show what the last run sent, and what was answered.

    It calls no model. With no --case, it shows only what blocks. The exit code is 0 whatever the verdict was.

    \b
    Examples:
      promptreg show
      promptreg show order --case refund
      promptreg show --json -
    """
    import msgspec

    from promptreg.cli import output
    from promptreg.last_run import LastRun
    from promptreg.planning.workspace import locate
    from promptreg.reports import excerpt
    from promptreg.reports.run_text import tested
    from promptreg.reports.screen import Screen
    from promptreg.reports.show import show_cases
    from promptreg.reports.terminal import show_verdict

    last = LastRun(*locate(Path()))
    kept = last.read()
    screen = Screen(output.look())
    rows = _rows(kept, given["prompts"], given["only"])
    notes = [*_notes(kept), *_edited_since(kept)]
    if given["in_browser"]:
        _open(kept, last.beside("html"))
    else:
        limits = excerpt.WHOLE if given["only"] else excerpt.Limits(1500, 8)
        show_cases(screen, excerpt.excerpt(kept.run, kept.sent, rows[:_SHOWN], [], limits))
        screen.gap()
        if rows[_SHOWN:]:
            screen.line(f"… and {len(rows) - _SHOWN:,} more. Name them with --case, or use --open.", "dim")
        for text in notes if rows else ["No case blocked. To see another, name it with --case.", *notes]:
            screen.message(text)
        screen.line(f"The last run: {tested(kept.run)}", "dim")
        show_verdict(screen, kept.run, advise=False)
    renderers = {"json": lambda: msgspec.json.encode(excerpt.fitted(kept.run, kept.sent, rows, notes)) + b"\n"}
    output.write_reports(given, "" if given["in_browser"] or given["json"] == "-" else screen.text(), renderers)


def _rows(kept: "KeptRun", prompts: tuple[str, ...], cases: tuple[str, ...]) -> "list[Row]":
    from promptreg.errors import ProjectError, suggest
    from promptreg.planning.named_cases import CaseNames
    from promptreg.reports import wording

    ran = {name: prompt.name for prompt in kept.run.prompts for name in (prompt.path, prompt.name)}
    unknown = next((name for name in prompts if name not in ran), None)
    if unknown:
        near = suggest(unknown, set(ran.values())) if ran else "It ran none."
        raise ProjectError(f'the last run had no prompt "{unknown}". {near}')
    rows = [row for row in wording.rows(kept.run) if not prompts or row.prompt.name in map(ran.get, prompts)]
    if not cases:
        return [row for row in rows if row.case.blocks or row.case.status == "error"]
    names = CaseNames(cases)
    names.require([(row.prompt.name, row.case.id) for row in rows], "the last run had")
    return [row for row in rows if names.has(row.prompt.name, row.case.id)]


def _notes(kept: "KeptRun") -> list[str]:
    """What blocks and is no case of this run."""
    from promptreg.last_run import EVERY_CASE
    from promptreg.reports import wording
    from promptreg.text import listing

    notes = [
        f"{about}: {note.text}" if about else note.text for about, note in wording.notes(kept.run, "block", "error")
    ]
    ran = {(prompt.name, key) for prompt in kept.run.prompts for key in (EVERY_CASE, *(row.id for row in prompt.cases))}
    earlier = [f"{name}: {key}" for name, ids in kept.blocked.items() for key in ids if (name, key) not in ran]
    return notes + [f"Blocked earlier, and not run since: {listing(earlier)}. Run `promptreg check --failed`."] * bool(
        earlier
    )


def _edited_since(kept: "KeptRun") -> list[str]:
    from promptreg.errors import ProjectError
    from promptreg.formats.run import PromptResult
    from promptreg.planning.workspace import open_project

    def is_edited(ran: PromptResult) -> bool:
        try:
            return project.prompt(ran.name, kept.run.model).fingerprint != ran.fingerprint
        except (ProjectError, KeyError):
            return True

    try:
        project = open_project(Path())
    except ProjectError:
        return ["The config was edited since this run."]
    edited = [ran.name for ran in kept.run.prompts[:_SHOWN] if ran.fingerprint and is_edited(ran)]
    return [f"{name} was edited since this run. `promptreg check` runs it as it is now." for name in edited]


def _open(kept: "KeptRun", page: Path) -> None:
    import webbrowser

    from promptreg.cli.output import say
    from promptreg.cli.page import run_page
    from promptreg.repo.write import write_files

    write_files({page: run_page(kept.run).encode()})
    say(f"Opened {page}" if webbrowser.open(page.as_uri()) else f"No browser was found. The report is {page}", err=True)
