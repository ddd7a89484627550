"""Finding and reading promptreg.yaml, and refusing what is wrong in it, secrets above all."""

import os
import pkgutil
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from promptreg.core.data import plain
from promptreg.core.documents import line_of, parse_yaml
from promptreg.core.documents.convert import convert
from promptreg.core.errors import ProjectError, suggest
from promptreg.core.redact import SECRET_NAME, public_name, remember_secret, scrub
from promptreg.core.registry import MODEL_RULES, PROVIDERS
from promptreg.core.schema import CONFIG_NAME, Config, Model

# The key without which each of these providers has nothing to call.
_REQUIRED = {"http": "url", "python": "function"}
# Narrower than SECRET_NAME, since a request may well have a field called "key" or "token".
_CREDENTIAL = r"(?i)(?:api[-_]?key|(?:access|auth|api|hf)[-_]?token|secret|password|authorization)$"
_NUMERIC_PARAMS = ("temperature", "top_p", "top_k", "min_p", "max_tokens", "max_completion_tokens", "num_ctx")
_VARIABLE = re.compile(r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}")
# The names that people give to variables. A key is longer, and mixes cases and digits.
_VARIABLE_NAME = r"[A-Z_][A-Z0-9_]*|[a-z_]+\d{0,2}|[A-Za-z_]{1,24}"
_FLAG_AND_VALUE = r"(?<!\S)(-[\w-]+)[=\s]+([^-\s]\S*)"

KeyAndProblem = tuple[str, str]


def is_partial(name: str) -> bool:
    """Whether a file is only there to be included or linked."""
    return "/_" in f"/{name}"


def find_top(start: Path) -> Path | None:
    """The top of the repository that holds a folder, found without running git."""
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), None)


def find_root(start: Path) -> Path:
    """The project's folder: the nearest one with a config, from `start` up to the top of its repository."""
    start = start.resolve()
    top = find_top(start)
    for folder in (start, *start.parents):
        if (folder / CONFIG_NAME).is_file():
            return folder
        if folder == top:
            break
    raise ProjectError(f"there is no {CONFIG_NAME} in {start} or above it. Run `promptreg init` to start a project.")


def parse_config(text: str, path: str) -> tuple[Config, Any]:
    """The config, and the document that it was read from, for its lines."""
    document = parse_yaml(text, path) or {}
    config = convert(document, Config, path)
    if not config.models and not any(app.is_remote for app in config.apps.values()):
        state = "empty" if "models" in document else "missing"
        raise ProjectError(f'{path}:{line_of(document, "models")}: "models" is {state}. Add one named default.')
    for name, model in config.models.items():
        fault = _model_problem(name, model)
        if fault:
            key, problem = fault
            raise ProjectError(f'{path}:{line_of(document["models"][name], key)}: model "{name}": {problem}')
    for key, helper in (("judge", config.judge), ("author", config.author)):
        if helper is not None and helper not in config.models:
            remedy = suggest(helper, config.models)
            raise ProjectError(f'{path}:{line_of(document, key)}: unknown model "{helper}". {remedy}')
    for name in filter(None, (config.judge, config.author, config.embeddings)):
        if name in config.models and lacks_model(config.models[name]):
            raise missing_model(name, document)
    return config, document


def lacks_model(model: Model) -> bool:
    """Whether an entry names no model though its provider needs one. It serves only prompts that name their own."""
    return model.provider in ("openai", "anthropic", "ollama") and not model.model


def missing_model(name: str, document: Any) -> ProjectError:
    """The error for an entry that lacks a model, when it is used for something that names none."""
    entry = document["models"][name]
    where = f"{CONFIG_NAME}:{line_of(entry, 'provider')}"
    return ProjectError(f'{where}: model "{name}": the provider {entry["provider"]} needs "model". Add it.')


def _model_problem(name: str, model: Model) -> KeyAndProblem | None:
    """The key at fault in a model's entry, and what is wrong with it."""
    problem = _provider_problem(name, model)
    if problem:
        return "provider", problem
    if model.api != "chat" and model.provider != "openai":
        return "api", "only the provider openai has a choice of `api`. Remove it."
    secret = _secret_problem(model)
    if secret:
        return secret
    problem = params_problem(model.params, model)
    return ("params", problem) if problem else None


def _provider_problem(name: str, model: Model) -> str | None:
    """What keeps an entry from being called at all: its provider, its name, or a key that is missing."""
    try:
        PROVIDERS.require(model.provider)
    except ProjectError as error:
        return str(error)
    if not re.fullmatch(r"\w[\w.-]*", name):
        return "a name becomes part of file names. Use letters, digits, dots and dashes."
    key = _REQUIRED.get(model.provider)
    if key and not getattr(model, key):
        return f'the provider {model.provider} needs "{key}". Add it.'
    if model.provider == "local" and not (model.model or model.model_file):
        return 'the provider local needs "model": a GGUF file or a Hugging Face name.'
    if model.provider in MODEL_RULES:
        rule: Callable[[Model], str | None] = pkgutil.resolve_name(MODEL_RULES[model.provider])
        problem = rule(model)
        if problem and PROVIDERS.is_built_in(model.provider):  # a plugin that has the name is not held to the rule
            return problem
    return None


def _secret_problem(model: Model) -> KeyAndProblem | None:
    """The key under which a secret is written out, and what to do instead. The message never repeats the secret."""
    if model.api_key_env and not re.fullmatch(_VARIABLE_NAME, model.api_key_env):
        return "api_key_env", "api_key_env is the name of an environment variable, such as MY_KEY, never the key."
    return written_secret(model, ", or use api_key_env")


def written_secret(model: Model, other_remedy: str = "") -> KeyAndProblem | None:
    """The key of an address, header or body that has a secret written into it, and what to do instead."""
    for header, value in model.headers.items():
        if re.search(SECRET_NAME, header) and "${" not in value:
            return "headers", f"the header {header} holds a secret. Write it as ${{VARIABLE}}."
    for key, url in (("base_url", model.base_url), ("url", model.url)):
        if url and has_literal_secret(url):
            return key, f"{key} holds a secret. Write that part as ${{VARIABLE}}{other_remedy}."
    flags = dict(re.findall(_FLAG_AND_VALUE, model.server_flags or ""))
    for key, settings in (("body", model.body), ("config", model.config), ("server_flags", flags)):
        for secret, value in _credentials(settings):
            if "${" not in value and "{{" not in value:
                return key, f'"{secret}" holds a secret. Write it as ${{VARIABLE}}{other_remedy}.'
    return None


def is_credential(name: str) -> bool:
    """Whether a field's name says that it holds a secret."""
    return bool(re.search(_CREDENTIAL, name))


def _credentials(settings: Any) -> Iterator[tuple[str, str]]:
    """Each text, at any depth, whose name says that it is a secret."""
    if not isinstance(settings, dict):
        return
    for key, value in settings.items():
        if isinstance(value, str) and is_credential(key):
            yield key, value
        items = value if isinstance(value, list) else [value]
        for item in items:
            yield from _credentials(item)


def params_problem(params: dict[str, Any], model: Model) -> str | None:
    """What is wrong with a model's parameters, given that they are sent as written and stored in baselines."""
    given = {key: value for key, value in plain(params).items() if value is not None}
    secret = next((key for key, _ in _credentials(given)), None)
    if secret:
        return f'"{secret}" would be stored in baselines. Name its variable with api_key_env.'
    quoted = next((key for key in _NUMERIC_PARAMS if isinstance(given.get(key), str)), None)
    if quoted:
        return f'"{quoted}" would be sent as text. Write a number, with a decimal point and without quotes.'
    if "seed" in given and model.seed:
        return "each sample gets a seed of its own. Remove it from params, or set `seed: false` on the model."
    clashes = {"messages": "messages" in given, "stream": bool(given.get("stream")), "n": given.get("n", 1) != 1}
    for key, is_clash in clashes.items():
        if is_clash:
            return f'promptreg sets "{key}" itself. Remove it from params.'
    return None


def has_literal_secret(url: str) -> bool:
    """Whether a URL has a password, or a key in its query, that does not come from a variable."""
    written = _VARIABLE.sub("", url)
    query = parse_qsl(written.partition("?")[2])
    has_password = bool(re.search(r"://[^/@:]*:[^/@]+@", written))
    return has_password or any(re.search(SECRET_NAME, key) for key, _ in query)


def variables_in(text: str) -> list[str]:
    """The names of the variables that `expand` fills in."""
    return [match["name"] for match in _VARIABLE.finditer(text)]


def model_name(model: Model) -> str | None:
    """The name that a model is asked for by on this machine, as baselines and reports have it."""
    return model.model and scrub(public_name(expand(model.model)))


def expand(text: str, *, secret: bool = False) -> str:
    """Fill in ${VAR} and ${VAR:-default}. Values that may be secrets are kept out of all output from then on."""

    def value(match: re.Match[str]) -> str:
        name = match["name"]
        given = os.environ.get(name, "").strip()
        if not given and match["default"] is None:
            raise ProjectError(f"{CONFIG_NAME} uses ${{{name}}}, which is not set. Set it, or give a default.")
        if given and (secret or re.search(SECRET_NAME, name)):
            remember_secret(given)
        return given or match["default"]

    return _VARIABLE.sub(value, text)
