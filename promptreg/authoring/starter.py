"""The files that `init` writes."""

import contextlib
import json
import os
import re
import textwrap
from collections.abc import Iterator
from importlib import metadata, resources
from pathlib import Path

from promptreg.errors import ProjectError
from promptreg.planning.workspace import open_project
from promptreg.project.config import CONFIG_NAME, find_top, parse_config
from promptreg.project.documents import to_yaml
from promptreg.repo.write import write_new_files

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
    text = resources.files(__package__).joinpath("files", name).read_text("utf-8")
    return re.sub(r"<<(\w+)>>", lambda slot: values[slot[1]], text)


def _write_missing(root: Path, files: dict[str, str]) -> list[str]:
    new = {name: text for name, text in files.items() if not os.path.lexists(root / name)}
    write_new_files(root, new)
    return [f"{'Wrote' if name in new else 'Kept'} {os.path.relpath(root / name)}" for name in files]


def new_config(model: dict[str, str]) -> str:
    provider = model["provider"]
    settings = dict(model)
    if provider == "local":
        settings.setdefault("model", EMBEDDED_MODEL)
    elif provider in _KEYS and "base_url" not in model:
        settings.setdefault("api_key_env", _KEYS[provider])
    written = textwrap.indent(to_yaml(settings), "    ").rstrip()
    config = _template("config.yaml", model=written, params=_PARAMS[provider])
    parse_config(config, "the options")  # refuses a key that was typed in place of its variable's name
    return config


def write_project(root: Path, model: dict[str, str]) -> Iterator[str]:
    if (root / CONFIG_NAME).exists():
        yield f"Kept {CONFIG_NAME} and its project as they are."
        return
    files = {CONFIG_NAME: new_config(model)}
    if not any((root / "prompts").glob("order.*")) and not any((root / "cases").glob("order*")):
        files |= {"prompts/order.yaml": _template("prompt.yaml"), "cases/order.yaml": _template("cases.yaml")}
    yield from _write_missing(root, files)
    in_git = find_top(root) is not None
    yield f"Next: {'' if in_git else '`git init`, '}`promptreg bless`, and commit. After an edit: `promptreg check`."


def _installed_from() -> str | None:
    """The GitHub repository and commit that this copy was installed from, if it was."""
    with contextlib.suppress(metadata.PackageNotFoundError, ValueError, KeyError):
        origin = json.loads(metadata.distribution("promptreg").read_text("direct_url.json") or "{}")
        name = re.search(r"github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", origin["url"])
        if name:
            return f"{name[1]}@{origin['vcs_info']['commit_id']}"
    return None


def write_workflows(root: Path, action: str | None) -> Iterator[str]:
    if action and not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+|\./[\w./-]*", action):
        raise ProjectError("--action: write it as OWNER/REPO@REF, or as a path that starts with ./")
    project = open_project(root)
    uses = action or _installed_from() or _LOCAL_ACTION
    assert project.tree.repo
    config = project.config
    semantic = config.embeddings not in (None, *config.models) or (
        not config.embeddings
        and any("embeddings" in case.needs for name in project.prompt_files for case in project.cases(name).values())
    )
    local = any(model.provider == "local" for model in config.models.values())
    extras = [extra for extra, needed in (("local", local), ("semantic", semantic)) if needed]
    keys = sorted({model.api_key_env for model in config.models.values() if model.api_key_env})
    env = "".join(f"\n          {key}: ${{{{ secrets.{key} }}}} # zizmor: ignore[secrets-outside-env]" for key in keys)
    remote_head = project.tree.repo.ask("symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    values = {
        "action": uses,
        "branches": json.dumps([remote_head.removeprefix("origin/")] if remote_head else ["main", "master"]),
        "folder": json.dumps(project.prefix or "."),
        "extras": json.dumps(",".join(extras)),
        "env": f"\n        env:{env}" if env else "",
        "submodules": "\n          submodules: true" if uses == _LOCAL_ACTION else "",
    }
    suffix = "-" + re.sub(r"\W+", "-", project.prefix) if project.prefix else ""
    files = {
        f".github/workflows/promptreg{kind}{suffix}.yml": _template(f"workflow{kind}.yml", suffix=suffix, **values)
        for kind in ("", "-nightly")
    }
    yield from _write_missing(project.tree.top, files)
    if uses == _LOCAL_ACTION:
        yield f"The workflows need the action. From the top, run: git submodule add PROMPTREG_GIT_URL {uses[2:]}"
