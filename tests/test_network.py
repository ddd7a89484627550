"""Proxies and certificates. The proxies are on loopback, and only they are told the name model.invalid."""

import contextlib
import os
import socket
import ssl
import subprocess
import threading

import httpx
import pytest
from forges import GitLab
from servers import free_port

from promptreg.core.errors import UnreachableError
from promptreg.models.network import proxy_for
from promptreg.models.transport import Transport

FAR = {"base_url": "http://model.invalid/v1"}
IPV6 = "[::1],fe80::/10,::1"


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@contextlib.contextmanager
def tunnel(server, greet):
    """Gives a port that leads to the server, once `greet` has dealt with each new connection."""

    def pipe(source, sink):
        # Not closed: the other direction may be about to use that descriptor, which a new connection would inherit.
        with contextlib.suppress(OSError):
            while data := source.recv(2**16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def accept():
        while not ended.is_set():
            with contextlib.suppress(OSError):
                near = greet(listener.accept()[0])
                far = socket.create_connection(("127.0.0.1", httpx.URL(server.url).port))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=pipe, args=ends, daemon=True).start()

    ended, acceptor = threading.Event(), threading.Thread(target=accept, daemon=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(0.02)
        acceptor.start()
        try:
            yield listener.getsockname()[1]
        finally:  # left waiting, it would take the connections of the next server that gets this descriptor
            ended.set()
            acceptor.join()


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
def test_a_socks_proxy_is_used_beside_ipv6_exemptions(project, monkeypatch, scheme):
    def socks(client):
        client.recv(99)
        client.sendall(b"\5\0")
        assert b"model.invalid" in client.recv(99)
        client.sendall(b"\5\0\0\1" + bytes(6))
        return client

    project.configure(FAR, samples=1)
    with tunnel(project.server, socks) as port:
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{port}")
        monkeypatch.setenv("NO_PROXY", IPV6)
        assert project.check(code=0).run["calls"] == 3


def test_an_http_proxy_is_used_and_one_that_cannot_be_is_named_without_its_password(project, monkeypatch):
    project.configure(FAR, samples=1)
    monkeypatch.setenv("HTTP_PROXY", project.server.url)
    project.check(code=0)
    assert project.server.chats[0].path == "http://model.invalid/v1/chat/completions"
    port = free_port()
    for scheme, words in (("http", f"Check the proxy at 127.0.0.1:{port}"), ("socks4", "HTTP_PROXY or ALL_PROXY")):
        monkeypatch.setenv("HTTP_PROXY", f"{scheme}://me:hunter2@127.0.0.1:{port}")
        out = project.check(code=3).out
        assert words in out
        assert "hunter2" not in out
    project.configure()
    project.check(code=0)  # this machine is never reached through a proxy


@pytest.mark.parametrize(
    ("listed", "url", "direct"),
    [
        (IPV6, "http://model.invalid", False),
        ("2001:db8::/32", "http://[2001:db8::5]:8000", True),
        ("[2001:db8::5]", "http://[2001:db8::5]", True),
        ("[2001:db8::5]:8000", "http://[2001:db8::5]:8000", True),
        ("::1, 192.0.2.0/24", "http://192.0.2.7", True),
        ("2.7", "http://192.0.2.17", False),
        ("other.invalid,.Model.invalid", "https://eu.model.invalid", True),
        ("*.model.invalid", "https://eu.model.invalid", True),
        ("model.invalid", "https://mymodel.invalid", False),
        ("model.invalid:443", "https://model.invalid", True),
        ("model.invalid:8443", "https://model.invalid", False),
        ("https://model.invalid", "https://model.invalid", True),
        ("other.invalid,*", "https://model.invalid", True),
    ],
)
def test_no_proxy_takes_names_addresses_and_networks(monkeypatch, listed, url, direct):
    monkeypatch.setenv("ALL_PROXY", "127.0.0.1:9")
    monkeypatch.setenv("NO_PROXY", listed)
    assert proxy_for(httpx.URL(url)) == (None if direct else "http://127.0.0.1:9")


@pytest.fixture
def private(tmp_path):
    """A key, its self-signed certificate, and the context of a server that has them."""
    key, certificate = tmp_path / "key.pem", tmp_path / "own.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:model.invalid", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    return key, certificate, tls


def test_https_goes_through_a_proxy_s_tunnel_and_only_the_proxy_sees_its_login(project, monkeypatch, private):
    (_, certificate, tls), asked = private, []

    def connect(client):
        asked.append(client.recv(999).decode())
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        return tls.wrap_socket(client, server_side=True)

    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with tunnel(project.server, connect) as port:
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:p%40ss@127.0.0.1:{port}")
        project.configure({"base_url": "https://other.invalid/v1"}, samples=1, concurrency=1)
        assert "CERTIFICATE_VERIFY_FAILED" in project.check(code=3).out
        project.configure({"base_url": "https://model.invalid/v1"}, samples=1, concurrency=1)
        project.check(code=0)
    assert asked[-1].startswith("CONNECT model.invalid:443 ")
    assert "Basic bWU6cEBzcw==" in asked[-1]
    assert project.server.chats[0].path == "/v1/chat/completions"
    assert "bWU6" not in str(project.server.chats[0].headers)


def test_a_proxy_may_itself_speak_https(project, monkeypatch, private):
    _, certificate, tls = private
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    project.configure(FAR, samples=1, concurrency=1)
    with tunnel(project.server, lambda client: tls.wrap_socket(client, server_side=True)) as port:
        monkeypatch.setenv("HTTP_PROXY", f"https://me:p%40ss@127.0.0.1:{port}")
        project.check(code=0)
    headers = str(project.server.chats[0].headers)
    assert "Basic bWU6cEBzcw==" in headers
    assert "model.invalid" in headers


def test_certificates_come_from_ssl_cert_file_and_a_stale_one_is_named(project, monkeypatch, tmp_path, private):
    key, certificate, tls = private
    with tunnel(project.server, lambda client: tls.wrap_socket(client, server_side=True)) as port:
        project.configure({"base_url": f"https://127.0.0.1:{port}/v1"}, samples=1, concurrency=1)
        for file, code, words in [
            ("", 3, "or its issuer's, in SSL_CERT_FILE"),
            (tmp_path / "gone.pem", 3, "SSL_CERT_FILE names"),
            (key, 3, "SSL_CERT_FILE names"),
            (certificate, 0, "3 calls"),
        ]:
            monkeypatch.setenv("SSL_CERT_FILE", str(file))
            assert words in project.check(code=code).out


@pytest.mark.parametrize("through", ["server", "proxy"])
def test_a_certificate_in_the_systems_store_is_trusted(project, monkeypatch, private, through):
    _, certificate, tls = private
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(ssl.SSLContext, "set_default_verify_paths", lambda own: own.load_verify_locations(certificate))
    with tunnel(project.server, lambda client: tls.wrap_socket(client, server_side=True)) as port:
        address = f"https://127.0.0.1:{port}"
        monkeypatch.setenv("HTTP_PROXY", address)
        project.configure(FAR if through == "proxy" else {"base_url": f"{address}/v1"}, samples=1, concurrency=1)
        assert project.check().code == 0


def test_these_settings_cost_at_most_the_comment_and_never_the_verdict(project, new_server, monkeypatch, tmp_path):
    gitlab = GitLab(new_server())
    broken = {"ALL_PROXY": "socks4://127.0.0.1:9", "NO_PROXY": IPV6, "SSL_CERT_FILE": str(tmp_path / "gone.pem")}
    for name, value in (gitlab.env | broken).items():
        monkeypatch.setenv(name, value)
    assert "The comment was posted" in project.run("check", "--comment", code=0).out
    monkeypatch.setenv("CI_API_V4_URL", gitlab.env["CI_API_V4_URL"].replace("http", "https"))
    assert "not posted: SSL_CERT_FILE names" in project.run("check", "--comment", code=0).out


def test_a_socks_proxy_that_never_answers_is_given_up(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{silent.getsockname()[1]}")
        transport = Transport(FAR["base_url"], {}, timeout=0.1)
        with contextlib.closing(transport), pytest.raises(UnreachableError, match="Check the proxy"):
            transport.send("GET")
