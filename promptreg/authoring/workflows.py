"""`init --github`: the workflows for pull requests and for the night."""

import contextlib
import json
import os
import re
import textwrap
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from promptreg.authoring.dependencies import Install, code_of, installs_for
from promptreg.authoring.starter import filled_template, write_missing
from promptreg.check.planning.workspace import open_project
from promptreg.core.data import as_text, plain
from promptreg.core.errors import ProjectError
from promptreg.core.redact import SECRET_NAME
from promptreg.core.text import listing
from promptreg.project.config import variables_in
from promptreg.project.project import Project

_LOCAL_ACTION = "./.github/actions/promptreg"
_SET_BY_THE_RUNNER = r"GITHUB_\w+|RUNNER_\w+|CI|HOME|PATH|PWD|USER|SHELL|LANG"
_STEP_INDENT = " " * 6
_INPUT_INDENT = " " * 10


def write_workflows(root: Path, action: str | None) -> Iterator[str]:
    """Write the workflows that do not exist yet. Yield the lines to print, with what is left for the user to add."""
    if action and not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+|\./[\w./-]*", action):
        raise ProjectError("--action: write it as OWNER/REPO@REF, or as a path that starts with ./")
    project = open_project(root)
    uses = action or _installed_from() or _LOCAL_ACTION
    installs_by_name = {code.name: list(installs_for(project, code)) for code in code_of(project)}
    installs = list(dict.fromkeys(install for some in installs_by_name.values() for install in some))
    variables = _variables(project)
    files = _workflows(project, uses, installs, variables)

    top = project.tree.top
    kept = [path for path in files if (top / path).is_file()]
    yield from write_missing(top, files)
    for path in kept:
        yield from _what_is_lacking(top / path, installs, variables)
    yield from _what_to_add(project, installs_by_name, variables)
    if uses == _LOCAL_ACTION:
        yield f"The workflows need the action. From the top, run: git submodule add PROMPTREG_GIT_URL {uses[2:]}"


def _workflows(project: Project, uses: str, installs: list[Install], variables: dict[str, str]) -> dict[str, str]:
    """Return the text of each workflow, by its path in the repository."""
    assert project.tree.repo
    remote_head = project.tree.repo.ask("symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    branches = [remote_head.removeprefix("origin/")] if remote_head else ["main", "master"]
    suffix = "-" + re.sub(r"\W+", "-", project.prefix) if project.prefix else ""
    where = f" in {project.prefix}" if project.prefix else ""  # a required check is known by its job's name alone
    has_submodules = uses == _LOCAL_ACTION or project.tree.has(".gitmodules")
    history = "fetch-depth: 0 # so that an app can be run as it was blessed"
    values = {
        "action": uses,
        "branches": json.dumps(branches),
        "check_job": json.dumps(f"Affected prompts{where}", ensure_ascii=False),
        "nightly_job": json.dumps(f"Every prompt{where}, uncached", ensure_ascii=False),
        "folder": json.dumps(project.prefix or "."),
        "extras": json.dumps(",".join(_extras(project))),
        "env": _env_block(variables),
        "history": f"\n{_INPUT_INDENT}{history}" if code_of(project) else "",
        "submodules": f"\n{_INPUT_INDENT}submodules: recursive" if has_submodules else "",
        "install": _install_steps(installs),
        "suffix": suffix,
    }
    return {
        f".github/workflows/promptreg{suffix}.yml": filled_template("workflow.yml", **values),
        f".github/workflows/promptreg-nightly{suffix}.yml": filled_template("workflow-nightly.yml", **values),
    }


def _installed_from() -> str | None:
    """Return OWNER/REPO@COMMIT if this copy of promptreg was installed from GitHub."""
    with contextlib.suppress(metadata.PackageNotFoundError, ValueError, KeyError):
        origin = json.loads(metadata.distribution("promptreg").read_text("direct_url.json") or "{}")
        name = re.search(r"github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", origin["url"])
        if name:
            return f"{name[1]}@{origin['vcs_info']['commit_id']}"
    return None


def _extras(project: Project) -> list[str]:
    """Return the extras of the package that the workflows must install."""
    extras = []
    if any(model.provider == "local" for model in project.config.models.values()):
        extras.append("local")
    if _embeds_locally(project):
        extras.append("semantic")
    return extras


def _embeds_locally(project: Project) -> bool:
    config = project.config
    if config.embeddings:
        return config.embeddings not in config.models
    return any("embeddings" in case.needs for name in project.prompt_files for case in project.cases(name).values())


def _variables(project: Project) -> dict[str, str]:
    """Return each variable that the config or a prompt's model uses, with the expression that gives its value."""
    keys = {model.api_key_env for model in project.config.models.values() if model.api_key_env}
    texts = [as_text(plain(project.config_document))]
    texts += [project.prompt(name).model for name, location in project.prompt_files.items() if location.dialect]
    used = {name for text in texts for name in variables_in(text) if not re.fullmatch(_SET_BY_THE_RUNNER, name)}
    variables = {}
    for name in sorted(keys | used):
        is_secret = name in keys or re.search(SECRET_NAME, name)
        variables[name] = f"secrets.{name}" if is_secret else f"secrets.{name} || vars.{name}"
    return variables


def _env_block(variables: dict[str, str]) -> str:
    lines = [
        f"\n{_INPUT_INDENT}{name}: ${{{{ {value} }}}} # zizmor: ignore[secrets-outside-env]"
        for name, value in variables.items()
    ]
    return f"\n{_STEP_INDENT}  env:" + "".join(lines) if lines else ""


def _install_steps(installs: list[Install]) -> str:
    lines = []
    for action, inputs in {install.language: install.setup for install in installs}.values():
        lines += [f"- uses: {action} # zizmor: ignore[unpinned-uses]", "  with:"]
        lines += [f"    {name}: {json.dumps(value)}" for name, value in inputs.items()]
    for install in installs:
        lines += [f"- name: Install the app's {install.language} packages"]
        lines += [f"  working-directory: {json.dumps(install.folder)}", "  run: |"]
        lines += [f"    {line}" for line in install.script]
    return textwrap.indent("".join(f"\n{line}" for line in lines), _STEP_INDENT)


def _what_is_lacking(file: Path, installs: list[Install], variables: dict[str, str]) -> Iterator[str]:
    """Yield what a workflow that was kept seems to lack."""
    text = file.read_text("utf-8", errors="replace")
    path = os.path.relpath(file)
    for install in installs:
        command = install.commands[-1]
        if command not in text:
            yield f"{path} does not run `{command}` in {install.folder}/. Add a step that installs the app's packages."
    missing = [name for name in variables if not re.search(rf"\b{name}\b", text)]
    if missing:
        yield f"{path} does not pass {listing(missing, len(missing))}. Add that to the `env` of promptreg's step."


def _what_to_add(project: Project, installs: dict[str, list[Install]], variables: dict[str, str]) -> Iterator[str]:
    """Yield what the workflows need and cannot be given here. `installs` are those of each app, by its name."""
    if variables:
        yield f"In the repository's settings, add a secret for each of: {listing(list(variables), len(variables))}."
    unknown = [name for name, found in installs.items() if not found]
    if unknown:
        remedy = "Add a step that installs them before promptreg's."
        yield f"No list of Python or Node dependencies was found for {listing(unknown)}. {remedy}"
    if len(unknown) < len(installs):
        yield "If an app needs more than its packages, such as a build or a database, add that step before promptreg's."
    if installs and (project.root / ".env").is_file() and project.in_tree(".env") not in project.tree.tracked():
        yield "CI has no .env. Add what an app reads from it to the `env` of promptreg's step."
