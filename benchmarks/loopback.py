"""A chat server that costs next to nothing, so that the client is what is measured. It prints its address.

The first part of the path sets its behaviour: /200/v1 answers after 200 ms, and /200-50/v1 also allows only 50 calls
a second, refusing the rest with a 429.
"""

import asyncio
import json
import re
import time

CHOICE = {"index": 0, "message": {"role": "assistant", "content": "The order is on its way."}, "finish_reason": "stop"}
USAGE = {"prompt_tokens": 20, "completion_tokens": 7, "total_tokens": 27}


def response(status: str, body: object) -> bytes:
    content = json.dumps(body)
    head = f"HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {len(content)}"
    return f"{head}\r\n\r\n{content}".encode()


ANSWER = response("200 OK", {"id": "1", "object": "chat.completion", "model": "m", "choices": [CHOICE], "usage": USAGE})
LIMITED = response("429 Too Many Requests", {"error": "slow down"})
MISSING = response("404 Not Found", {})


class Bucket:
    """Holds a tenth of a second's calls."""

    tokens = filled = 0.0

    def allows(self, rate: int) -> bool:
        now = time.monotonic()
        self.tokens = min(max(1, rate / 10), self.tokens + (now - self.filled) * rate)
        self.filled = now
        allowed = self.tokens >= 1
        if allowed:
            self.tokens -= 1
        return allowed


async def main() -> None:
    bucket = Bucket()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                length = re.search(rb"(?i)content-length: (\d+)", head)
                await reader.readexactly(int(length[1]) if length else 0)
                path = re.match(rb"POST /(\d+)(?:-(\d+))?/v1/chat/completions", head)
                if not path:
                    writer.write(MISSING)
                elif path[2] and not bucket.allows(int(path[2])):
                    writer.write(LIMITED)
                else:
                    await asyncio.sleep(int(path[1]) / 1000)
                    writer.write(ANSWER)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=1024)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
