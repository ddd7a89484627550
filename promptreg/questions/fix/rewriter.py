"""The author's candidates: a guilty line in other words, or one more line."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from promptreg.check.rows import first_reason
from promptreg.core.helper_prompts import helper_prompt
from promptreg.core.text import clip, well_formed
from promptreg.engine.author import LONGEST_PROMPT, LONGEST_SHOWN, AuthorModel, object_of
from promptreg.gate import stats
from promptreg.questions.blame.search import HarmedCase
from promptreg.questions.fix.culprits import Culprits
from promptreg.questions.fix.problem import Problem
from promptreg.questions.fix.quotes import Quotes
from promptreg.questions.fix.wording import has_the_same_shape, is_plain_text, with_line_added
from promptreg.targets.hunks.change import Change
from promptreg.targets.hunks.text_changes import LinesChange, TextLine, documents_of
from promptreg.targets.variant import PromptVariant, Variant

PROPOSALS = 6  # of one kind, before the author is given up on
_CASES_SHOWN = 2
_ASKS_A_SHOWING = 3  # after this many lines, the author is shown other failing cases
_SCHEMA = object_of({"instruction": {"type": "string"}})

Forms = list[PromptVariant]  # one proposal, in the forms in which a file might take it


class Rewriter:
    """Asks the author for lines, and drops those that are no plain text or that quote a case."""

    def __init__(self, problem: Problem, today: PromptVariant, model: str) -> None:
        self._today = today
        self._author = AuthorModel(problem.pool, model)
        self._cases = [plan.case for plan in problem.prompt.cases]
        known = [_as_text(variant) for variant in (today, problem.blessed) if variant]
        self._quotes = Quotes([*problem.prompt.suite.values(), *self._cases], "\n".join(known))
        self._tried: set[tuple[Variant, str, str]] = set()
        self.name = self._author.name
        self.asked = 0
        self.quoting = 0
        self.unusable = 0

    def additions(self, variant: PromptVariant, failing: Sequence[HarmedCase]) -> Iterator[Forms]:
        """Yield proposals that each add one line to a variant."""
        for _ in range(PROPOSALS):
            line = self._line("author-add", variant, failing, replaced="")
            if line:
                yield self._of_the_same_shape(list(with_line_added(variant, line)))

    def rewordings(self, culprits: Culprits, guilty: list[Change], failing: Sequence[HarmedCase]) -> Iterator[Forms]:
        """Yield proposals that each reword the guilty lines. A guilty hunk that has no words is taken back."""
        for _ in range(PROPOSALS):
            hunks = [self._reworded(hunk, failing) for hunk in rewordable(guilty)]
            if all(hunks):
                yield self._of_the_same_shape([culprits.without(guilty, instead=list(filter(None, hunks)))])

    def _reworded(self, hunk: LinesChange, failing: Sequence[HarmedCase]) -> LinesChange | None:
        [written] = hunk.shown.added
        old = " ".join(map(str.strip, hunk.shown.removed))
        was = f"\nIt replaced: {_as_json(old)}" if old else ""
        line = self._line("author-rewrite", self._today, failing, written.strip(), line=_as_json(written), was=was)
        if not line:
            return None
        if line == old:  # that is no rewrite, and needs no author
            self.unusable += 1
            return None
        indent = written[: len(written) - len(written.lstrip())]
        return replace(hunk, lines=[TextLine(indent + line)])

    def _line(self, kind: str, variant: Variant, failing: Sequence[HarmedCase], replaced: str, **values: str) -> str:
        """Return a new line from the author, or nothing if it has to be dropped."""
        angles = helper_prompt("author-angles").splitlines()  # without these, a small model repeats its first line
        first_shown = self.asked // _ASKS_A_SHOWING * _CASES_SHOWN % len(failing)
        shown = [*failing[first_shown:], *failing[:first_shown]][:_CASES_SHOWN]
        task = helper_prompt(
            kind,
            prompt=clip(_as_text(variant), LONGEST_PROMPT),
            failures="\n".join(map(_failure, shown)),
            angle=angles[self.asked % len(angles)],
            **values,
        )
        written = self._author.ask(task, _SCHEMA, self.asked).get("instruction")
        self.asked += 1
        line = well_formed(written).strip() if isinstance(written, str) else ""
        is_repeat = line == replaced or (variant, replaced, line) in self._tried
        self._tried.add((variant, replaced, line))
        if is_repeat or not is_plain_text(line, replaced, self._today):
            self.unusable += 1
            return ""
        if self._quotes.are_in(line):
            self.quoting += 1
            return ""
        return line

    def _of_the_same_shape(self, variants: Sequence[Variant | None]) -> Forms:
        prompts = [variant for variant in variants if isinstance(variant, PromptVariant)]
        return [variant for variant in prompts if has_the_same_shape(self._today, variant, self._cases)]


def rewordable(hunks: Sequence[Change]) -> list[LinesChange]:
    """Return the hunks that bring one line of words."""
    of_lines = [hunk for hunk in hunks if isinstance(hunk, LinesChange) and len(hunk.lines) == 1]
    return [hunk for hunk in of_lines if hunk.lines[0].text.strip() and not hunk.lines[0].starts_message]


def _as_text(variant: Variant) -> str:
    """Return a prompt's messages and partials as one text, with the tools that it offers."""
    text = variant.stored
    lines = [line for document in documents_of(text).values() for line in document]
    shown = [f"[{line.text}]" if line.starts_message else line.text for line in lines]
    if "tools" in text.params:
        shown.append(f"[tools]\n{json.dumps(text.params['tools'], ensure_ascii=False)}")
    return "\n".join(shown)


def _failure(case: HarmedCase) -> str:
    sample = stats.typical(case.todays_samples, passed=False)
    failure = {"input": case.row.input, "answer": sample.shown if sample else "", "fault": first_reason(sample)}
    return json.dumps({key: clip(text, LONGEST_SHOWN) for key, text in failure.items()}, ensure_ascii=False)


def _as_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
