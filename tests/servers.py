"""A loopback server that plays a model, or anything else that speaks JSON over HTTP."""

import contextlib
import json
import random
import socket
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


@dataclass
class Reply:
    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)

    def content(self):
        if isinstance(self.body, bytes):
            return self.body
        text = self.body if isinstance(self.body, str) else json.dumps(self.body)
        return text.encode()


@dataclass
class Call:
    method: str
    path: str
    headers: dict
    body: object
    connection: socket.socket

    @property
    def text(self):
        return "\n".join(message["content"] for message in self.body["messages"])

    @property
    def input(self):
        return self.body["messages"][-1]["content"]

    @property
    def seed(self):
        return self.body.get("seed")


def completion(content, finish="stop", model="served-1", **message):
    choice = {"index": 0, "message": {"role": "assistant", "content": content, **message}, "finish_reason": finish}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    return {"id": "1", "object": "chat.completion", "created": 1, "model": model, "choices": [choice], "usage": usage}


def chance(call):
    """A draw that depends on the request alone, as with a seeded model."""
    return random.Random(f"{call.seed} {call.text}").random()


def obedient(call):
    """Right, unless the prompt says BAD, or says BREAK and the case's input."""
    broken = "BAD" in call.text or f"BREAK {call.input}." in call.text
    return f"{'wrong' if broken else 'right'} about {call.input}"


class Server:
    """`answer` gives a chat's text, or a Reply. `routes` has other paths' replies; `fallback` takes the rest."""

    def __init__(self):
        self.answer = obedient
        self.routes = {}
        self.fallback = lambda call: Reply({"error": "not found"}, 404)
        self.requests = []
        outer = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def serve(self):
                raw = self.rfile.read(int(self.headers.get("content-length", 0)))
                headers = {key.lower(): value for key, value in self.headers.items()}
                call = Call(
                    self.command,
                    self.path,
                    headers,
                    json.loads(raw) if raw.startswith((b"{", b"[")) else raw or None,
                    self.connection,
                )
                outer.requests.append(call)
                reply = outer.reply(call)
                if reply is None:
                    self.close_connection = True
                    return
                body = reply.content()
                with contextlib.suppress(OSError):
                    self.send_response(reply.status)
                    for key, value in {"content-length": len(body), **reply.headers}.items():
                        self.send_header(key, str(value))
                    self.end_headers()
                    self.wfile.write(body)

            do_DELETE = do_HEAD = do_GET = do_POST = do_PATCH = do_PUT = serve

            def log_message(self, *args):
                pass

        class Listener(ThreadingHTTPServer):
            request_queue_size = 256

            def handle_error(self, request, address):
                pass

        self._listener = Listener(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._listener.server_port}"
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()

    def reply(self, call):
        """None drops the connection."""
        path = call.path.partition("?")[0]
        if path in self.routes:
            found = self.routes[path](call) if callable(self.routes[path]) else self.routes[path]
        elif path.endswith("/chat/completions"):
            found = self.answer(call)
            found = completion(found) if isinstance(found, str) else found
        else:
            found = self.fallback(call)
        return found if found is None or isinstance(found, Reply) else Reply(found)

    @property
    def chats(self):
        return [call for call in self.requests if "/chat/completions" in call.path]

    def stop(self):
        self._listener.shutdown()
        self._listener.server_close()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(command, ready_url, **options):
    """Runs a real server, from when the URL answers until the block ends."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options)
        try:
            wait_until(lambda: answers(ready_url) or process.poll() is not None)
            assert process.poll() is None, (log.seek(0), log.read()[-2000:])
            yield process
        finally:
            process.terminate()
            process.wait()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False
