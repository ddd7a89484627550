"""Finding the hunks to take back: blame's search, repeated until the cases are mended, and then cut to the least."""

import re
from collections.abc import Sequence

from promptreg.check.planning.plan import PromptPlan
from promptreg.engine.scheduler import Engine
from promptreg.gate.halving import Subset
from promptreg.questions.blame.run import CASES_A_SEARCH, next_culprits
from promptreg.questions.blame.search import Edit, HarmedCase, HunkSearch
from promptreg.questions.fix.trials import still_broken
from promptreg.targets.hunks.change import Change
from promptreg.targets.variant import Variant

_CASES_A_TRIAL = 12  # the proof finds any further case that has a cause of its own
_MOST_LINES_TRIED = 30  # more guilty lines than this are taken back as they are
_SHARED_WORDS = 0.25  # a line that keeps this share of the words is an edit of the old one


class Culprits:
    """The guilty hunks of an edit, as far as they are known.

    `lines` are those hunks cut into single lines, and `searched` the cases on which they were found. `evidence` is
    what the last search had to say.
    """

    def __init__(self, prompt: PromptPlan, edit: Edit) -> None:
        self._prompt = prompt
        self._guilty: Subset = ()
        self.edit = edit
        self.lines: list[Change] = []
        self.searched: list[HarmedCase] = []
        self.evidence = ""

    async def find(self, engine: Engine, cases: Sequence[HarmedCase]) -> bool:
        """Add the hunks that break these cases. Return whether there were any."""
        known = len(self._guilty)
        left = list(cases[:_CASES_A_TRIAL])
        while left:
            search = HunkSearch(engine, self.edit, self._guilty)
            if self._guilty and not search.suspects:
                break
            found, self.evidence = await next_culprits(search, self._prompt, left, one_by_one=True)
            if not found:
                break
            self._guilty = tuple(sorted(self._guilty + found))
            self.lines += [line for place in found for line in self.edit.hunks[place].parts()]
            self.searched += [case for case in left[:CASES_A_SEARCH] if case not in self.searched]
            left = await still_broken(engine, self.without(self.lines), left)
        return len(self._guilty) > known

    async def fewest_lines(self, engine: Engine) -> list[Change]:
        """Return as few of the guilty lines as need to be taken back.

        A hunk of code may hold innocent lines, and of two lines that only do harm together, one can stay.
        """
        lines = self.lines
        if not 1 < len(lines) <= _MOST_LINES_TRIED:
            return lines
        unmended = await still_broken(engine, self.without(lines), self.searched)
        cases = [case for case in self.searched if case not in unmended]

        async def suffice(some: list[Change]) -> bool:
            return bool(cases and some) and not await still_broken(engine, self.without(some), cases)

        for line in reversed(lines):
            if await suffice([line]):
                return [line]
        # The tags of a template's block stay together. If they have to go, so does what they held.
        untagged = [line for line in lines if "{%" not in "".join([*line.shown.removed, *line.shown.added])]
        if len(untagged) < len(lines) and not await suffice(untagged):
            return lines
        lines = untagged
        for line in untagged:
            fewer = [other for other in lines if other is not line]
            if await suffice(fewer):
                lines = fewer
        return lines

    async def innocent_additions(self, engine: Engine, lines: list[Change]) -> list[Change]:
        """Return the new lines that can stay beside the restored ones, whose place they only happen to have taken."""
        additions: list[Change] = []
        for line in filter(_replaces_something_else, lines):
            tried = [*additions, line.only_adding()]
            if not await still_broken(engine, self.without(lines, instead=tried), self.searched):
                additions = tried
        return additions

    def without(self, lines: Sequence[Change], instead: Sequence[Change] = ()) -> Variant | None:
        """Return today's variant with some guilty lines taken back, and other hunks put `instead` of them."""
        innocent = [hunk for place, hunk in enumerate(self.edit.hunks) if place not in self._guilty]
        kept = [line for line in self.lines if line not in lines]
        return self.edit.today.with_hunks(self.edit.older, [*innocent, *kept, *instead])


def _replaces_something_else(hunk: Change) -> bool:
    """True if a hunk puts one line in the place of another with which it has next to no word in common."""
    if not len(hunk.shown.removed) == len(hunk.shown.added) == 1:
        return False
    old, new = (set(re.findall(r"\w+", line.casefold())) for line in (*hunk.shown.removed, *hunk.shown.added))
    return len(old & new) < min(len(old), len(new)) * _SHARED_WORDS
