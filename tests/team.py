"""A team that works on one prompt through git, for the tests that take random steps.

Its model breaks a case when it is told to, so a test knows the truth. A branch is merged only when its check is green,
with `require_bless` on, as in CI. Each subclass keeps the prompt's wording in another kind of place.
"""

import json
import random
import re
from typing import NamedTuple

import pytest
import yaml
from projects import PROMPT, RIGHT, Project, case
from servers import obedient
from test_apps import LLM

CASES = "abc"
FIELDS = ("think: {type: string}", "answer: {type: string}")


def model(call):
    """Obedient, but the model tiny fails c, and a schema with the answer before the thought fails b."""
    answers_first = re.search('"answer".*"think"', json.dumps(call.body))
    if (call.body["model"], call.input) == ("tiny", "c") or (answers_first and call.input == "b"):
        return "wrong"
    return obedient(call)


class State(NamedTuple):
    """All that decides the model's answers."""

    text: str
    answers_first: bool
    model: str

    @property
    def broken(self):
        cases = set(re.findall(r"BREAK (\w)", self.text))
        if self.answers_first:
            cases.add("b")
        if self.model == "tiny":
            cases.add("c")
        return cases


class Team:
    """`wording` is the file that says "Be helpful.". Each step of the work is a method."""

    wording = ""

    def __init__(self, project, monkeypatch, seed, answer=model):
        self.project = project
        self.monkeypatch = monkeypatch
        self.random = random.Random(seed)
        self.numbers = iter(range(1, 10_000))
        self.accepted = set()
        monkeypatch.setenv("CI", "true")
        project.server.answer = answer
        project.write("workflow.env", "MODEL=big")
        (project.folder / "prompts/order.yaml").unlink()
        project.configure({"model": "${MODEL}"}, gate={"require_bless": True}, concurrency=1, **self.set_up())
        self.prepare()
        project.release()
        self.on_main = self.state

    def set_up(self):
        """Write the prompt's files, and return its keys for the config."""
        raise NotImplementedError

    def prepare(self):
        """Do what a workflow does before it runs promptreg."""
        self.monkeypatch.setenv(*self.project.read("workflow.env").split("="))

    def run(self, *args):
        self.prepare()
        return self.project.run(*args)

    @property
    def name(self):
        return next(self.project.folder.glob("cases/*.yaml")).stem

    @property
    def state(self):
        content = self.project.read(self.wording)
        named = yaml.safe_load(self.project.read("promptreg.yaml"))["models"]["default"]["model"]
        return State(
            text=re.search(r"Be helpful[^\"\n]*", content)[0],
            answers_first=", ".join(reversed(FIELDS)) in content,
            model=named.replace("${MODEL}", self.project.read("workflow.env").removeprefix("MODEL=")),
        )

    def newly_broken(self):
        return self.state.broken - self.on_main.broken

    def is_excused(self):
        """True if each case that the branch breaks was accepted for this very text."""
        return all((self.state.text, name) in self.accepted for name in self.newly_broken())

    def edit(self, old, new):
        self.project.replace(self.wording, old, new)

    def reword(self):
        self.edit("Be helpful.", f"Be helpful. Rule {next(self.numbers)}.")

    def break_a_case(self):
        working = sorted(set(CASES) - self.state.broken)
        self.edit("Be helpful.", f"Be helpful. BREAK {self.random.choice(working or CASES)}.")

    def fix(self):
        self.edit(self.state.text, re.sub(r" BREAK \w\.", "", self.state.text))

    def switch_the_variable(self):
        other = "big" if "tiny" in self.project.read("workflow.env") else "tiny"
        self.project.write("workflow.env", f"MODEL={other}")

    def switch_the_config(self):
        names = ["model: ${MODEL}", "model: tiny"]
        if names[1] in self.project.read("promptreg.yaml"):
            names.reverse()
        self.project.replace("promptreg.yaml", *names)

    def add_a_check(self):
        checks = [*RIGHT, {"type": "not-contains", "value": f"word {next(self.numbers)}"}]
        self.project.cases(*(case(name, *checks) for name in CASES), prompt=self.name)

    def rename(self):
        old = self.name
        new = f"order{next(self.numbers)}"
        for path in [*self.project.folder.glob(f"prompts/{old}.*"), *self.project.folder.glob(f"cases/{old}*")]:
            path.rename(path.with_stem(new))
        self.project.write("promptreg.yaml", self.project.read("promptreg.yaml").replace(f" {old}:", f" {new}:"))

    def bless(self):
        done = self.run("bless")
        assert done.code in (0, 1), done.out

    def accept(self):
        self.accept_all(self.random.choice([[], [], [self.random.choice(CASES)]]))

    def accept_all(self, named=()):
        done = self.run("bless", "--accept", "Meant", *(f"--case={name}" for name in named))
        if done.code == 0:
            self.accepted |= {(self.state.text, name) for name in self.newly_broken() if name in (named or CASES)}

    def start_afresh(self):
        self.project.git("reset", "-q", "--hard", "main")
        self.project.git("clean", "-qfd")
        self.accepted.clear()
        self.update()

    def revert(self):
        """Take back the last change that was merged, with its baseline."""
        self.start_afresh()
        if self.project.git("rev-list", "--count", "main") != "1":
            self.project.git("revert", "--no-commit", "main")
            self.update()

    def update(self):
        """Do what is left to do after git has moved the working tree."""

    def merge(self):
        if self.is_green() and self.project.git("status", "--porcelain"):
            self.project.commit()
            self.project.git("branch", "-f", "main")
            self.accepted.clear()
            self.on_main = self.state

    def is_green(self):
        """Run the check. It must be red unless all that the branch breaks is excused."""
        result = self.run("check")
        assert result.code in ((0, 1) if self.is_excused() else (1,)), result.out
        return result.code == 0

    def take(self, move):
        print(move)
        for step in move:
            getattr(self, step)()


class WithAPromptFile(Team):
    @property
    def wording(self):
        return f"prompts/{self.name}.yaml"

    def set_up(self):
        schema = f"{{name: reply, schema: {{type: object, properties: {{{', '.join(FIELDS)}}}}}}}"
        params = f"params:\n  response_format: {{type: json_schema, json_schema: {schema}}}\n"
        self.project.write(self.wording, PROMPT + params)
        return {}

    def reorder_the_schema(self):
        orders = [", ".join(FIELDS), ", ".join(reversed(FIELDS))]
        self.edit(*(reversed(orders) if self.state.answers_first else orders))


class WithAnImportedConstant(Team):
    wording = "app/rules.py"

    def set_up(self):
        self.project.write(self.wording, 'RULES = "Be helpful."\n')
        self.project.write("app/texts.py", 'from rules import RULES\n\nSYSTEM = f"You sell. {RULES}"\n')
        return {"prompts": {"order": {"file": "app/texts.py", "symbol": "SYSTEM", "follow_imports": True}}}


class WithAnApp(Team):
    """The app reads its wording from a file, and nothing in the config names that."""

    wording = "app/rules.yaml"
    source = """\
        import os
        from llm import ask

        def run(question):
            rules = open(os.path.dirname(__file__) + "/rules.yaml").readline()
            return ask(rules, question)["content"]
        """

    def set_up(self):
        self.project.write(self.wording, "Be helpful.\n")
        self.project.write("app/llm.py", LLM)
        self.project.write("app/main.py", self.source)
        return {"apps": {"order": {"function": "app/main.py:run"}}}


class WithASubmodule(Team):
    """Each edit is a commit of the submodule."""

    wording = "shared/text.yaml"

    def set_up(self):
        self.monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
        origin = Project(self.project.folder.parent / "shared", None)
        origin.git("init", "-q", "-b", "main")
        origin.write("text.yaml", PROMPT)
        origin.commit()
        self.project.git("submodule", "add", "-q", f"file://{origin.folder}", "shared")
        return {"prompts": {"order": {"file": self.wording}}}

    def edit(self, old, new):
        super().edit(old, new)
        Project(self.project.folder / "shared", None).commit()

    def update(self):
        self.project.git("submodule", "update", "-q", "--no-fetch")


class WithAGeneratedPrompt(Team):
    """A build copies the wording to a folder that git ignores."""

    wording = "source.txt"

    def set_up(self):
        self.project.write(self.wording, PROMPT)
        self.project.write(".gitignore", "build/")
        return {"prompts": {"order": {"file": "build/text.yaml"}}}

    def prepare(self):
        super().prepare()
        self.project.write("build/text.yaml", self.project.read(self.wording))


TEAMS = [WithAPromptFile, WithAnImportedConstant, WithAnApp, WithASubmodule, WithAGeneratedPrompt]
# The first two kinds run with every test, and the others with the slow ones.
SEEDED_TEAMS = [
    pytest.param(seed, kind, marks=[pytest.mark.slow] if seed >= 2 else []) for seed, kind in enumerate(TEAMS)
]
