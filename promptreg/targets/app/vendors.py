"""Which server gets a request of an app: one of its models, or the one that its SDK would call by itself."""

import os
import threading
from typing import NamedTuple

from promptreg.core.app_calls import AppReply, AppRequest
from promptreg.core.schema import Config
from promptreg.models.relay import headers_for_server, reply_for_app
from promptreg.models.routes import Route, Vendor, target_of
from promptreg.models.transport import Transport
from promptreg.project.config import expand
from promptreg.targets.app.environment import own_variables
from promptreg.targets.variant import AppVariant

_SPOKEN = {"openai": ["openai"], "local": ["openai"], "anthropic": ["anthropic"], "ollama": ["ollama", "openai"]}


class _Sdk(NamedTuple):
    key_variable: str
    address_variable: str
    default_address: str


_SDKS: dict[Vendor, _Sdk] = {
    "openai": _Sdk("OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1"),
    "anthropic": _Sdk("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
}


class Destination(NamedTuple):
    """The entry of the config that gets a request, and the name that replaces the model which the app asks for.

    Where no entry speaks the request's protocol, the first gets it, since many servers speak more than their own.
    Embeddings that only use the server of a chat model say nothing of that model, and do not have its price.
    """

    model: str
    sent_model: str | None
    speaks_it: bool
    is_for_embeddings: bool = False


def destination_of(variant: AppVariant, route: Route, asked_for: object = None) -> Destination:
    """Return the first of an app's models that speaks a request's protocol. Embeddings prefer a model of their own."""
    config = variant.project.config
    speakers = [name for name in variant.models if route.vendor in _SPOKEN[config.model(name).provider]]
    for_chats = [name for name in speakers if not config.is_for_embeddings(name)]
    if route.is_embedding:
        for name in speakers:
            named = _named_model(config, name)
            takes_any = named is None and name != variant.model
            if name not in for_chats or takes_any or (named and named == asked_for):
                return Destination(name, named, speaks_it=True, is_for_embeddings=True)
    name = next(iter(for_chats or speakers), variant.model)
    answers_chats = name in for_chats or name == variant.model
    sent_model = _named_model(config, name) if route.protocol and answers_chats else None
    return Destination(name, sent_model, speaks_it=bool(speakers))


def _named_model(config: Config, name: str) -> str | None:
    return expand(config.model(name).model or "") or None


def own_address(variant: AppVariant, vendor: Vendor) -> str | None:
    """Return the address that an SDK would call without the recorder, if the app has a key of its own for it."""
    sdk = _SDKS.get(vendor)
    if sdk is None:
        return None
    variables = own_variables(variant)
    models = [variant.project.config.model(name) for name in variant.models]
    keys_of_models = [os.environ.get(model.api_key_env or "") for model in models]
    key = variables.get(sdk.key_variable)
    address = variables.get(sdk.address_variable) or sdk.default_address
    has_own_key = key and key not in keys_of_models
    return address if has_own_key and "{{" not in address else None


class OwnServers:
    """The servers that apps call with keys of their own. Nothing that goes there is changed, cached or recorded."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._transports: dict[str, Transport] = {}

    def send(self, address: str, request: AppRequest, timeout: float) -> AppReply:
        with self._lock:
            if address not in self._transports:
                self._transports[address] = Transport(address, {}, timeout)
            server = self._transports[address]
        target = target_of(request, server.url, adds_v1=Route.of(request).vendor == "anthropic")
        reply = server.forward(request.method, target, headers_for_server(request), request.content)
        return reply_for_app(reply)

    def close(self) -> None:
        for transport in self._transports.values():
            transport.close()
