"""`init` without `--scan`: a config, and an example prompt with cases."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from promptreg.authoring.config_text import with_entries
from promptreg.authoring.named_models import chooses_a_model, line_on_its_model, named_models, server_for, with_servers
from promptreg.authoring.starter import filled_template, new_config, project_with, write_missing
from promptreg.core.errors import ProjectError
from promptreg.core.schema import CONFIG_NAME
from promptreg.git.repo import Repo
from promptreg.project.config import find_top


def write_project(root: Path, given: dict[str, str]) -> Iterator[str]:
    """Write the files, and yield the lines to print. `given` has the settings of a model that the user gave."""
    if (root / CONFIG_NAME).exists():
        yield f"Kept {CONFIG_NAME} and its project as they are."
        return
    files = {CONFIG_NAME: new_config({"provider": "local"} | given)}
    is_name_taken = any((root / "prompts").glob("order.*")) or any((root / "cases").glob("order*"))
    if not is_name_taken:
        files["prompts/order.yaml"] = filled_template("prompt.yaml")
        files["cases/order.yaml"] = filled_template("cases.yaml")
    lines: list[str] = []
    with contextlib.suppress(ProjectError):  # what is wrong with the user's own prompts is for `check` to say
        files, lines = _with_named_models(root, files, given)
    yield from write_missing(root, files)
    yield from lines
    git_init = "" if find_top(root) else "`git init`, "
    yield f"Next: {git_init}`promptreg bless`, and commit. After an edit: `promptreg check`."


def _with_named_models(root: Path, files: dict[str, str], given: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """Return the files with a server for each prompt that names its model, and a line on each such prompt.

    A model that the user chose replaces those.
    """
    repo = Repo(root) if find_top(root) else None
    project = project_with(root, repo, files)
    named = named_models(project, project.prompt_files)
    if named and not chooses_a_model(given):
        servers = {name: server_for(model, given) for name, model in named.items()}
        config, entries = with_servers(project, files[CONFIG_NAME], files[CONFIG_NAME], {}, servers)
        files = files | {CONFIG_NAME: with_entries(config, entries)}
        project = project_with(root, repo, files)
    return files, [line_on_its_model(project, name, model) for name, model in named.items()]
