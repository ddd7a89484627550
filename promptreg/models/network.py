"""The route to a server: the proxy and the certificates that the environment names.

httpx can read these variables itself. But it then proxies loopback, takes no network in NO_PROXY, and fails on a
setting that has no bearing on the address at hand. So the choice is made here, and httpx does the rest.
"""

import contextlib
import ipaddress
import os
import socket
import ssl
import sys
import threading
import urllib.request
from typing import Any

import certifi
import httpx
import truststore

from promptreg.core.errors import FatalError

_CONNECT_SECONDS = 10  # a server that takes longer to accept a connection is down, however slow its answers may be


class NetworkPath:
    """The way to one server. Making one raises FatalError if it needs a setting that cannot be used."""

    def __init__(self, url: httpx.URL, timeout: float) -> None:
        self._url = url
        self._connect_timeout = min(timeout, _CONNECT_SECONDS)
        self._timeouts = httpx.Timeout(timeout, connect=self._connect_timeout).as_dict()
        self._proxy = _usable_proxy(url)
        self._ssl_context = _ssl_context(url)

    def new_connection(self) -> httpx.HTTPTransport:
        """Return a connection that opens on its first request, and again whenever the server has closed it."""
        return httpx.HTTPTransport(proxy=self._proxy, verify=self._ssl_context)

    def request_extensions(self) -> dict[str, Any]:
        """Return the timeouts for one request, in the form that httpx takes."""
        extensions: dict[str, Any] = {"timeout": self._timeouts}
        if self._proxy and self._proxy.url.scheme.startswith("socks"):
            extensions["trace"] = _SocksTimeout(self._connect_timeout)
        return extensions

    def advice_on(self, error: Exception) -> str:
        """Return what to do about a failure to connect."""
        if "certificate" in str(error).lower():  # each operating system has its own words
            return "Name a file with its certificate, or its issuer's, in SSL_CERT_FILE."
        if self._proxy:
            return f"Check the proxy at {self._proxy.url.netloc.decode()}, or add {self._url.host} to NO_PROXY."
        return "Is the server running?"


class _SocksTimeout:
    """A listener to httpx's trace events that hangs up on a silent SOCKS proxy, for which httpx would wait for ever."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._timer: threading.Timer | None = None

    def __call__(self, event: str, details: dict[str, Any]) -> None:
        if event == "socks.setup_socks5_connection.started":
            to_proxy = details["stream"].get_extra_info("socket")
            self._timer = threading.Timer(self._seconds, to_proxy.shutdown, [socket.SHUT_RDWR])
            self._timer.daemon = True
            self._timer.start()
        elif self._timer:  # the next event is the end of the handshake
            self._timer.cancel()


def is_local(url: httpx.URL) -> bool:
    """True if the address is on this machine."""
    return url.host in ("localhost", "::1", "0.0.0.0") or url.host.startswith("127.")


def proxy_for(url: httpx.URL) -> str | None:
    """Return the address of the proxy that leads to this URL, or None if its server is reached directly."""
    if is_local(url):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    exemptions = proxies.get("no", "").replace(",", " ").split()
    if not proxy or any(_exempts(entry, url) for entry in exemptions):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(entry: str, url: httpx.URL) -> bool:
    """True if this entry of NO_PROXY covers the URL.

    An entry is `*`, an address, a network, or a name with its subdomains and perhaps a port.
    """
    entry = entry.lower().rpartition("://")[2].rstrip("/")
    if entry == "*":
        return True
    with contextlib.suppress(ValueError):  # the host or the entry is a name
        network = ipaddress.ip_network(entry.strip("[]"), strict=False)
        return ipaddress.ip_address(url.host) in network
    host = url.raw_host.decode()
    if ":" in host:
        host = f"[{host}]"
    port = url.port or (443 if url.scheme == "https" else 80)
    domain = "." + entry.lstrip("*.")
    return f".{host}".endswith(domain) or f".{host}:{port}".endswith(domain)


def _usable_proxy(url: httpx.URL) -> httpx.Proxy | None:
    address = proxy_for(url)
    if address is None:
        return None
    try:
        proxy_url = httpx.URL(address)
        return httpx.Proxy(proxy_url, ssl_context=_ssl_context(proxy_url) if proxy_url.scheme == "https" else None)
    except (ValueError, httpx.InvalidURL):  # their messages could show the proxy's password
        raise FatalError(
            f"the proxy in {url.scheme.upper()}_PROXY or ALL_PROXY cannot be used. Write it as http://HOST:PORT "
            f"or socks5://HOST:PORT, or add {url.host} to NO_PROXY."
        ) from None


def _ssl_context(url: httpx.URL) -> ssl.SSLContext:
    """Return a context that trusts what SSL_CERT_FILE or SSL_CERT_DIR names, or else the system and certifi."""
    if url.scheme == "http":  # no certificate is needed, and loading them is slow
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")):
        context = _system_context()
        context.load_verify_locations(certifi.where())  # a container may have no store of its own
        return context
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        file = os.environ.get("SSL_CERT_FILE")
        raise FatalError(
            f"SSL_CERT_FILE names {file}, which cannot be read as certificates ({error.strerror}). Mend or unset it."
        ) from None


def _system_context() -> ssl.SSLContext:
    """Return a context that trusts the system's store. On Linux, truststore would read it again for each connection."""
    if sys.platform in ("darwin", "win32"):
        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return ssl.create_default_context()
