"""Finding out what llama.cpp's server is running, from its API and from its process."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Any

from promptreg.core.data import fingerprint
from promptreg.core.errors import FatalError, suggest
from promptreg.core.formats.identity import Identity
from promptreg.core.redact import file_name, public_flags
from promptreg.models.server_facts import SAMPLING_DEFAULTS, build_name, local_listener, model_cards
from promptreg.models.web import Web
from promptreg.models.weights import with_weights

if TYPE_CHECKING:
    from promptreg.models.process import Listener

# These say where the server is, and not how it answers.
_ADDRESS_FLAGS = ("--host", "--port")
_ADDRESS_VARIABLES = ("LLAMA_ARG_HOST", "LLAMA_ARG_PORT")
_CLOCK_SLACK = 2.0  # a process's start time is known to about a second


def props_of(web: Web, model: str) -> dict[str, Any]:
    """Return the server's /props for this model. Another kind of server gives an empty mapping.

    In router mode the server has no model itself. Asked about one, it starts a server for it and hands the question on.
    """
    props = web.probe("GET", "../props")
    is_router = props.get("role") == "router" or props.get("model_path") == "none"
    if not is_router:
        return props
    props = web.probe("GET", "../props", {"model": model})
    if not props:
        names = model_cards(web)
        advice = "Load it, or see the server's log." if model in names else suggest(model, names)
        raise FatalError(f'llama.cpp\'s router does not serve "{model}". {advice}')
    return props


def routed_command(web: Web, model: str) -> list[str]:
    """Return the command line of the router's server for this model. It names a port only once the model is loaded."""
    status = model_cards(web).get(model, {}).get("status")
    if not isinstance(status, dict):
        return []
    return [str(word) for word in status.get("args") or ()]


def identify(web: Web, props: dict[str, Any], command: list[str], known: Identity) -> Identity:
    """Add what the server shows to what is known. `command` is empty unless a router started the server."""
    known = _from_props(props, known)
    weights = Path(str(props["model_path"]))
    listener = local_listener(web, _port_in(command))
    if listener:
        known = _from_process(listener, weights, known)
    elif web.is_local and weights.is_absolute() and weights.is_file():
        known = with_weights(known, weights, "the file that the server's /props names")
    known = known.learn("the server's /v1/models", flags=public_flags(_flags_in(command)))
    return known.learn("the server's /props", file=file_name(str(weights)))


def drops_tools(web: Web, model: str, messages: list[dict[str, Any]], tools: Any) -> bool:
    """True if the server's chat template ignores tools, which llama.cpp lets pass without a word."""
    props = props_of(web, model)
    if "chat_template" not in props:
        return False
    request = {"model": model, "messages": messages}
    without_tools = web.probe("POST", "../apply-template", request).get("prompt")
    with_tools = web.probe("POST", "../apply-template", request | {"tools": tools}).get("prompt")
    if without_tools:
        return bool(without_tools == with_tools)
    templates = f"{props['chat_template']} {props.get('chat_template_tool_use', '')}"
    return "tools" not in templates


def slot_count(identity: Identity) -> int:
    """Return the number of slots that the server's /props gave. Another kind of server has none."""
    slots = identity.settings.get("slots")
    return slots if isinstance(slots, int) and slots > 0 else 0


def _from_props(props: dict[str, Any], known: Identity) -> Identity:
    generation = props.get("default_generation_settings") or {}
    params = generation.get("params") or generation
    template = props.get("chat_template")
    settings = {
        "context": generation.get("n_ctx"),
        "slots": props.get("total_slots"),
        "chat_template": template and fingerprint(template),
    }
    # The server keeps its defaults as 32-bit floats, and reports 0.8 as 0.800000011920929.
    defaults = {key: round(params[key], 5) for key in SAMPLING_DEFAULTS if isinstance(params.get(key), int | float)}
    return known.learn(
        "the server's /props",
        build=build_name("llama.cpp", props.get("build_info")),
        settings={key: value for key, value in settings.items() if value},
        defaults=defaults,
    )


def _from_process(listener: "Listener", weights: Path, known: Identity) -> Identity:
    flags = _flags_in(listener.command)
    for name, value in sorted(listener.environment.items()):
        if name.startswith("LLAMA_ARG_") and name not in _ADDRESS_VARIABLES:
            flags.append(f"{name}={value}")
    known = known.learn("the server's process", flags=public_flags(flags))

    file = listener.folder / weights
    if not file.is_file():
        return known
    real_file = file.resolve()
    is_mapped = str(real_file) in listener.mapped
    was_replaced = not is_mapped and any(name.endswith(f"{real_file.name} (deleted)") for name in listener.mapped)
    was_edited = file.stat().st_mtime > listener.started + _CLOCK_SLACK
    if was_replaced or was_edited:
        raise FatalError(f"{file.name} changed on disk after the server started, so its hash is unknown. Restart it.")
    how = "mapped" if is_mapped else "named"
    return with_weights(known, file, f"the file that the server's process has {how}")


def _port_in(command: list[str]) -> int | None:
    word_after = dict(itertools.pairwise(command))
    port = word_after.get("--port", "")
    return int(port) if port.isdigit() else None


def _flags_in(command: list[str]) -> list[str]:
    """Return a command line without the program, and without the address flags and their values."""
    flags = []
    for before, word in itertools.pairwise(command):
        if word not in _ADDRESS_FLAGS and before not in _ADDRESS_FLAGS:
            flags.append(word)
    return flags
