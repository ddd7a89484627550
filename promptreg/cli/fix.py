"""The `fix` command: finding and proving a patch that makes a red prompt green."""

import sys
from typing import TYPE_CHECKING, Any

import click

from promptreg.cli import options

if TYPE_CHECKING:
    from promptreg.core.formats.run import Run
    from promptreg.questions.fix.patch import Patch

_NONE_FOUND = 1


@click.command("fix")
@options.prompt
@click.option("--write", is_flag=True, help="Apply the patch to the working tree.")
@click.option("--rewrite", is_flag=True, help="Have the author reword the guilty lines before taking them back.")
@options.base
@options.tag
@options.model
@options.against
@options.calling
def command(**given: Any) -> None:
    """Propose the smallest change that makes a prompt's check green.

    It takes back the guilty lines of the edit. Where there are none, the author adds a line. Only a patch that passes
    the whole check is printed, and standard output has nothing else. The exit code is 0 if there is such a patch or
    nothing fails, and 1 if none was found.

    \b
    Examples:
      promptreg fix order
      promptreg fix order --rewrite --write
    """
    from msgspec import structs

    from promptreg import pipeline
    from promptreg.cli import output
    from promptreg.core.errors import EvaluationError
    from promptreg.core.text import count
    from promptreg.reports import patch
    from promptreg.reports.advice import command as command_line

    workspace, selection = options.selected(given)
    workspace.head.tree.object_ids()  # read now, so that --write can tell what is edited from here on
    patches: list[Patch] = []
    with output.run_options(given | {"fix": True}) as how:
        how = structs.replace(how, rewrite=given["rewrite"], on_patch=patches.append, enforce_bless=False)
        run = pipeline.check(workspace, selection, how)
    prompt = run.prompts[0] if run.prompts else None
    if not (prompt and prompt.fix):
        sys.exit(_without_a_search(run))
    fix = prompt.fix
    output.say(f"{patch.title(fix)} {prompt.name}", err=True)
    click.echo(patch.printable(fix, colour=output.look().colour), nl=False)
    output.say(f"{fix.text} It took {count(run.calls, 'call')}.", err=True)
    if not patches:
        sys.exit(_NONE_FOUND if fix.finished else EvaluationError.exit_code)
    if given["write"]:
        patches[0].write()
        output.say(f"Written. Next: `{command_line(run, 'bless', prompt.name)}`, and commit.", err=True)
    else:
        flags = ["--rewrite"] if given["rewrite"] else []
        output.say(f"Apply it with `{command_line(run, 'fix', prompt.name, *flags, '--write')}`.", err=True)


def _without_a_search(run: "Run") -> int:
    """Say why there was nothing to look for, and return the exit code."""
    from promptreg.cli import output
    from promptreg.core.formats.run import EXIT_CODES
    from promptreg.reports.terminal import terminal

    click.echo(terminal(run, output.look(), short=True), nl=False, err=True)
    if run.verdict == "error":
        output.say("The check could not be evaluated, so no patch was looked for.", err=True)
    elif run.verdict == "fail":
        output.say("No case was run, so no patch was looked for.", err=True)
    else:
        output.say("Nothing blocks, so there is nothing to fix.", err=True)
    return EXIT_CODES[run.verdict]
