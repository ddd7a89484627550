"""The bytes that are sent to a server, and what is made of the bytes that come back."""

import contextlib
import gzip
import re
import socket
import threading
import time
import zlib

import pytest

from promptreg.core.errors import (
    EvaluationError,
    FatalError,
    ProjectError,
    TimedOutError,
    TransientError,
    UnreachableError,
)
from promptreg.models.web import Web


def ok(body=b"{}", *headers):
    return b"\r\n".join([b"HTTP/1.1 200 OK", b"content-length: %d" % len(body), *headers, b"", body])


@contextlib.contextmanager
def wire(*replies):
    """Gives an address, and the requests on each connection. A reply is bytes, or a list with waits and a last None."""
    connections, left = [], list(replies)

    def serve(client, requests):
        with contextlib.suppress(OSError), client, client.makefile("rb") as stream:
            while head := b"".join(iter(lambda: stream.readline().removeprefix(b"\r\n"), b"")):
                length = re.search(rb"(?i)content-length: (\d+)", head)
                requests.append((head.decode(), stream.read(int(length[1]) if length else 0)))
                reply = left.pop(0) if left else ok()
                for piece in reply if isinstance(reply, list) else [reply]:
                    if piece is None:
                        return
                    client.sendall(piece) if isinstance(piece, bytes) else time.sleep(piece)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                connections.append([])
                threading.Thread(target=serve, args=(client, connections[-1]), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        address, acceptor = f"127.0.0.1:{listener.getsockname()[1]}", threading.Thread(target=accept)
        acceptor.start()
        try:
            yield address, connections
        finally:
            with contextlib.suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
            acceptor.join()


def web(url, headers=None, timeout=5):
    return contextlib.closing(Web(url, headers or {}, timeout))


@pytest.mark.parametrize(
    ("tail", "path", "query", "target"),
    [
        ("", "", None, "/"),
        ("/v1/", "models", None, "/v1/models"),
        ("/ai/v1?api-version=2", "../props", None, "/ai/props?api-version=2"),
        ("/é b/v1#top", "files/a b", None, "/%C3%A9%20b/v1/files/a%20b"),
        ("/ask?a=1&q=old", "", {"q": "x&y é"}, "/ask?a=1&q=x%26y+%C3%A9"),
        ("/ask", "", {"yes": True, "none": None, "each": [1, False]}, "/ask?yes=true&none=&each=1&each=false"),
        ("/ask?a=", "", "q=1&q=2", "/ask?a=&q=1&q=2"),
        ("/ask", "", b"q=1", "/ask?q=1"),
    ],
)
def test_the_path_and_the_query_join_the_address(tail, path, query, target):
    with wire() as (address, connections), web(f"http://{address}{tail}") as client:
        client.send("GET", path, query)
    assert connections[0][0][0].startswith(f"GET {target} HTTP/1.1\r\n")


def test_json_is_sent_compactly_in_utf_8_and_later_headers_replace_earlier_ones_on_one_connection():
    with wire() as (address, connections), web(f"http://me:p%40ss@{address}", {"user-agent": "mine"}) as client:
        client.send("POST", body={"é": [1, None]})
        client.send("PUT", body=b"\xff", headers={"content-type": "image/png", "user-agent": "app"})
    (((first, as_json), (second, raw)),) = connections
    assert (as_json.decode(), raw) == ('{"é":[1,null]}', b"\xff")
    for head, kind, agent in ((first, "application/json", "mine"), (second, "image/png", "app")):
        named = re.findall(r"(?im)^(?:authorization|content-type|host|user-agent): (.*)\r", head)
        assert sorted(named) == sorted([address, "Basic bWU6cEBzcw==", kind, agent])


@pytest.mark.parametrize(
    "reply",
    [
        ok(gzip.compress(b"[1]"), b"content-encoding: gzip"),
        ok(zlib.compress(b"[1]"), b"content-encoding: deflate"),
        [b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n1\r\n[\r\n", 0.02, b"2\r\n1]\r\n0\r\n\r\n"],
        [b"HTTP/1.0 200 OK\r\n\r\n[1]", None],
        [b"HTTP/1.1 100 Continue\r\n\r\n", ok(b"[1]")],
        [b"HTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 103 Early Hints\r\nlink: </a>\r\n\r\n", 0.05, ok(b"[1]")],
        [ok(b"[1]"), None],
    ],
    ids=["gzip", "deflate", "chunks", "until closed", "continue", "interim", "closed when idle"],
)
def test_a_reply_is_read_whole_and_the_next_call_gets_its_own(reply):
    with wire(reply, ok(b"[2]")) as (address, _), web(f"http://{address}") as client:
        assert client.json("POST", body={}) == [1]
        time.sleep(0.05)
        assert client.json("POST", body={}) == [2]


@pytest.mark.parametrize(
    ("reply", "kind", "words"),
    [
        ([None], TransientError, "broke"),
        ([ok(b"[1, 2]")[:-2], None], TransientError, "broke"),
        ([b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n3\r\n[1]\r\n", None], TransientError, "broke"),
        (b"SSH-2.0-OpenSSH\r\n\r\n", TransientError, "broke"),
        (ok(b"[1]", b"content-encoding: gzip"), TransientError, "broke"),
        ([0.7, ok(b"[1]")], TimedOutError, "within 0.5 s"),
        ([ok(b" " * 9 + b"[1]")[:-12], *[0.1, b" "] * 9, b"[1]"], TimedOutError, "within 0.5 s"),
        (ok(gzip.compress(bytes(17 << 20)), b"content-encoding: gzip"), EvaluationError, "larger than 16 MB"),
        (b"HTTP/1.1 307 Moved\r\nlocation: /other\r\ncontent-length: 0\r\n\r\n", FatalError, "HTTP 307"),
    ],
    ids=["closed", "cut", "cut chunks", "not HTTP", "not gzip", "late", "trickle", "huge", "redirect"],
)
def test_a_bad_reply_is_named_and_never_answers_the_next_call(reply, kind, words):
    timeout = 0.5 if kind is TimedOutError else 30
    with wire(reply, ok(b"[2]")) as (address, _), web(f"http://{address}", timeout=timeout) as client:
        with pytest.raises(kind, match=words) as raised:
            client.json("POST", body={})
        assert raised.type is kind
        assert client.json("POST", body={}) == [2]


@pytest.mark.parametrize(("scheme", "timeout"), [("http", 5), ("https", 0.2)])
def test_a_port_that_refuses_or_never_shakes_hands_is_unreachable(scheme, timeout):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if scheme == "https":
            port.listen()
        origin = f"{scheme}://127.0.0.1:{port.getsockname()[1]}"
        with web(f"{origin}/v1?key=1", timeout=timeout) as client, pytest.raises(UnreachableError) as raised:
            client.send("GET")
    said = rf"{origin} cannot be reached \([^<(]*(refused|timed out)\)\. Is the server running\?"
    assert re.fullmatch(said, str(raised.value))


@pytest.mark.parametrize("url", ["localhost:8080/v1", "ftp://127.0.0.1", "http://", "http://127.0.0.1:port", ""])
def test_an_address_that_is_none_is_the_config_s_fault(url):
    with pytest.raises(ProjectError, match=r"promptreg\.yaml"):
        Web(url, {}, 1)


@pytest.mark.parametrize("value", ["hunter2\n", "hunter2\r\nx-more: 1", "hunter2…"])
def test_a_header_that_cannot_be_sent_is_named_without_its_value(value):
    with wire() as (address, connections), pytest.raises(FatalError, match="x-key") as raised:
        Web(f"http://{address}", {"x-key": value}, 1).send("GET")
    assert "hunter2" not in str(raised.value)
    assert not connections
