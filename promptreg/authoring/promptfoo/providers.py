"""promptfoo's providers as models. No key is ever copied."""

import re
from typing import Any

from promptreg.authoring.promptfoo.source import DATA_SUFFIXES, FILE, Place, Source, mapping
from promptreg.data import plain
from promptreg.project.config import has_literal_secret
from promptreg.redact import SECRET_NAME

_HOSTED = {
    "openai": (None, "OPENAI_API_KEY"),
    "deepseek": ("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "mistral": ("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "anthropic": (None, "ANTHROPIC_API_KEY"),
    "ollama": (None, None),
    "azure": (None, "AZURE_API_KEY"),
}
_PARAMS = (
    "temperature", "max_tokens", "max_completion_tokens", "top_p", "top_k", "min_p", "frequency_penalty",
    "presence_penalty", "stop", "stop_sequences", "response_format", "tools", "tool_choice", "reasoning_effort",
    "thinking", "think", "format", "num_predict", "num_ctx", "repeat_penalty",
)  # fmt: skip
_CONNECTION = ("apiBaseUrl", "apiHost", "apiKey", "apiKeyEnvar", "apiVersion", "headers", "passthrough")
_FROM_ENV = r"\{\{\s*env\.(\w+)\s*\}\}"


def _with_variables(text: Any) -> str:
    return re.sub(_FROM_ENV, r"${\1}", str(text))


def convert_provider(source: Source, entry: Any, place: Place) -> tuple[str, dict[str, Any]] | None:
    """A name for the model, and its settings."""
    entry = {"id": entry} if isinstance(entry, str) else mapping(entry, place, "a provider")
    if "id" not in entry and len(entry) == 1:
        ((key, options),) = entry.items()
        entry = {**mapping(options, place, "a provider"), "id": key}
    identifier, config = str(entry.get("id")), mapping(entry.get("config"), place, '"config"')
    known = re.fullmatch(r"(\w+?)(?:openai)?:(?:(chat|messages|completion|responses|embeddings?):)?(.+)", identifier)
    if (
        not known
        or known[1] not in _HOSTED
        or (known[1] == "openai" and re.match("assistant|image|realtime", known[3]))
    ):
        kind = re.split(r"[:/]", identifier)[0]
        source.omit(
            place, f'the provider "{kind}" is not carried over. Set it up as an `openai`, `http` or `python` model.'
        )
        return None
    if known[2] in ("completion", "responses"):
        source.omit(place, f"the {known[2]} API is replaced by the chat API.")
    source.omit_keys(entry, ("id", "label", "config"), place, "the provider's")
    source.omit_keys(config, (*_PARAMS, *_CONNECTION), place, "the provider's setting")
    family = known[1]
    model: dict[str, Any] = {"provider": family if family in ("anthropic", "ollama") else "openai", "model": known[3]}
    model |= _connection(source, family, known[3], config, place)
    if params := _params(source, family, known[3], config, place):
        model["params"] = params
    return re.sub(r"[^\w.-]+", "-", str(entry.get("label") or known[3])).strip("-.") or family, model


def _connection(source: Source, family: str, name: str, config: dict[str, Any], place: Place) -> dict[str, Any]:
    url, variable = _HOSTED[family]
    host = config.get("apiHost") and "https://" + str(config["apiHost"]).removeprefix("https://")
    url = config.get("apiBaseUrl") or (host and (host if family == "azure" else f"{host}/v1")) or url
    if family == "azure":
        version = config.get("apiVersion", "2024-12-01-preview")
        url = f"{url or 'https://${AZURE_API_HOST}'}/openai/deployments/{name}?api-version={version}"
    elif family == "ollama":
        url = url or "${OLLAMA_BASE_URL:-http://127.0.0.1:11434}"
    if url and has_literal_secret(url := _with_variables(url)):
        source.omit(place.at(config, "apiBaseUrl"), "the address holds a secret, and was not copied. Set BASE_URL.")
        url = "${BASE_URL}"
    variable = config.get("apiKeyEnvar") or variable
    if named := re.fullmatch(_FROM_ENV, str(config.get("apiKey"))):
        variable = named[1]
    elif "apiKey" in config:
        source.omit(place.at(config, "apiKey"), f"the key was not copied. Put it in the variable {variable}.")
    headers = {key: _with_variables(to) for key, to in mapping(config.get("headers"), place, '"headers"').items()}
    for key in [key for key, to in headers.items() if re.search(SECRET_NAME, key) and "${" not in to]:
        headers[key] = "${" + re.sub(r"\W", "_", key).upper() + "}"
        source.omit(place.at(config, "headers"), f"the header {key} was not copied. Set {headers[key]}.")
    return {key: to for key, to in {"base_url": url, "api_key_env": variable, "headers": headers}.items() if to}


def _params(source: Source, family: str, name: str, config: dict[str, Any], place: Place) -> dict[str, Any]:
    """What promptfoo adds unasked is written out, since promptreg sends only what is configured."""
    reasons = re.match(r"o\d|gpt-5", name)
    params: dict[str, Any] = {} if family == "ollama" or reasons else {"temperature": 0, "max_tokens": 1024}
    if family == "anthropic":
        del params["temperature"]
    given = {key: config[key] for key in _PARAMS if key in config} | mapping(
        config.get("passthrough"), place, '"passthrough"'
    )
    for key, value in given.items():
        is_file = isinstance(value, str) and value.startswith(FILE)
        if (
            re.search(SECRET_NAME, key)
            or key in ("seed", "stream", "n")
            or (is_file and not value.endswith(DATA_SUFFIXES))
        ):
            source.omit(place.at(config, key), f'the parameter "{key}" is not carried over.')
        else:
            params[key] = plain(source.data(value, place) if is_file else value)
    return params
