"""How often the gate goes red, and what it costs, on simulated suites: python benchmarks/gate.py [RUNS]

It drives the product's own gate. Only the model is simulated: a case is a chance of passing, or a noisy score.
"""

import asyncio
import random
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from tabulate import tabulate

from promptreg.formats.run import Sample
from promptreg.gate import stats
from promptreg.gate.comparison import Comparison
from promptreg.gate.confirm import confirm
from promptreg.gate.evidence import Pair
from promptreg.gate.records import record_of
from promptreg.gate.small_drops import small_drops
from promptreg.schema import DEFAULT_BOUNDS, Bounds

Change = Callable[[list[float]], list[float]]


def first(count: int, rate: float) -> Change:
    return lambda rates: [rate] * count + rates[count:]


@dataclass(frozen=True)
class Scenario:
    name: str
    edit: Change | None = list
    drift: Change = list
    cases: int = 100
    flaky: float = 0.2
    prompts: int = 1
    graded: bool = False
    false_alarm: float = DEFAULT_BOUNDS.false_alarm


SCENARIOS = [
    Scenario("harmless edit"),
    Scenario("harmless edit, 20 cases", cases=20),
    Scenario("harmless edit, 1,000 cases", cases=1000),
    Scenario("harmless edit, 40 cases, all flaky", cases=40, flaky=1),
    Scenario("harmless edit, 10 prompts at once", prompts=10),
    Scenario("harmless edit, graded scores", graded=True),
    Scenario("one steady case falls to 5%", first(1, 0.05)),
    Scenario("one steady case of 1,000 falls to 5%", first(1, 0.05), cases=1000),
    Scenario("five steady cases fall to 50%", first(5, 0.5)),
    Scenario("every case loses a tenth of its pass rate", lambda rates: [rate * 0.9 for rate in rates]),
    Scenario("everything breaks", lambda rates: [0.0] * len(rates)),
    Scenario("one graded case falls by 0.3", lambda means: [means[0] - 0.3, *means[1:]], graded=True),
    Scenario("every graded case falls by 0.05", lambda means: [mean - 0.05 for mean in means], graded=True),
    Scenario("harmless edit while the model breaks five cases", drift=first(5, 0.05)),
    Scenario("no edit, `--all`: nothing moved", None),
    Scenario("no edit, `--all`: one case drifts to 5%", None, first(1, 0.05)),
]


async def simulate(scenario: Scenario, rng: random.Random) -> tuple[bool, bool, bool, float]:
    """Whether the gate went red, whether the plain median did, whether drift was shown, and the calls' ratio."""

    edited, bounds, calls = scenario.edit is not None, Bounds(scenario.false_alarm), 0

    def sample(level: float) -> Sample:
        score = min(1.0, max(0.0, rng.gauss(level, 0.08))) if scenario.graded else float(rng.random() < level)
        return Sample(score=score, passed=score >= 0.6)

    async def screen(level: float, old: float, new: float) -> Comparison:
        async def draw(purpose: str, numbers: range) -> list[Pair]:
            nonlocal calls
            calls += len(numbers) * (1 + edited)
            return [Pair(sample(old) if edited else None, sample(new)) for _ in numbers]

        blessed = [sample(level) for _ in range(3)]
        blessed += [sample(level) for _ in range(stats.FURTHER_SAMPLES * stats.disagree(blessed))]
        record = record_of("", blessed, "passed" if stats.mostly_passes(blessed) else "known")
        return Comparison(record, [sample(new) for _ in range(3)], draw, edited, edited, not edited, bounds)

    red = plain = drift = False
    for _ in range(scenario.prompts):
        flaky = round(scenario.cases * scenario.flaky)
        levels = [0.99] * (scenario.cases - flaky) + [rng.uniform(0.6, 0.9) for _ in range(flaky)]
        levels = [rng.uniform(0.7, 0.95) for _ in levels] if scenario.graded else levels
        today = scenario.drift(levels)
        screens = list(map(screen, levels, today, (scenario.edit or list)(today)))
        rng.shuffle(screens)
        decisions = await confirm(screens, 1 / scenario.prompts, bounds)
        unharmed = [case for case, decision in decisions.items() if not decision or decision.outcome == "cleared"]
        drops = await small_drops(unharmed, 1 / scenario.prompts, bounds)
        red |= any(decision and decision.blocks for decision in decisions.values()) or bool(
            drops and drops.level == "block"
        )
        plain |= any(case.record.status == "passed" and not stats.mostly_passes(case.samples) for case in decisions)
        drift |= any(decision and decision.outcome == "drifted" for decision in decisions.values())
    return red, plain, drift, 1 + calls / (3 * scenario.cases * scenario.prompts)


def measure(scenario: Scenario, runs: int) -> list[float]:
    results = [asyncio.run(simulate(scenario, random.Random(f"{scenario.name}/{run}"))) for run in range(runs)]
    return [sum(column) / runs for column in zip(*results, strict=True)]


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    with ProcessPoolExecutor() as pool:
        measured = pool.map(measure, SCENARIOS, [runs] * len(SCENARIOS))
    rows = [
        [scenario.name, f"{red:.1%}", f"{plain:.1%}", f"{drift:.1%}", f"{calls:.2f}×"]
        for scenario, (red, plain, drift, calls) in zip(SCENARIOS, measured, strict=True)
    ]
    print(tabulate(rows, ["scenario", "red runs", "plain median", "drift shown", "calls"], "github"))
