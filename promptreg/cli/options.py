"""The arguments and options that several commands share, and the selection that they describe."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from promptreg.check.planning.workspace import Selection, Workspace

F = TypeVar("F", bound=Callable[..., Any])
INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class _ReportFile(click.Path):
    """The name of a report to write, which must not be one of the project's own files.

    `check --markdown prompts/order.md` is an easy slip for one who takes the option for a switch.
    """

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if Path(value).is_file() and _is_the_projects(Path(value).resolve()):
            self.fail(f"{value} is one of the project's own files. Give a name for the report.", param, ctx)
        return super().convert(value, param, ctx)


def _is_the_projects(path: Path) -> bool:
    """Whether a file is the config, a prompt, a file of cases or a baseline."""
    from promptreg.check.planning.workspace import open_project
    from promptreg.core.errors import ProjectError
    from promptreg.core.schema import CONFIG_NAME

    try:
        project = open_project(Path())
        own = [CONFIG_NAME, *project.config.links, *(location.path for location in project.prompt_files.values())]
    except ProjectError:
        return path.name == CONFIG_NAME
    for kind, files in project.files.items():
        own += [project.path(kind, file) for file in files]
    namesakes = [name for name in own if name.endswith(path.name)]
    return any((project.root / name).resolve() == path for name in namesakes)


OUTPUT_FILE = _ReportFile(dir_okay=False, allow_dash=True)


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    """One decorator for several options, which the help lists in this order."""

    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _prompt_names(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    """The names of the prompts that start so, for the shell's completion."""
    from promptreg.check.planning.workspace import open_project
    from promptreg.core.errors import PromptregError

    try:
        return [name for name in open_project(Path()).prompt_files if name.startswith(start)]
    except PromptregError:
        return []


def _parse_shard(ctx: click.Context, param: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    parts = re.fullmatch(r"(\d{1,4})/(\d{1,4})", value)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise click.BadParameter("write it as I/N, with I from 1 to N, such as 2/4.")
    return int(parts[1]), int(parts[2])


prompt = click.argument("prompt", shell_complete=_prompt_names)
base = click.option("--base", metavar="REF", help="Compare with the merge base of this ref and the head.")
model = click.option("--model", metavar="NAME", help="Use this model of the config for every prompt.")
tag = click.option("--tag", "tags", metavar="TAG", multiple=True, help="Only cases with this tag. Repeatable.")
case = click.option("--case", "only", metavar="ID", multiple=True, help="Only this case; a glob too. Repeatable.")
against = click.option("--against", metavar="VERSION", help="Compare with a blessed version, such as order@1.2.0.")
shard = click.option("--shard", metavar="I/N", callback=_parse_shard, help="Take the Ith of N shares of the prompts.")
prompts = click.argument("prompts", metavar="[PROMPT]...", nargs=-1, shell_complete=_prompt_names)
everything = click.option("--all", "everything", is_flag=True, help="Every prompt, changed or not.")
selecting = together(prompts, base, everything, tag, model)
calling = together(
    click.option("--no-cache", is_flag=True, help="Ask the model afresh; the new answers replace the cached ones."),
    click.option(
        "--max-calls", metavar="N", type=click.IntRange(0), help="Exit 3 after this many calls, retries included."
    ),
)
documents = together(
    click.option("--json", metavar="FILE", type=OUTPUT_FILE, help="Save the result as JSON; - is standard output."),
    click.option("--markdown", metavar="FILE", type=OUTPUT_FILE, help="Write the report as Markdown."),
    click.option("--html", metavar="FILE", type=OUTPUT_FILE, help="Write the report as one HTML file."),
)
publishing = together(
    documents,
    click.option("--junit", metavar="FILE", type=OUTPUT_FILE, help="Write JUnit XML."),
    click.option("--comment", is_flag=True, help="Post the report to the pull request, or update it there."),
    click.option("--pr", metavar="N", type=click.IntRange(1), help="The pull request, where CI does not name it."),
)


def selected(given: dict[str, Any]) -> "tuple[Workspace, Selection]":
    """The workspace and the selection that a command's options describe."""
    from promptreg.check.planning.workspace import Selection, Workspace, open_project

    names, version = _names_and_version(given)
    selection = Selection(
        prompts=tuple(names),
        all=given.get("everything", False),
        tags=given.get("tags", ()),
        cases=given.get("only", ()),
        model=given.get("model"),
        against=version,
        shard=given.get("shard"),
        depth=given.get("samples"),
    )
    return Workspace(open_project(Path()), given.get("base")), selection


def _names_and_version(given: dict[str, Any]) -> tuple[list[str], str | None]:
    """The prompts that are named, and the version to compare with. Both may stand in `order@1.2.0` or in --against."""
    from promptreg.core.formats.versions import split_version

    arguments = [given["prompt"]] if given.get("prompt") else given.get("prompts", ())
    pairs = [split_version(argument) for argument in arguments]
    against = given.get("against")
    if against:
        pairs.append(split_version(against) if "@" in against else ("", against))
    names = [name for name, _ in pairs if name]
    versions = {version for _, version in pairs if version}
    if len(versions) > 1:
        raise click.UsageError("compare with one version at a time.")
    return names, next(iter(versions), None)
