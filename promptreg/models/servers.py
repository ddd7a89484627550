"""Finding out what a self-hosted server is running, without being told: llama.cpp, vLLM or Ollama."""

import contextlib
import re
from typing import Any

from promptreg.core.data import fingerprint, sorted_keys
from promptreg.core.formats.identity import Identity
from promptreg.core.redact import public_flags, public_name
from promptreg.models import llama_cpp
from promptreg.models.failures import DeniedError
from promptreg.models.server_facts import SAMPLING_DEFAULTS, build_name, local_listener, model_cards
from promptreg.models.web import Web

_OLLAMA_VARIABLES = ("OLLAMA_CONTEXT_LENGTH", "OLLAMA_FLASH_ATTENTION", "OLLAMA_KV_CACHE_TYPE", "OLLAMA_NUM_PARALLEL")


def recognise(web: Web, model: str, known: Identity) -> Identity:
    """Add what a server that speaks OpenAI's protocol shows of itself. A hosted service shows nothing."""
    cards = model_cards(web)
    card = cards.get(model, {})
    with contextlib.suppress(DeniedError):  # a gateway may deny whatever it does not know
        if card.get("owned_by") == "vllm":
            known = known.learn("the server's /v1/models", settings=_vllm_settings(card, cards))
            version = web.probe("GET", "../version").get("version")
            return known.learn("the server's /version", build=build_name("vLLM", version))
        props = llama_cpp.props_of(web, model)
        if "model_path" in props:
            is_routed = "status" in card
            command = llama_cpp.routed_command(web, model) if is_routed else []
            return llama_cpp.identify(web, props, command, known)
        if card.get("owned_by") == "library" or web.probe("GET", "../api/version"):
            shown = web.probe("POST", "../api/show", {"model": model})
            if shown:
                return identify_ollama(web, shown, known)
    return known


def _vllm_settings(card: dict[str, Any], cards: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Return the model's folder and context. A LoRA adapter's card has only its own folder, so its parent is added."""
    base = cards.get(str(card.get("parent")), card)
    settings = {"root": public_name(str(card.get("root"))), "context": base.get("max_model_len")}
    if base is not card:
        settings["base"] = public_name(str(base.get("root")))
    return settings


def identify_ollama(web: Web, shown: dict[str, Any], known: Identity) -> Identity:
    """Add what Ollama shows of a model, and of itself. `shown` is its reply to /api/show."""
    known = _from_ollamas_model(shown, known)
    version = web.probe("GET", "../api/version").get("version")
    known = known.learn("the server's /api/version", build=build_name("Ollama", version))
    listener = local_listener(web)
    environment = listener.environment if listener else {}
    flags = [f"{name}={environment[name]}" for name in _OLLAMA_VARIABLES if name in environment]
    return known.learn("the server's process", flags=public_flags(flags))


def _from_ollamas_model(shown: dict[str, Any], known: Identity) -> Identity:
    parameters = _numeric_parameters(str(shown.get("parameters")))
    defaults = {key: value for key, value in parameters.items() if key in SAMPLING_DEFAULTS}
    settings = {key: value for key, value in parameters.items() if key not in SAMPLING_DEFAULTS}
    for key in ("template", "system", "messages"):
        if shown.get(key):
            settings[key] = fingerprint(shown[key])
    modelfile = str(shown.get("modelfile"))
    adapters = re.findall(r"(?m)^ADAPTER .*sha256[-:]([0-9a-f]{16})", modelfile)
    if adapters:
        settings["adapters"] = " ".join(adapters)
    # The digest in /api/tags is the manifest's. The weights' own is in the name of their blob.
    blob = re.search(r"(?m)^FROM .*sha256[-:]([0-9a-f]{64})", modelfile)
    return known.learn("the server's /api/show", sha256=blob and blob[1], settings=settings, defaults=defaults)


def _numeric_parameters(lines: str) -> dict[str, Any]:
    """Return the numbers among Ollama's lines of `name value`, sorted by name."""
    numbers: dict[str, Any] = {}
    for name, value in re.findall(r"(?m)^(\w+) +(-?\d+(?:\.\d+)?)$", lines):
        numbers[name] = round(float(value), 5) if "." in value else int(value)
    return dict(sorted_keys(numbers))
