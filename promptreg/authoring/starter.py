"""The config that `init` writes, and the files that it starts from."""

import os
import re
import textwrap
from importlib import resources
from pathlib import Path
from typing import Any

from promptreg.core.documents import to_yaml
from promptreg.git.repo import Repo
from promptreg.git.trees import WorkTree
from promptreg.git.write import write_new_files
from promptreg.project.config import parse_config
from promptreg.project.project import Project
from promptreg.project.provider_params import refuses_seed

EMBEDDED_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_KEYS = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
# Reasoning counts against the token limit. No parameter is taken by all the models behind OpenAI's protocol.
_PARAMS = {
    "local": "params: {temperature: 0.3, max_tokens: 200}",
    "ollama": "params: {temperature: 0.3, max_tokens: 4000}",
    "anthropic": "params: {max_tokens: 4000}",
    "openai": "params: {}   # what your application sends, such as temperature or max_completion_tokens",
}


def filled_template(name: str, **values: str) -> str:
    """Return a file of the `files` folder, with each <<NAME>> filled in."""
    text = resources.files(__package__).joinpath("files", name).read_text("utf-8")
    return re.sub(r"<<(\w+)>>", lambda slot: values[slot[1]], text)


def write_missing(root: Path, files: dict[str, str]) -> list[str]:
    """Write the files that do not exist yet, and return a line to print for each file."""
    new = {name: text for name, text in files.items() if not os.path.lexists(root / name)}
    write_new_files(root, new)
    return [f"{'Wrote' if name in new else 'Kept'} {os.path.relpath(root / name)}" for name in files]


def project_with(root: Path, repo: Repo | None, files: dict[str, str]) -> Project:
    """Return the project in a folder as it will be once these files are written. There need be no repository yet."""
    root = root.resolve()
    top = repo.top if repo else root
    folder = root.relative_to(top)
    contents = {(folder / name).as_posix(): text.encode() for name, text in files.items()}
    return Project(WorkTree(top, repo).with_files(contents), "/".join(folder.parts))


def with_defaults(model: dict[str, Any]) -> dict[str, Any]:
    """Return a model's settings with what its provider or its server needs besides."""
    provider = model["provider"]
    settings = dict(model)
    if provider == "local":
        settings.setdefault("model", EMBEDDED_MODEL)
    elif provider in _KEYS and "base_url" not in model:
        settings.setdefault("api_key_env", _KEYS[provider])
    if refuses_seed(model.get("base_url", "")):
        settings["seed"] = False
    return settings


def new_config(model: dict[str, Any]) -> str:
    """Return the text of a config whose one model has these settings."""
    written = textwrap.indent(to_yaml(with_defaults(model)), "    ").rstrip()
    config = filled_template("config.yaml", model=written, params=_PARAMS[model["provider"]])
    parse_config(config, "the options")  # refuses a key that was typed in place of its variable's name
    return config
