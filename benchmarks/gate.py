"""How often the gate goes red, and what it costs, on simulated suites: python benchmarks/gate.py [RUNS] [WORDS]

It drives the product's own gate. Only the model is simulated: a case is a chance of passing, or a noisy score.
WORDS picks the scenarios whose names hold them.
"""

import asyncio
import functools
import random
import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from tabulate import tabulate

from promptreg.core.formats.run import Sample
from promptreg.core.schema import DEFAULT_BOUNDS, Bounds
from promptreg.gate import stats
from promptreg.gate.decide import GatePrompt, decide
from promptreg.gate.early_stop import EarlyStop
from promptreg.gate.evidence import Pair
from promptreg.gate.history import counted
from promptreg.gate.records import continued
from promptreg.gate.suspects import Fall, GateCase, look_further

Change = Callable[[list[float]], list[float]]
PASS = Sample(output="right", score=1.0, passed=True)
FAIL = Sample(output="wrong", score=0.0, passed=False)


def steady_fall(count: int, rate: float) -> Change:
    return lambda rates: [rate] * count + rates[count:]


def slip(factor: float) -> Change:
    return lambda rates: [rate * factor for rate in rates]


@dataclass(frozen=True)
class Scenario:
    """`cases` are dealt out to `prompts`, and shuffled unless `in_order`. `blesses` came before, each with the edit."""

    name: str
    edit: Change | None = list
    drift: Change = list
    cases: int = 100
    flaky: float = 0.2
    prompts: int = 1
    graded: bool = False
    blesses: int = 0
    in_order: bool = False
    false_alarm: float = DEFAULT_BOUNDS.false_alarm
    weight: float = 1


SCENARIOS = [
    Scenario("harmless edit", weight=2.5),
    Scenario("one case falls to 5%", steady_fall(1, 0.05)),
    Scenario("one case falls to 50%", steady_fall(1, 0.5)),
    Scenario("five cases fall to 50%", steady_fall(5, 0.5)),
    Scenario("all slip by a tenth", slip(0.9)),
    Scenario("all slip by a tenth, over 20 prompts", slip(0.9), prompts=20),
    Scenario("harmless edit, over 20 prompts", prompts=20),
    Scenario("half of the cases break", steady_fall(50, 0.0), weight=0.5),
    Scenario("every case breaks", steady_fall(100, 0.0), weight=0.5),
    Scenario("10 cases: harmless edit", cases=10),
    Scenario("10 cases: one falls to 5%", steady_fall(1, 0.05), cases=10),
    Scenario("10 cases: one falls to 50%", steady_fall(1, 0.5), cases=10),
    Scenario("10 cases: all slip by a tenth", slip(0.9), cases=10),
    Scenario("1,000 cases: harmless edit", cases=1000, weight=0.1),
    Scenario("1,000 cases: one falls to 5%", steady_fall(1, 0.05), cases=1000, weight=0.1),
    Scenario(
        "1,000 cases: the last 400 slip by a tenth",
        lambda rates: rates[:600] + slip(0.9)(rates[600:]),
        cases=1000,
        in_order=True,
        weight=0.1,
    ),
    Scenario("80% flaky: harmless edit", flaky=0.8),
    Scenario("80% flaky: one case falls to 5%", steady_fall(1, 0.05), flaky=0.8),
    Scenario("80% flaky: all slip by a tenth", slip(0.9), flaky=0.8),
    Scenario("graded: harmless edit", graded=True, weight=0.5),
    Scenario("graded: one case falls by 0.3", lambda means: [means[0] - 0.3, *means[1:]], graded=True, weight=0.5),
    Scenario("graded: all fall by 0.05", lambda means: [mean - 0.05 for mean in means], graded=True, weight=0.5),
    Scenario("harmless edit while the model breaks five cases", drift=steady_fall(5, 0.05)),
    Scenario("no edit, `--all`: nothing moved", None),
    Scenario("no edit, `--all`: one case drifts to 5%", None, steady_fall(1, 0.05)),
    Scenario("the fifth of edits that each cost 2%", slip(0.98), blesses=4, weight=0.5),
    Scenario("the tenth of edits that each cost 2%", slip(0.98), blesses=9, weight=0.5),
    Scenario("the tenth of harmless edits", blesses=9, weight=0.5),
]


class Result(NamedTuple):
    """`plain` is the plain median's red, `listed` drift or a slide for review, and `innocent` an unharmed row's ❌.

    `calls` are for a case, and `further` and `on_suspects` are those of them in further samples and in suspects' pairs.
    """

    red: float
    plain: float
    listed: float
    innocent: float
    calls: float
    further: float
    on_suspects: float


class Model:
    """One case on the simulated model. Its luck is its own, so the order in which cases are run changes nothing."""

    def __init__(self, scenario: Scenario, seed: float, calls: Counter[str]) -> None:
        self._scenario = scenario
        self._rng = random.Random(seed)
        self._calls = calls

    def samples(self, level: float, count: int) -> list[Sample]:
        if not self._scenario.graded:
            return [PASS if self._rng.random() < level else FAIL for _ in range(count)]
        scores = [min(1.0, max(0.0, self._rng.gauss(level, 0.08))) for _ in range(count)]
        return [Sample(output="graded", score=score, passed=score >= 0.6) for score in scores]

    async def draw(self, level: float, purpose: str, numbers: range) -> list[Sample]:
        self._calls[purpose] += len(numbers)
        return self.samples(level, len(numbers))

    async def pairs(self, old: float, new: float, purpose: str, numbers: range) -> list[Pair]:
        blessed = await self.draw(old, purpose, numbers) if self._scenario.edit else [None] * len(numbers)
        return list(map(Pair, blessed, await self.draw(new, purpose, numbers)))


def levels_by_case(scenario: Scenario, rng: random.Random) -> list[tuple[float, ...]]:
    """Return each case's level at each bless, and then today's with the blessed prompt and with the edited one."""
    flaky = round(scenario.cases * scenario.flaky)
    levels = [0.99] * (scenario.cases - flaky) + [rng.uniform(0.6, 0.9) for _ in range(flaky)]
    levels = [rng.uniform(0.7, 0.95) for _ in levels] if scenario.graded else levels
    versions = [rng.sample(levels, len(levels)) if scenario.in_order else levels]
    edit = scenario.edit or list
    for _ in range(scenario.blesses):
        versions.append(edit(versions[-1]))
    today = scenario.drift(versions[-1])
    cases = list(zip(*versions, today, edit(today), strict=True))
    if not scenario.in_order:
        rng.shuffle(cases)
    return cases


async def simulate(scenario: Scenario, depth: int, rng: random.Random, *, fail_fast: bool = False) -> Result:
    edited = scenario.edit is not None
    bounds = Bounds(scenario.false_alarm)
    drift = Fall("drifted", blocks=not edited)
    count = scenario.prompts
    stop = EarlyStop(scenario.cases) if fail_fast else None
    calls: Counter[str] = Counter()
    harmed: dict[GateCase, bool] = {}

    async def first_look(model: Model, levels: tuple[float, ...]) -> GateCase | None:
        if stop and not await stop.may_begin():
            return None
        origin, *later, old, new = levels
        history = counted(model.samples(origin, depth), bounds.tolerance)
        for level in later:
            history = continued(history, model.samples(level, 3), bounds.tolerance)
        first = await model.draw(new, "first", range(3))
        further = await look_further(history, first, functools.partial(model.draw, new, "further"), bounds)
        against_blessed, against_origin = (functools.partial(model.pairs, side, new) for side in (old, origin))
        case = GateCase(
            history, first, further, against_blessed, edited, edited, lambda _: drift, bounds, lambda: against_origin
        )
        if stop and case.is_suspect:
            case = await stop.put_on_trial(case, scenario.cases // count, 1 / count)
        if case:
            harmed[case] = new < levels[-3]
        return case

    incoming = [first_look(Model(scenario, rng.random(), calls), levels) for levels in levels_by_case(scenario, rng)]
    decided = await decide({str(n): GatePrompt(incoming[n::count], 1 / count, bounds) for n in range(count)}, stop)
    marked = [case for case, decision in decided.cases.items() if decision and decision.blocks]
    drifted = any(decision and decision.outcome == "drifted" for decision in decided.cases.values())
    return Result(
        red=bool(marked or (decided.small_drops and decided.small_drops.outcome == "confirmed")),
        plain=any(
            2 * case.history.passes > case.history.samples and not stats.mostly_passes(case.samples) for case in harmed
        ),
        listed=drifted or bool(decided.slide and decided.slide.outcome == "confirmed"),
        innocent=not all(harmed[case] for case in marked),
        calls=calls.total() / scenario.cases,
        further=calls["further"] / scenario.cases,
        on_suspects=calls["confirm"] / scenario.cases,
    )


def measure(scenario: Scenario, depth: int, runs: int) -> Result:
    async def all_runs() -> list[Result]:
        return [await simulate(scenario, depth, random.Random(f"{scenario.name}/{depth}/{run}")) for run in range(runs)]

    return Result(*(sum(column) / runs for column in zip(*asyncio.run(all_runs()), strict=True)))


def row(index: int, runs: int) -> list[str]:
    scenario = SCENARIOS[index]
    results = [measure(scenario, depth, round(runs * scenario.weight)) for depth in (3, 12)]
    columns = [
        [f"{result.red:.2%}" for result in results],
        [f"{result.calls:.2f}" for result in results],
        [f"{result.further:.2f}" for result in results],
        [f"{result.on_suspects:.2f}" for result in results],
        [f"{result.innocent / result.red:.1%}" if result.red > 0.2 else "–" for result in results],
        [f"{result.listed:.0%}" for result in results],
        [f"{results[0].plain:.0%}"],
    ]
    return [scenario.name, f"{round(runs * scenario.weight):,}", *map(" / ".join, columns)]


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    words = " ".join(sys.argv[2:])
    chosen = [index for index, scenario in enumerate(SCENARIOS) if words in scenario.name]
    with ProcessPoolExecutor() as pool:
        rows = list(pool.map(row, chosen, [runs] * len(chosen)))
    header = ["scenario", "runs", "red", "calls a case", "further", "on suspects"]
    header += ["innocent ❌", "drift or slide listed", "plain median red"]
    print(tabulate(rows, header, "github", disable_numparse=True))
