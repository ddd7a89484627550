"""The loopback server that apps take for their model."""

import secrets
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote

from promptreg.core.app_calls import AppReply, AppRequest
from promptreg.models.routes import Route
from promptreg.targets.app.background import BackgroundCalls
from promptreg.targets.app.tape import Tape, refusal

_LARGEST_REQUEST = 64 * 2**20  # in bytes
_SHUTDOWN_POLL_SECONDS = 0.05  # the default would hold up the end of a run by half a second


@dataclass
class RecorderLine:
    """One process's secret address at the recorder. Its calls go on `tape`, which is None between turns."""

    address: str
    background: BackgroundCalls
    tape: Tape | None = None

    def reply(self, request: AppRequest) -> AppReply:
        """Hand a request to the tape, or refuse it if its sample has ended."""
        tape = self.tape
        if tape and request.headers.get("x-promptreg-sample", tape.id) == tape.id:
            with tape.call_under_way():
                if self.tape is tape:  # else the turn has just ended, and nobody waits for this call
                    return tape.reply(request)
        if Route.of(request).protocol:
            self.background.note_missed()
        return refusal(400, "the sample that this call belongs to has ended, or none has begun.")


class Recorder(ThreadingHTTPServer):
    """The server, which runs from when it is made. It answers only at the addresses of its lines."""

    request_queue_size = 1024  # many apps may connect at once

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _RecorderHandler)
        self.lines_by_secret: dict[str, RecorderLine] = {}
        threading.Thread(target=self.serve_forever, args=(_SHUTDOWN_POLL_SECONDS,), daemon=True).start()

    def new_line(self, background: BackgroundCalls) -> RecorderLine:
        secret = secrets.token_hex(16)
        line = RecorderLine(f"http://127.0.0.1:{self.server_port}/{secret}", background)
        self.lines_by_secret[secret] = line
        return line

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Print nothing, since an app that is killed breaks its connections."""

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _RecorderHandler(BaseHTTPRequestHandler):
    """Reads the requests of one connection, and hands each to the tape of its line."""

    server: Recorder
    protocol_version = "HTTP/1.1"
    # With these two, a reply leaves at once and in one piece.
    disable_nagle_algorithm = True
    wbufsize = -1

    def _serve(self) -> None:
        reply = self._reply()
        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(reply.content)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.content)

    do_GET = do_HEAD = do_OPTIONS = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _reply(self) -> AppReply:
        whole_path, _, query = self.path.partition("?")
        secret, _, path = whole_path.removeprefix("/").partition("/")
        line = self.server.lines_by_secret.get(secret)
        if line is None or _leads_upwards(path):
            return self._not_found()
        content = self._read_content()
        if content is None:
            return self._not_found()
        headers = {name.lower(): ", ".join(self.headers.get_all(name, [])) for name in self.headers}
        return line.reply(AppRequest(self.command, path, query, headers, content))

    def _not_found(self) -> AppReply:
        self.close_connection = True  # the rest of the request was not read
        return refusal(404, "there is nothing here.")

    def _read_content(self) -> bytes | None:
        """Return the request's body, or None if it is too large."""
        if "chunked" in self.headers.get("transfer-encoding", ""):
            return self._read_chunks()
        size = int(self.headers.get("content-length", 0))
        return self.rfile.read(size) if size <= _LARGEST_REQUEST else None

    def _read_chunks(self) -> bytes | None:
        content = b""
        while True:
            size_in_hex = self.rfile.readline().partition(b";")[0]
            size = int(size_in_hex, 16)
            if not 0 <= size <= _LARGEST_REQUEST - len(content):
                return None
            content += self.rfile.read(size)
            self.rfile.readline()  # the line break after the chunk
            if size == 0:
                return content

    def log_message(self, format: str, *args: Any) -> None:
        """Print nothing."""


def _leads_upwards(path: str) -> bool:
    """True if a path, however it is spelled, could leave the model's address for another part of its server."""
    return ".." in unquote(path).replace("\\", "/").split("/")
