"""The `suggest` command: writing a suite, with only the checks that are proven to catch something."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from promptreg.cli import options

if TYPE_CHECKING:
    from promptreg.authoring.suggest.run import Suggestion


@click.command("suggest")
@options.prompts
@click.option(
    "--count",
    type=click.IntRange(0, 40),
    help="Inputs for the author to write; 0 asks no author.  [default: 4, and one an instruction]",
)
@click.option("--from", "log", metavar="LOG", type=options.INPUT_FILE, help="Also take inputs from this log, masked.")
@click.option(
    "--field", "fields", metavar="[VAR=]FIELD", multiple=True, help="Where the log has the input, or a variable."
)
@options.calling
def command(**given: Any) -> None:
    """Write checks that are proven to catch a deleted instruction.

    They go to cases/NAME/suggested.yaml, for you to read, bless and commit. It first says how many calls that may
    take. At --max-calls it keeps what is proven.

    \b
    Examples:
      promptreg suggest
      promptreg suggest order --from requests.jsonl --count 0
    """
    from promptreg.authoring.suggest import account
    from promptreg.cli import output
    from promptreg.core.errors import EvaluationError
    from promptreg.core.text import count
    from promptreg.engine.models import ModelPool
    from promptreg.engine.scheduler import Engine

    suggestions = _suggestions(given)
    for suggestion in suggestions:
        output.say(suggestion.announcement(), err=True)
    accounts = []
    with ModelPool(suggestions[0].project, cache=not given["no_cache"], max_calls=given["max_calls"]) as pool:
        for suggestion in suggestions:
            with output.progress_bar() as progress:
                engine = Engine(pool, progress)
                accounts.append(engine.run(suggestion.run(engine)))
            click.echo("\n" + account.terminal(accounts[-1], output.look()), nl=False)
    output.say(f"It took {count(pool.budget.calls, 'call')}.")
    if any(one.checks for one in accounts):
        output.say("Next: read what was written, run `promptreg bless`, and commit.")
    if any(one.error for one in accounts):
        sys.exit(EvaluationError.exit_code)


def _suggestions(given: dict[str, Any]) -> "list[Suggestion]":
    """A run for each prompt that is named, or else for each of the project's."""
    from promptreg.authoring.suggest.gathering import logged_questions
    from promptreg.authoring.suggest.run import Suggestion, require_inputs
    from promptreg.check.planning.workspace import open_project
    from promptreg.core.errors import ProjectError

    project = open_project(Path())
    names = list(dict.fromkeys(map(project.prompt_name, given["prompts"]))) or sorted(project.prompt_files)
    if not names:
        raise ProjectError("the project has no prompt. `promptreg init --scan` looks for them.")
    if given["fields"] and not given["log"]:
        raise click.UsageError("--field names a field of the log. Give that with --from.")
    if given["log"] and len(names) > 1:
        raise click.UsageError("a log is of one prompt. Name that one.")
    logged = logged_questions(project, names[0], given["log"], given["fields"]) if given["log"] else []
    suggestions = [Suggestion(project, name, logged, given["count"]) for name in names]
    require_inputs(suggestions)
    return suggestions
