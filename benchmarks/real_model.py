"""A real model for benchmarks, served on loopback, with every reply kept on disk."""

import contextlib
import functools
import json
import secrets
import threading
from collections import defaultdict
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx
import xllamacpp

SLOTS = 4  # requests that are answered at once


class Model:
    """A GGUF file, which is loaded at the first new request.

    Each reply is added to a file as it comes, so that a run can be taken up again.
    """

    def __init__(self, weights: Path, threads: int, replies: Path) -> None:
        self._weights = weights
        self._threads = threads
        self._file = replies
        self._key = secrets.token_hex(16)
        self._starting = threading.Lock()
        self._asking: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        lines = replies.read_text().splitlines() if replies.exists() else []
        self._replies = {row["request"]: row["reply"] for row in map(json.loads, lines)}

    @functools.cached_property
    def _server(self) -> Any:
        params = xllamacpp.CommonParams()
        params.model.path = str(self._weights)
        params.api_keys = [self._key]
        params.hostnames = ["127.0.0.1"]
        params.verbosity = 1
        params.n_ctx = 1024 * SLOTS
        params.n_parallel = SLOTS
        params.cpuparams.n_threads = self._threads
        params.cpuparams_batch.n_threads = self._threads
        return xllamacpp.Server(params)

    def reply(self, body: dict[str, Any]) -> Any:
        if body.get("temperature") == 0:  # all seeds then give one reply, which is computed once
            body = body | {"seed": 0}
        request = json.dumps([self._weights.name, body], sort_keys=True)
        with self._asking[request]:
            if request not in self._replies:
                self._replies[request] = self._ask(body)
                with self._file.open("a") as file:
                    file.write(json.dumps({"request": request, "reply": self._replies[request]}) + "\n")
        return self._replies[request]

    def _ask(self, body: dict[str, Any]) -> Any:
        with self._starting:
            url = f"{self._server.listening_address}/v1/chat/completions"
        headers = {"authorization": f"Bearer {self._key}"}
        return httpx.post(url, json=body, headers=headers, timeout=None, trust_env=False).raise_for_status().json()


@contextlib.contextmanager
def served(model: Model) -> Iterator[str]:
    """Serve the model on loopback, and give its base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            reply = json.dumps(model.reply(body)).encode()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(reply)

        def do_GET(self) -> None:
            self.send_error(404)

        def log_message(self, *args: Any) -> None:
            pass

    class Listener(ThreadingHTTPServer):
        request_queue_size = 256  # on a busy machine, calls come faster than they are taken

    with Listener(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()
