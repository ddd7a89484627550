"""promptfoo's providers that name a service and a model. No key is ever copied."""

import re
from typing import Any

from promptreg.authoring.promptfoo.source import FROM_ENV, LostError, Place, Source, mapping
from promptreg.data import plain
from promptreg.project.config import has_literal_secret, params_problem
from promptreg.project.portable import for_provider
from promptreg.redact import SECRET_NAME
from promptreg.schema import Model

_GEMINI = ("https://generativelanguage.googleapis.com/v1beta/openai", "GOOGLE_API_KEY")
SERVICES = {
    "openai": ("{{ env.OPENAI_BASE_URL or 'https://api.openai.com/v1' }}", "OPENAI_API_KEY"),
    "anthropic": ("{{ env.ANTHROPIC_BASE_URL or 'https://api.anthropic.com' }}", "ANTHROPIC_API_KEY"),
    "ollama": ("{{ env.OLLAMA_BASE_URL or 'http://127.0.0.1:11434' }}", None),
    "azure": ("https://{{ env.AZURE_API_HOST }}", "AZURE_API_KEY"),
    "google": _GEMINI,
    "cerebras": ("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
    "deepseek": ("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    "groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "litellm": ("{{ env.LITELLM_API_BASE or 'http://127.0.0.1:4000' }}", "LITELLM_API_KEY"),
    "mistral": ("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "perplexity": ("https://api.perplexity.ai", "PERPLEXITY_API_KEY"),
    "togetherai": ("https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "xai": ("https://api.x.ai/v1", "XAI_API_KEY"),
}
PARAMS = (
    "temperature", "max_tokens", "max_completion_tokens", "max_output_tokens", "top_p", "top_k", "min_p", "seed",
    "frequency_penalty", "presence_penalty", "stop", "stop_sequences", "response_format", "tools", "tool_choice",
    "reasoning_effort", "reasoning", "verbosity", "instructions", "thinking", "think", "format", "num_predict",
    "num_ctx", "repeat_penalty", "keep_alive", "service_tier", "user", "store", "passthrough", "extra_body",
)  # fmt: skip
_SETTINGS = (
    "apiBaseUrl", "apiHost", "apiKey", "apiKeyEnvar", "apiKeyRequired", "apiVersion", "headers", "model",
    "showThinking", "omitDefaults", "isReasoningModel", "generationConfig",
)  # fmt: skip
_GOOGLES = {"maxOutputTokens": "max_tokens", "topP": "top_p", "stopSequences": "stop"}
_NO_CHAT = (
    r"(assistant|image|video|realtime|agents?|codex|moderation|transcription|tts|speech|live|claude-(agent|code))\b"
)
_REASONS = r"(^|/|ft:)(o[134]|gpt-[5-9])"
_CLAUDE_WITHOUT_SAMPLING = r"claude-(mythos|opus-4[-.][7-9]|([a-z]+-)?[5-9]\b)"


def hosted_model(source: Source, identifier: str, config: dict[str, Any], place: Place) -> dict[str, Any]:
    family, _, name = identifier.partition(":")
    family = "azure" if family == "azureopenai" else family
    if family not in SERVICES or re.match(_NO_CHAT, name):
        raise LostError(
            "its protocol is not spoken here. Name an OpenAI-compatible address, or call it from a function."
        )
    api, name = re.findall(r"(?s)(?:(chat|messages|completion|responses|embeddings?)(?::|$))?(.*)", name)[0]
    name = name or str(config.get("model") or "")
    if not name:
        raise LostError("it names no model.")
    if api == "completion" or family == "google" or (family, api) == ("ollama", ""):
        source.change(
            place, f"{identifier} is asked through its chat API{' for OpenAI clients' * (family == 'google')}."
        )
    if family == "google":
        config = mapping(config.get("generationConfig"), place, '"generationConfig"') | config
        config = {_GOOGLES.get(key, key): value for key, value in config.items()}
    source.lose_keys(config, (*PARAMS, *_SETTINGS), place, "the provider's setting")
    model = {"provider": family if family in ("anthropic", "ollama") else "openai", "model": source.with_env(str(name))}
    if api == "responses" or (family == "openai" and not api and re.match(r"gpt-(5\.[6-9]|[6-9])", name)):
        model["api"] = "responses"
    params = params_of(source, config, model, place)
    if not (api.startswith("embedding") or config.get("omitDefaults") or family in ("ollama", "google")):
        params = with_defaults(params, model, reasons=bool(config.get("isReasoningModel")))
    given = {"params": params or None, "seed": False if "seed" in params else None}
    return (
        model
        | _connection(source, family, name, config, place)
        | {key: to for key, to in given.items() if to is not None}
    )


def params_of(source: Source, config: dict[str, Any], model: dict[str, Any], place: Place) -> dict[str, Any]:
    """Without those that promptfoo does not send to that model."""
    name = str(model.get("model"))
    provider = model["provider"]
    given = {key: config[key] for key in PARAMS if config.get(key) is not None}
    unsent: tuple[str, ...]
    if provider == "openai":
        unsent = ("temperature", "max_tokens") if re.search(_REASONS, name) else ("max_completion_tokens",)
    elif provider == "anthropic" and re.search(_CLAUDE_WITHOUT_SAMPLING, name):
        unsent = ("temperature", "top_p", "top_k")
    else:
        unsent = ("temperature",) if provider == "anthropic" and _fixes_temperature(given) else ()
    given = {key: value for key, value in given.items() if key not in unsent}
    for key in ("passthrough", "extra_body"):
        given |= mapping(given.pop(key, None), place, f'"{key}"')
    params: dict[str, Any] = {}
    for key, value in given.items():
        try:
            value = plain(source.loaded(value))
            if key == "tools" and isinstance(value, list):  # a file among them may hold several
                value = [tool for item in value for tool in (item if isinstance(item, list) else [item])]
            problem = params_problem({key: value}, Model(provider=provider, seed=False))
            if problem:
                raise LostError(problem)
            if "{{" in str(value):
                source.change(place.at(config, key), f'The parameter "{key}" is sent as written, and not filled in.')
            params |= for_provider({key: value}, provider)
        except (LostError, TypeError, AttributeError) as error:
            source.lose(place.at(config, key), f'the parameter "{key}": {error}')
    return params


def _fixes_temperature(params: dict[str, Any]) -> bool:
    thinking = params.get("thinking")
    return "top_p" in params or (isinstance(thinking, dict) and thinking.get("type") != "disabled")


def with_defaults(params: dict[str, Any], model: dict[str, Any], *, reasons: bool) -> dict[str, Any]:
    """What promptfoo adds unasked is written out, since promptreg sends only what is configured."""
    if model["provider"] == "anthropic":
        is_fixed = _fixes_temperature(params) or re.search(_CLAUDE_WITHOUT_SAMPLING, model["model"])
        return (
            ({} if is_fixed else {"temperature": 0}) | {"max_tokens": 2048 if "thinking" in params else 1024} | params
        )
    if reasons or re.search(_REASONS, model["model"]):
        return params
    return {"temperature": 0} | ({} if "max_output_tokens" in params else {"max_tokens": 1024}) | params


def _connection(source: Source, family: str, name: str, config: dict[str, Any], place: Place) -> dict[str, Any]:
    url, variable = SERVICES[family]
    host = config.get("apiHost") and "https://" + str(config["apiHost"]).removeprefix("https://")
    own = config.get("apiBaseUrl") or (host and (host if family == "azure" else f"{host}/v1"))
    url = address_of(source, url if family in ("ollama", "google") else own or url, place.at(config, "apiBaseUrl"))
    if family == "azure":
        url = f"{url}/openai/deployments/{name}?api-version={config.get('apiVersion', '2024-12-01-preview')}"
    variable = None if config.get("apiKeyRequired") is False else config.get("apiKeyEnvar") or variable
    named = re.fullmatch(FROM_ENV, str(config.get("apiKey")))
    if named:
        variable = named[1]
    elif "apiKey" in config and variable:
        source.change(place.at(config, "apiKey"), f"The key was not copied. Put it in the variable {variable}.")
    given = {"base_url": url, "api_key_env": variable, "headers": headers_of(source, config, place)}
    return {key: value for key, value in given.items() if value}


def address_of(source: Source, written: Any, place: Place) -> str:
    if "{{" in (url := source.with_env(str(written))):
        raise LostError("its address has variables of the case, and an address is fixed here.")
    if not has_literal_secret(url) and not has_literal_secret(re.sub(r"\$\{\w+:-([^}]*)\}", r"\1", url)):
        return url
    source.change(place, "The address holds a secret, and was not copied. Set BASE_URL.")
    return "${BASE_URL}"


def headers_of(source: Source, config: dict[str, Any], place: Place) -> dict[str, str]:
    headers = {}
    at = place.at(config, "headers")
    for key, written in mapping(config.get("headers"), at, '"headers"').items():
        if "{{" in (value := source.with_env(str(written))):
            raise LostError(f"its header {key} has variables of the case, and headers are fixed here.")
        if re.search(SECRET_NAME, key) and "${" not in value:
            value = "${" + re.sub(r"\W", "_", key).upper() + "}"
            source.change(at, f"The header {key} was not copied. Set {value}.")
        headers[key] = value
    return headers
