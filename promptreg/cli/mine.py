import os
from pathlib import Path
from typing import Any

import click

from promptreg.cli import options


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

    The log is JSON Lines (logged chat requests too), CSV, a spreadsheet or plain lines, and may be gzipped.

    \b
    Example:
      promptreg mine requests.jsonl --prompt order --count 60
    """
    from promptreg.authoring import mine
    from promptreg.authoring.logs import LogReader
    from promptreg.cli import output
    from promptreg.errors import ProjectError
    from promptreg.planning.workspace import open_project
    from promptreg.repo.write import write_new_files
    from promptreg.reports.screen import Screen
    from promptreg.text import clip, count

    project = open_project(Path())
    masked = not given["no_mask"]
    name = project.prompt_name(given["prompt"])
    target = os.path.relpath(
        given["output"] or project.tree.top / project.in_tree(project.path("cases", f"{name}/mined.yaml"))
    )
    if os.path.lexists(target):
        raise ProjectError(f"{target} exists. Name a new file beside it with --output.")
    fields = mine.variables_of(project, name, dict(field.rpartition("=")[::2] for field in given["fields"]))
    reader = LogReader(given["log"], fields, given["label"], given["reference"])
    by_meaning = given["likeness"] == "meaning" if given["likeness"] else mine.has_embeddings(project)
    mined = mine.mine(project, name, reader, given["count"], given["sample"], masked=masked, by_meaning=by_meaning)
    if not (by_meaning or given["likeness"]):
        output.say('Inputs were compared by their words. To compare their meaning, install the "semantic" extra.')
    output.say(
        f"Read {count(reader.read, 'record')}; sampled {mined.sampled:,} distinct, {mined.covered:,} already covered."
    )
    for why, number in reader.skipped.items():
        output.say(f"Skipped {number:,} {why} (the first is on line {reader.first_skipped[why]:,}).")
    if not mined.cases:
        output.say("The suite covers them all, so nothing was written.")
        return
    screen = Screen(output.look())
    rows = [
        [str(at), str(topic.size), str(topic.chosen), clip(topic.example, 90)]
        for at, topic in enumerate(mined.topics, 1)
    ]
    screen.table(["topic", "inputs", "cases", "most typical"], rows)
    click.echo(screen.text(), nl=False)
    write_new_files(Path(), {target: mine.case_file(mined.cases, masked=masked)})
    core = sum("core" in case["tags"] for case in mined.cases)
    output.say(f"Wrote {count(len(mined.cases), 'case')} to {target}, {core} of them tagged core.")
    if masked:
        output.say("E-mail addresses, phone and card numbers are masked. That is no guarantee: read the file first.")
    is_read = os.path.relpath(target, project.root) in open_project(Path()).case_files.get(name, [])
    move = "" if is_read else f"move it under {project.path('cases', name)}/, "
    output.say(f"Next: {move}add checks, then run `promptreg bless`.")
