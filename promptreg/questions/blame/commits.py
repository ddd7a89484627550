"""The search for the guilty commit: running today's case on earlier versions of a prompt or app."""

from collections.abc import Iterator
from typing import NamedTuple

from promptreg.check.draws import CaseDraws
from promptreg.check.planning.plan import CasePlan
from promptreg.core.errors import EvaluationError
from promptreg.core.formats.blame import CommitSummary
from promptreg.core.formats.run import Sample
from promptreg.core.text import count, listing
from promptreg.engine.scheduler import Engine
from promptreg.gate import stats
from promptreg.gate.bisect import Bisection, Break, PassTally, newest_break, total
from promptreg.git.base import is_shallow
from promptreg.git.log import Commit
from promptreg.questions.blame.versions import UNCOMMITTED, CommitHistory, CommittedVersion
from promptreg.targets.variant import Variant

_SHALLOW = "This clone is shallow, so older commits were not searched. Get them with `git fetch --unshallow`."


class Culprit(NamedTuple):
    """The change with which a case stopped passing. `commit` is None for an edit that is not committed.

    `samples` are those of the variant `after` it.
    """

    commit: CommitSummary | None
    before: Variant
    after: Variant
    samples: list[Sample]


class CommitFinding(NamedTuple):
    """What the search of a history found, and the evidence for it in words."""

    culprit: Culprit | None
    evidence: str


async def guilty_commit(engine: Engine, case: CasePlan) -> CommitFinding:
    """Find the commit with which a failing case stopped passing. Raises EvaluationError if samples cannot be had."""
    history = CommitHistory(case.variant)
    search = _CommitSearch(engine, case, history, history.versions())
    bisection = await search.run()
    if bisection.outcome != "found":
        return CommitFinding(None, " ".join(search.why_none_is_named(bisection)))
    return await search.finding(bisection)


class _CommitSearch:
    """The search of one line of versions, which are known by their numbers."""

    def __init__(
        self, engine: Engine, case: CasePlan, history: CommitHistory, versions: list[CommittedVersion]
    ) -> None:
        self._engine = engine
        self._case = case
        self._history = history
        self.versions = versions
        self._variants: dict[int, Variant] = {}
        self._samples: dict[int, list[Sample]] = {}

    async def run(self) -> Bisection:
        return await newest_break(len(self.versions), self._draw)

    async def finding(self, bisection: Bisection) -> CommitFinding:
        """Name the commit of a break that was found. If that is a merge, search the branch that it brought in."""
        assert bisection.found
        passing, failing = bisection.found
        commit, place = self.versions[failing]
        assert commit
        for parent in commit.parents[1:]:
            found = await self._search_branch(self._history.versions_in(parent, commit.parents[0], place))
            if found:
                return found._replace(evidence=f"{found.evidence} It came in with the merge {_short(commit)}.")
        culprit = Culprit(
            commit=None if commit.id == UNCOMMITTED else commit.summary,
            before=self._variant(passing),
            after=self._variant(failing),
            samples=self._samples[failing],
        )
        return CommitFinding(culprit, " ".join(self._evidence(bisection.found, bisection.tallies, commit)))

    async def _search_branch(self, versions: list[CommittedVersion]) -> CommitFinding | None:
        if len(versions) < 2:
            return None
        search = _CommitSearch(self._engine, self._case, self._history, versions)
        bisection = await search.run()
        return await search.finding(bisection) if bisection.outcome == "found" else None

    def _evidence(self, found: Break, tallies: dict[int, PassTally], commit: Commit) -> Iterator[str]:
        before = _share(tallies[found.passing])
        after = _share(tallies[found.failing])
        yield f"On today's model, {self._case.id} passes {before} samples before {_short(commit)}, and {after} with it."
        between = self.versions[found.passing + 1 : found.failing]
        skipped = [_short(version.commit) for version in between if version.commit]
        if skipped:
            yield f"The break may also be in {listing(skipped)}, just before it, where the case cannot be run."
        if len(commit.parents) > 1:
            yield "That is a merge, and no single commit of the merged branch was shown to break the case."

    def why_none_is_named(self, bisection: Bisection) -> Iterator[str]:
        """Yield the sentences for a search that names no commit."""
        case_id = self._case.id
        tallies = bisection.tallies
        if bisection.outcome == "none passes":
            sampled = sum(tally.samples > 0 for tally in tallies.values())
            tried = count(sampled, "version")
            if sampled < len(tallies):
                tried += f" spread over all {len(tallies)}"
            passed = _share(total(tallies.values()))
            yield f"No version passes {case_id} on today's model: {passed} samples passed, on {tried}."
        elif bisection.found:
            likeliest = self.versions[bisection.found.failing].commit
            assert likeliest
            yield f"The samples of {case_id} vary too much to name a commit. The likeliest is {_short(likeliest)}."
        else:
            passed = _share(total(tallies.values()))
            yield f"{case_id} passes {passed} fresh samples, too many to blame a commit. It seems to fail by chance."
        not_running = len(self.versions) - len(tallies)
        if not_running:
            yield f"The case cannot be run on {count(not_running, 'other version')}."
        if is_shallow(self._history.repo):
            yield _SHALLOW
        elif self.versions[0].commit is None:
            yield "The history is too long to be searched whole, so its oldest commits were left out."

    def _variant(self, number: int) -> Variant:
        if number not in self._variants:
            place = self.versions[number].place
            assert place
            self._variants[number] = self._history.variant_at(place)
        return self._variants[number]

    async def _draw(self, number: int, numbers: range) -> list[bool]:
        """Say whether each of some samples of a version passes. There are none if the version does not run."""
        place = self.versions[number].place
        if place is None:
            return []
        variant = self._variant(number)
        if not variant.can_run(self._case.case):
            return []
        # Two versions may send the same request, and their samples must still be independent.
        purpose = f"blame {place.commit}"
        samples = await CaseDraws(self._engine, self._case).samples(numbers, purpose, variant)
        if variant.today and any(sample.rejected for sample in samples):
            return []
        error = stats.first_error(samples)
        if error:
            raise EvaluationError(error)
        self._samples.setdefault(number, []).extend(samples)
        return [bool(sample.passed) for sample in samples]


def _short(commit: Commit) -> str:
    return "the uncommitted edit" if commit.id == UNCOMMITTED else commit.id[:7]


def _share(tally: PassTally) -> str:
    return f"{tally.passes} of {tally.samples}"
