"""promptfoo's providers that name a service and a model. No key is ever copied."""

import re
from typing import Any, NamedTuple

from promptreg.core.redact import SECRET_NAME
from promptreg.project.config import has_literal_secret
from promptreg.project.provider_params import refuses_seed
from promptreg.promptfoo.importer.notes import LostError, Place
from promptreg.promptfoo.importer.original import Original
from promptreg.promptfoo.importer.params import PARAMS, default_params, params_of
from promptreg.promptfoo.importer.values import FROM_ENV, mapping, without_empty

# The address of each service, and the variable that holds its key, by the first part of a provider's id.
_SERVICES = {
    "openai": ("{{ env.OPENAI_BASE_URL or 'https://api.openai.com/v1' }}", "OPENAI_API_KEY"),
    "anthropic": ("{{ env.ANTHROPIC_BASE_URL or 'https://api.anthropic.com' }}", "ANTHROPIC_API_KEY"),
    "ollama": ("{{ env.OLLAMA_BASE_URL or 'http://127.0.0.1:11434' }}", None),
    "azure": ("https://{{ env.AZURE_API_HOST }}", "AZURE_API_KEY"),
    "google": ("https://generativelanguage.googleapis.com/v1beta/openai", "GOOGLE_API_KEY"),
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
_SETTINGS = (
    "apiBaseUrl", "apiHost", "apiKey", "apiKeyEnvar", "apiKeyRequired", "apiVersion", "headers", "model",
    "showThinking", "omitDefaults", "isReasoningModel", "generationConfig", "functions",
)  # fmt: skip
_FROM_GOOGLES_SPELLING = {"maxOutputTokens": "max_tokens", "topP": "top_p", "stopSequences": "stop"}
_OTHER_APIS = (
    r"(assistant|image|video|realtime|agents?|codex|moderation|transcription|tts|speech|live|claude-(agent|code))\b"
)
_API_AND_MODEL = r"(?s)(?:(chat|messages|completion|responses|embeddings?)(?::|$))?(.*)"
_RESPONSES_BY_DEFAULT = r"gpt-(5\.[6-9]|[6-9])"  # promptfoo asks these through the Responses API unless told otherwise
_DEFAULT_AZURE_VERSION = "2024-12-01-preview"


class _ProviderId(NamedTuple):
    """The parts of an id such as `openai:chat:gpt-4o`. `api` is empty if the id names none."""

    service: str
    api: str
    model: str


def hosted_model(
    original: Original, identifier: str, config: dict[str, Any], place: Place, lost: list[str]
) -> dict[str, Any]:
    """Return the new config's model for a provider, and add to `lost` what its cases will lack. Raises LostError."""
    provider_id = _parsed_id(identifier, config)
    service, api, name = provider_id
    if service == "google":
        original.notes.change(place, f"{identifier} is asked through its chat API for OpenAI clients.")
        config = mapping(config.get("generationConfig"), place, '"generationConfig"') | config
        config = {_FROM_GOOGLES_SPELLING.get(key, key): value for key, value in config.items()}
    elif api == "completion" or (service == "ollama" and not api):
        original.notes.change(place, f"{identifier} is asked through its chat API.")
    original.notes.lose_keys(config, (*PARAMS, *_SETTINGS), place, "the provider's setting")
    provider = service if service in ("anthropic", "ollama") else "openai"
    model: dict[str, Any] = {"provider": provider, "model": original.with_env(name)}
    if api == "responses" or (service == "openai" and not api and re.match(_RESPONSES_BY_DEFAULT, name)):
        model["api"] = "responses"
    connection = {
        "base_url": _base_url(original, provider_id, config, place),
        "api_key_env": _key_variable(original, service, config, place),
        "headers": headers_of(original, config, place),
    }
    model |= without_empty(connection)
    params = params_of(original, config, model, place, lost)
    omits_defaults = api.startswith("embedding") or config.get("omitDefaults") or service in ("ollama", "google")
    if not omits_defaults:
        params = default_params(params, model, is_reasoning=bool(config.get("isReasoningModel"))) | params
    if params:
        model["params"] = params
    if "seed" in params or refuses_seed(model["base_url"]):
        model["seed"] = False  # otherwise each sample would get a seed of its own
    return model


def _parsed_id(identifier: str, config: dict[str, Any]) -> _ProviderId:
    service, _, rest = identifier.partition(":")
    if service == "azureopenai":
        service = "azure"
    if service not in _SERVICES or re.match(_OTHER_APIS, rest):
        raise LostError(
            "its protocol is not spoken here. Name an OpenAI-compatible address, or call it from a function."
        )
    api, name = re.findall(_API_AND_MODEL, rest)[0]
    name = name or str(config.get("model") or "")
    if not name:
        raise LostError("it names no model.")
    return _ProviderId(service, api, name)


def _base_url(original: Original, provider_id: _ProviderId, config: dict[str, Any], place: Place) -> str:
    service, api, name = provider_id
    url, _ = _SERVICES[service]
    if service not in ("ollama", "google"):
        url = _own_url(service, config) or url
    url = address_of(original, url, place.at(config, "apiBaseUrl"))
    if service == "azure" and api == "responses":
        return f"{url}/openai/v1?api-version={config.get('apiVersion', 'preview')}"
    if service == "azure":
        version = config.get("apiVersion", _DEFAULT_AZURE_VERSION)
        return f"{url}/openai/deployments/{name}?api-version={version}"
    return url


def _own_url(service: str, config: dict[str, Any]) -> str | None:
    """Return the address that a provider's config gives in place of its service's, if it gives one."""
    if config.get("apiBaseUrl"):
        return str(config["apiBaseUrl"])
    if not config.get("apiHost"):
        return None
    host = "https://" + str(config["apiHost"]).removeprefix("https://")
    return host if service == "azure" else f"{host}/v1"


def _key_variable(original: Original, service: str, config: dict[str, Any], place: Place) -> Any:
    """Return the environment variable that holds the provider's key, or None if it needs no key."""
    from_env = re.fullmatch(FROM_ENV, str(config.get("apiKey")))
    if from_env:
        return from_env[1]
    if config.get("apiKeyRequired") is False:
        return None
    _, usual_variable = _SERVICES[service]
    variable = config.get("apiKeyEnvar") or usual_variable
    if variable and "apiKey" in config:
        note = f"The key was not copied. Put it in the variable {variable}."
        original.notes.change(place.at(config, "apiKey"), note)
    return variable


def address_of(original: Original, written: Any, place: Place) -> str:
    """Return an address for the new config, or a variable in its place if it holds a secret."""
    url = original.with_env(str(written))
    if "{{" in url:
        raise LostError("its address has variables of the case, and an address is fixed here.")
    with_defaults_filled_in = re.sub(r"\$\{\w+:-([^}]*)\}", r"\1", url)
    if has_literal_secret(url) or has_literal_secret(with_defaults_filled_in):
        original.notes.change(place, "The address holds a secret, and was not copied. Set BASE_URL.")
        return "${BASE_URL}"
    return url


def headers_of(original: Original, config: dict[str, Any], place: Place) -> dict[str, str]:
    """Return a provider's headers, with a variable in the place of each secret."""
    headers = {}
    place = place.at(config, "headers")
    for name, written in mapping(config.get("headers"), place, '"headers"').items():
        value = original.with_env(str(written))
        if "{{" in value:
            raise LostError(f"its header {name} has variables of the case, and headers are fixed here.")
        if re.search(SECRET_NAME, name) and "${" not in value:
            value = "${" + re.sub(r"\W", "_", name).upper() + "}"
            original.notes.change(place, f"The header {name} was not copied. Set {value}.")
        headers[name] = value
    return headers
