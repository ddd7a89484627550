"""New inputs: those of a log, and the author's, which are ordinary or aimed at an unguarded instruction."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from promptreg.authoring.logs import open_log
from promptreg.authoring.scan.starter_cases import PLACEHOLDER
from promptreg.authoring.suggest.author import Author
from promptreg.authoring.suggest.file import SuggestedFile
from promptreg.authoring.suggest.inputs import Input, is_near_copy, new_input, question_like, texts_of, words_of
from promptreg.authoring.suggest.rules import Rules
from promptreg.core.redact import scrubbed
from promptreg.project.project import Project
from promptreg.targets.variant import Variant

_FROM_A_LOG = 8  # inputs
_LOG_SAMPLE = 1000  # the inputs of a log among which those are chosen
_ORDINARY = 4  # inputs, unless --count says how many there are in all
_MOST_AN_INSTRUCTION = 5  # more inputs would leave too few calls for the proof
_MOST_LOST_IN_A_ROW = 4  # an author that does no better is not asked for more inputs


def logged_questions(project: Project, prompt: str, log: Path, fields: Sequence[str]) -> list[dict[str, Any]]:
    """Return a few masked inputs that stand for a log, and that the suite does not cover."""
    from promptreg.authoring.mine import mine  # slow to import

    reader = open_log(project, prompt, log, fields)
    mined = mine(project, prompt, reader, _FROM_A_LOG, _LOG_SAMPLE, masked=True, by_meaning=False)
    return [{key: scrubbed(case[key]) for key in ("input", "vars") if key in case} for case in mined.cases]


class Gathering:
    """Asks the author for one prompt's inputs."""

    def __init__(self, author: Author, variant: Variant, rules: Rules, file: SuggestedFile) -> None:
        self._author = author
        self._variant = variant
        self._rules = rules
        self._file = file

    async def new_inputs(
        self, inputs: Sequence[Input], wanted: int | None, aims: Sequence[int], instructions: int
    ) -> list[Input]:
        """Return inputs unlike those given. `aims` are the instructions to put to the test, of so many open ones.

        The author is not shown the suggested cases, so that a second run gets its ordinary inputs from the cache.
        """
        own = [one for one in inputs if one.case.path != self._file.path and not one.case.spec.kind]
        pattern = own[0] if own else None
        variables = self._variables(pattern)
        if not variables:
            return []
        plan = _plan(wanted, aims)[: _MOST_AN_INSTRUCTION * instructions]
        subjects = max(_ORDINARY, plan.count(None))
        known = [words_of(one.case) for one in own if PLACEHOLDER not in one.case.vars.values()]
        kind = await self._author.describe_inputs(variables, known, subjects)
        taken = [words_of(one.case) for one in inputs]
        found = []
        lost_in_a_row = 0
        for number, aim in enumerate(plan):
            instruction = None if aim is None else self._rules.instructions[aim].text
            texts = await self._author.write_input(kind, instruction, number)
            lost_in_a_row = 0 if texts else lost_in_a_row + 1
            if lost_in_a_row == _MOST_LOST_IN_A_ROW:
                break
            if not texts:
                continue
            one = new_input(self._variant, question_like(pattern, texts) | {"written_by": self._author.name}, aim)
            if one and not self._file.had(one.case.id) and not is_near_copy(words_of(one.case), taken):
                found.append(one)
                taken.append(words_of(one.case))
        return found

    def _variables(self, pattern: Input | None) -> list[str]:
        """Return the variables for the author to write. The others keep their values from the pattern."""
        if pattern:
            return sorted(texts_of(pattern.case))
        return sorted(self._variant.project.prompt(self._variant.name).inputs or {"input"})


def _plan(wanted: int | None, aims: Sequence[int]) -> list[int | None]:
    """Return the instruction that each input is to be aimed at, or None for an ordinary one."""
    if wanted is None:
        return [*[None] * _ORDINARY, *aims]
    ordinary = max(math.ceil(wanted / 2), wanted - 2 * len(aims))
    return [*[None] * ordinary, *itertools.islice(itertools.cycle(aims), wanted - ordinary)]
