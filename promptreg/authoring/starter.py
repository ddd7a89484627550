"""The files that `init` writes."""

import contextlib
import json
import os
import re
import textwrap
from collections.abc import Iterator
from importlib import metadata, resources
from pathlib import Path

from promptreg.check.planning.workspace import open_project
from promptreg.core.documents import to_yaml
from promptreg.core.errors import ProjectError
from promptreg.core.schema import CONFIG_NAME
from promptreg.git.write import write_new_files
from promptreg.project.config import find_top, parse_config
from promptreg.project.project import Project
from promptreg.project.provider_params import refuses_seed

EMBEDDED_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_LOCAL_ACTION = "./.github/actions/promptreg"
_KEYS = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
# Reasoning counts against the token limit. No parameter is taken by all the models behind OpenAI's protocol.
_PARAMS = {
    "local": "params: {temperature: 0.3, max_tokens: 200}",
    "ollama": "params: {temperature: 0.3, max_tokens: 4000}",
    "anthropic": "params: {max_tokens: 4000}",
    "openai": "params: {}   # what your application sends, such as temperature or max_completion_tokens",
}


def _template(name: str, **values: str) -> str:
    """Return a file of the `files` folder, with each <<NAME>> filled in."""
    text = resources.files(__package__).joinpath("files", name).read_text("utf-8")
    return re.sub(r"<<(\w+)>>", lambda slot: values[slot[1]], text)


def _write_missing(root: Path, files: dict[str, str]) -> list[str]:
    """Write the files that do not exist yet, and return a line to print for each file."""
    new = {name: text for name, text in files.items() if not os.path.lexists(root / name)}
    write_new_files(root, new)
    return [f"{'Wrote' if name in new else 'Kept'} {os.path.relpath(root / name)}" for name in files]


def new_config(model: dict[str, str]) -> str:
    """Return the text of a config whose one model has these settings."""
    provider = model["provider"]
    settings: dict[str, str | bool] = dict(model)
    if provider == "local":
        settings.setdefault("model", EMBEDDED_MODEL)
    elif provider in _KEYS and "base_url" not in model:
        settings.setdefault("api_key_env", _KEYS[provider])
    if refuses_seed(model.get("base_url", "")):
        settings["seed"] = False
    written = textwrap.indent(to_yaml(settings), "    ").rstrip()
    config = _template("config.yaml", model=written, params=_PARAMS[provider])
    parse_config(config, "the options")  # refuses a key that was typed in place of its variable's name
    return config


def write_project(root: Path, model: dict[str, str]) -> Iterator[str]:
    """Write a config and an example prompt with cases. Yield the lines to print."""
    if (root / CONFIG_NAME).exists():
        yield f"Kept {CONFIG_NAME} and its project as they are."
        return
    files = {CONFIG_NAME: new_config(model)}
    is_name_taken = any((root / "prompts").glob("order.*")) or any((root / "cases").glob("order*"))
    if not is_name_taken:
        files |= {"prompts/order.yaml": _template("prompt.yaml"), "cases/order.yaml": _template("cases.yaml")}
    yield from _write_missing(root, files)
    git_init = "" if find_top(root) else "`git init`, "
    yield f"Next: {git_init}`promptreg bless`, and commit. After an edit: `promptreg check`."


def _installed_from() -> str | None:
    """Return OWNER/REPO@COMMIT if this copy of promptreg was installed from GitHub."""
    with contextlib.suppress(metadata.PackageNotFoundError, ValueError, KeyError):
        origin = json.loads(metadata.distribution("promptreg").read_text("direct_url.json") or "{}")
        name = re.search(r"github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", origin["url"])
        if name:
            return f"{name[1]}@{origin['vcs_info']['commit_id']}"
    return None


def write_workflows(root: Path, action: str | None) -> Iterator[str]:
    """Write the GitHub workflows for pull requests and for the night. Yield the lines to print."""
    if action and not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+|\./[\w./-]*", action):
        raise ProjectError("--action: write it as OWNER/REPO@REF, or as a path that starts with ./")
    project = open_project(root)
    uses = action or _installed_from() or _LOCAL_ACTION
    assert project.tree.repo
    remote_head = project.tree.repo.ask("symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    branches = [remote_head.removeprefix("origin/")] if remote_head else ["main", "master"]
    suffix = "-" + re.sub(r"\W+", "-", project.prefix) if project.prefix else ""
    values = {
        "action": uses,
        "branches": json.dumps(branches),
        "folder": json.dumps(project.prefix or "."),
        "extras": json.dumps(",".join(_extras(project))),
        "env": _secrets(project),
        "submodules": "\n          submodules: true" if uses == _LOCAL_ACTION else "",
        "suffix": suffix,
    }
    files = {
        f".github/workflows/promptreg{suffix}.yml": _template("workflow.yml", **values),
        f".github/workflows/promptreg-nightly{suffix}.yml": _template("workflow-nightly.yml", **values),
    }
    yield from _write_missing(project.tree.top, files)
    if uses == _LOCAL_ACTION:
        yield f"The workflows need the action. From the top, run: git submodule add PROMPTREG_GIT_URL {uses[2:]}"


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


def _secrets(project: Project) -> str:
    """Return the `env` block that hands each model's key to the action, or nothing if no model has a key."""
    keys = sorted({model.api_key_env for model in project.config.models.values() if model.api_key_env})
    if not keys:
        return ""
    lines = [f"\n          {key}: ${{{{ secrets.{key} }}}} # zizmor: ignore[secrets-outside-env]" for key in keys]
    return "\n        env:" + "".join(lines)
