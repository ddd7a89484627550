"""How often the gate goes red, and what it costs, on simulated suites: python benchmarks/gate.py [RUNS]

It drives the product's own gate. Only the model is simulated: a case is a chance of passing, or a noisy score.
"""

import random
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from tabulate import tabulate

from promptreg.formats.baseline import Record
from promptreg.gate import stats
from promptreg.gate.confirm import Ask, Trial, confirm
from promptreg.gate.evidence import Outcome, Pair
from promptreg.gate.suspects import Contender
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


def simulate(scenario: Scenario, rng: random.Random) -> tuple[bool, bool, bool, float]:
    """Whether the gate went red, whether the plain median did, whether drift was shown, and the calls' ratio."""

    def sample(level: float) -> Outcome:
        score = min(1.0, max(0.0, rng.gauss(level, 0.08))) if scenario.graded else float(rng.random() < level)
        return Outcome(score, score >= 0.6)

    def bless(level: float) -> Record:
        drawn = [sample(level) for _ in range(3)]
        drawn += [sample(level) for _ in range(stats.FURTHER_SAMPLES * stats.disagree(drawn))]
        status = "passed" if stats.mostly_passes(drawn) else "known"
        scores, passes = [one.score for one in drawn], stats.passes(drawn)
        return Record(fingerprint="", status=status, score=stats.median(drawn), scores=scores, passes=passes, output=[])

    trials, edited, bounds = [], scenario.edit is not None, Bounds(scenario.false_alarm)
    for _ in range(scenario.prompts):
        flaky = round(scenario.cases * scenario.flaky)
        levels = [0.99] * (scenario.cases - flaky) + [rng.uniform(0.6, 0.9) for _ in range(flaky)]
        levels = [rng.uniform(0.7, 0.95) for _ in levels] if scenario.graded else levels
        today = scenario.drift(levels)
        contenders = [
            Contender((old, new), bless(level), [sample(new) for _ in range(3)], edited, edited, not edited, bounds)
            for level, old, new in zip(levels, today, (scenario.edit or list)(today), strict=True)
        ]
        rng.shuffle(contenders)
        trials.append(Trial(contenders, 1 / scenario.prompts, bounds))
    everyone = [one for trial in trials for one in trial.contenders]
    calls = screened = 3 * len(everyone)

    def draw(asks: list[Ask]) -> list[Pair | None]:
        nonlocal calls
        calls += len(asks) * (1 + edited)
        return [Pair(sample(ask.contender.key[0]) if edited else None, sample(ask.contender.key[1])) for ask in asks]

    confirm(trials, draw)
    red = any(one.blocks for one in everyone)
    plain = any(one.record.status == "passed" and not stats.mostly_passes(one.screen) for one in everyone)
    return red, plain, any(one.finding == "drifted" for one in everyone), calls / screened


def measure(scenario: Scenario, runs: int) -> list[float]:
    results = [simulate(scenario, random.Random(f"{scenario.name}/{run}")) for run in range(runs)]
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
