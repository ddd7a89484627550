"""How many tokens llama.cpp reads, with its calls ordered and not: python benchmarks/prefix_cache.py --help

Three long prompts are blessed, and then an edit breaks one of them. Each job gets a server that has just started.
"""

import contextlib
import itertools
import json
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import httpx
import psutil
from harness import HERE, PROMPTREG, TOOLS, git, repository, timed
from tabulate import tabulate

sys.path.append(str(HERE.parent / "tests"))
from servers import Call, Reply, Server, free_port, serving

from promptreg.models.hub import fetch

SHOPS = ("garden", "camera", "bicycle")
GOODS = ("gloves", "lamps", "boxes", "tools", "books", "bags", "cables", "covers", "stands", "belts", "locks", "maps")
TOPICS = ("Late delivery of {} is", "A return of {} is", "Damage to {} is", "A question on the price of {} is")
ORDERS = (48213, 77105, 20964, 63358)


def prompt(shop: str, edit_at: float | None = None) -> str:
    """Return a prompt of about 700 tokens. The edit adds a sentence at a share of its rules, and spoils an example."""
    rules = [f"{topic.format(goods)} for the {shop} team to settle." for goods in GOODS for topic in TOPICS]
    if edit_at is not None:
        rules.insert(round(edit_at * len(rules)), "Always apologise.")
    messages = [
        ("system", " ".join([f"{shop.title()} shop desk.", *rules, "Reply with the order number only."])),
        ("user", "My shirts from order 35792 are too small."),
        ("assistant", "35792" if edit_at is None else "Sorry to hear that."),
        ("user", "{{ input }}"),
    ]
    return json.dumps({"messages": [{"role": role, "content": content} for role, content in messages]})


def project(url: str) -> dict[str, str]:
    model = f"{{provider: openai, base_url: '{url}/v1', model: m, params: {{max_tokens: 3, temperature: 0}}}}"
    rows = "".join(f"My shoes from order {order} are too small.,contains:{order // 1000}\n" for order in ORDERS)
    files = {"promptreg.yaml": f"models: {{default: {model}}}\ntimeout: 600\n"}
    for shop in SHOPS:
        files[f"prompts/{shop}.yaml"] = prompt(shop)
        files[f"cases/{shop}.csv"] = f"input,__expected\n{rows}"
    return files


@contextlib.contextmanager
def llama_server(weights: Path, flags: str) -> Iterator[tuple[str, int]]:
    """Run llama.cpp's own server, and give its address and process id."""
    port = free_port()
    command = [TOOLS / "tools/bin/llama-server", "-m", weights, "--port", str(port), "-c", "8192", "-t", "1"]
    url = f"http://127.0.0.1:{port}"
    with serving([*command, *flags.split()], f"{url}/health", env=os.environ | {"MKL_NUM_THREADS": "1"}) as server:
        yield url, server.pid


@contextlib.contextmanager
def embedded_server(weights: Path, flags: str) -> Iterator[tuple[str, int]]:
    """Run the server behind `provider: local`, and give its address and process id."""
    script = HERE.parent / "promptreg/models/_llama.py"
    slots = int(flags.removeprefix("-np "))
    settings = json.dumps({"file": str(weights), "key": "k", "flags": {"-c": 8192, "-t": 1, "-np": slots}})
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-P", script], stdin=pipe, stdout=pipe, text=True) as server:
        assert server.stdin
        assert server.stdout
        print(settings, file=server.stdin, flush=True)
        yield server.stdout.readline().strip(), server.pid


class Meter:
    """Stands before the server, and keeps each chat with the server's count of the tokens that it read.

    Unless `is_ordered`, it hides the number of slots, so that promptreg sends each call at once.
    """

    def __init__(self, url: str, *, is_ordered: bool) -> None:
        self._client = httpx.Client(base_url=url, headers={"authorization": "Bearer k"}, timeout=None, trust_env=False)
        self._is_ordered = is_ordered
        self.chats: list[Any] = []
        self.tokens_read = 0

    def reply(self, call: Call) -> Reply:
        response = self._client.request(call.method, call.path, json=call.body)
        body = response.json()
        if call.path == "/props" and not self._is_ordered:
            del body["total_slots"]
        if "timings" in body:
            self.chats.append(call.body["messages"])
            self.tokens_read += body["timings"]["prompt_n"]
        return Reply(body, response.status_code)

    def once_each(self) -> int:
        """Return the tokens to read if each version of a prompt is read once, and each of its cases once."""
        versions = defaultdict(list)
        for messages in self.chats:
            versions[str(messages[:-1])].append(self._tokens(messages))
        return sum(map(distinct_tokens, versions.values()))

    def distinct(self) -> int:
        """Return the tokens to read if slots could also share what two versions have in common."""
        return distinct_tokens(list(map(self._tokens, self.chats)))

    def _tokens(self, messages: Any) -> list[int]:
        text = self._client.post("/apply-template", json={"messages": messages}).json()["prompt"]
        return self._client.post("/tokenize", json={"content": text}).json()["tokens"]


def distinct_tokens(requests: list[list[int]]) -> int:
    """Return the tokens of some requests, with a shared beginning counted once. A repeat costs its last token."""
    total = 0
    for before, tokens in itertools.pairwise([[], *sorted(requests)]):
        shared = os.path.commonprefix([before, tokens])  # noqa: RUF071
        total += max(1, len(tokens) - len(shared))
    return total


@click.command(help=__doc__)
@click.option("--embedded", is_flag=True, help="Measure the embedded model's server.")
@click.option("--flags", default="-np 4", show_default=True, help="The server's slots, or other flags.")
@click.option("--edit-at", default=0.5, show_default=True, help="Where the edit begins, from 0 to 1.")
@click.option("--ordered-only", is_flag=True, help="Leave out the slow half.")
def main(embedded: bool, flags: str, edit_at: float, ordered_only: bool) -> None:
    weights = fetch("HuggingFaceTB/SmolLM2-135M-Instruct", None)
    start = embedded_server if embedded else llama_server
    front = Server()
    rows = []

    def measure(job: str, folder: Path, code: int, *, is_ordered: bool) -> None:
        with start(weights, flags) as (url, process_id):
            meter = Meter(url, is_ordered=is_ordered)
            front.answer = front.fallback = meter.reply
            cpu_before = sum(psutil.Process(process_id).cpu_times()[:2])
            seconds = timed([*PROMPTREG, job], folder, codes=(code,)).seconds
            cpu = sum(psutil.Process(process_id).cpu_times()[:2]) - cpu_before
            once_each = meter.once_each()
            distinct = meter.distinct()
        order = "ordered" if is_ordered else "as they come"
        ratio = f"{meter.tokens_read / once_each:.2f}×"
        times = [f"{cpu:.1f} s", f"{seconds:.1f} s"]
        rows.append([job, order, len(meter.chats), meter.tokens_read, once_each, ratio, distinct, *times])

    for is_ordered in [True] if ordered_only else [False, True]:
        with repository(project(front.url)) as folder:
            measure("bless", folder, 0, is_ordered=is_ordered)
            git(folder, "add .", "commit -q -m Bless", "switch -q -c change")
            (folder / f"prompts/{SHOPS[0]}.yaml").write_text(prompt(SHOPS[0], edit_at))
            measure("check", folder, 1, is_ordered=is_ordered)
    front.stop()
    headers = ["job", "calls sent", "calls", "tokens read", "once each", "ratio", "distinct", "server's CPU", "wall"]
    print(tabulate(sorted(rows), headers, "github"))


if __name__ == "__main__":
    main()
