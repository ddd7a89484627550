"""How often coverage, compare and the growth limits are right, in simulation.

    python benchmarks/questions.py [RUNS [coverage | compare | growth]]

It drives the product's own searches and tests. Only the model is simulated.
"""

import asyncio
import functools
import math
import random
import sys
from collections.abc import Awaitable, Callable
from statistics import fmean
from typing import NamedTuple, TypeVar

from tabulate import tabulate

from promptreg.core.formats.run import Sample
from promptreg.core.schema import DEFAULT_BOUNDS
from promptreg.gate import stats
from promptreg.gate.evidence import Pair
from promptreg.gate.growth import against_records, grows
from promptreg.gate.halving import Subset
from promptreg.gate.history import counted
from promptreg.questions.compare.decision import SideDecision, decide
from promptreg.questions.compare.intervals import Passes
from promptreg.questions.coverage.search import Guard, GuardSearch

T = TypeVar("T")
PASS = Sample(score=1.0, passed=True)
FAIL = Sample(score=0.0, passed=False)
BAR = 1 / DEFAULT_BOUNDS.false_alarm


def repeated(simulation: Callable[[random.Random], Awaitable[T]], runs: int) -> list[T]:
    async def all_runs() -> list[T]:
        return [await simulation(random.Random(run)) for run in range(runs)]

    return asyncio.run(all_runs())


def noisy_suite(rng: random.Random, cases: int) -> list[float]:
    """As in gate.py: a fifth of the cases are flaky."""
    return [0.99] * (cases - cases // 5) + [rng.uniform(0.6, 0.9) for _ in range(cases // 5)]


class Covered(NamedTuple):
    found: float
    falsely: float
    calls: float


async def covering(guarded: int, rng: random.Random, instructions: int = 20, cases: int = 100) -> Covered:
    """Without a guarded instruction, from one case to all of them pass one time in twenty. The suite is blessed."""
    rates = noisy_suite(rng, cases)
    calls = 0
    histories = [[PASS if rng.random() < rate else FAIL for _ in range(3)] for rate in rates]
    passing = [case for case in range(cases) if stats.mostly_passes(histories[case])]
    needs = {
        instruction: set(rng.sample(passing, min(len(passing), rng.choice([1, 1, 2, 3, 5, 10, 30, cases]))))
        for instruction in rng.sample(range(instructions), guarded)
    }

    async def draw(case: int, deleted: Subset, purpose: str, numbers: range) -> list[Sample]:
        nonlocal calls
        calls += len(numbers)
        rate = 0.05 if any(case in needs.get(instruction, ()) for instruction in deleted) else rates[case]
        return [PASS if rng.random() < rate else FAIL for _ in numbers]

    async def pairs(case: int, deleted: Subset, numbers: range) -> list[Pair]:
        return list(map(Pair, await draw(case, (), "", numbers), await draw(case, deleted, "", numbers)))

    everything = frozenset(range(instructions))
    tolerance = DEFAULT_BOUNDS.tolerance
    guards = [
        Guard(str(case), counted(histories[case], tolerance), tolerance, everything, *asking)
        for case in passing
        for asking in [(functools.partial(draw, case), functools.partial(pairs, case))]
    ]
    await (search := GuardSearch(range(instructions), guards)).run()
    found = search.guarded.keys() & needs.keys()
    falsely = search.guarded.keys() - needs.keys()
    return Covered(len(found) / guarded if guarded else 1, len(falsely) / (instructions - guarded), calls)


def coverage(guarded: int, runs: int) -> tuple[Covered, int]:
    """The means, and the most calls of any run."""
    results = repeated(functools.partial(covering, guarded), runs)
    return Covered(*map(fmean, zip(*results, strict=True))), round(max(result.calls for result in results))


class SimulatedSides:
    """The draws of a comparison, from each side's pass rate on each case."""

    def __init__(self, rates: list[list[float]], rng: random.Random) -> None:
        self._rates = rates
        self._rng = rng
        self._drawn: list[list[list[bool]]] = [[[] for _ in side] for side in rates]

    async def passes(self, look: int) -> list[Passes]:
        for rates, side in zip(self._rates, self._drawn, strict=True):
            for rate, passes in zip(rates, side, strict=True):
                passes += [self._rng.random() < rate for _ in range(3 * look - len(passes))]
        return list(self._drawn)

    async def pairs(self, side: int, place: int, numbers: range) -> list[Pair]:
        return [Pair(self._sample(0, place), self._sample(side, place)) for _ in numbers]

    def _sample(self, side: int, place: int) -> Sample:
        return PASS if self._rng.random() < self._rates[side][place] else FAIL


async def comparing(gain: float, alike: bool, prompts: int, broken: int, rng: random.Random) -> SideDecision:
    """Each of 100 cases passes from half of the time to nearly always, or else fails. Sides that are not `alike` have
    the same pass rate over many such suites, but differ in which cases they are good at. The first `broken` cases fall
    from 99% to 2%."""

    def level() -> float:
        return rng.choice([0.99, 0.99, 0.99, rng.uniform(0.5, 0.9), rng.uniform(0, 0.5)])

    reference = [level() for _ in range(100)]
    other = [rate if alike or rng.random() < 0.7 else level() for rate in reference]
    room = 1 - fmean(other)
    other = [rate + (1 - rate) * gain / room for rate in other]
    reference[:broken] = [0.99] * broken
    other[:broken] = [0.02] * broken
    size = 100 // prompts
    places = [range(start, start + size) for start in range(0, 100, size)]
    [decision] = await decide(SimulatedSides([reference, other], rng), places, 0.05)
    return decision


def comparison(gain: float, runs: int, *, alike: bool = True, prompts: int = 1, broken: int = 0) -> dict[str, float]:
    """The share of runs with each verdict, and the share in which some case is named as surely worse."""
    decisions = repeated(functools.partial(comparing, gain, alike, prompts, broken), runs)
    verdicts = [decision.overall.verdict for decision in decisions]
    shares = {verdict: verdicts.count(verdict) / runs for verdict in ("better", "no-worse", "undecided", "worse")}
    return shares | {"names a case": fmean(bool(decision.surely_worse) for decision in decisions)}


async def costing(growth: float, cases: int, rng: random.Random) -> tuple[bool, int]:
    """A request has about 150 tokens and an answer about 200, at four times the price. An answer's length varies by
    about 30% from sample to sample, and a model's wordiness by 5% from day to day."""
    sizes = [(rng.lognormvariate(5, 0.5), rng.lognormvariate(5.3, 0.5)) for _ in range(cases)]
    today = rng.lognormvariate(0, 0.05)

    def cost(case: int, factor: float) -> float:
        return sizes[case][0] + 4 * sizes[case][1] * factor * rng.lognormvariate(0, 0.3)

    async def draw(case: int, number: int) -> Pair:
        return Pair(Sample(cost=cost(case, today)), Sample(cost=cost(case, today * (1 + growth))))

    amounts = [
        (fmean(cost(case, 1) for _ in range(3)), [cost(case, today * (1 + growth)) for _ in range(3)])
        for case in range(cases)
    ]
    if not against_records(amounts).earns_pairs(0.1):
        return False, 0
    weights = [old + fmean(new) for old, new in amounts]
    finding = await grows(draw, weights, functools.partial(_both, "cost"), 0.1, BAR)
    return finding.odds >= BAR, 2 * len(finding.drawn)


async def timing(growth: float, cases: int, rng: random.Random) -> tuple[bool, int]:
    """The server's speed differs by a factor of about 1.6 from day to day, and wanders during the run. A call varies
    by about 25%, and one in thirty takes five times as long."""
    usual = [rng.lognormvariate(0, 0.5) for _ in range(cases)]
    speed = rng.gauss(0, 0.5)

    def call(case: int, factor: float) -> Sample:
        nonlocal speed
        speed += rng.gauss(0, 0.03)
        stall = 5 if rng.random() < 1 / 30 else 1
        return Sample(latency=usual[case] * factor * math.exp(speed) * rng.lognormvariate(0, 0.25) * stall)

    async def draw(case: int, number: int) -> Pair:
        sides = {side: call(case, 1 + growth * side) for side in rng.sample([0, 1], 2)}
        return Pair(sides[0], sides[1])

    finding = await grows(draw, [1] * cases, functools.partial(_both, "latency"), 0.2, BAR)
    return finding.odds >= BAR, 2 * len(finding.drawn)


def _both(field: str, pair: Pair) -> tuple[float, float]:
    return getattr(pair.blessed, field), getattr(pair.edited, field)


def limit(
    simulation: Callable[[float, int, random.Random], Awaitable[tuple[bool, int]]], growth: float, cases: int, runs: int
) -> tuple[float, float]:
    """How often it blocks, and the mean of its further calls."""
    blocks, calls = zip(*repeated(functools.partial(simulation, growth, cases), runs), strict=True)
    return fmean(blocks), fmean(calls)


def _show(header: list[str], rows: list[list[str]]) -> None:
    print(tabulate(rows, header, "github", disable_numparse=True), end="\n\n", flush=True)


def show_coverage(runs: int) -> None:
    covered = {guarded: coverage(guarded, runs // 10) for guarded in (0, 5, 10, 15)}
    _show(
        ["guarded of 20", "found", "falsely called guarded", "mean calls", "most calls"],
        [
            [
                str(guarded),
                f"{mean.found:.1%}" if guarded else "–",
                f"{mean.falsely:.2%}",
                f"{mean.calls:.0f}",
                str(most),
            ]
            for guarded, (mean, most) in covered.items()
        ],
    )


def show_comparisons(runs: int) -> None:
    compared = {
        "the same model": comparison(0, runs),
        "the same model, 4 prompts": comparison(0, runs, prompts=4),
        "the same model, 20 prompts": comparison(0, runs, prompts=20),
        "as good, at other cases": comparison(0, runs, alike=False),
        "as good, 4 prompts": comparison(0, runs, alike=False, prompts=4),
        "as good, 20 prompts": comparison(0, runs, alike=False, prompts=20),
        "broken on one of 20 prompts": comparison(0, runs, prompts=20, broken=5),
        "9 points better": comparison(0.09, runs),
    }
    _show(
        ["the other side is", "better", "no worse", "undecided", "worse", "names a case"],
        [[name, *(f"{share:.1%}" for share in shares.values())] for name, shares in compared.items()],
    )


def show_growth(runs: int) -> None:
    edits = {
        "output grows by 30%, `max_cost_growth: 0.1`": (costing, 0.3, runs // 4),
        "harmless, `max_cost_growth: 0.1`": (costing, 0.0, runs),
        "latency grows by half, `max_latency_growth: 0.2`": (timing, 0.5, runs // 4),
        "harmless, `max_latency_growth: 0.2`": (timing, 0.0, runs),
    }
    rows = []
    for name, (simulation, growth, times) in edits.items():
        found = [limit(simulation, growth, cases, times) for cases in (10, 100)]
        rows.append([name, " / ".join(f"{red:.2%}" for red, _ in found), " / ".join(f"{n:.0f}" for _, n in found)])
    _show(["edit", "red with 10 / 100 cases", "further calls"], rows)


if __name__ == "__main__":
    parts = {"coverage": show_coverage, "compare": show_comparisons, "growth": show_growth}
    for part in sys.argv[2:] or parts:
        parts[part](int(sys.argv[1]) if sys.argv[1:] else 2000)
