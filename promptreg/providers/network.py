"""The way to a server: the proxy and the certificates that the environment names."""

import contextlib
import functools
import http.client
import ipaddress
import os
import ssl
import urllib.request
from typing import Any
from urllib.parse import unquote

import urllib3
from urllib3.util import Url, parse_url

from promptreg.errors import FatalError

_MOST_IDLE = 512


class _FinalResponse(http.client.HTTPResponse):
    """http.client waits past a 100 only. After any other interim reply, the real one would answer the next call."""

    def _read_status(self) -> tuple[str, int, str]:
        version, status, reason = super()._read_status()  # type: ignore[misc]
        return version, status if status >= 200 else 100, reason


def is_local(url: Url) -> bool:
    return url.host in ("localhost", "[::1]", "0.0.0.0") or str(url.host).startswith("127.")


def origin_of(url: Url) -> str:
    return f"{url.scheme}://{url.host}" + ("" if url.port in (None, _usual_port(url)) else f":{url.port}")


def _usual_port(url: Url) -> int:
    return 443 if url.scheme == "https" else 80


def new_pool(url: Url) -> tuple[urllib3.HTTPConnectionPool, str]:
    """The connections to one server, and what goes before the path in a request: a plain proxy needs the origin."""
    options: dict[str, Any] = {"maxsize": _MOST_IDLE}
    if url.scheme == "https":
        options["ssl_context"] = _tls(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
    try:
        proxy = proxy_for(url)
        manager = _through(parse_url(proxy), options) if proxy else urllib3.PoolManager(**options)
    except ValueError:  # its message would show the proxy's password
        raise FatalError(
            f"the proxy in {str(url.scheme).upper()}_PROXY or ALL_PROXY cannot be used. Write it as http://HOST:PORT "
            f"or socks5://HOST:PORT, or add {url.host} to NO_PROXY."
        ) from None
    pool = manager.connection_from_url(origin_of(url))
    pool.ConnectionCls = type("Connection", (pool.ConnectionCls,), {"response_class": _FinalResponse})
    return pool, origin_of(url) if manager.proxy and url.scheme == "http" else ""


def _through(proxy: Url, options: dict[str, Any]) -> urllib3.PoolManager:
    user, _, password = map(unquote, (proxy.auth or "").partition(":"))
    if proxy.scheme in ("socks5", "socks5h"):
        from urllib3.contrib.socks import SOCKSProxyManager

        return SOCKSProxyManager(f"socks5h://{proxy.netloc}", user, password, **options)  # the proxy looks up names
    trusted = None
    if proxy.scheme == "https":
        (trusted := ssl.create_default_context()).load_verify_locations(_public_roots())
    login = urllib3.make_headers(proxy_basic_auth=proxy.auth and f"{user}:{password}")
    return urllib3.ProxyManager(origin_of(proxy), proxy_headers=login, proxy_ssl_context=trusted, **options)


def proxy_for(url: Url) -> str | None:
    proxies = {} if is_local(url) else urllib.request.getproxies()
    proxy = proxies.get(str(url.scheme)) or proxies.get("all")
    if not proxy or any(_exempts(entry, url) for entry in proxies.get("no", "").replace(",", " ").split()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(entry: str, url: Url) -> bool:
    """An entry of NO_PROXY is `*`, an address, a network, or a name with its subdomains and perhaps a port."""
    entry = entry.lower().rpartition("://")[2].rstrip("/")
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(str(url.host).strip("[]")) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    names = (url.host, f"{url.host}:{url.port or _usual_port(url)}")
    return entry == "*" or any(f".{name}".endswith(f".{entry.lstrip('*.')}") for name in names)


def why_unreachable(url: Url, error: Exception) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "Name a file with its certificate, or its issuer's, in SSL_CERT_FILE."
    proxy = proxy_for(url)
    if proxy:
        return f"Check the proxy at {parse_url(proxy).netloc}, or add {url.host} to NO_PROXY."
    return "Is the server running?"


@functools.cache
def _tls(file: str | None, folder: str | None) -> ssl.SSLContext:
    """Loading the root certificates is slow, so it happens once, and not at all for plain HTTP."""
    try:
        if folder and not file:
            return ssl.create_default_context(capath=folder)
        return ssl.create_default_context(cafile=file or _public_roots())
    except OSError as error:
        raise FatalError(
            f"SSL_CERT_FILE names {file}, which cannot be read as certificates ({error.strerror}). Mend or unset it."
        ) from None


def _public_roots() -> str:
    import certifi

    return certifi.where()
