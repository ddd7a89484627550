"""The `import` command: turning a promptfoo project into one of ours."""

from pathlib import Path

import click

from promptreg.cli import options


@click.command("import")
@click.argument("file", type=options.INPUT_FILE)
def command(file: Path) -> None:
    """Turn a promptfoo project into a project in this folder.

    Whatever cannot be carried over is listed with its place, and a case that lacks one of its checks is quarantined.
    None of the project's code is run, no key is copied, and no file is overwritten.

    \b
    Example:
      promptreg import promptfooconfig.yaml
    """
    from promptreg.cli.output import say
    from promptreg.core.text import count
    from promptreg.git.write import write_new_files
    from promptreg.promptfoo.importer.project import convert_project

    converted = convert_project(file, Path())
    write_new_files(Path(), converted.files)
    for name in converted.files:
        say(f"Wrote {name}")
    for title, lines in (("Not carried over:", converted.lost), ("Carried over with a change:", converted.changed)):
        if lines:
            say(title)
        for line in lines:
            say(f"  {line}")
    shares = [f"{carried} of {count(written, noun)}" for noun, (carried, written) in converted.counts.items()]
    say(f"Imported {', '.join(shares[:-1])} and {shares[-1]}, in {count(converted.cases, 'case')}.")
    if converted.quarantined:
        say(f"Quarantined: {count(converted.quarantined, 'case')} that would otherwise test less than before.")
    say("Next: `promptreg bless`.")
    arguments = " ".join(converted.to_compare)
    if arguments:
        say(f"That runs the first provider. To run all side by side: `promptreg compare {arguments}`.")
