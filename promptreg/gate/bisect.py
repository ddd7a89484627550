"""Finding the version with which a case stopped passing, though it passes and fails by chance.

No verdict on a version is final. Each step weighs every story of the history against all samples so far, and draws
from the version that best tells the stories apart. In a story, each version is either passing or failing, and a
change between the two is rare. The *break* is the last change from passing to failing.
"""

import itertools
import math
import operator
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Literal, NamedTuple

_BATCH = 2  # the samples of a version that are drawn at once
_SURE = 0.995  # a search ends when one answer is this likely
_FIRST_SAMPLES = 48  # or when it has drawn this many samples,
_SAMPLES_A_HALVING = 9  # and this many more for each time that the versions can be halved
_SURE_ENOUGH = 0.9  # a break is still named if it is this likely by then
_NEWEST_SAMPLES = 12  # if the newest version passes most of these, there is no break to look for
_RATES = ((0.95, 0.05), (0.9, 0.35), (0.7, 0.05))  # how often a passing and a failing version may pass
_OLDEST_FAILS = 0.3  # the weight of a story in which the oldest version fails, such as for lack of a feature

# Says whether each of a version's samples with these numbers passes. It gives none if the version does not run.
DrawFromVersion = Callable[[int, range], Awaitable[list[bool]]]


class PassTally(NamedTuple):
    """How many samples passed and failed."""

    passes: int = 0
    failures: int = 0

    @property
    def samples(self) -> int:
        return self.passes + self.failures

    @property
    def mostly_passes(self) -> bool:
        return self.passes > self.failures


def total(tallies: Iterable[PassTally]) -> PassTally:
    passes = 0
    failures = 0
    for tally in tallies:
        passes += tally.passes
        failures += tally.failures
    return PassTally(passes, failures)


class Break(NamedTuple):
    """Two neighbours among the versions that run, of which the older passes and the newer fails."""

    passing: int
    failing: int


class Bisection(NamedTuple):
    """What a search ended with. `found` is only the likeliest break if the outcome is "unsure".

    `tallies` has each version that is not known not to run, in order, even if it got no sample.
    """

    outcome: Literal["found", "unsure", "none passes", "newest passes"]
    found: Break | None
    tallies: dict[int, PassTally]


async def newest_break(count: int, draw: DrawFromVersion) -> Bisection:
    """Search `count` versions, numbered from the oldest, for the last step from passing to failing."""
    most_samples = _FIRST_SAMPLES + _SAMPLES_A_HALVING * math.log2(count)
    tallies = dict.fromkeys(range(count), PassTally())
    while tallies and total(tallies.values()).samples < most_samples:
        place = _next_place(list(tallies.values()))
        if place is None:
            break
        version = list(tallies)[place]
        drawn = tallies[version].samples
        passed = await draw(version, range(drawn, drawn + _BATCH))
        if passed:
            tallies[version] = total([tallies[version], PassTally(passed.count(True), passed.count(False))])
        else:
            del tallies[version]
    return _result(tallies)


def _next_place(tallies: Sequence[PassTally]) -> int | None:
    """Return the place of the version to draw from next, or None if the answer is sure."""
    newest = tallies[-1]
    if newest.mostly_passes or not newest.samples:
        return len(tallies) - 1 if newest.samples < _NEWEST_SAMPLES else None
    belief = _belief(tallies)
    untried = [place for place, tally in enumerate(tallies) if not tally.samples]
    if belief.no_break >= _SURE:
        return max(untried, key=belief.before_break.__getitem__, default=None)
    if max(belief.break_at) >= _SURE:
        return None
    # A version tells the most if it is as likely to lie just before the break as after it.
    before_break = belief.before_break
    after_break = list(itertools.accumulate(belief.break_at))
    if total(tallies).mostly_passes:  # with no break, all versions are then passing
        before_break = [chance + belief.no_break for chance in before_break]
    else:
        after_break = [chance + belief.no_break for chance in after_break]
    doubts = list(map(min, before_break, after_break))
    return doubts.index(max(doubts))


def _result(tallies: dict[int, PassTally]) -> Bisection:
    versions = list(tallies)
    if not versions:
        return Bisection("none passes", None, tallies)
    if tallies[versions[-1]].mostly_passes:
        return Bisection("newest passes", None, tallies)
    belief = _belief(list(tallies.values()))
    likeliest = max(belief.break_at)
    if belief.no_break > likeliest:
        passes_throughout = total(tallies.values()).mostly_passes
        return Bisection("newest passes" if passes_throughout else "none passes", None, tallies)
    place = belief.break_at.index(likeliest)
    found = Break(versions[place - 1], versions[place])
    is_shown = likeliest >= _SURE_ENOUGH and all(tallies[version].samples for version in found)
    return Bisection("found" if is_shown else "unsure", found, tallies)


class _Belief(NamedTuple):
    """How likely it is that all versions pass equally often, and two chances for each version.

    `break_at` is that the version is the first after the break. `before_break` is that it and all from it to the
    break are passing.
    """

    no_break: float
    break_at: list[float]
    before_break: list[float]


def _belief(tallies: Sequence[PassTally]) -> _Belief:
    every_sample = total(tallies)
    no_break = 1 / ((every_sample.samples + 1) * math.comb(every_sample.samples, every_sample.passes))  # at any rate
    weights = [_weights(tallies, passing, failing) for passing, failing in _RATES]
    break_at = list(map(sum, zip(*(at for at, _ in weights), strict=True)))
    before_break = list(map(sum, zip(*(before for _, before in weights), strict=True)))
    whole = no_break + sum(break_at)
    return _Belief(no_break / whole, [at / whole for at in break_at], [before / whole for before in before_break])


def _weights(tallies: Sequence[PassTally], passing: float, failing: float) -> tuple[list[float], list[float]]:
    """Return the weights behind `break_at` and `before_break`, for one pair of rates.

    A weight is that of some stories, times the chance of the samples under them.
    """
    change = 1 / (len(tallies) * len(_RATES))  # so all stories with one change weigh about as much as `no_break`
    if_passing = [passing**passes * (1 - passing) ** failures for passes, failures in tallies]
    if_failing = [failing**passes * (1 - failing) ** failures for passes, failures in tallies]

    # From the oldest on: the weight of all stories up to a version, in which that version is passing.
    up_to = []
    now_passing = 1.0
    now_failing = _OLDEST_FAILS
    for as_passing, as_failing in zip(if_passing, if_failing, strict=True):
        up_to.append(now_passing * as_passing)
        now_failing *= as_failing
        now_passing = up_to[-1] + now_failing * change
        now_failing += up_to[-1] * change

    # From the newest back: the weight of the versions after one, if they pass up to a break and fail from there on.
    break_at = [0.0] * len(tallies)
    after = [0.0] * len(tallies)
    all_failing = 1.0
    for place in range(len(tallies) - 1, 0, -1):
        all_failing *= if_failing[place]
        break_at[place] = up_to[place - 1] * change * all_failing
        after[place - 1] = change * all_failing + if_passing[place] * after[place]
    return break_at, list(map(operator.mul, up_to, after))
