"""The `hook` command: installing, removing and running the pre-push hook."""

import itertools
import os
import posixpath
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from promptreg.git.base import Push
    from promptreg.project.project import Project


@click.group("hook")
def command() -> None:
    """Check each push before it leaves.

    \b
    Example:
      promptreg hook install
    """


@command.command()
def install() -> None:
    """Install the pre-push hook. An existing hook is kept, and husky or lefthook gets an entry.

    \b
    Example:
      promptreg hook install
    """
    from promptreg.check.planning.workspace import locate
    from promptreg.cli.output import say
    from promptreg.core.schema import CONFIG_NAME
    from promptreg.git import hook_setup

    repo, prefix = locate(Path())
    script, entry = hook_setup.install(repo, prefix, CONFIG_NAME)
    if entry and entry.written:
        files = " and ".join(map(os.path.relpath, entry.written))
        say(f"Wrote {files} for {entry.manager}. Commit that; in each other clone, run this command once.")
    to_skip = "To skip it once: git push --no-verify"
    if script:
        say(f"Installed {os.path.relpath(script)}. {to_skip}")
    elif entry:
        say(f"Installed through {entry.manager}. {to_skip}")
    if entry and entry.to_add:
        say(f"warning: {entry.manager} will replace that script. Add this to {os.path.relpath(entry.file)}:", err=True)
        click.echo(entry.to_add, nl=False, err=True)


@command.command()
def uninstall() -> None:
    """Remove the pre-push hook, and put back the one that was there.

    \b
    Example:
      promptreg hook uninstall
    """
    from promptreg.check.planning.workspace import locate
    from promptreg.cli.output import say
    from promptreg.core.errors import ProjectError
    from promptreg.git import hook_setup
    from promptreg.git.repo import Repo

    try:
        repo, prefix = locate(Path())
    except ProjectError:  # the project may be gone already
        repo = Repo(Path())
        prefix = ""
    removed, shared = hook_setup.uninstall(repo, prefix)
    say("The hook is removed." if removed else "The hook was not installed.")
    if shared:
        say(f"{shared} stays, since other repositories may use it. It no longer checks this one.")


@command.command()
@click.argument("remote", required=False)
@click.argument("url", required=False)
@click.option("--project", "folders", metavar="FOLDER", multiple=True, help="A project's folder in the repository.")
def run(remote: str | None, url: str | None, folders: tuple[str, ...]) -> None:
    """Check the commits that git names on standard input. Hooks call this.

    \b
    Example, in the pre-push script of a hook manager:
      promptreg hook run "$@"
    """
    from promptreg.check.planning.workspace import pushed_project
    from promptreg.cli.output import say
    from promptreg.core.formats.run import EXIT_CODES
    from promptreg.git import hook
    from promptreg.git.repo import Repo

    repo = Repo(Path())  # git starts hooks at the top of the working tree, where GIT_DIR alone gives the right root
    pre_commit_remote = os.environ.get("PRE_COMMIT_REMOTE_NAME")
    if remote is None and pre_commit_remote:  # the pre-commit framework has read git's lines itself
        pushes = hook.read_pushes(repo, pre_commit_remote, hook.pre_commit_lines())
        already_checked = hook.checked_before_pre_commit(repo)
    else:
        pushes = hook.read_pushes(repo, remote or "origin", list(sys.stdin))
        already_checked = []
    project_folders = folders or hook.projects(repo) or ["."]
    codes = []
    for push, folder in itertools.product(_one_for_each_commit(pushes), project_folders):
        if Path(folder).as_posix() in already_checked:
            say(f"{folder}/ is left to the hook that `promptreg hook install` wrote.")
            continue
        project = pushed_project(repo, "/".join(Path(folder).parts), push)
        if project:
            codes.append(_check(project, push))
        else:
            remedy = "If it moved, run `promptreg hook install` there."
            say(f"warning: {push.commit[:8]} has no project in {folder}/, so none is checked. {remedy}", err=True)
    if any(codes):
        click.echo("The push was stopped. To push anyway: git push --no-verify", err=True)
    if EXIT_CODES["fail"] in codes:  # a regression in one project outranks an error in another
        sys.exit(EXIT_CODES["fail"])
    sys.exit(max(codes, default=0))


def _one_for_each_commit(pushes: "Iterable[Push]") -> "list[Push]":
    """The pushes to check. A commit that is pushed under two names, such as a branch and a tag, goes by the branch."""
    branches_last = sorted(pushes, key=lambda push: push.remote_ref.startswith("refs/heads/"))
    by_commit = {push.commit: push for push in branches_last}
    return list(by_commit.values())


def _check(project: "Project", push: "Push") -> int:
    """Checks one project in one pushed commit, and returns the exit code. A push that affects nothing is silent."""
    from promptreg import pipeline
    from promptreg.check.planning.workspace import Selection, Workspace
    from promptreg.cli import output
    from promptreg.core.formats.run import EXIT_CODES
    from promptreg.gate.verdict import is_outage
    from promptreg.reports.terminal import terminal

    settings = project.config.hook
    workspace = Workspace(project, push=push)
    selection = Selection(tags=(settings.tag,) if settings.tag else ())
    with output.run_options({"fail_fast": settings.fail_fast}, in_hook=True) as how:
        result = pipeline.check(workspace, selection, how)
    if result.prompts or result.verdict != "pass":
        output.say(f"promptreg checked {push.commit[:8]} for {push.remote_ref.removeprefix('refs/heads/')}")
        look = output.look()._replace(folder=_from_where_it_was_pushed(project.prefix))
        click.echo(terminal(result, look, short=True), nl=False)
    if result.verdict == "fail" and push.commit != workspace.repo.commit("HEAD"):
        output.say(f"That is not the commit that you are on. Check out {push.commit[:8]}'s branch first.")
    if settings.on_error == "warn" and is_outage(result):
        output.say(
            "warning: the push goes ahead unchecked. Set `hook: {on_error: block}` to stop it instead.", err=True
        )
        return 0
    return EXIT_CODES[result.verdict]


def _from_where_it_was_pushed(prefix: str) -> str:
    """The way to a project from the folder in which `git push` was typed. It is empty inside that project's folder."""
    way = posixpath.relpath(f"/{prefix}", f"/{os.environ.get('GIT_PREFIX', '')}")
    return "" if set(way.split("/")) <= {".", ".."} else way
