"""Confirming suspects with fresh samples, until a sequential test decides."""

import itertools
import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from promptreg.gate import stats
from promptreg.gate.evidence import Pair, broad_odds, sign
from promptreg.gate.suspects import MOST_PAIRS, Contender
from promptreg.schema import DEFAULT_BOUNDS, Bounds

# How a prompt's part of `false_alarm` is split: each suspect alone, all suspects together, many small drops.
_ALONE, _TOGETHER, _BROAD = 0.55, 0.15, 0.3
# The rest trade calls against power, as measured by benchmarks/gate.py. None of them bears on the false-alarm bound.
_FIRST_WAVE = 8  # suspects tried at first, so that a wide break is confirmed before all are paid for
_PAIRS_AFTER_VERDICT = 24
_NAMING_ODDS = 20.0  # enough to mark a row once the prompt is known to be worse
_BROAD_LEAN = 1.6  # standard deviations by which the screen must lean down before small drops are tested
_BROAD_BATCH, _BROAD_GIVE_UP, _MOST_BROAD_PAIRS = 24, 0.05, 400


class Ask(NamedTuple):
    """One fresh pair, or one fresh sample when the contender is not `paired`. `number` never repeats for a case."""

    contender: Contender
    number: int


@dataclass
class Trial:
    """One prompt. `share` is its part of the run, by cases; `broad` is filled in when many small drops were tested."""

    contenders: list[Contender]
    share: float = 1.0
    bounds: Bounds = DEFAULT_BOUNDS
    small_drops_accepted: bool = False
    broad: "Broad | None" = field(default=None, init=False)

    def leans_down(self) -> bool:
        """Whether the cases that are no suspects, or were cleared, fell too much for chance when taken together."""
        drops = [one.drop for one in self.contenders if one.finding in (None, "cleared")]
        return bool(drops) and stats.lean(drops) >= _BROAD_LEAN and sum(drops) / len(drops) >= self.margin

    @property
    def margin(self) -> float:
        return self.bounds.tolerance / 4


@dataclass
class Broad:
    """The test of many small drops.

    It is "untestable" when no pairs can be drawn, and "likely" when it was not needed because the verdict stood.
    """

    outcome: Literal["regressed", "likely", "cleared", "untestable", "error"] = "cleared"
    pairs: int = 0
    lost: int = 0
    won: int = 0


Steps = Generator[list[Ask], list[Pair | None], None]


def confirm(trials: Sequence[Trial], draw: Callable[[list[Ask]], list[Pair | None]]) -> None:
    """Sets each suspect's finding. All prompts advance together, so `draw` gets batches it can run at once.

    `draw` gives None for a pair that could not be had. What is asked never depends on timing or concurrency.
    """
    running = [(steps, asks) for steps in map(_try, trials) if (asks := next(steps, None))]
    while running:
        pairs = iter(draw([ask for _, asks in running for ask in asks]))
        answered, running = [(steps, list(itertools.islice(pairs, len(asks)))) for steps, asks in running], []
        for steps, batch in answered:
            try:
                running.append((steps, steps.send(batch)))
            except StopIteration:
                continue


def _try(trial: Trial) -> Steps:
    suspects = [one for one in trial.contenders if one.is_suspect]
    suspects.sort(key=lambda one: (not one.collapsed, one.record.flaky, -one.drop))

    def bar(suspect: Contender) -> float:
        return len(suspects) / (suspect.bounds.false_alarm * trial.share * _ALONE)

    def known_worse() -> bool:
        together = sum(math.log(max(one.odds, 1e-300)) for one in suspects if one.altered or one.drift_blocks)
        return any(one.blocks for one in suspects) or together >= -math.log(
            trial.bounds.false_alarm * trial.share * _TOGETHER
        )

    wave = _FIRST_WAVE
    while undecided := [one for one in suspects if not one.finding][:wave]:
        stride = max(1, min(3, _FIRST_WAVE // len(undecided)))
        yield from _round([(one, stride if one.odds > 2 else 1) for one in undecided], bar)
        if known_worse():
            yield from _name_the_rest(suspects, bar)
            trial.broad = Broad("likely") if trial.leans_down() else None
            return
        wave *= 2
    if trial.leans_down() and not trial.small_drops_accepted:
        yield from _try_small_drops(trial)


def _round(wanted: list[tuple[Contender, int]], bar: Callable[[Contender], float]) -> Steps:
    asks = [
        Ask(one, number)
        for one, count in wanted
        for number in range(len(one.pairs), min(len(one.pairs) + count, MOST_PAIRS))
    ]
    for ask, pair in zip(asks, (yield asks), strict=True):
        if not ask.contender.finding:
            ask.contender.add(pair, bar(ask.contender))


def _name_the_rest(suspects: list[Contender], bar: Callable[[Contender], float]) -> Steps:
    """The prompt is known to be worse, so the verdict stands. A few more pairs only say which rows to mark."""
    allowance = _PAIRS_AFTER_VERDICT
    while allowance:
        unclear = [one for one in suspects if not one.finding and one.odds < _NAMING_ODDS and len(one.pairs) < 8]
        if not (unclear := sorted(unclear, key=lambda one: len(one.pairs))[: min(allowance, _FIRST_WAVE)]):
            break
        allowance -= len(unclear)
        yield from _round([(one, 1) for one in unclear], bar)
    tested = [one for one in suspects if one.pairs]
    wide = sum(one.odds > 1 for one in tested) >= max(4, 0.75 * len(tested))
    for one in suspects:
        if one.finding in (None, "error"):
            like_the_rest = wide and (one.odds > 1 or (one.collapsed and not one.pairs))
            one.finding = one.worse if one.odds >= _NAMING_ODDS or like_the_rest else "unconfirmed"
    if not any(one.blocks for one in suspects):
        likeliest = max(suspects, key=lambda one: one.odds)
        likeliest.finding = likeliest.worse


def _try_small_drops(trial: Trial) -> Steps:
    margin = trial.margin
    cases = [one for one in trial.contenders if one.finding in (None, "cleared")]
    drops = [one.drop for one in cases]
    trial.broad = broad = Broad()
    if not (cases := sorted((one for one in cases if one.paired), key=lambda one: one.record.flaky)):
        broad.outcome = "untestable" if stats.lean(drops) >= 3 else "cleared"
        return
    total = min(_MOST_BROAD_PAIRS, max(60, 4 * len(cases)))
    queue = [Ask(cases[turn % len(cases)], MOST_PAIRS + turn // len(cases)) for turn in range(total)]
    seen: list[tuple[Contender, Pair, int]] = []
    for start in range(0, total, _BROAD_BATCH):
        asks = queue[start : start + _BROAD_BATCH]
        pairs = yield asks
        for ask, pair in zip(asks, pairs, strict=True):
            if pair and pair.blessed:
                seen.append((ask.contender, pair, sign(pair.blessed, pair.edited, margin)))
        signs = [one for _, _, one in seen]
        broad.pairs, broad.lost, broad.won = len(signs), signs.count(1), signs.count(-1)
        odds = broad_odds((one, contender.record.flaky) for contender, _, one in seen)
        if odds >= 1 / (trial.bounds.false_alarm * trial.share * _BROAD):
            broad.outcome = "regressed"
            _name_the_losers(seen, margin)
        elif None in pairs:
            broad.outcome = "error"
        elif not seen:
            broad.outcome = "untestable"
        if broad.outcome != "cleared" or odds < _BROAD_GIVE_UP:
            return


def _name_the_losers(seen: list[tuple[Contender, Pair, int]], margin: float) -> None:
    """No single case is confirmed, so the rows marked are those that lost in the screen and again in the pairs."""
    for contender, pair, _ in seen:
        contender.pairs.append(pair)
    losers = [contender for contender, _, one in seen if one > 0]
    twice = [one for one in losers if one.drop > 0 and one.net_losses(margin) > 0]
    for one in twice or losers[:1]:
        one.finding = "regressed"
