"""`make docs`: write the pages that come from the code."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from promptreg.authoring.schemas import json_schema
from promptreg.cli import main

Option = tuple[str, str]  # as the help lists it: the flag with its value, and what it does

WIDTH = 110
HEAD = """\
# Commands

This page is generated from `--help`, which also has examples. For completion in bash, add
`eval "$(_PROMPTREG_COMPLETE=bash_source promptreg)"` to your start-up file. zsh takes `zsh_source`, and fish
`_PROMPTREG_COMPLETE=fish_source promptreg | source`.
"""


def contexts(command: click.Command = main, parent: click.Context | None = None) -> Iterator[click.Context]:
    """Yield a context for the command, and one for each command under it."""
    name = command.name if parent else "promptreg"
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield context
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from contexts(command.get_command(context, child), context)


def helps() -> Iterator[tuple[str, str]]:
    """Yield each command's name and its help."""
    for context in contexts():
        yield context.command_path, context.get_help()


def options_of(context: click.Context) -> list[Option]:
    options = [parameter for parameter in context.command.params if isinstance(parameter, click.Option)]
    records = [option.get_help_record(context) for option in options]
    return [record for record in records if record]


def block(options: list[Option]) -> str:
    formatter = click.HelpFormatter(width=WIDTH)
    formatter.write_dl(options)
    return f"```text\n{formatter.getvalue()}```"


def section(context: click.Context, shared: list[Option]) -> str:
    """Return a command's part of the page: its usage, summary and options. Shared options are only named."""
    command = context.command
    arguments = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    usage = " ".join([context.command_path.removeprefix("promptreg "), *arguments])
    options = options_of(context)
    named = [f"`{flag.split()[0]}`" for flag, text in options if (flag, text) in shared]
    own = [option for option in options if option not in shared]

    summary = command.get_short_help_str(WIDTH)
    if named:
        summary += f"\nIt takes {', '.join(named)}{', and:' if own else '.'}"
    parts = [f"## `{usage}`", summary]
    if own:
        parts.append(block(own))
    return "\n\n".join(parts)


def commands_page() -> str:
    top, *commands = contexts()
    uses = Counter(option for context in commands for option in options_of(context))
    shared = [option for option, count in uses.items() if count > 1]
    parts = [HEAD.rstrip(), "These options go before the command:", block(options_of(top))]
    parts += ["These are shared by several commands:", block(shared)]
    parts += [section(context, shared) for context in commands if not isinstance(context.command, click.Group)]
    return "\n\n".join(parts) + "\n"


def pages() -> dict[str, str]:
    generated = {"commands.md": commands_page()}
    for kind in ("config", "prompt", "cases"):
        generated[f"schemas/{kind}.json"] = json.dumps(json_schema(kind), indent=2, ensure_ascii=False) + "\n"
    return generated


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).parent.joinpath(name).write_text(text, encoding="utf-8")
