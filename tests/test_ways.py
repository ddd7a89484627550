"""Every way of running, through check, blame, fix and compare. To test another way, add a row to WAYS.

Each way has one file with the sentences "Be helpful." and, some lines on, "Be brief.". Its answers are wrong once that
file says BAD.
"""

import json
import sys
from dataclasses import dataclass, field

import pytest
from app_services import PLAIN_SERVICE, SERVICE
from projects import Project
from servers import obedient
from test_apps import LLM
from test_fix import git_apply

from promptreg.check.planning.workspace import at_commit, open_project
from promptreg.engine.models import ModelPool
from promptreg.engine.scheduler import Engine
from promptreg.targets.variant import variant_of

QUESTION = "messages: [{role: user, content: '{{ input }}'}]\n"
PROMPT = """\
messages:
  - role: system
    content: |
      Be helpful.
      You work in a shop.
      Be brief.
  - role: user
    content: "{{ input }}"
"""
CONSTANT = '''\
RULES = """Be helpful.
You work in a shop.
Be brief."""
'''
BUILDER = f"""{CONSTANT}

def build(context):
    return [{{"role": "system", "content": RULES}}, {{"role": "user", "content": context["vars"]["input"]}}]
"""
APP = f"""\
import sys

from llm import ask

{CONSTANT}

def run(question):
    return ask(RULES, question)["content"]


if __name__ == "__main__":
    print(run(sys.argv[1]))
"""
SERVED = f"""\
import sys

from llm import ask
from plain_service import serve

{CONSTANT}

serve(lambda request: ask(RULES, request.body["message"])["content"], sys.argv[1])
"""
FUNCTION = f"""{CONSTANT}

def answer(messages, context):
    return "wrong" if "BAD" in RULES else "right"
"""
SCRIPT = """\
RULES="Be helpful.
You work in a shop.
Be brief."
case "$RULES" in *BAD*) echo wrong ;; *) echo right ;; esac
"""


@dataclass
class Way:
    """A project with the one prompt `order`.

    `files` starts with the file that the tests edit. `config` has keys of promptreg.yaml, and `model` the default
    model, if that is not the test's server. In `model`, ${URL} is that server's address.
    """

    files: dict
    config: dict = field(default_factory=dict)
    model: dict | None = None

    @property
    def edited(self):
        return next(iter(self.files))


WAYS = {
    "prompt": Way({"prompts/order.yaml": PROMPT}),
    "constant": Way({"app/texts.py": CONSTANT}, {"prompts": {"order": {"file": "app/texts.py", "symbol": "RULES"}}}),
    "built": Way(
        {"app/build.py": BUILDER},
        {"apps": {"order": {"function": "app/build.py:build", "returns": "prompt"}}},
    ),
    "function": Way(
        {"app/main.py": APP, "app/llm.py": LLM},
        {"apps": {"order": {"function": "app/main.py:run"}}},
    ),
    "command": Way(
        {"app/main.py": APP, "app/llm.py": LLM},
        {"apps": {"order": {"command": [sys.executable, "-S", "app/main.py", "{{ input }}"], "watch": ["app"]}}},
    ),
    "service": Way(
        {"app/main.py": SERVED, "app/llm.py": LLM, "app/plain_service.py": PLAIN_SERVICE},
        {"apps": {"order": SERVICE | {"watch": ["app"], "processes": 1}}},
    ),
    "python": Way(
        {"app/main.py": FUNCTION, "prompts/order.yaml": QUESTION},
        model={"provider": "python", "function": "app/main.py:answer"},
    ),
    # The code behind an address cannot be run as it was, so the edit is in the prompt.
    "http": Way({"prompts/order.yaml": PROMPT}, model={"provider": "http", "url": "${URL}/app"}),
    "exec": Way(
        {"answer.sh": SCRIPT, "prompts/order.yaml": QUESTION},
        model={"provider": "promptfoo", "model": "exec:sh answer.sh", "watch": ["answer.sh"]},
    ),
}


every_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


@pytest.fixture
def released(way, tmp_path, server, monkeypatch):
    """The way's project with the case `a`, blessed on main, and now on a branch."""
    monkeypatch.setenv("URL", server.url)
    server.routes["/app"] = obedient
    project = Project(tmp_path / "repo", server)
    project.git("init", "-q", "-b", "main")
    for name, content in way.files.items():
        project.write(name, content)
    project.configure(models={"default": way.model or project.model()}, concurrency=2, **way.config)
    project.cases("a")
    return project.release()


@pytest.fixture
def broken(way, released):
    """The same with two edits, of which the second does the harm."""
    released.replace(way.edited, "Be helpful.", "Be kind.")
    released.replace(way.edited, "Be brief.", "Be BAD.")
    return released


def place_of(project, path, words):
    """Return the path and the number of the line that has these words."""
    lines = project.read(path).splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if words in line]
    return path, number


def guilty_places(result):
    [prompt] = result.run["prompts"]
    return [(hunk["path"], hunk["line"]) for hunk in prompt["blame"]["hunks"]]


def pass_rates(project):
    """Return the pass rates that `compare` finds on main and in the working tree."""
    saved = project.folder.parent / "compare.json"
    project.run("compare", "--at", "main", "--at", ".", "--json", saved, code=0)
    return [side["pass_rate"] for side in json.loads(saved.read_text())["sides"]]


def main_and_today(project):
    """Return the prompt's variants on main and in the working tree."""
    head = open_project(project.folder)
    today = variant_of(head, "order")
    return today.at(at_commit(head, project.git("rev-parse", "main"))), today


def is_worse(older, newer):
    with ModelPool(newer.project) as pool:
        engine = Engine(pool)
        return engine.run(engine.is_worse(older, newer, list(newer.project.cases("order").values())))


@every_way
def test_a_harmless_edit_is_run_and_passes(way, released):
    released.replace(way.edited, "Be helpful.", "Be kind.")
    assert released.check(code=0).statuses == {"a": "passed"}


@every_way
def test_a_breaking_edit_regresses(way, broken):
    assert broken.check(code=1).statuses == {"a": "regressed"}


@every_way
def test_blame_names_the_guilty_line_and_the_patch_takes_back_only_that(way, broken):
    wanted = [place_of(broken, way.edited, "Be BAD.")], broken.read(way.edited).replace("Be BAD.", "Be brief.")
    result = broken.check("--blame", "--fix", code=1)  # one run for both, since each starts the app many times
    git_apply(broken, result.run["prompts"][0]["fix"]["patch"].encode())
    assert (guilty_places(result), broken.read(way.edited)) == wanted


@every_way
def test_compare_runs_each_side_as_it_was(way, broken):
    assert pass_rates(broken) == [1.0, 0.0]


@every_way
def test_the_engine_tells_a_broken_variant_from_the_one_at_main(way, broken):
    older, today = main_and_today(broken)
    assert is_worse(older, today)
