"""The `add` command: turning a bug report or a logged conversation into a case."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from promptreg.cli import options

if TYPE_CHECKING:
    from promptreg.core.case import Case
    from promptreg.project.subject import Subject


@click.command("add")
@options.prompt
@click.option("--input", "text", metavar="TEXT", help="What the user said.")
@click.option(
    "--from",
    "source",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path),
    help="A logged chat request, a trace, or plain text; - is standard input.",
)
@click.option("--var", "variables", metavar="NAME=TEXT", multiple=True, help="Another variable. Repeatable.")
@click.option("--expect", metavar="CHECK", multiple=True, help='A check, such as "contains: 48213". Repeatable.')
@click.option("--reference", metavar="TEXT", help="The right answer, for checks that use it.")
@click.option("--id", metavar="ID", help="Its id.  [default: from its first words]")
@click.option("--tag", "tags", metavar="TAG", multiple=True, help="A tag to give it. Repeatable.")
@click.option("--no-mask", is_flag=True, help="Keep e-mail addresses, phone and card numbers.")
@options.model
def command(**given: Any) -> None:
    """Turn a bug report or a logged conversation into a case, and run it.

    The exit code is 0 once the case is added and answered, whether or not it passes.

    \b
    Examples:
      promptreg add order --input "Where is order #48213?" --expect "contains: 48213"
      promptreg add support --from request.json --expect "llm-rubric: It offers a refund."
    """
    from promptreg.authoring.add import add_case, with_texts
    from promptreg.authoring.masking import mask
    from promptreg.authoring.variables import variables_to_give
    from promptreg.check.planning.workspace import open_project
    from promptreg.cli.output import say
    from promptreg.project.rows import parse_check_cell

    project = open_project(Path())
    name = project.prompt_name(given["prompt"])
    subject = project.prompt(name, given["model"])
    case = {
        **_inputs(subject, variables_to_give(project, name), given),
        "reference": given["reference"],
        "assert": [parse_check_cell(cell, "--expect") for cell in given["expect"]],
    }
    masked = case if given["no_mask"] else with_texts(case, mask)
    if masked["assert"] != case["assert"]:
        problem = "it has what looks like an e-mail address, a phone or a card number, and masked it would test nothing"
        raise click.BadParameter(f"{problem}. If that is no personal data, add --no-mask.", param_hint="--expect")
    added = add_case(project, name, {"id": given["id"], "tags": list(given["tags"]), **masked})
    say(f'Added "{added.id}" at {added.path}:{added.line}.')
    if masked != case:
        say("E-mail addresses, phone and card numbers are masked (--no-mask keeps them). Read it before you commit.")
    sys.exit(_run(name, added, given["model"]))


def _inputs(subject: "Subject", names: frozenset[str], given: dict[str, Any]) -> dict[str, Any]:
    """The keys of the new case that say what was asked, from --input, --from and --var."""
    from promptreg.authoring.add import from_file, main_variable

    variables = {}
    for pair in given["variables"]:
        if "=" not in pair:
            raise click.BadParameter(f'write "{pair}" as NAME=TEXT.', param_hint="--var")
        name, _, text = pair.partition("=")
        variables[name] = text
    if given["source"] and given["text"] is not None:
        raise click.UsageError("give --input or --from, not both.")
    if given["source"]:
        with click.open_file(given["source"], "rb") as file:
            return from_file(subject, names, given["source"], file.read(), variables)
    if given["text"] is not None:
        variables = {main_variable(names, variables): given["text"], **variables}
    if not variables:
        raise click.UsageError("give what was asked, with --input TEXT or --from FILE.")
    return {"vars": variables}


def _run(prompt: str, case: "Case", model: str | None) -> int:
    """Runs the new case, shows its answers and the next step, and returns the exit code."""
    import glob

    from promptreg import pipeline
    from promptreg.cli import output
    from promptreg.core.formats.run import EXIT_CODES
    from promptreg.last_run import LastRun
    from promptreg.reports import excerpt
    from promptreg.reports.rows import worst_first
    from promptreg.reports.show import show_cases
    from promptreg.reports.terminal_layout import Screen

    workspace, selection = options.selected({"prompt": prompt, "only": (glob.escape(case.id),), "model": model})
    with output.run_options({}) as how:
        run = pipeline.check(workspace, selection, how)
    kept = LastRun(workspace.repo, workspace.head.prefix).read()
    screen = Screen(output.look())
    row = next(row for row in worst_first(run) if row.case.id == case.id)
    shown = excerpt.excerpt(run, kept.sent, [row], [], excerpt.Limits(text=1500, items=8))
    show_cases(screen, shown, with_prompt=False)
    click.echo(screen.text())
    if row.case.status == "error":
        output.say(f"It could not be run, and stays in its file: {row.case.reason}")
        return EXIT_CODES["error"]
    if case.cannot_fail:
        output.say("It has no check that can fail, so it is only watched. Give it one under `assert`.")
    elif row.case.passed:
        output.say("It passes. Record it with `promptreg bless`.")
    else:
        output.say("It fails. Mend the prompt beside `promptreg check --failed --watch`, then run `promptreg bless`.")
    return 0
