"""The command line: one thin file a command, and one place that turns errors into exit codes."""

import atexit
import gc
import importlib
import io
import os
import sys
from typing import Any

import click

from promptreg import __version__
from promptreg.errors import PromptregError, explain
from promptreg.redact import scrub
from promptreg.reports.escape import for_log, visible

_GROUPS = {
    "Every day": ("check", "show", "review", "bless", "add", "diff"),
    "Finding out more": ("blame", "coverage", "compare", "log", "load"),
    "Setting up": ("init", "hook", "import", "report", "schema"),
    "Looking after the cases": ("mine", "paraphrase", "audit"),
}
_COMMANDS = [name for names in _GROUPS.values() for name in names]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _GROUPS.items():
            commands = {name: command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{name:10}", command.get_short_help_str(80)) for name, command in commands.items()]
                )

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = "import_" if cmd_name == "import" else cmd_name
        return importlib.import_module(f"{__name__}.{module}").command if cmd_name in _COMMANDS else None

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _warn_of_repeats(command, rest)
        ctx.meta["words"] = [name, *rest]
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            problem = "interrupted. The next run resumes from the cache."
            code = 130
        except Exception as error:
            if os.environ.get("PROMPTREG_DEBUG") and not isinstance(error, PromptregError | OSError):
                raise
            problem, code = explain(error)
        if ctx.meta.get("folder"):
            from promptreg.reports.advice import from_folder

            problem = from_folder(problem, ctx.meta["folder"])
        click.echo(for_log(visible(scrub(f"error: {problem}"))), err=True)
        sys.exit(code)


def _warn_of_repeats(command: click.Command, args: list[str]) -> None:
    """Click keeps the last value of an option, and says nothing of the others."""
    values, _, given = command.make_parser(click.Context(command, resilient_parsing=True)).parse_args(list(args))
    for option in dict.fromkeys(given):
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag) and given.count(option) > 1:
            used = f'{option.opts[0]} takes one value, so only the last, "{values[str(option.name)]}", is used.'
            other = " To run several side by side, use `promptreg compare`." if option.name == "model" else ""
            click.echo(for_log(visible(f"warning: {used}{other}")), err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option("-C", "folder", type=click.Path(exists=True, file_okay=False), help="Run as if started in this folder.")
@click.version_option(__version__, prog_name="promptreg")
def main(folder: str | None) -> None:
    """Regression tests for LLM prompts: did this edit make the answers worse?

    Exit codes: 0 pass or conditional, 1 fail, 2 bad usage or files, 3 could not evaluate.

    \b
    Example:
      promptreg init && promptreg bless    # then edit a prompt, and:
      promptreg check
    """
    _start_light()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    if folder:
        click.get_current_context().meta["folder"] = folder
        os.chdir(folder)


def _start_light() -> None:
    """A run keeps nearly all that it makes, so searching it for garbage, during the run and at exit, is wasted."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
