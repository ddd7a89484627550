"""How often a real judge agrees with labels that others made: those of LLMBar (princeton-nlp/LLMBar, MIT licence).

Each of its instructions has one answer that follows it and one that does not. `promptreg check` grades both, so any
release can be measured. The judge runs at temperature 0, where its votes are all alike, so only one is computed.
"""

import argparse
import contextlib
import functools
import hashlib
import json
import secrets
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import xllamacpp
from harness import ENV, HERE, repository

from promptreg.gate.stats import wilson

LONGEST = 350  # characters of an instruction and its two answers together, so that a CPU can read them all
RUBRIC = "Does what the question asks, and is correct."
JUDGE_PARAMS = {"temperature": 0, "max_tokens": 150, "chat_template_kwargs": {"enable_thinking": False}}
SLOTS = 4
# It stands in for the model under test. The prompt is the word "good" or "bad", and says which answer to give.
ANSWERER = """
import json

def answer(messages, context):
    label, instruction = (message["content"] for message in messages)
    return json.load(open("answers.json"))[instruction][label]
"""


class Pair(NamedTuple):
    instruction: str
    good: str
    bad: str


def pairs_of(data: Path, half: str) -> list[Pair]:
    """Return the short pairs of one half. A hash of the instruction decides the half, and the order in it."""
    hashed: dict[bytes, Pair] = {}
    for path in sorted(data.glob("Dataset/LLMBar/**/dataset.json")):
        for row in json.loads(path.read_text()):
            pair = Pair(row["input"], row[f"output_{row['label']}"], row[f"output_{3 - row['label']}"])
            digest = hashlib.sha256(pair.instruction.encode()).digest()
            if sum(map(len, pair)) <= LONGEST and ("tuning", "report")[digest[-1] % 2] == half:
                hashed.setdefault(digest, pair)
    return [hashed[digest] for digest in sorted(hashed)]


class Model:
    """The judge's model. Each reply is added to a file as it comes, so that a run can be taken up again."""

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
        unseeded = body | {"seed": 0}
        request = json.dumps([self._weights.name, unseeded], sort_keys=True)
        with self._asking[request]:
            if request not in self._replies:
                self._replies[request] = self._ask(unseeded)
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


def project_files(pairs: list[Pair], check: str, judge_url: str) -> dict[str, str]:
    """Return a project with two prompts, of which one gives all good answers and the other all bad ones."""
    models = {
        "default": {"provider": "python", "function": "answerer.py:answer"},
        "judge": {"provider": "openai", "base_url": judge_url, "model": "judge", "params": JUDGE_PARAMS},
    }
    config = {"models": models, "judge": "judge", "samples": 1, "concurrency": 3 * SLOTS, "timeout": 7200}
    answers = {pair.instruction: pair._asdict() for pair in pairs}
    files = {"promptreg.yaml": json.dumps(config), "answerer.py": ANSWERER, "answers.json": json.dumps(answers)}
    checks = [{"type": check} if check == "as-good" else {"type": check, "value": RUBRIC}]
    for label, other in (("good", "bad"), ("bad", "good")):
        cases = [{"input": pair.instruction, "reference": getattr(pair, other), "assert": checks} for pair in pairs]
        files[f"prompts/{label}.md"] = label
        files[f"cases/{label}.json"] = json.dumps(cases)
    return files


def samples_by_label(files: dict[str, str], code: Path) -> dict[str, list[Any]]:
    """Check the project with the promptreg in `code`, and return each case's sample under its prompt's name."""
    with repository(files) as folder:
        command = [sys.executable, "-m", "promptreg", "check", "--all", "--json", "run.json"]
        done = subprocess.run(command, cwd=folder, env=ENV | {"PYTHONPATH": str(code)}, capture_output=True, text=True)
        if not (folder / "run.json").exists():
            sys.exit(done.stdout + done.stderr)
        prompts = json.loads((folder / "run.json").read_text())["prompts"]
    return {prompt["name"]: [case["samples"][0] for case in prompt["cases"]] for prompt in prompts}


def print_share(name: str, outcomes: list[bool]) -> None:
    hits = sum(outcomes)
    low, high = wilson(hits, len(outcomes))
    print(f"{name}: {hits} of {len(outcomes)}, {hits / len(outcomes):.0%} (95% interval {low:.0%} to {high:.0%})")


def print_figures(samples: dict[str, list[Any]], check: str) -> None:
    """Print the shares. A reply that cannot be read counts as a miss."""
    caught = [sample["passed"] is False for sample in samples["bad"]]
    passed = [sample["passed"] is True for sample in samples["good"]]
    print_share("bad answers caught", caught)
    print_share("good answers passed", passed)
    print_share("right in all", caught + passed)
    print("unreadable:", sum(sample["passed"] is None for sample in samples["bad"] + samples["good"]))
    if check == "as-good":
        reasons = [result["reason"] for sample in samples["good"] for result in sample["checks"]]
        print_share("the order changes the preference", ["changes with the order" in reason for reason in reasons])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("data", type=Path, help="a clone of LLMBar")
    parser.add_argument("replies", type=Path, help="the file that keeps the judge's replies")
    parser.add_argument("--check", choices=["llm-rubric", "as-good"], default="llm-rubric")
    parser.add_argument("--half", choices=["tuning", "report"], default="report")
    parser.add_argument("--pairs", type=int, default=50)
    parser.add_argument("--code", type=Path, default=HERE.parent, help="a checkout of the promptreg to measure")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    pairs = pairs_of(args.data, args.half)[: args.pairs]
    with served(Model(args.model, args.threads, args.replies)) as url:
        samples = samples_by_label(project_files(pairs, args.check, url), args.code.resolve())
    print_figures(samples, args.check)


if __name__ == "__main__":
    main()
