"""The steps of a workflow that install what a project's apps need, found from their manifests and lock files."""

import posixpath
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from promptreg.core.code import JAVASCRIPT
from promptreg.core.schema import split_target
from promptreg.project.project import Project

# The commands for each file that lists dependencies. The first file that is found counts.
_PYTHON_FILES = {
    "uv.lock": ["pipx install uv", "uv sync --frozen --active"],
    "poetry.lock": ["pipx install poetry", "poetry install"],
    "requirements.txt": ["pip install -r requirements.txt"],
    "pyproject.toml": ["pip install -e ."],
}
_NODE_FILES = {
    "package-lock.json": ["npm ci"],
    "pnpm-lock.yaml": ["corepack enable", "pnpm install --frozen-lockfile"],
    "yarn.lock": ["corepack enable", "yarn install --frozen-lockfile"],
    "package.json": ["npm install --no-package-lock"],
}
_PYTHON_PROGRAM = r"python[\d.]*|uv|poetry|uvicorn|gunicorn|hypercorn|fastapi|flask"
_NODE_PROGRAM = r"node|npm|npx|pnpm|yarn|tsx|next"
_PROGRAM_IN_A_VENV = r"(?P<venv>[^/~$].*)/bin/[^/]+"
_SETUP_ACTIONS = {
    "Python": ("actions/setup-python@v6", {"python-version": "{}.{}".format(*sys.version_info)}),
    "Node": ("actions/setup-node@v6", {"node-version": "24", "package-manager-cache": "false"}),
}


class ProjectCode(NamedTuple):
    """Code that the project runs: the `words` that start it, and the paths that it watches."""

    name: str
    words: list[str]
    watch: list[str]


class Install(NamedTuple):
    """One step that installs dependencies: its `commands` run in `folder`, which is a path in the repository.

    `venv` is the virtual environment that the config names, as a path from that folder.
    """

    language: str
    folder: str
    commands: tuple[str, ...]
    venv: str | None = None

    @property
    def setup(self) -> tuple[str, dict[str, str]]:
        """The action that installs its language, with that action's inputs."""
        return _SETUP_ACTIONS[self.language]

    @property
    def script(self) -> list[str]:
        if self.language != "Python":
            return list(self.commands)
        venv = shlex.quote(self.venv) if self.venv else '"$RUNNER_TEMP/app-venv"'
        lines = [f"python -m venv {venv}", f"source {venv}/bin/activate", *self.commands]
        if not self.venv:  # commands then find its programs, and the action takes its packages for functions
            lines.append('echo "$VIRTUAL_ENV/bin" >>"$GITHUB_PATH"')
        return lines


def code_of(project: Project) -> list[ProjectCode]:
    """Return the apps and the models that are the project's own code."""
    code = []
    for name, app in project.config.apps.items():
        if not app.is_remote:
            words = [app.python or "", split_target(app.function or "")[0], *app.command_words]
            code.append(ProjectCode(name, list(filter(None, words)), app.watch))
    for name, model in project.config.models.items():
        if model.runs_code:
            words = [split_target(model.function)[0]] if model.function else _words_of_a_command(model.model or "")
            code.append(ProjectCode(name, words, model.watch))
    return code


def _words_of_a_command(model: str) -> list[str]:
    return model.removeprefix("exec:").split()


def installs_for(project: Project, code: ProjectCode) -> Iterator[Install]:
    """Yield a step for each language of some code, as far as a list of its dependencies is found."""
    programs = [posixpath.basename(word) for word in code.words]
    folders = _folders_to_search(project, code)
    venv = _named_venv(code)
    if venv or any(name.endswith(".py") or re.fullmatch(_PYTHON_PROGRAM, name) for name in programs):
        found = _nearest(project, folders, list(_PYTHON_FILES))
        if found:
            folder, file = found
            from_folder = posixpath.relpath(project.in_tree(venv), folder) if venv else None
            yield Install("Python", folder, tuple(_PYTHON_FILES[file]), from_folder)
    in_node_modules = any("node_modules/" in word for word in code.words)
    if in_node_modules or any(name.endswith(JAVASCRIPT) or re.fullmatch(_NODE_PROGRAM, name) for name in programs):
        *lock_files, manifest = _NODE_FILES  # a workspace's one lock file lies above its packages' manifests
        found = _nearest(project, folders, lock_files) or _nearest(project, folders, [manifest])
        if found:
            folder, file = found
            yield Install("Node", folder, tuple(_NODE_FILES[file]))


def _named_venv(code: ProjectCode) -> str | None:
    program = re.fullmatch(_PROGRAM_IN_A_VENV, code.words[0]) if code.words else None
    return program["venv"] if program and "env" in posixpath.basename(program["venv"]) else None


def _folders_to_search(project: Project, code: ProjectCode) -> list[str]:
    """Return the folders that hold the code, each followed by those above it, as paths in the repository."""
    named = [word for word in code.words if not re.search(r"^[/~]|\.\.|[\s{$]", word) and "/" in word]
    watched = [glob.partition("*")[0] for glob in code.watch if not glob.startswith("/")]
    folders = []
    for path in [*named, *watched, "."]:
        start = PurePosixPath(posixpath.normpath(posixpath.join(project.prefix, path)))
        folders += [str(folder) for folder in (start, *start.parents) if "node_modules" not in folder.parts]
    return folders


def _nearest(project: Project, folders: Sequence[str], files: Sequence[str]) -> tuple[str, str] | None:
    """Return the first of the folders in which git sees one of the files, and that file's name."""
    tracked = set(project.tree.tracked())
    for folder in folders:
        for file in files:
            path = posixpath.normpath(posixpath.join(folder, file))
            if path in tracked and not _is_only_for_tools(project, path):
                return folder, file
    return None


def _is_only_for_tools(project: Project, path: str) -> bool:
    """True for a pyproject.toml that describes no package, and so lists no dependencies."""
    if not path.endswith("pyproject.toml"):
        return False
    return not re.search(rb"(?m)^\[(project|build-system)\]", project.tree.read(path) or b"")
