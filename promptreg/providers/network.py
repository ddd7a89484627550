"""The proxy and the certificates that the environment names, for every HTTP client of promptreg."""

import contextlib
import functools
import ipaddress
import os
import ssl
import urllib.request
from typing import Any

import httpx

from promptreg.errors import FatalError


def is_local(url: httpx.URL) -> bool:
    return url.host in ("localhost", "::1", "0.0.0.0") or url.host.startswith("127.")


def new_client(url: httpx.URL, **options: Any) -> httpx.Client:
    return httpx.Client(transport=new_transport(url), trust_env=False, **options)


def new_transport(url: httpx.URL) -> httpx.HTTPTransport:
    """For one server. httpx would read the settings for all, and fail on one that has no bearing on this address."""
    proxy, verify = proxy_for(url), _tls(url.scheme == "https", os.environ.get("SSL_CERT_FILE"))
    try:
        return httpx.HTTPTransport(proxy=proxy, verify=verify, trust_env=False)
    except (ValueError, httpx.InvalidURL):  # their messages would show the proxy's password
        raise FatalError(
            f"the proxy in {url.scheme.upper()}_PROXY or ALL_PROXY cannot be used. Write it as http://HOST:PORT or "
            f"socks5://HOST:PORT, or add {url.host} to NO_PROXY."
        ) from None


def proxy_for(url: httpx.URL) -> str | None:
    proxies = {} if is_local(url) else urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or any(_exempts(entry, url) for entry in proxies.get("no", "").replace(",", " ").split()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(entry: str, url: httpx.URL) -> bool:
    """An entry of NO_PROXY is `*`, an address, a network, or a name with its subdomains and perhaps a port."""
    entry = entry.lower().rpartition("://")[2].rstrip("/")
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(url.host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    host = f"[{url.host}]" if ":" in url.host else url.host
    port = url.port or (443 if url.scheme == "https" else 80)
    return entry == "*" or any(f".{name}".endswith(f".{entry.lstrip('*.')}") for name in (host, f"{host}:{port}"))


def why_unreachable(url: httpx.URL, error: Exception) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "Name a file with its certificate, or its issuer's, in SSL_CERT_FILE."
    if proxy := proxy_for(url):
        return f"Check the proxy at {httpx.URL(proxy).netloc.decode()}, or add {url.host} to NO_PROXY."
    return "Is the server running?"


@functools.cache
def _tls(secure: bool, file: str | None) -> ssl.SSLContext:
    """Loading the root certificates is slow, so it happens once, and not at all for plain HTTP."""
    try:
        return httpx.create_ssl_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    except OSError as error:
        raise FatalError(
            f"SSL_CERT_FILE names {file}, which cannot be read as certificates ({error.strerror}). Mend or unset it."
        ) from None
