"""The path of an app's request: what it asks for, and where that lies at a model's server."""

import os
import re
from typing import Literal, NamedTuple, Self

import httpx

from promptreg.core.app_calls import AppRequest
from promptreg.core.redact import SECRET_NAME
from promptreg.models import protocols

Vendor = Literal["openai", "anthropic", "ollama"]

# What SDKs put between a server's address and a route: /v1, Groq's /openai/v1, OpenRouter's /api/v1, Azure's /openai.
_PATH = re.compile(r"/*(?:(?:v1|openai|api(?=/v1/))/+)*(?:deployments/(?P<deployment>[^/]+)/)?(?P<rest>.*)")
_AZURE_BASE = re.compile(r"(?P<root>.*/openai)(?:/v1|/deployments/(?P<deployment>[^/]+))?")
_UNDER_A_DEPLOYMENT = ("chat/completions", "completions", "embeddings", "audio/", "images/")
_EMBEDDINGS = ("embeddings", "api/embed", "api/embeddings")


class Route(NamedTuple):
    """What an app's request asks for. `rest` is its path after /v1, or after Azure's `deployment`."""

    rest: str
    deployment: str | None
    vendor: Vendor
    protocol: str | None  # None unless it asks a model for an answer
    is_embedding: bool

    @classmethod
    def of(cls, request: AppRequest) -> Self:
        parts = _PATH.match(request.path)
        assert parts
        name = parts["rest"].rstrip("/")
        is_post = request.method == "POST"
        protocol = protocols.protocol_of(name) if is_post else None
        is_embedding = is_post and name in _EMBEDDINGS
        return cls(protocol or parts["rest"], parts["deployment"], _vendor(name, request), protocol, is_embedding)


def _vendor(name: str, request: AppRequest) -> Vendor:
    if name.startswith("api/"):
        return "ollama"
    if name.startswith("messages") or "anthropic-version" in request.headers:
        return "anthropic"
    return "openai"


def is_azure(address: str) -> bool:
    """True if a model's address is at Azure, or at a gateway that the environment names as Azure's endpoint."""
    endpoint = os.environ.get("AZURE_OPENAI_ENDPOINT")
    if endpoint and address.startswith(f"{endpoint.rstrip('/')}/openai"):
        return True
    return bool(re.search(r"\.azure\.com|api-version=|/openai/deployments/", address))


def target_of(request: AppRequest, server: httpx.URL, *, adds_v1: bool, model: str | None = None) -> str:
    """Return the path and query under which a server takes an app's request.

    `adds_v1` says that the server's address need not end in /v1. `model` replaces the one that the app asks for.
    """
    route = Route.of(request)
    base, _, base_query = server.raw_path.decode().partition("?")
    base = base.rstrip("/")
    azure = _AZURE_BASE.fullmatch(base) if is_azure(str(server)) else None
    if azure:
        path = _azure_path(request, route, azure, model)
    elif route.vendor == "ollama":
        path = f"{base.removesuffix('/v1')}/{route.rest}"
    elif adds_v1:
        path = f"{base.removesuffix('/v1')}/v1/{route.rest}"
    else:
        path = f"{base}/{route.rest}"
    query = _joined_query(request.query, base_query)
    return f"{path}?{query}" if query else path


def _azure_path(request: AppRequest, route: Route, base: re.Match[str], model: str | None) -> str:
    """Return the path at Azure, where only some routes lie under a deployment. Azure's own SDK knows which."""
    root = base["root"]
    if route.deployment:
        is_replaced = route.protocol or model
        configured = (base["deployment"] or model) if is_replaced else None
        return f"{root}/deployments/{configured or route.deployment}/{route.rest}"
    if request.path.startswith("openai/"):
        return f"{root}/{request.path.removeprefix('openai/')}"
    if base["deployment"] and not route.rest.startswith(_UNDER_A_DEPLOYMENT):
        return f"{root}/{route.rest}"
    return f"{base[0]}/{route.rest}"


def _joined_query(apps: str, configured: str) -> str:
    """Return the app's query, with the fields that the model's address adds. A key there replaces the app's."""
    if not configured:
        return apps
    added = {field.partition("=")[0]: field for field in configured.split("&")}
    kept = []
    for field in filter(None, apps.split("&")):
        name = field.partition("=")[0]
        if not (name in added and re.search(SECRET_NAME, name)):
            kept.append(field)
            added.pop(name, None)
    return "&".join([*kept, *added.values()])
