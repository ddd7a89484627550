from pathlib import Path

import click

from promptreg.cli import options


@click.command("import")
@click.argument("file", type=options.INPUT_FILE)
def command(file: Path) -> None:
    """Turn a promptfoo project into a project in this folder.

    Whatever cannot be carried over is listed with its place. No key is copied, and no file is overwritten.

    \b
    Example:
      promptreg import promptfooconfig.yaml
    """
    from promptreg.authoring.promptfoo.project import convert_project
    from promptreg.cli.output import say
    from promptreg.repo.write import write_new_files
    from promptreg.text import count

    converted = convert_project(file, Path())
    write_new_files(Path(), converted.files)
    for name in converted.files:
        say(f"Wrote {name}")
    if converted.omissions:
        say("Not carried over as it was:")
    for line in converted.omissions:
        say(f"  {line}")
    say(f"Imported {count(converted.prompts, 'prompt')} and {count(converted.cases, 'case')}. Next: `promptreg bless`.")
