"""The time that the recorder adds to a call: python benchmarks/recorder.py

The app makes 300 calls on one kept connection, with an SDK's headers, a secret and a volatile date. It answers with the
median time of a call by its own clock. The same calls are then made straight to the server.
"""

import json
import subprocess
import sys

from harness import ENV, PROMPTREG, loopback, repository, timed
from tabulate import tabulate

CALLS = 300
TARGET_MILLISECONDS = 5
MESSAGES = {"one message": 1, "40 messages, 20 kB": 40}
APP = f"""
import http.client, json, os, statistics, time, urllib.parse

url = urllib.parse.urlsplit(os.environ["OPENAI_BASE_URL"])
line = http.client.HTTPConnection(url.netloc)
HEADERS = {{f"x-stainless-{{name}}": "1" for name in ("lang", "os", "arch", "runtime", "async", "retry-count")}}
HEADERS |= {{"content-type": "application/json", "authorization": "Bearer key", "openai-beta": "on"}}

def seconds(number, messages):
    texts = [f"Question {{number + turn}} of 2026-01-02. " + "Where is my order? " * 25 for turn in range(messages)]
    conversation = [{{"role": "user", "content": text}} for text in texts]
    body = json.dumps({{"model": "theirs", "messages": conversation}}).encode()
    started = time.perf_counter()
    line.request("POST", url.path + "/chat/completions", body, HEADERS)
    assert json.load(line.getresponse())["choices"]
    return time.perf_counter() - started

def run(input):
    return str(1000 * statistics.median(seconds(number, int(input)) for number in range({CALLS})))
"""


def added_milliseconds(url: str, messages: int) -> float:
    config = {
        "models": {"default": {"provider": "openai", "base_url": url, "model": "m"}},
        "samples": 1,
        "apps": {"desk": {"function": "app.py", "volatile": [r"\d{4}-\d\d-\d\d"]}},
    }
    files = {
        "promptreg.yaml": json.dumps(config),
        "app.py": APP,
        ".env": "DB_PASSWORD=0123456789abcdef",
        "cases/desk.json": json.dumps([{"input": str(messages), "max_steps": CALLS}]),
    }
    with repository(files) as folder:
        timed([*PROMPTREG, "check", "--json", ".git/run.json"], folder)
        run = json.loads((folder / ".git/run.json").read_text())
        command = [sys.executable, "-c", f"import app; print(app.run({messages}))"]
        direct = subprocess.check_output(command, cwd=folder, env=ENV | {"OPENAI_BASE_URL": url})
    assert run["calls"] == CALLS
    return float(run["prompts"][0]["cases"][0]["output"]) - float(direct)


if __name__ == "__main__":
    with loopback() as address:
        added = {request: added_milliseconds(f"{address}/0/v1", messages) for request, messages in MESSAGES.items()}
    rows = [[request, f"< {TARGET_MILLISECONDS} ms", f"{amount:.1f} ms"] for request, amount in added.items()]
    print(tabulate(rows, ["a call with", "target", "the recorder adds"], "github", disable_numparse=True))
    sys.exit(max(added.values()) >= TARGET_MILLISECONDS)
