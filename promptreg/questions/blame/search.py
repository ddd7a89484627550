"""The search for guilty hunks: running the blessed prompt or app with only some hunks of the edit."""

import asyncio
import functools
import itertools
import math
from collections.abc import Awaitable, Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from promptreg.check.draws import CaseDraws
from promptreg.check.planning.plan import CasePlan
from promptreg.core.errors import EvaluationError
from promptreg.core.formats.run import CaseResult, Sample
from promptreg.core.text import listing
from promptreg.engine.scheduler import Engine
from promptreg.gate import stats
from promptreg.gate.experiment import Experiment
from promptreg.gate.halving import Subset, smallest_breaking
from promptreg.targets.variant import Variant

_BATCHES = (3, 3, 3, 6)  # the samples of a subset that are drawn between looks at the odds
_CLEAR_ODDS = math.exp(3.999)  # just short of four samples that all point the same way
_EVIDENCE = range(9)  # the fresh samples that the report quotes
_LEAST_GAP = 0.02  # a smaller lead of the blessed prompt over the edit is none
_CLEARING_SAMPLES = 3  # a case's chances to show that taking hunks back has mended it
_MOST_RETRIES = 32  # the smaller subsets that are tried after a crash has misled the halving


class Edit:
    """The hunks between the blessed variant and today's, or two others. The evidence calls the older `older_name`."""

    def __init__(self, older: Variant, today: Variant, older_name: str = "The blessed prompt") -> None:
        self.older_name = older_name
        self.older = older
        self.today = today
        self.hunks = today.hunks_since(older)
        self._variants: dict[Subset, Variant | None] = {(): older}

    def with_only(self, subset: Subset) -> Variant | None:
        """Return the blessed variant with the hunks at these places, or None if that does not load."""
        subset = tuple(sorted(subset))
        if subset not in self._variants:
            self._variants[subset] = self.today.with_hunks(self.older, [self.hunks[index] for index in subset])
        return self._variants[subset]


class HarmedCase(NamedTuple):
    """A case that the edit made worse, with its row of the check."""

    plan: CasePlan
    row: CaseResult

    @property
    def todays_samples(self) -> list[Sample]:
        return [sample for sample in (*self.row.samples, *self.row.confirmations) if not sample.error]


class HunkSearch:
    """One search among the `suspects`, which are the hunks that are not yet known to be guilty."""

    def __init__(self, engine: Engine, edit: Edit, guilty: Subset) -> None:
        self._engine = engine
        self.edit = edit
        self.suspects = tuple(index for index in range(len(edit.hunks)) if index not in guilty)
        self._crashing: set[Subset] = set()

    async def still_harmed(self, cases: list[HarmedCase]) -> list[HarmedCase]:
        """Return the cases that do no better with the guilty hunks taken back. One good sample clears a case."""

        async def is_harmed(case: HarmedCase) -> bool:
            good = (case.row.blessed.score + 1) / 2 if case.row.blessed else 1
            bad = fmean(map(_quality, case.todays_samples))
            for number in range(_CLEARING_SAMPLES):
                samples = await self._draw([case], self.suspects, "blame rest", range(number, number + 1))
                if samples and _quality(samples[0]) > (good + bad) / 2:
                    return False
            return True

        return list(itertools.compress(cases, await asyncio.gather(*map(is_harmed, cases))))

    async def culprits(self, cases: list[HarmedCase], other_cause: str) -> tuple[Subset, str]:
        """Return the fewest hunks that break these cases, and the evidence. `other_cause` is named if none does."""
        if not self.edit.hunks:
            return (), f"The prompt's text and parameters are as blessed, so the cause is {other_cause or 'its model'}."
        older = self.edit.older_name
        blessed = await self._draw(cases, (), "blame evidence", _EVIDENCE)
        if not blessed:
            return (), f"{older} cannot be run for these cases."
        good = fmean(map(_quality, blessed))
        bad = fmean(_quality(sample) for case in cases for sample in case.todays_samples)
        if good - bad < _LEAST_GAP:
            instead = f" It is {other_cause}." if other_cause else ""
            return (), f"{older} does no better on this model, so no line of the edit is the cause.{instead}"

        async def breaks(subset: Subset) -> bool:
            draw = functools.partial(self._draw, cases, subset, "blame")
            odds = functools.partial(_odds_of_being_broken, good, bad)
            finding = await Experiment(draw, odds, _BATCHES, 1 / _CLEAR_ODDS).until(_CLEAR_ODDS)
            return finding.odds > 1

        guilty = await smallest_breaking(self.suspects, breaks)
        if self._crashing:
            guilty = await _smallest_part(guilty, breaks)
        # When hunks each do a part of the harm, a subset can look guilty by luck. Fresh samples have the last word.
        alone = await self._draw(cases, guilty, "blame evidence", _EVIDENCE) or blessed
        if good - fmean(map(_quality, alone)) < (good - bad) / 3:
            return (), "No small set of hunks breaks these cases reliably; the harm is spread over the edit."
        return guilty, self._evidence(cases, guilty, blessed, alone)

    def _evidence(self, cases: list[HarmedCase], guilty: Subset, blessed: list[Sample], alone: list[Sample]) -> str:
        is_first_search = len(self.suspects) == len(self.edit.hunks)
        if is_first_search:
            these = "this hunk" if len(guilty) == 1 else "these hunks"
            older = self.edit.older_name
            return f"{older} passes {_tally(blessed)}. With only {these} applied, it passes {_tally(alone)}."
        hunks = [self.edit.hunks[index].shown for index in guilty]
        places = listing([f"{hunk.path}:{hunk.line}" for hunk in hunks])
        return f"With only {places} applied, it passes {_tally(alone)} of {listing([case.row.id for case in cases])}."

    async def _draw(self, cases: list[HarmedCase], subset: Subset, purpose: str, numbers: range) -> list[Sample]:
        """Draw samples of a subset from the cases in turn.

        There are none if the subset does not run, as with half of a Jinja block or of a rename in code.
        """
        variant = self.edit.with_only(subset)
        if subset in self._crashing or not (variant and all(variant.can_run(case.plan.case) for case in cases)):
            return []

        async def draw_one(number: int) -> Sample:
            draws = CaseDraws(self._engine, cases[number % len(cases)].plan)
            [sample] = await draws.samples(range(number, number + 1), purpose, variant)
            return sample

        samples = await asyncio.gather(*map(draw_one, numbers))
        if variant.runs_code and any(sample.rejected for sample in samples):
            self._crashing.add(subset)
            return []
        error = stats.first_error(samples)
        if error:
            raise EvaluationError(error)
        return samples


async def _smallest_part(found: Subset, breaks: Callable[[Subset], Awaitable[bool]]) -> Subset:
    """Return the smallest part of a breaking subset that breaks too.

    Halving takes a subset that crashes for a harmless one, and so keeps hunks that are only needed to make it run.
    """
    parts = (part for size in range(1, len(found)) for part in itertools.combinations(found, size))
    for part in itertools.islice(parts, _MOST_RETRIES):
        if await breaks(part):
            return part
    return found


def _odds_of_being_broken(good: float, bad: float, samples: Sequence[Sample]) -> float:
    """Return the odds that samples are of the `bad` quality and not the `good`. Each counts for at most a factor e."""
    leanings = [(good + bad - 2 * _quality(sample)) / (good - bad) for sample in samples]
    return math.exp(sum(max(-1, min(1, leaning)) for leaning in leanings))


def _quality(sample: Sample) -> float:
    """Return a sample's worth from 0 to 1, half by its score and half by whether it passed."""
    return ((sample.score or 0) + bool(sample.passed)) / 2


def _tally(samples: list[Sample]) -> str:
    return f"{stats.passes(samples)} of {len(samples)} fresh samples (median score {stats.median(samples):.2f})"
