"""What `fix` mends and what its proof is worth, on a simulated model: python benchmarks/fix.py [RUNS]

It drives the product's own check and search in a real repository, in one process.
"""

import contextlib
import json
import random
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, median

from harness import git, repository
from tabulate import tabulate

from promptreg import pipeline
from promptreg.cli.options import selected
from promptreg.core.formats.run import Run
from promptreg.core.registry import PROVIDERS
from promptreg.plugin import Answer, Provider, Request
from promptreg.questions.fix import rewriter
from promptreg.questions.fix.patch import Patch

PATH = Path("prompts/desk.md")
CASES = ["apples", "pears", "plums", "figs", "limes"]
NEW_CASE = "grapes"
LINES = 14
HUNKS = 8
BROKEN = 0.05
FRESH_CHECKS = 3  # of each proven patch
RUNS_A_SUITE = 10
HALF_GOOD = (0.5, 0.6, 0.7, 0.8)


@dataclass
class World:
    """How often each case passes: at its `rates`, unless the prompt has a line of `harms`, or lacks one of `needs`.

    A line of the author's has `effects`, which go over all else. Its worth is one of `qualities`.
    """

    rng: random.Random = field(default_factory=random.Random)
    luck: float = 0.0
    rates: dict[str, float] = field(default_factory=dict)
    harms: dict[str, list[str]] = field(default_factory=dict)
    needs: dict[str, list[str]] = field(default_factory=dict)
    effects: dict[str, dict[str, float]] = field(default_factory=dict)
    failing: list[str] = field(default_factory=list)
    qualities: tuple[float, ...] = (BROKEN,)

    def rate(self, lines: list[str], case: str) -> float:
        for line in lines:
            if case in self.effects.get(line, {}):
                return self.effects[line][case]
        is_harmed = any(case in cases for line, cases in self.harms.items() if line in lines)
        is_lacking = any(case in cases for line, cases in self.needs.items() if line not in lines)
        return BROKEN if is_harmed or is_lacking else self.rates[case]

    def propose(self) -> str:
        """Return a line. Its quality is that of the failing cases, of one of them, or of one that passed before."""
        line = sentence(self.rng)
        quality = self.rng.choice(self.qualities)
        passing = [case for case in CASES if case not in self.failing]
        weak = self.rng.choice([self.failing, self.failing[:1], passing[:1]])
        self.effects[line] = dict.fromkeys(self.failing, 0.99) | dict.fromkeys(weak, quality)
        return line


WORLD = World()


class Simulated(Provider):
    cached_by_default = False

    def complete(self, request: Request) -> Answer:
        if request.schema:
            return Answer(output=json.dumps({"instruction": WORLD.propose()}))
        system, user = (message["content"] for message in request.messages)
        draw = random.Random(f"{WORLD.luck} {request.seed}").random()
        return Answer(output="right" if draw < WORLD.rate(system.split("\n"), user) else "wrong")


def sentence(rng: random.Random) -> str:
    words = ["".join(rng.choices("bdfgklmnstv", k=1) + rng.choices("aeioukmnt", k=4)) for _ in range(5)]
    return " ".join(words).capitalize() + "."


def write_cases(names: list[str]) -> None:
    cases = [{"id": name, "input": name, "assert": [{"type": "equals", "value": "right"}]} for name in names]
    Path("cases/desk.json").write_text(json.dumps(cases))


def as_file(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def blessed_suites(runs: int, seed: str) -> Iterator[list[str]]:
    """Yield a blessed prompt's lines for each run. As in gate.py, a fifth of the cases are flaky."""
    config = {"models": {"default": {"provider": "simulated", "model": "m"}}, "concurrency": 1}
    for suite in range(0, runs, RUNS_A_SUITE):
        rng = random.Random(f"{seed} {suite}")
        lines = [sentence(rng) for _ in range(LINES)]
        rates = dict.fromkeys(CASES, 0.99) | {CASES[-1]: rng.uniform(0.6, 0.9), NEW_CASE: BROKEN}
        files = {"promptreg.yaml": json.dumps(config), str(PATH): as_file(lines), "cases/desk.json": ""}
        with repository(files) as folder, contextlib.chdir(folder):
            vars(WORLD).update(vars(World(rng, rng.random(), rates)))
            write_cases(CASES)
            pipeline.bless(*selected({}), pipeline.Options(), show=lambda run: None)
            git(folder, "add .", "commit -q -m Bless", "switch -q -c change")
            for _ in range(min(RUNS_A_SUITE, runs - suite)):
                vars(WORLD).update(vars(World(rng, rng.random(), rates)))
                yield lines


def fixed(*, rewrite: bool = False) -> Run:
    """Check, and write the patch if there is one."""
    options = pipeline.Options(fix=True, rewrite=rewrite, on_patch=Patch.write)
    return pipeline.check(*selected({"prompt": "desk"}), options)


def share_failing_afresh() -> float:
    verdicts = []
    for _ in range(FRESH_CHECKS):
        WORLD.luck = WORLD.rng.random()
        verdicts.append(pipeline.check(*selected({}), pipeline.Options()).verdict)
    return verdicts.count("fail") / FRESH_CHECKS


def edit(lines: list[str], guilty: int) -> tuple[list[str], list[str]]:
    """Reword, add or delete eight lines, some of them guilty. Return the edited lines, and those without the guilt."""
    rng = WORLD.rng
    places = rng.sample(range(len(lines)), HUNKS)
    edited: list[str] = []
    innocent: list[str] = []
    for place, line in enumerate(lines):
        reworded = re.sub(r"\w+\.$", sentence(rng).split()[-1], line)
        kinds = [[reworded], [line, sentence(rng)], []]
        if edited and edited[-1] in WORLD.harms:
            kinds.pop()  # a guilty line in the place of a deleted one would be one hunk, and not two
        new = rng.choice(kinds) if place in places else [line]
        edited += new
        innocent += [line] if place in places[:guilty] else new
        if place in places[:guilty]:
            cases = [rng.choice(CASES[:-1]), *rng.sample(CASES, rng.choice([0, 0, 1, 3]))]
            if new:
                WORLD.harms[new[-1]] = cases
            else:
                WORLD.needs[line] = cases
            WORLD.failing += cases
    return edited, innocent


def taking_back(guilty: int, runs: int) -> list[object]:
    calls = []
    failing = []
    red = exact = 0
    for lines in blessed_suites(runs, f"taking back {guilty}"):
        edited, innocent = edit(lines, guilty)
        PATH.write_text(as_file(edited))
        fix = fixed().prompts[0].fix
        red += bool(fix)
        if fix and fix.patch and not fix.written_by:
            patched = PATH.read_text().splitlines()
            exact += sorted(patched) == sorted(innocent)
            calls.append(fix.calls)
            failing.append(share_failing_afresh())
    return [guilty, red, len(calls), exact, f"{fmean(failing):.2%}", median(calls)]


def rewriting(qualities: tuple[float, ...], proposals: int, runs: int) -> list[object]:
    """Half of the runs have a new case that fails, and half a guilty line, which is reworded."""
    rewriter.PROPOSALS = proposals
    calls = []
    failing = []
    for number, lines in enumerate(blessed_suites(runs, f"rewriting {qualities} {proposals}")):
        WORLD.qualities = qualities
        if number % 2:
            WORLD.failing = [NEW_CASE]
            write_cases([*CASES, NEW_CASE])
            PATH.write_text(as_file(lines))
        else:
            WORLD.failing = WORLD.rng.sample(CASES[:-1], 2)
            guilty = sentence(WORLD.rng)
            WORLD.harms[guilty] = WORLD.failing
            write_cases(CASES)
            PATH.write_text(as_file([*lines, guilty]))
        fix = fixed(rewrite=True).prompts[0].fix
        calls.append(fix.calls if fix else 0)
        if fix and fix.written_by:
            failing.append(share_failing_afresh())
    return [", ".join(map(str, qualities)), proposals, runs, len(failing), f"{sum(failing) / runs:.2%}", median(calls)]


if __name__ == "__main__":
    PROVIDERS.built_in["simulated"] = "__main__:Simulated"
    times = int(sys.argv[1]) if sys.argv[1:] else 100
    header = ["guilty", "red", "mended", "every innocent hunk kept", "fresh checks that fail", "median calls"]
    print(tabulate([taking_back(guilty, times) for guilty in (1, 2)], header), end="\n\n", flush=True)
    header = ["rates of the candidates", "proposals", "runs", "proven", "runs whose fresh check fails", "median calls"]
    mixed = (*HALF_GOOD, 0.9, 0.99)
    for scenario in [(mixed, 6, times), (HALF_GOOD, 6, times // 2), (HALF_GOOD, 30, times // 10)]:
        print(tabulate([rewriting(*scenario)], header), end="\n\n", flush=True)
