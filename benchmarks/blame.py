"""How often blame names the right commit, and at what cost: python benchmarks/blame.py [RUNS] [RUNS_ON_GIT]

The first table drives the product's search in simulation. The second runs the command on real git repositories.
"""

import asyncio
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from harness import HERE
from tabulate import tabulate

from promptreg.gate.bisect import newest_break

sys.path.append(str(HERE.parent / "tests"))
from projects import Project
from servers import Call, Server

COMMITS = 64


class Story(NamedTuple):
    """The pass rate of each version, which is None if it does not load, and the version that broke the case."""

    rates: list[float | None]
    guilty: int | None


def broken_once(good: float, bad: float, rng: random.Random) -> Story:
    guilty = rng.randint(1, COMMITS)
    return Story([good] * guilty + [bad] * (COMMITS + 1 - guilty), guilty)


def late_feature(good: float, bad: float, rng: random.Random) -> Story:
    """The oldest versions lack what the case asks for. From 8 to 32 versions then pass."""
    passing = rng.randint(8, 32)
    guilty = rng.randint(passing + 1, COMMITS)
    return Story([bad] * (guilty - passing) + [good] * passing + [bad] * (COMMITS + 1 - guilty), guilty)


def broken_twice(good: float, bad: float, rng: random.Random) -> Story:
    story = late_feature(good, bad, rng)
    first_break = rng.randint(1, max(1, story.rates.index(good) - 1))
    return Story([good] * first_break + story.rates[first_break:], story.guilty)


def some_unloadable(good: float, bad: float, rng: random.Random) -> Story:
    """A fifth of the commits do not load, but the guilty one and today's do."""
    rates, guilty = broken_once(good, bad, rng)
    for version in rng.sample(range(1, COMMITS), COMMITS // 5):
        if version != guilty:
            rates[version] = None
    return Story(rates, guilty)


def never_changed(_: float, rate: float, rng: random.Random) -> Story:
    return Story([rate] * (COMMITS + 1), None)


class Searched(NamedTuple):
    named: int | None
    guilty: int | None
    calls: int


async def search(story: Story, rng: random.Random) -> Searched:
    calls = 0

    async def draw(version: int, numbers: range) -> list[bool]:
        nonlocal calls
        rate = story.rates[version]
        if rate is None:
            return []
        calls += len(numbers)
        return [rng.random() < rate for _ in numbers]

    bisection = await newest_break(len(story.rates), draw)
    named = bisection.found.failing if bisection.found and bisection.outcome == "found" else None
    return Searched(named, story.guilty, calls)


def simulate(
    tell: Callable[[float, float, random.Random], Story], good: float, bad: float, runs: int
) -> list[Searched]:
    async def all_runs() -> list[Searched]:
        rngs = map(random.Random, range(runs))
        return [await search(tell(good, bad, rng), rng) for rng in rngs]

    return asyncio.run(all_runs())


def figures(results: list[Searched]) -> list[str]:
    right = fmean(result.named == result.guilty for result in results)
    wrong = fmean(result.named not in (None, result.guilty) for result in results)
    calls = [result.calls for result in results]
    return [f"{right:.1%}", f"{wrong:.1%}", f"{fmean(calls):.0f}", str(max(calls))]


HEADER = ["history", "passes before", "after", "right", "a wrong commit", "mean calls", "most calls"]
SIMULATED = [
    ("one guilty commit", broken_once, 1, 0),
    ("one guilty commit", broken_once, 0.9, 0),
    ("one guilty commit", broken_once, 0.9, 0.1),
    ("one guilty commit", broken_once, 0.9, 0.3),
    ("one guilty commit", broken_once, 0.9, 0.5),
    ("one guilty commit", broken_once, 0.7, 0.1),
    ("the oldest versions fail too", late_feature, 0.9, 0.1),
    ("broken, mended and broken again", broken_twice, 0.9, 0.1),
    ("a fifth of the commits do not load", some_unloadable, 0.9, 0.1),
    ("no guilty commit", never_changed, 0.1, 0.1),
    ("no guilty commit", never_changed, 0.3, 0.3),
    ("no guilty commit", never_changed, 0.5, 0.5),
]


def with_history(folder: Path, server: Server) -> tuple[Project, list[str]]:
    """Return a project with one case, and its commits. Each but the first adds three rules to the prompt."""
    for role in ("AUTHOR", "COMMITTER"):
        os.environ |= {f"GIT_{role}_NAME": "benchmark", f"GIT_{role}_EMAIL": "b@example.invalid"}
    project = Project(folder, server).start()
    project.cases("a")
    commits = [project.commit("Start")]
    for number in range(1, COMMITS + 1):
        rules = "".join(f"Rule {number}{letter}.\n      " for letter in "abc")
        project.replace("prompts/order.yaml", "Be helpful.", f"{rules}Be helpful.")
        commits.append(project.commit(f"Add the rules {number}"))
    return project, commits


class Blamed(NamedTuple):
    has_commit: bool
    has_line: bool
    calls: int
    seconds: float


def blame_on_git(project: Project, commits: list[str], bad: float, run: int) -> Blamed:
    """Run `blame` where one rule lowers the pass rate from 90%."""
    rng = random.Random(f"{bad} {run}")
    guilty = rng.randint(1, COMMITS)
    rule = f"Rule {guilty}{rng.choice('abc')}."

    def answer(call: Call) -> str:
        luck = random.Random(f"{run} {call.seed}").random()
        return "right" if luck < (bad if rule in call.text else 0.9) else "wrong"

    project.server.answer = answer
    project.server.requests.clear()
    started = time.process_time()
    out = project.run("blame", "order", "--no-cache", code=0).out
    seconds = time.process_time() - started
    has_line = f"+{rule}" in out and "1 of 3 hunks" in out
    return Blamed(out.startswith(f"Commit {commits[guilty][:7]}"), has_line, len(project.server.chats), seconds)


def rows_on_git(runs: int) -> Iterator[list[str]]:
    server = Server()
    with tempfile.TemporaryDirectory() as folder:
        project, commits = with_history(Path(folder), server)
        for bad in (0, 0.1, 0.3):
            results = [blame_on_git(project, commits, bad, run) for run in range(runs)]
            calls = [result.calls for result in results]
            yield [
                f"{bad:.0%}",
                f"{sum(result.has_commit for result in results)} of {runs}",
                f"{sum(result.has_line for result in results)} of {runs}",
                f"{fmean(calls):.0f}",
                str(max(calls)),
                f"{fmean(result.seconds for result in results):.1f}",
            ]
    server.stop()


def main(runs: int = 1000, runs_on_git: int = 20) -> None:
    if runs:
        rows = []
        for name, tell, good, bad in SIMULATED:
            rows.append([name, f"{good:.0%}", f"{bad:.0%}", *figures(simulate(tell, good, bad, runs))])
        print(tabulate(rows, HEADER, "github", disable_numparse=True), end="\n\n")
    if runs_on_git:
        header = ["passes after", "right commit", "right line", "mean calls", "most calls", "CPU seconds"]
        print(tabulate(rows_on_git(runs_on_git), header, "github", disable_numparse=True))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
