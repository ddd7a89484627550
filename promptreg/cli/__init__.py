"""The command line: one thin file a command, and one place that turns errors into exit codes.

A command's docstring is its help. It imports what it needs only when it is run, which keeps the start-up short. In
these files, `given` holds the values of a command's arguments and options, by their names.
"""

import atexit
import gc
import importlib
import io
import os
import signal
import sys
from typing import Any, NoReturn

import click

from promptreg import __version__
from promptreg.cli import signals
from promptreg.core.errors import PromptregError, explain
from promptreg.core.redact import scrub
from promptreg.reports.escape import for_log, visible

# The commands, under the headings by which the help lists them. Each is `command` in the module of its name.
_GROUPS = {
    "Every day": ("check", "show", "fix", "review", "bless", "add", "diff"),
    "Finding out more": ("blame", "coverage", "compare", "calibrate", "log", "load"),
    "Setting up": ("init", "hook", "import", "report", "schema"),
    "Looking after the cases": ("suggest", "mine", "paraphrase", "audit"),
}
_COMMANDS = [name for names in _GROUPS.values() for name in names]
_INTERRUPTED = "interrupted. The next run resumes from the cache."


class _Commands(click.Group):
    """The group of all commands. It imports only the one that is run, and turns its errors into exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _GROUPS.items():
            rows = [(f"{name:10}", _load(name).get_short_help_str(80)) for name in names]
            with formatter.section(title):
                formatter.write_dl(rows)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _COMMANDS else None

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _warn_of_repeats(ctx, command, rest)
        ctx.meta["words"] = [name, *rest]  # for `check --watch`, which runs them again
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with signals.exiting_on_signals():
                return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            _fail(ctx, _INTERRUPTED, signals.exit_code(signal.SIGINT))
        except click.Abort as abort:  # what click makes of both Ctrl-C and the end of the input, at a question
            if not isinstance(abort.__context__, KeyboardInterrupt):
                raise
            click.echo(err=True)  # to end the question's line
            _fail(ctx, _INTERRUPTED, signals.exit_code(signal.SIGINT))
        except Exception as error:
            is_bug = not isinstance(error, PromptregError | OSError)
            if is_bug and os.environ.get("PROMPTREG_DEBUG"):
                raise
            problem, code = explain(error)
            _fail(ctx, problem, code)


def _load(name: str) -> click.Command:
    module = "import_" if name == "import" else name
    command: click.Command = importlib.import_module(f"{__name__}.{module}").command
    return command


def _fail(ctx: click.Context, problem: str, code: int) -> NoReturn:
    folder = ctx.meta.get("folder")
    if folder:
        from promptreg.reports.advice import from_folder

        problem = from_folder(problem, folder)
    click.echo(for_log(visible(scrub(f"error: {problem}"))), err=True)
    sys.exit(code)


def _warn_of_repeats(parent: click.Context, command: click.Command, args: list[str]) -> None:
    """Warns of each option that takes one value and was given several. Click keeps the last, and says nothing."""
    # A command keeps the help option that its first context names, and only the parent knows of -h.
    context = click.Context(command, parent, resilient_parsing=True)
    values, _, given = command.make_parser(context).parse_args(list(args))
    for option in dict.fromkeys(given):
        if not isinstance(option, click.Option) or option.multiple or option.is_flag:
            continue
        if given.count(option) == 1:
            continue
        warning = f'warning: {option.opts[0]} takes one value, so only the last, "{values[str(option.name)]}", is used.'
        if option.name == "model":
            warning += " To run several side by side, use `promptreg compare`."
        click.echo(for_log(visible(warning)), err=True)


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
    _collect_garbage_rarely()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    if folder:
        click.get_current_context().meta["folder"] = folder
        os.chdir(folder)


def _collect_garbage_rarely() -> None:
    """Spares the search for garbage, during the run and at exit, since a run keeps nearly all that it makes."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
