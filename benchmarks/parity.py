"""The real promptfoo against `promptreg import`, on the projects and the server of the tests: parity.py [PROJECT…]"""

import json
import shutil
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from harness import ENV, HERE, PROMPTREG, promptfoo, repository, timed
from tabulate import tabulate

sys.path.append(str(HERE.parent / "tests"))
from promptfoo_projects import PROJECTS, outcomes, runs_after, serve
from servers import Server

ASKING = ("/v1/chat/completions", "/v1/responses", "/v1/messages", "/api/chat", "/app")
Passes = dict[str, list[bool]]


def comparable(value: Any) -> Any:
    """Without the seed that promptreg adds, and with one spelling where a protocol has two."""
    if isinstance(value, list):
        is_one_text = len(value) == 1 and isinstance(value[0], dict) and value[0].keys() == {"type", "text"}
        return value[0]["text"] if is_one_text else list(map(comparable, value))
    if not isinstance(value, dict):
        return value
    idle = {"stream": False, "truncate": False, "text": {"format": {"type": "text"}}}
    return {key: comparable(to) for key, to in value.items() if key != "seed" and idle.get(key, ...) != to}


def taken(server: Server) -> tuple[set[str], set[str]]:
    """The requests to the models under test since the last call, and the graders that were asked."""
    bodies = [(call.path, call.body) for call in server.requests if call.path in ASKING]
    server.requests.clear()
    graders = {body["model"] for _, body in bodies if body.get("model", "").startswith("grader")}
    tested = [(path, comparable(body)) for path, body in bodies if body.get("model") not in graders]
    return {json.dumps(request, sort_keys=True) for request in tested if "Say OK." not in str(request)}, graders


def theirs(folder: Path) -> Passes:
    timed([*promptfoo(), "eval", "--no-cache", "--no-table", "--output", "theirs.json"], folder, codes=(0, 100))
    passed = defaultdict(list)
    for result in json.loads((folder / "theirs.json").read_text())["results"]["results"]:
        if "provider" not in result["testCase"] or result["promptIdx"] == 0:  # it repeats these for each provider
            passed[result["testCase"]["description"]].append(result["success"])
    return {description: sorted(each) for description, each in passed.items()}


def ours(folder: Path) -> Passes:
    prompts = []
    for arguments in runs_after(timed([*PROMPTREG, "import", "promptfooconfig.yaml"], folder).output):
        timed([*PROMPTREG, "check", *arguments, "--json", "ours.json"], folder, codes=(0, 1))
        prompts += json.loads((folder / "ours.json").read_text())["prompts"]
    return outcomes(prompts)


def compare(name: str, server: Server) -> list[Any]:
    with repository({}) as folder:
        shutil.copytree(PROJECTS[name], folder, dirs_exist_ok=True)
        their_passes = theirs(folder)
        (their_requests, their_graders) = taken(server)
        our_passes = ours(folder)
        (our_requests, our_graders) = taken(server)
    for request in sorted(their_requests ^ our_requests):
        print(f"{name}: only {'promptfoo' if request in their_requests else 'promptreg'} sent {request}", flush=True)
    for test in sorted(their_passes | our_passes):
        if their_passes.get(test) != our_passes.get(test):
            print(f"{name}: {test}: promptfoo {their_passes.get(test)}, promptreg {our_passes.get(test)}", flush=True)
    results = [passed for each in their_passes.values() for passed in each]
    same = [their_requests == our_requests and their_graders == our_graders, their_passes == our_passes]
    return [name, len(results), sum(results), len(their_requests), *same]


if __name__ == "__main__":
    services = Server()
    ENV.update(serve(services))
    rows = [compare(name, services) for name in sys.argv[1:] or PROJECTS]
    print(tabulate(rows, ["project", "results", "passes", "requests", "same requests", "same passes"], "github"))
    sys.exit(not all(row[-2] and row[-1] for row in rows))
