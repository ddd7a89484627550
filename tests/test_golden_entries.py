"""What promptreg sends for apps, for entries and for other tools' formats, with the project of release 3953cb8.

The files under golden/entries/ are its contract with servers and apps. They change only with the behaviour, on purpose
and in a commit of their own: PROMPTREG_GOLDEN=write pytest tests/test_golden_entries.py
"""

import json
import os
import shutil
from collections import defaultdict

import pytest
from projects import ROOT, Project
from test_golden import lines, sent, serve

GOLDEN = ROOT / "tests/golden/entries"
RELEASE = ROOT / "tests/released/3953cb8"
RELEASE_DATE = "2026-01-02"  # the volatile text that python-app sent when it was blessed

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")


def responses(call):
    question = call.body["input"][-1]["content"]
    word = "wrong" if f"BREAK {question}." in json.dumps(call.body) else "right"
    message = {"type": "message", "content": [{"type": "output_text", "text": f"{word} about {question}"}]}
    usage = {"input_tokens": 9, "output_tokens": 4}
    return {"model": "m-1", "status": "completed", "output": [message], "usage": usage}


def open_release(folder, server, monkeypatch):
    """Copy the release's project to the folder, commit it to main, and start a branch."""
    serve(server)
    server.routes["/v1/responses"] = responses
    monkeypatch.setenv("URL", server.url)
    monkeypatch.setenv("GOLDEN_KEY", "key")
    monkeypatch.setenv("DATE", RELEASE_DATE)
    monkeypatch.setenv("PYTHONPATH", "site")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    project = Project(shutil.copytree(RELEASE, folder), server)
    project.git("init", "-q", "-b", "main")
    project.commit()
    project.git("switch", "-q", "-c", "change")
    return project


@pytest.fixture
def released(tmp_path, server, monkeypatch):
    return open_release(tmp_path / "repo", server, monkeypatch)


def run_json(project, command, code=0):
    """Return what the command saves with --json. It runs in a process of its own, which finds the plugin."""
    saved = project.folder.parent / "saved.json"
    process = project.spawn(*command.split(), "--json", saved)
    out = process.communicate()[0]
    assert process.returncode == code, out
    return json.loads(saved.read_text())


def golden(name, text):
    """Return the text of a golden file. With PROMPTREG_GOLDEN=write, first write this text to it."""
    path = GOLDEN / name
    if os.environ.get("PROMPTREG_GOLDEN") == "write":
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
    return path.read_bytes().decode()


def answers(run):
    """Return a line for each case, with its status and what its first samples answered and scored."""
    found = []
    for prompt in run["prompts"]:
        for case in prompt["cases"]:
            samples = [[sample["output"], sample["score"]] for sample in case["samples"]]
            found.append([prompt["name"], case["id"], case["status"], samples])
    return lines(found)


def seeds_by_request(calls):
    """Return a line for each distinct request without its seed, with the seeds that it was sent with."""
    seeds = defaultdict(set)
    for call in calls:
        if call.body and call.path != "/v1/embeddings":
            body = {key: value for key, value in call.body.items() if key != "seed"}
            seeds[json.dumps([call.path, body])].add(call.seed)
    return [[json.loads(request), sorted(seeds[request] - {None})] for request in sorted(seeds)]


@needs_node
def test_the_first_samples(released):
    run = run_json(released, "check --all")
    requests = sent(released.server.requests)
    assert requests == golden("first-requests.jsonl", requests)
    assert answers(run) == golden("first-answers.jsonl", answers(run))


@needs_node
def test_both_sides_of_a_red_run(released):
    for path in released.git("grep", "-l", "Be helpful.", "apps", "prompts", "src").splitlines():
        released.replace(path, "Be helpful.", "Be helpful. BREAK a.")
    run = run_json(released, "check --case a --case a-*", code=1)
    assert answers(run) == golden("red-answers.jsonl", answers(run))

    today = seeds_by_request(released.server.requests)
    pinned = [json.loads(line) for line in golden("red-requests.jsonl", lines(today)).splitlines()]
    assert [request for request, _ in today] == [request for request, _ in pinned]
    for (request, seeds), (_, pinned_seeds) in zip(today, pinned, strict=True):
        # How many pairs a verdict takes is free to improve, so the seeds agree as far as both runs go.
        fewer, more = sorted([set(seeds), set(pinned_seeds)], key=len)
        assert fewer <= more, request
        assert bool(seeds) == bool(pinned_seeds), request
