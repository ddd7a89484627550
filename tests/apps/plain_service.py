"""A service on the standard library alone, which starts quickly. `serve` takes a function from a request to a reply."""

import json
import os
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def serve(answer, port=None, when_listening=lambda: None):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(200 if self.path == "/health" else 404, {})

        def do_POST(self):
            self.body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            self.reply_headers = {}
            try:
                self.reply(200, {"answer": {"text": answer(self)}}, self.reply_headers)
            except Exception:
                self.reply(500, "Internal Server Error")
                traceback.print_exc()

        def reply(self, status, body, headers=()):
            content = json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"content-length": len(content), **dict(headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *args):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", int(port or os.environ["PORT"])), Handler)
    when_listening()
    server.serve_forever()
