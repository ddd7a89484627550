"""Reading promptreg.yaml."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from promptreg.data import plain
from promptreg.errors import ProjectError, suggest
from promptreg.project.convert import convert
from promptreg.project.documents import line_of, parse_yaml
from promptreg.redact import SECRET_NAME, remember_secret
from promptreg.registry import PROVIDERS
from promptreg.schema import Config, Model

CONFIG_NAME = "promptreg.yaml"
_REQUIRED = {"http": "url", "python": "function"}
_CREDENTIAL = r"(?i)(?:api[-_]?key|(?:access|auth|api|hf)[-_]?token|secret|password|authorization)$"
_NUMERIC_PARAMS = ("temperature", "top_p", "top_k", "min_p", "max_tokens", "max_completion_tokens", "num_ctx")
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


def is_partial(name: str) -> bool:
    """Whether a file is only there to be included or linked."""
    return "/_" in f"/{name}"


def find_top(start: Path) -> Path | None:
    """The top of the repository that holds a folder, found without running git."""
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), None)


def find_root(start: Path) -> Path:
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
    if not config.models:
        raise ProjectError(f'{path}:{line_of(document, "models")}: "models" is empty. Add one named default.')
    for name, model in config.models.items():
        problem = _model_problem(name, model)
        if problem:
            raise ProjectError(f'{path}:{line_of(document["models"][name], problem[0])}: model "{name}": {problem[1]}')
    if config.judge is not None and config.judge not in config.models:
        remedy = suggest(config.judge, config.models)
        raise ProjectError(f'{path}:{line_of(document, "judge")}: unknown model "{config.judge}". {remedy}')
    for name in filter(None, (config.judge, config.embeddings)):
        if name in config.models and lacks_model(config.models[name]):
            raise missing_model(name, document)
    return config, document


def lacks_model(model: Model) -> bool:
    """Such an entry serves only prompts whose files name their model."""
    return model.provider in ("openai", "anthropic", "ollama") and not model.model


def missing_model(name: str, document: Any) -> ProjectError:
    where = line_of(document["models"][name], "provider")
    provider = document["models"][name]["provider"]
    return ProjectError(f'{CONFIG_NAME}:{where}: model "{name}": the provider {provider} needs "model". Add it.')


def _model_problem(name: str, model: Model) -> tuple[str, str] | None:
    """The key at fault and what is wrong with it. A message never repeats a value that may be a key."""
    try:
        PROVIDERS.target(model.provider)
    except ProjectError as error:
        return "provider", str(error)
    if not re.fullmatch(r"\w[\w.-]*", name):
        return "provider", "a name becomes part of file names. Use letters, digits, dots and dashes."
    key = _REQUIRED.get(model.provider)
    if key and not getattr(model, key):
        return "provider", f'the provider {model.provider} needs "{key}". Add it.'
    if model.provider == "local" and not (model.model or model.model_file):
        return "provider", 'the provider local needs "model": a GGUF file or a Hugging Face name.'
    if model.provider == "promptfoo" and not (
        model.function or model.url or model.model == "echo" or command_of(model.model or "")
    ):
        return "provider", 'the provider promptfoo needs a "function", a "url", or as its "model" echo or exec:COMMAND.'
    if model.api != "chat" and model.provider != "openai":
        return "api", "only the provider openai has a choice of `api`. Remove it."
    variable = model.api_key_env
    if variable and not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[a-z_]+\d{0,2}|[A-Za-z_]{1,24}", variable):
        return "api_key_env", "api_key_env is the name of an environment variable, such as MY_KEY, never the key."
    for header, value in model.headers.items():
        if re.search(SECRET_NAME, header) and "${" not in value:
            return "headers", f"the header {header} holds a secret. Write it as ${{VARIABLE}}."
    for key, url in (("base_url", model.base_url), ("url", model.url)):
        if url and has_literal_secret(url):
            return key, f"{key} holds a secret. Write that part as ${{VARIABLE}}, or use api_key_env."
    flags = dict(re.findall(r"(?<!\S)(-[\w-]+)[=\s]+([^-\s]\S*)", model.server_flags or ""))
    for key, settings in (("body", model.body), ("config", model.config), ("server_flags", flags)):
        for secret, value in _credentials(settings):
            if not re.search(r"\$\{|\{\{", value):
                return key, f'"{secret}" holds a secret. Write it as ${{VARIABLE}}, or use api_key_env.'
    problem = params_problem(model.params, model)
    return ("params", problem) if problem else None


def command_of(model: str) -> list[str]:
    """The words of promptfoo's `exec:COMMAND`, in which quotes group and a backslash is no escape."""
    words = re.findall(r"""'([^']*)'|"([^"]*)"|([^\s"']+)""", model[5:]) if model.startswith("exec:") else []
    return list(map("".join, words))


def is_credential(name: str) -> bool:
    return bool(re.search(_CREDENTIAL, name))


def _credentials(settings: Any) -> Iterator[tuple[str, str]]:
    """Each text, at any depth, whose name says that it is a secret."""
    for key, value in settings.items() if isinstance(settings, dict) else ():
        if isinstance(value, str) and is_credential(key):
            yield key, value
        for inner in value if isinstance(value, list) else [value]:
            yield from _credentials(inner)


def params_problem(params: dict[str, Any], model: Model) -> str | None:
    """Parameters are sent as written and stored in baselines, which rules some out."""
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
    return next((f'promptreg sets "{key}" itself. Remove it from params.' for key in clashes if clashes[key]), None)


def has_literal_secret(url: str) -> bool:
    bare = _VARIABLE.sub("", url)
    in_query = any(re.search(SECRET_NAME, key) for key, _ in parse_qsl(bare.partition("?")[2]))
    return in_query or bool(re.search(r"://[^/@:]*:[^/@]+@", bare))


def expand(text: str, *, secret: bool = False) -> str:
    """Fill in ${VAR} and ${VAR:-default}. Values that may be secrets are kept out of all output from then on."""

    def value(match: re.Match[str]) -> str:
        given = os.environ.get(match[1], "").strip()
        if not given and match[2] is None:
            raise ProjectError(f"{CONFIG_NAME} uses ${{{match[1]}}}, which is not set. Set it, or give a default.")
        if given and (secret or re.search(SECRET_NAME, match[1])):
            remember_secret(given)
        return given or match[2]

    return _VARIABLE.sub(value, text)
