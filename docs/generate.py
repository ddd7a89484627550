"""`make docs`: write the pages that come from the code."""

import json
from collections.abc import Iterator
from pathlib import Path

import click

from promptreg.authoring.schemas import json_schema
from promptreg.cli import main

HEAD = """\
# Commands

Generated from `--help` by `make docs`. For shell completion of commands, flags and prompt names, add one line to your
shell's start-up file:

| shell | line |
|---|---|
| bash | `eval "$(_PROMPTREG_COMPLETE=bash_source promptreg)"` |
| zsh | `eval "$(_PROMPTREG_COMPLETE=zsh_source promptreg)"` |
| fish | `_PROMPTREG_COMPLETE=fish_source promptreg \\| source` |
"""


def helps(command: click.Command = main, parent: click.Context | None = None) -> Iterator[tuple[str, str]]:
    """Each command's name and its help."""
    name = command.name if parent else "promptreg"
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield context.command_path, command.get_help(context)
    for child in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from helps(command.get_command(context, child), context)


def pages() -> dict[str, str]:
    schemas = {
        kind: json.dumps(json_schema(kind), indent=2, ensure_ascii=False) for kind in ("config", "prompt", "cases")
    }
    commands = HEAD + "".join(f"\n## {name}\n\n```text\n{text}\n```\n" for name, text in helps())
    return {"commands.md": commands} | {f"schemas/{kind}.json": f"{text}\n" for kind, text in schemas.items()}


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).parent.joinpath(name).write_text(text, encoding="utf-8")
