"""The ways of learning about a self-hosted server that several kinds of server share."""

from typing import TYPE_CHECKING, Any

from promptreg.models.web import Web

if TYPE_CHECKING:
    from promptreg.models.process import Listener

SAMPLING_DEFAULTS = (  # the sampling values that a server chooses when a request leaves them out
    "temperature", "top_k", "top_p", "min_p", "typical_p", "top_n_sigma", "repeat_penalty", "presence_penalty",
    "frequency_penalty", "dry_multiplier", "xtc_probability", "dynatemp_range", "mirostat",
)  # fmt: skip


def model_cards(web: Web) -> dict[str, dict[str, Any]]:
    """Return the entries of /v1/models, each under its id and under each of its aliases."""
    listed = web.probe("GET", "models").get("data")
    if not isinstance(listed, list):
        return {}
    cards = {}
    for card in listed:
        if isinstance(card, dict):
            aliases = card.get("aliases") or ()
            for name in (*aliases, card.get("id")):
                cards[str(name)] = card
    return cards


def build_name(server: str, version: Any) -> str | None:
    return f"{server} {version}" if version else None


def local_listener(web: Web, port: int | None = None) -> "Listener | None":
    """Return the server's process, if it is on this machine. `port` replaces the one in the server's address."""
    if not web.is_local:
        return None
    from promptreg.models.process import find_listener  # psutil is loaded only when there is a process to look at

    return find_listener(port or web.url.port or 80)
