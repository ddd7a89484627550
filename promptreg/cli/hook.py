import itertools
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from promptreg.project.project import Project
    from promptreg.repo.base import Push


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
    from promptreg.cli.output import say
    from promptreg.planning.workspace import locate
    from promptreg.project.config import CONFIG_NAME
    from promptreg.repo import hook_setup

    script, entry = hook_setup.install(*locate(Path()), CONFIG_NAME)
    if entry and entry.written:
        files = " and ".join(map(os.path.relpath, entry.written))
        say(f"Wrote {files} for {entry.manager}. Commit that; in each other clone, run this command once.")
    where = os.path.relpath(script) if script else entry and f"through {entry.manager}"
    say(f"Installed {where}. To skip it once: git push --no-verify")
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
    from promptreg.cli.output import say
    from promptreg.errors import ProjectError
    from promptreg.planning.workspace import locate
    from promptreg.repo import hook_setup
    from promptreg.repo.git import Repo

    try:
        repo, project = locate(Path())
    except ProjectError:  # the project may be gone already
        repo = Repo(Path())
        project = ""
    removed, shared = hook_setup.uninstall(repo, project)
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
    from promptreg.cli.output import say
    from promptreg.planning.workspace import pushed_project
    from promptreg.repo import hook
    from promptreg.repo.git import Repo

    repo = Repo(Path())  # git starts hooks at the top of the working tree, where GIT_DIR alone gives the right root
    framework_remote = os.environ.get("PRE_COMMIT_REMOTE_NAME") if remote is None else None
    lines = hook.pre_commit_lines() if framework_remote else list(sys.stdin)
    pushes = hook.read_pushes(repo, framework_remote or remote or "origin", lines)
    # A commit pushed under two names, such as a branch and its tag, is checked once.
    distinct = {
        push.commit: push for push in sorted(pushes, key=lambda push: push.remote_ref.startswith("refs/heads/"))
    }
    done = hook.checked_before_pre_commit(repo) if framework_remote else []
    codes = []
    for push, folder in itertools.product(distinct.values(), folders or hook.projects(repo) or ["."]):
        if Path(folder).as_posix() in done:
            say(f"{folder}/ is left to the hook that `promptreg hook install` wrote.")
        elif project := pushed_project(repo, "/".join(Path(folder).parts), push):
            codes.append(_check(project, push))
        else:
            remedy = "If it moved, run `promptreg hook install` there."
            say(f"warning: {push.commit[:8]} has no project in {folder}/, so none is checked. {remedy}", err=True)
    if any(codes):
        click.echo("The push was stopped. To push anyway: git push --no-verify", err=True)
    sys.exit(1 if 1 in codes else max(codes, default=0))


def _check(project: "Project", push: "Push") -> int:
    from promptreg import pipeline
    from promptreg.cli import output
    from promptreg.formats.run import EXIT_CODES
    from promptreg.gate.verdict import is_outage
    from promptreg.planning.workspace import Selection, Workspace
    from promptreg.reports.terminal import terminal

    settings = project.config.hook
    workspace = Workspace(project, push=push)
    selection = Selection(tags=(settings.tag,) if settings.tag else ())
    with output.run_options({}, in_hook=True) as how:
        result = pipeline.check(workspace, selection, how)
    if result.prompts or result.verdict != "pass":
        output.say(f"promptreg checked {push.commit[:8]} for {push.remote_ref.removeprefix('refs/heads/')}")
        click.echo(terminal(result, output.look()._replace(folder=project.prefix), short=True), nl=False)
    if result.verdict == "fail" and push.commit != workspace.repo.commit("HEAD"):
        output.say(f"That is not the commit that you are on. Check out {push.commit[:8]}'s branch first.")
    if settings.on_error == "warn" and is_outage(result):
        output.say(
            "warning: the push goes ahead unchecked. Set `hook: {on_error: block}` to stop it instead.", err=True
        )
        return 0
    return EXIT_CODES[result.verdict]
