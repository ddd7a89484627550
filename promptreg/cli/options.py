"""Options that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from promptreg.planning.workspace import Selection, Workspace

F = TypeVar("F", bound=Callable[..., Any])
INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class _ReportFile(click.Path):
    """`check --markdown prompts/order.md` is an easy slip for one who takes the option for a switch."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if Path(value).is_file() and _is_the_projects(Path(value).resolve()):
            self.fail(f"{value} is one of the project's own files. Give a name for the report.", param, ctx)
        return super().convert(value, param, ctx)


def _is_the_projects(path: Path) -> bool:
    from promptreg.errors import ProjectError
    from promptreg.planning.workspace import open_project
    from promptreg.project.config import CONFIG_NAME

    try:
        project = open_project(Path())
        own = [CONFIG_NAME, *project.config.links, *(location.path for location in project.prompt_files.values())]
    except ProjectError:
        return path.name == CONFIG_NAME
    listed = (project.path(kind, name) for kind, names in project.files.items() for name in names)
    return any((project.root / name).resolve() == path for name in (*own, *listed) if name.endswith(path.name))


OUTPUT_FILE = _ReportFile(dir_okay=False, allow_dash=True)


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _prompt_names(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    from promptreg.errors import PromptregError
    from promptreg.planning.workspace import open_project

    try:
        return [name for name in open_project(Path()).prompt_files if name.startswith(start)]
    except PromptregError:
        return []


def _shard(ctx: click.Context, param: click.Parameter, value: str | None) -> tuple[int, int] | None:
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
shard = click.option("--shard", metavar="I/N", callback=_shard, help="Take the Ith of N shares of the prompts.")
prompts = click.argument("prompts", metavar="[PROMPT]...", nargs=-1, shell_complete=_prompt_names)
everything = click.option("--all", "everything", is_flag=True, help="Every prompt, changed or not.")
selecting = together(
    prompts,
    base,
    everything,
    tag,
    model,
)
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
    from promptreg.formats.versions import split_version
    from promptreg.planning.workspace import Selection, Workspace, open_project

    named = [split_version(name) for name in given.get("prompts") or filter(None, [given.get("prompt")])]
    version = given.get("against")
    if version:
        named.append(split_version(version) if "@" in version else ("", version))
    versions = {version for _, version in named if version}
    if len(versions) > 1:
        raise click.UsageError("compare with one version at a time.")
    selection = Selection(
        prompts=tuple(name for name, _ in named if name),
        all=given.get("everything", False),
        tags=given.get("tags", ()),
        cases=given.get("only", ()),
        model=given.get("model"),
        against=versions.pop() if versions else None,
        shard=given.get("shard"),
        depth=given.get("samples"),
    )
    return Workspace(open_project(Path()), given.get("base")), selection
