"""Finding out what a self-hosted server is running, without being told."""

import contextlib
import itertools
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from promptreg.data import fingerprint, sorted_keys
from promptreg.errors import FatalError, suggest
from promptreg.formats.identity import Identity
from promptreg.providers.web import DeniedError, Web
from promptreg.providers.weights import with_weights
from promptreg.redact import file_name, public_flags, public_name

if TYPE_CHECKING:
    from promptreg.providers.process import Listener

SAMPLING_DEFAULTS = (
    "temperature", "top_k", "top_p", "min_p", "typical_p", "top_n_sigma", "repeat_penalty", "presence_penalty",
    "frequency_penalty", "dry_multiplier", "xtc_probability", "dynatemp_range", "mirostat",
)  # fmt: skip
_OLLAMA_SETTINGS = ("OLLAMA_CONTEXT_LENGTH", "OLLAMA_FLASH_ATTENTION", "OLLAMA_KV_CACHE_TYPE", "OLLAMA_NUM_PARALLEL")
_CLOCK_SLACK = 2.0  # a process's start time is known to about a second


def recognise(web: Web, model: str, known: Identity) -> Identity:
    """For a server that speaks OpenAI's protocol. A hosted service has none of these addresses, and adds nothing."""
    cards = _model_cards(web)
    entry = cards.get(model, {})
    with contextlib.suppress(DeniedError):  # a gateway may deny whatever it does not know
        if entry.get("owned_by") == "vllm":
            base = cards.get(str(entry.get("parent")), entry)  # a LoRA adapter's card has only its own folder
            settings = {"root": public_name(str(entry.get("root"))), "context": base.get("max_model_len")}
            settings |= {} if base is entry else {"base": public_name(str(base.get("root")))}
            known = known.learn("the server's /v1/models", settings=settings)
            return known.learn("the server's /version", build=_build("vLLM", web.probe("../version").get("version")))
        if "model_path" in (props := llama_props(web, model)):
            return _llama_cpp(web, props, _routed_command(web, model) if "status" in entry else [], known)
        if entry.get("owned_by") == "library" or web.probe("../api/version"):
            return ollama(web, model, known) or known
    return known


def _model_cards(web: Web) -> dict[str, dict[str, Any]]:
    listed = web.probe("models").get("data")
    cards = [card for card in listed if isinstance(card, dict)] if isinstance(listed, list) else []
    return {str(name): card for card in cards for name in (*(card.get("aliases") or ()), card.get("id"))}


def llama_props(web: Web, model: str) -> dict[str, Any]:
    """In router mode the server has no model itself. Asked about one, it starts a server for that and passes it on."""
    props = web.probe("../props")
    if props.get("role") != "router" and props.get("model_path") != "none":
        return props
    routed = web.probe("../props", query={"model": model})
    if not routed:
        names = _model_cards(web)
        remedy = "Load it, or see the server's log." if model in names else suggest(model, names)
        raise FatalError(f'llama.cpp\'s router does not serve "{model}". {remedy}')
    return routed


def _routed_command(web: Web, model: str) -> list[str]:
    """The command line of the router's server for this model. It names a port only once the model is loaded."""
    status = _model_cards(web).get(model, {}).get("status")
    return list(map(str, status.get("args") or ())) if isinstance(status, dict) else []


def _build(server: str, version: Any) -> str | None:
    return f"{server} {version}" if version else None


def _listener(web: Web, port: int | None = None) -> "Listener | None":
    if not web.is_local:
        return None
    from promptreg.providers.process import find_listener

    return find_listener(port or web.url.port or 80)


def _llama_cpp(web: Web, props: dict[str, Any], routed: list[str], known: Identity) -> Identity:
    generation = props.get("default_generation_settings") or {}
    params = generation.get("params") or generation
    template = props.get("chat_template")
    settings = {
        "context": generation.get("n_ctx"),
        "slots": props.get("total_slots"),
        "chat_template": template and fingerprint(template),
    }
    known = known.learn(
        "the server's /props",
        build=_build("llama.cpp", props.get("build_info")),
        settings={key: value for key, value in settings.items() if value},
        # The server keeps them as 32-bit floats, and reports 0.8 as 0.800000011920929.
        defaults={key: round(params[key], 5) for key in SAMPLING_DEFAULTS if isinstance(params.get(key), int | float)},
    )
    path = Path(str(props["model_path"]))
    port = dict(itertools.pairwise(routed)).get("--port", "")
    listener = _listener(web, int(port) if port.isdigit() else None)
    if listener:
        known = _from_llama_process(listener, path, known)
    elif web.is_local and path.is_absolute() and path.is_file():
        known = with_weights(known, path, "the file that the server's /props names")
    known = known.learn("the server's /v1/models", flags=public_flags(_llama_flags(routed)))
    return known.learn("the server's /props", file=file_name(str(path)))


def _llama_flags(command: list[str]) -> list[str]:
    words = command[1:]
    where = ("--host", "--port")  # they say where the server is, not how it answers
    return [word for word, before in zip(words, ["", *words], strict=False) if not {word, before} & {*where}]


def _from_llama_process(listener: "Listener", path: Path, known: Identity) -> Identity:
    flags = _llama_flags(listener.command) + [
        f"{name}={value}"
        for name, value in sorted(listener.environment.items())
        if name.startswith("LLAMA_ARG_") and name not in ("LLAMA_ARG_HOST", "LLAMA_ARG_PORT")
    ]
    known = known.learn("the server's process", flags=public_flags(flags))
    file = listener.folder / path
    mapped = str(file.resolve()) in listener.mapped
    replaced = not mapped and any(name.endswith(f"{file.resolve().name} (deleted)") for name in listener.mapped)
    if file.is_file() and (replaced or file.stat().st_mtime > listener.started + _CLOCK_SLACK):
        raise FatalError(f"{file.name} changed on disk after the server started, so its hash is unknown. Restart it.")
    source = "the file that the server's process has " + ("mapped" if mapped else "named")
    return with_weights(known, file, source) if file.is_file() else known


def ollama(web: Web, model: str, known: Identity) -> Identity | None:
    shown = web.probe("../api/show", {"model": model})
    if not shown:
        return None
    # The digest in /api/tags is the manifest's. The weights' own is in the name of the blob.
    blob = re.search(r"(?m)^FROM .*sha256[-:]([0-9a-f]{64})", str(shown.get("modelfile")))
    numbers = re.findall(r"(?m)^(\w+) +(-?\d+(?:\.\d+)?)$", str(shown.get("parameters")))
    parameters = sorted_keys({key: round(float(value), 5) if "." in value else int(value) for key, value in numbers})
    settings = {key: value for key, value in parameters.items() if key not in SAMPLING_DEFAULTS}
    settings |= {key: fingerprint(shown[key]) for key in ("template", "system", "messages") if shown.get(key)}
    adapters = re.findall(r"(?m)^ADAPTER .*sha256[-:]([0-9a-f]{16})", str(shown.get("modelfile")))
    settings |= {"adapters": " ".join(adapters)} if adapters else {}
    known = known.learn(
        "the server's /api/show",
        sha256=blob and blob[1],
        settings=settings,
        defaults={key: value for key, value in parameters.items() if key in SAMPLING_DEFAULTS},
    )
    known = known.learn("the server's /api/version", build=_build("Ollama", web.probe("../api/version").get("version")))
    environment = listener.environment if (listener := _listener(web)) else {}
    flags = [f"{name}={environment[name]}" for name in _OLLAMA_SETTINGS if name in environment]
    return known.learn("the server's process", flags=public_flags(flags))
