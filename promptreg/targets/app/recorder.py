"""The loopback server that apps take for their model. Each process gets a secret path, which names its sample."""

import itertools
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote

from promptreg.targets.app.tape import Reply, Tape, refusal

_LARGEST_REQUEST = 64 * 2**20
_PASSED_ON = ("content-type", "anthropic-version", "anthropic-beta", "openai-beta")


class Recorder(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tapes: dict[str, Tape | None] = {}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def new_line(self) -> tuple[str, str]:
        """A secret, and the address that holds it."""
        secret = secrets.token_hex(16)
        self.tapes[secret] = None
        return secret, f"http://127.0.0.1:{self.server_port}/{secret}"

    def handle_error(self, request: Any, client_address: Any) -> None:
        """An app that is killed breaks its connections."""

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Recorder
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def _serve(self) -> None:
        status, kind, content = self._reply()
        self.send_response(status)
        for name, value in (("content-type", kind), ("content-length", len(content)), ("x-should-retry", "false")):
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _reply(self) -> Reply:
        secret, _, path = self.path.partition("?")[0].removeprefix("/").partition("/")
        steps = [step for step in unquote(path).replace("\\", "/").split("/") if step]
        if secret not in self.server.tapes or ".." in steps or (content := self._content()) is None:
            self.close_connection = True
            return refusal(404, "there is nothing here.")
        tape = self.server.tapes[secret]
        if tape is None or self.headers.get("x-promptreg-sample", tape.id) != tape.id:
            return refusal(400, "the sample that this call belongs to has ended, or none has begun.")
        headers = {name: value for name in _PASSED_ON if (value := self.headers.get(name))}
        return tape.reply(self.command, "/".join(itertools.dropwhile("v1".__eq__, steps)), headers, content)

    def _content(self) -> bytes | None:
        """None when it is too large."""
        if "chunked" not in self.headers.get("transfer-encoding", ""):
            size = int(self.headers.get("content-length", 0))
            return self.rfile.read(size) if size <= _LARGEST_REQUEST else None
        content = b""
        while 0 < (size := int(self.rfile.readline().partition(b";")[0], 16)) <= _LARGEST_REQUEST - len(content):
            content += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return None if size else content

    def log_message(self, format: str, *args: Any) -> None:
        pass
