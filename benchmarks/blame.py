"""How often blame names the right commit, and at what cost: python benchmarks/blame.py [RUNS] [RUNS_ON_GIT]

The first table drives the product's search in simulation. The second runs the command on real git repositories.
"""

import asyncio
import random
import sys
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

from tabulate import tabulate

from promptreg.gate.bisect import newest_break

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


def main(runs: int = 2000) -> None:
    rows = []
    for name, tell, good, bad in SIMULATED:
        rows.append([name, f"{good:.0%}", f"{bad:.0%}", *figures(simulate(tell, good, bad, runs))])
    print(tabulate(rows, HEADER, "github", disable_numparse=True))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
