"""What the recorder costs an app: python benchmarks/apps.py [RUNS]

The app makes three calls a sample on one kept connection, and answers with its own clock's readings.
"""

import json
import statistics
import subprocess
import sys
from pathlib import Path

from harness import ENV, PROMPTREG, loopback, repository, timed
from tabulate import tabulate

CASES = 100
WORKERS = 8
LATENCY = 0.2
APP = """
import http.client, json, os, time, urllib.parse

url = urllib.parse.urlsplit(os.environ["OPENAI_BASE_URL"])
line = http.client.HTTPConnection(url.netloc)

def ask(text):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode()
    line.request("POST", url.path + "/chat/completions", body, {"content-type": "application/json"})
    return json.load(line.getresponse())["choices"][0]["message"]["content"]

def run(question):
    started = time.time()
    for step in ("Plan", "Draft", "Polish"):
        ask(f"{step}: {question}")
    return json.dumps([started, time.time()])
"""
DIRECT = f"import app; print(*map(app.run, range({3 * CASES})), sep='\\n')"


def project(url: str, workers: int) -> dict[str, str]:
    return {
        "promptreg.yaml": f"models: {{default: {{provider: openai, base_url: '{url}', model: m}}}}\n"
        f"concurrency: {workers}\napps: {{desk: {{function: app.py}}}}\n",
        "app.py": APP,
        "cases/desk.csv": "input,__expected\n" + "".join(f"Question {case},is-json\n" for case in range(CASES)),
    }


def check(folder: Path) -> tuple[list[list[float]], int]:
    """When each sample began and ended, and the model calls."""
    timed([*PROMPTREG, "check", "--json", ".git/run.json"], folder)
    run = json.loads((folder / ".git/run.json").read_text())
    cases = run["prompts"][0]["cases"]
    return [json.loads(sample["output"]) for case in cases for sample in case["samples"]], run["calls"]


def added_milliseconds(server: str) -> float:
    with repository(project(url := f"{server}/0/v1", 1)) as folder:
        printed = subprocess.check_output(
            [sys.executable, "-c", DIRECT], cwd=folder, env=ENV | {"OPENAI_BASE_URL": url}
        )
        sides = check(folder)[0], list(map(json.loads, printed.splitlines()))
    recorded, direct = (statistics.median(end - start for start, end in spans) for spans in sides)
    return (recorded - direct) / 3 * 1000


def times_the_floor(server: str) -> float:
    with repository(project(f"{server}/{LATENCY * 1000:.0f}/v1", WORKERS)) as folder:
        spans, calls = check(folder)
    assert calls == 9 * CASES
    return (max(end for _, end in spans) - min(start for start, _ in spans)) / (calls * LATENCY / WORKERS)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 3
    with loopback() as address:
        added, ratio = (
            statistics.median(job(address) for _ in range(runs)) for job in (added_milliseconds, times_the_floor)
        )
    rows = [
        ["the time that the recorder adds to a call", "< 5 ms", f"{added:.1f} ms"],
        ["100 cases × 3 of three calls, 200 ms a call, 8 workers", "≤ 1.25× the 22.5 s floor", f"{ratio:.2f}×"],
    ]
    print(tabulate(rows, ["job", "target", "measured"], "github", disable_numparse=True))
    sys.exit(added >= 5 or ratio > 1.25)
