"""The search for one prompt's patch: taking back guilty lines, and asking the author where that is not enough."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from promptreg.check.planning.earlier import version_as_committed
from promptreg.core.errors import ProjectError
from promptreg.core.text import count, listing
from promptreg.engine.author import author_of
from promptreg.project.project import Project
from promptreg.questions.blame.run import CASES_A_SEARCH, harmed_cases
from promptreg.questions.blame.search import Edit, HarmedCase
from promptreg.questions.fix.culprits import Culprits
from promptreg.questions.fix.limits import refuse_hunks_of_the_config
from promptreg.questions.fix.patch import Patch
from promptreg.questions.fix.problem import Problem, blocking_notes, failing_cases
from promptreg.questions.fix.proof import Outcome, Prover
from promptreg.questions.fix.rewriter import Forms, Rewriter, rewordable
from promptreg.questions.fix.trials import failing_the_trial
from promptreg.targets.hunks.change import Change
from promptreg.targets.variant import PromptVariant, Variant


class Found(NamedTuple):
    """A proven patch, with what there is to say of it. `written_by` names the author, if it had a part."""

    patch: Patch
    text: str
    written_by: str | None = None


class PatchSearch:
    """The search for a patch. `remarks` gathers why each way that was tried gave none."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._prover = Prover(problem)
        self._failing = failing_cases(problem.prompt, problem.result)
        self._taken_back: list[Change] = []
        self._kept: list[Change] = []  # those of `_taken_back` whose new wording stays
        self._best: Variant = problem.today  # the variant on which `_failing` fail
        self._added_to: Variant | None = None  # the last variant for which the author was asked for one more line
        self.remarks: list[str] = []

    def run(self, *, rewrite: bool) -> Found | None:
        """Return the first patch that is proven. Raises ProjectError if the guilty lines are not for `fix` to edit."""
        if not self._failing:
            self.remarks += ["No case fails, so no line can be tried.", *blocking_notes(self._problem.result)[:1]]
            return None
        culprits = self._find_culprits()
        if culprits:
            found = self._reword(culprits) if rewrite else None
            found = found or self._take_back(culprits)
            if found:
                return found
        return self._add_a_line() if self._failing else None

    def _find_culprits(self) -> Culprits | None:
        problem = self._problem
        harmed = harmed_cases(problem.prompt, problem.result)
        if not harmed:
            self.remarks.append("No edit broke these cases, so there is nothing to take back.")
            return None
        if problem.blessed is None:
            self.remarks.append("The blessed version cannot be run here, so nothing can be taken back.")
            return None
        culprits = Culprits(problem.prompt, Edit(problem.blessed, problem.today))
        if problem.ask(culprits.find, harmed):
            return culprits
        self.remarks.append(culprits.evidence)
        return None

    def _take_back(self, culprits: Culprits) -> Found | None:
        """Take back the guilty lines. While the proof shows further cases that they harm, look for more of them."""
        problem = self._problem
        while True:
            fewest = problem.ask(culprits.fewest_lines)
            additions = problem.ask(culprits.innocent_additions, fewest)
            found, outcome = self._try_without(culprits, fewest, additions)
            has_spared_a_line = bool(additions) or len(fewest) < len(culprits.lines)
            only_others_fail = bool(outcome.failing) and not _once_passing(outcome.failing)
            if has_spared_a_line and not (found or only_others_fail):
                found, outcome = self._try_without(culprits, list(culprits.lines), [])
            if found:
                return found
            if not problem.ask(culprits.find, _once_passing(outcome.failing)):
                self.remarks.append(f"With the edit of {_places(self._taken_back)} taken back, {outcome.text}.")
                return None

    def _try_without(
        self, culprits: Culprits, lines: list[Change], additions: list[Change]
    ) -> tuple[Found | None, Outcome]:
        refuse_hunks_of_the_config(lines)
        variant = culprits.without(lines, instead=additions)
        if variant is None:
            raise ProjectError(f"Without the edit of {_places(lines)}, the rest does not load. Take it back by hand.")
        patch = self._patch_for(variant)
        outcome = self._prover.prove(patch, has_new_words=False)
        if outcome.is_proven:
            return Found(patch, f"{_how_taken_back(lines, additions)} {outcome.text}"), outcome
        self._taken_back = lines
        self._kept = additions
        self._best = variant
        self._failing = list(outcome.failing)
        return None, outcome

    def _reword(self, culprits: Culprits) -> Found | None:
        rewriter = self._rewriter
        if rewriter is None:
            return None
        guilty = self._problem.ask(culprits.fewest_lines)
        if not rewordable(guilty):
            return self._add_a_line()
        refuse_hunks_of_the_config(guilty)
        proposals = rewriter.rewordings(culprits, guilty, self._failing)
        return self._first_proven(rewriter, proposals, f"{rewriter.name} reworded {_places(rewordable(guilty))}")

    def _add_a_line(self) -> Found | None:
        rewriter = self._rewriter
        if rewriter is None or not isinstance(self._best, PromptVariant) or self._best is self._added_to:
            return None
        self._added_to = self._best
        what = f"{_how_taken_back(self._taken_back, self._kept)} {rewriter.name} added a line".strip()
        return self._first_proven(rewriter, rewriter.additions(self._best, self._failing), what)

    def _first_proven(self, rewriter: Rewriter, proposals: Iterable[Forms], what: str) -> Found | None:
        """Try each proposal on some of the failing cases, and put one that mends them to the proof."""
        cases = self._failing[:CASES_A_SEARCH]
        outcome: Outcome | None = None
        for forms in proposals:
            variant, patch = self._first_writable(forms)
            if patch is None:
                rewriter.unusable += 1
                continue
            if self._problem.ask(failing_the_trial, variant, cases):
                continue
            outcome = self._prover.prove(patch, has_new_words=True)
            if outcome.is_proven:
                return Found(patch, f"{what}: read it before you apply it. {outcome.text}", rewriter.name)
            cases = _with_some_of(outcome.failing, cases)
        self.remarks.append(_account(rewriter, outcome))
        return None

    def _first_writable(self, forms: Forms) -> tuple[Variant | None, Patch | None]:
        for variant in forms:
            try:
                return variant, self._patch_for(variant)
            except ProjectError:
                continue
        return None, None

    def _patch_for(self, variant: Variant) -> Patch:
        patch = Patch.of(self._problem.workspace.head.tree, variant.write_back(self._earlier_projects))
        patch.text()  # so that no call goes to a patch which cannot be shown
        return patch

    @functools.cached_property
    def _earlier_projects(self) -> list[Project]:
        """The projects whose files may have the blessed text: the base, and the commit of the bless."""
        prompt = self._problem.prompt
        projects = [prompt.base_project] if prompt.base_project else []
        baseline = prompt.baselines.blessed
        if baseline:
            head = self._problem.workspace.head
            version = version_as_committed(head, prompt.name_at_base, baseline, prompt.baselines.model)
            projects += itertools.islice(version.projects(), 1)
        return projects

    @functools.cached_property
    def _rewriter(self) -> Rewriter | None:
        today = self._problem.today
        if not isinstance(today, PromptVariant):
            self.remarks.append("No model rewrites an app's code.")
            return None
        model = author_of(today)
        if model is None:
            self.remarks.append("To have a line written, name one of the models as `author` in the config.")
            return None
        return Rewriter(self._problem, today, model)


def _once_passing(cases: Sequence[HarmedCase]) -> list[HarmedCase]:
    """Return the cases that were blessed as passing. Only those can be mended by taking back."""
    return [case for case in cases if case.row.blessed and case.row.blessed.status == "passed"]


def _with_some_of(further: Sequence[HarmedCase], cases: list[HarmedCase]) -> list[HarmedCase]:
    """Return the cases of a trial with some that a proof has failed on, where the next proposal may fail too."""
    known = {case.row.id for case in cases}
    return cases + [case for case in further if case.row.id not in known][:CASES_A_SEARCH]


def _places(hunks: Sequence[Change]) -> str:
    places = sorted({(hunk.shown.path, hunk.shown.line) for hunk in hunks})
    return listing([f"{path}:{line}" for path, line in places], 5)


def _how_taken_back(lines: Sequence[Change], additions: Sequence[Change]) -> str:
    """Return what a patch does. `additions` are those of the guilty lines that stay, beside what they had replaced."""
    staying = [addition.shown for addition in additions]
    undone = [line for line in lines if line.shown not in staying]
    sentences = []
    if undone:
        sentences.append(f"It takes back the edit of {_places(undone)}.")
    if additions:
        sentences.append(f"It puts back what {_places(additions)} replaced, and keeps the new wording too.")
    return " ".join(sentences)


def _account(rewriter: Rewriter, last: Outcome | None) -> str:
    """Return what became of the author's lines, of which none was proven."""
    sentences = [f"{rewriter.name} was asked for {count(rewriter.asked, 'line')}, and none was proven."]
    if rewriter.quoting:
        sentences.append(f"{rewriter.quoting} quoted a case.")
    if rewriter.unusable:
        sentences.append(f"{rewriter.unusable} could not be used as new, plain text in this file.")
    if last:
        sentences.append(f"With the last that passed its trial, {last.text}.")
    return " ".join(sentences)
