"""Whatever a team does with git, a broken prompt never reaches a green verdict without an accept for that very step.

The model breaks a case whenever the prompt says so, which lets the test know the truth. A branch is merged only when
its check is green, with `require_bless` on, as in CI.
"""

import random
import re

import pytest
from projects import RIGHT, case

CASES = "abc"


class Team:
    def __init__(self, project, seed):
        self.project, self.random = project, random.Random(seed)
        self.accepted = set()
        self.edits = 0

    @property
    def name(self):
        return next(self.project.folder.glob("prompts/*.yaml")).stem

    def text(self, ref=None):
        path = ref and self.project.git("ls-tree", "--name-only", ref, "prompts/")
        content = self.project.git("show", f"{ref}:{path}") if ref else self.project.read(f"prompts/{self.name}.yaml")
        return re.search("Be helpful.*", content)[0]

    def newly_broken(self):
        return set(re.findall(r"BREAK (\w)", self.text())) - set(re.findall(r"BREAK (\w)", self.text("main")))

    def reword(self):
        self.edits += 1
        self.project.edit(f"Rule {self.edits}.", self.name)

    def break_a_case(self):
        self.project.edit(f"BREAK {self.random.choice(CASES)}.", self.name)

    def fix(self):
        self.project.replace(f"prompts/{self.name}.yaml", self.text(), re.sub(r" BREAK \w\.", "", self.text()))

    def add_a_check(self):
        self.edits += 1
        checks = [*RIGHT, {"type": "not-contains", "value": f"word {self.edits}"}]
        self.project.cases(*(case(name, *checks) for name in CASES), prompt=self.name)

    def rename(self):
        self.edits += 1
        old, new = self.name, f"order{self.edits}"
        for folder in ("prompts", "cases"):
            (self.project.folder / f"{folder}/{old}.yaml").rename(self.project.folder / f"{folder}/{new}.yaml")

    def bless(self):
        assert self.project.run("bless").code in (0, 1)

    def accept(self):
        named = self.random.choice([[], [], [self.random.choice(CASES)]])
        done = self.project.run("bless", "--accept", "Meant", *(f"--case={name}" for name in named))
        if done.code == 0:
            self.accepted |= {(self.text(), name) for name in self.newly_broken() if name in (named or CASES)}

    def revert(self):
        """The last change that was merged, with its baseline."""
        self.project.git("reset", "-q", "--hard", "main")
        self.project.git("clean", "-qfd")
        self.accepted.clear()
        if self.project.git("rev-list", "--count", "main") != "1":
            self.project.git("revert", "--no-commit", "main")

    def merge(self):
        if self.is_green() and self.project.git("status", "--porcelain"):
            self.project.commit()
            self.project.git("branch", "-f", "main")
            self.accepted.clear()

    def is_green(self):
        result = self.project.run("check")
        excused = all((self.text(), name) in self.accepted for name in self.newly_broken())
        assert result.code in (0, 1), result.out
        assert excused or result.code == 1, result.out
        return result.code == 0


MOVES = [
    ["reword"], ["break_a_case"], ["fix"], ["add_a_check"], ["rename"], ["bless"], ["accept"], ["merge"],
    ["bless", "merge"], ["accept", "merge"],
    ["revert", "bless", "merge"], ["break_a_case", "accept", "merge"], ["fix", "bless", "merge"], ["revert", "merge"],
]  # fmt: skip


@pytest.mark.parametrize("seed", range(3))
def test_a_broken_prompt_never_reaches_green_without_an_accept_for_that_step(project, monkeypatch, seed):
    monkeypatch.setenv("CI", "true")
    project.configure(gate={"require_bless": True})
    team = Team(project.release(), seed)
    for move in [*team.random.choices(MOVES, k=10), *team.random.sample(MOVES, len(MOVES)), *MOVES[-4:]]:
        print(move)
        for step in move:
            getattr(team, step)()
        team.is_green()
    assert int(project.git("rev-list", "--count", "main")) > 1, "nothing was merged, so little was tested"
