"""The `mine` command: writing cases from a log of real inputs."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from promptreg.cli import options

if TYPE_CHECKING:
    from promptreg.authoring.mine import Mined
    from promptreg.project.project import Project


@click.command("mine")
@click.argument("log", type=options.INPUT_FILE)
@click.option("--prompt", metavar="NAME", required=True, help="The prompt that the cases are for.")
@click.option("--count", type=click.IntRange(1, 1000), default=75, show_default=True, help="How many cases to write.")
@click.option(
    "--field", "fields", metavar="[VAR=]FIELD", multiple=True, help="Where a record has the input, or a variable."
)
@click.option(
    "--label", metavar="FIELD", help="A field whose every value gets a case.  [default: label, category, intent]"
)
@click.option("--reference", metavar="FIELD", help="A field to keep as each case's reference.")
@click.option("--sample", type=click.IntRange(1, 50_000), default=3000, show_default=True, help="Inputs to cluster.")
@click.option(
    "--likeness",
    type=click.Choice(["meaning", "words"]),
    help="What makes inputs alike.  [default: meaning, if there is an embedding model]",
)
@click.option("--no-mask", is_flag=True, help="Keep e-mail addresses, phone and card numbers.")
@click.option("--output", metavar="FILE", type=click.Path(path_type=Path), help="[default: cases/NAME/mined.yaml]")
def command(**given: Any) -> None:
    """Write representative cases from a log of real inputs.

    The log is JSON or JSON Lines (requests and traces too), CSV, a spreadsheet or plain lines. It may be gzipped.

    \b
    Example:
      promptreg mine requests.jsonl --prompt order --count 60
    """
    from promptreg.authoring import mine
    from promptreg.authoring.logs import open_log
    from promptreg.check.planning.workspace import open_project
    from promptreg.cli.output import say
    from promptreg.core.text import count, listing
    from promptreg.git.write import write_new_files

    project = open_project(Path())
    masked = not given["no_mask"]
    name = project.prompt_name(given["prompt"])
    target = _new_file(project, name, given["output"])
    reader = open_log(project, name, given["log"], given["fields"], given["label"], given["reference"])
    by_meaning = given["likeness"] == "meaning" if given["likeness"] else mine.has_embeddings(project)
    mined = mine.mine(project, name, reader, given["count"], given["sample"], masked=masked, by_meaning=by_meaning)
    if not by_meaning and not given["likeness"]:
        say('Inputs were compared by their words. To compare their meaning, install the "semantic" extra.')
    say(f"Read {count(reader.read, 'record')}; sampled {mined.sampled:,} distinct, {mined.covered:,} already covered.")
    for why, number in reader.skipped.items():
        say(f"Skipped {number:,} {why} (the first is {reader.first_skipped[why]}).")
    if reader.defaults:
        say(f"Where the log has no {listing(list(reader.defaults))}, the sample in the prompt's file stands in.")
    if not mined.cases:
        say("The suite covers them all, so nothing was written.")
        return
    _show_topics(mined)
    write_new_files(Path(), {target: mine.case_file(mined.cases, reader.defaults, masked=masked)})
    core = [case for case in mined.cases if "core" in case["tags"]]
    say(f"Wrote {count(len(mined.cases), 'case')} to {target}, {len(core)} of them tagged core.")
    if masked:
        say("E-mail addresses, phone and card numbers are masked. That is no guarantee: read the file first.")
    case_files = open_project(Path()).case_files.get(name, [])  # opened anew, to see the new file
    is_read = os.path.relpath(target, project.root) in case_files
    move = "" if is_read else f"move it under {project.path('cases', name)}/, "
    say(f"Next: {move}add checks, then run `promptreg bless`.")


def _new_file(project: "Project", prompt: str, output: Path | None) -> str:
    """The path of the file to write, from the current folder. It must not exist yet."""
    from promptreg.core.errors import ProjectError

    if not output:
        usual = project.path("cases", f"{prompt}/mined.yaml")
        output = project.tree.top / project.in_tree(usual)
    path = os.path.relpath(output)
    if os.path.lexists(path):
        raise ProjectError(f"{path} exists. Name a new file beside it with --output.")
    return path


def _show_topics(mined: "Mined") -> None:
    from promptreg.cli.output import look
    from promptreg.core.text import clip
    from promptreg.reports.terminal_layout import Screen

    rows = [
        [str(number), str(topic.size), str(topic.chosen), clip(topic.example, 90)]
        for number, topic in enumerate(mined.topics, 1)
    ]
    screen = Screen(look())
    screen.table(["topic", "inputs", "cases", "most typical"], rows)
    click.echo(screen.text(), nl=False)
