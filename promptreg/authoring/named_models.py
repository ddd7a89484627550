"""The servers on which `init` runs prompts whose files name a model, so that this model is the one sent."""

import contextlib
from collections.abc import Iterable
from typing import Any

from promptreg.authoring.config_text import Entries, with_entries
from promptreg.authoring.starter import EMBEDDED_MODEL, new_config, with_defaults
from promptreg.core.errors import ProjectError
from promptreg.project.project import Project

Server = dict[str, Any]  # an entry of `models` that names no model


def chooses_a_model(given: Server) -> bool:
    """True if the options of `init` choose a model, which then replaces any that a prompt's file names."""
    return "model" in given or given.get("provider") == "local"


def named_models(project: Project, names: Iterable[str]) -> dict[str, str]:
    """Return the model that each prompt's file names, where the config would send another in its place."""
    models = {}
    for name in names:
        with contextlib.suppress(ProjectError):
            prompt = project.prompt(name)
            if prompt.named_model and prompt.named_model != project.config.model(prompt.model).model:
                models[name] = prompt.named_model
    return models


def runs_on_the_embedded_model(project: Project) -> bool:
    """True if the default model is the one that `init` picks when the user picks none."""
    config = project.config
    return config.has_model("default") and config.models["default"].model == EMBEDDED_MODEL


def server_for(model: str, given: Server) -> Server:
    """Return the server of a model: the one that the user gave, or else its likely maker's."""
    provider = "anthropic" if model.startswith("claude") else "openai"
    return with_defaults({"provider": provider} | given)


def with_servers(
    project: Project, config: str, first_config: str | None, entries: Entries, servers: dict[str, Server]
) -> tuple[str, Entries]:
    """Return the config and the entries with which each prompt under `servers` runs on its own.

    `first_config` is how a new config begins. Its default model gives way to a server that all the prompts share.
    """
    by_provider = {server["provider"]: server for server in servers.values()}
    needs_no_default = servers.keys() == project.prompt_files.keys() and not project.config.judge
    if first_config and needs_no_default and len(by_provider) == 1:
        [server] = by_provider.values()
        return config.replace(first_config, new_config(server)), entries
    new_models = {name: server for name, server in by_provider.items() if name not in project.config.models}
    entries = dict(entries)
    for name, server in servers.items():
        entry = entries.get(name, {"file": project.prompt_files[name].path})
        entries[name] = entry | {"model": server["provider"]}
    return with_entries(config, new_models, "models"), entries


def line_on_its_model(project: Project, name: str, named: str) -> str:
    """Return the line that says whether a prompt runs on the model that its file names."""
    entry, _, sent = project.prompt(name).model.partition(":")
    if not sent:
        remedy = "To test that one, leave `model` out of an entry under `models`."
        return f'{name} names the model {named}, but runs on "{entry}" of the config. {remedy}'
    server = project.config.models[entry]
    if server.base_url:
        return f"{name} runs on {named}, which its file names."
    remedy = f'If another server has it, give "{entry}" under `models` a `base_url`.'
    return f"{name} runs on {named}, which its file names, at the provider {server.provider}. {remedy}"
