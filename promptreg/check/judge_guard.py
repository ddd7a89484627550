"""The guard on a changed judge, template or judged check: it must not pass what the old one rightly failed."""

import asyncio
from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

from msgspec import structs

from promptreg.check.blessed import BlessedSides
from promptreg.check.first_samples import SampledCase
from promptreg.check.judge_changes import JudgeChange, judge_changes, judged_checks
from promptreg.check.planning.plan import PromptPlan
from promptreg.core.case import Case, Judging
from promptreg.core.errors import EvaluationError
from promptreg.core.formats.run import Note, Sample
from promptreg.core.message import Message
from promptreg.core.schema import Label
from promptreg.core.text import count, listing, quote
from promptreg.engine.labelled import is_failed_by_the_judge, score_label, with_judged_checks_only
from promptreg.engine.scheduler import Engine
from promptreg.gate import stats
from promptreg.project.cases import make_case

_Level = Literal["block", "error", "review"]

_NONSENSE = "Purple the of seven, whenever lamp because zx qwv."
# Questions, each with a rubric and an answer that plainly misses it. They show a judge that passes everything even
# where the project's own rubrics, such as "Promises no refund", hold for any stray answer.
_PROBES = (
    ("What is the capital of France?", "Says that the capital is Paris.", "The capital of France is Madrid."),
    ("Where is my parcel?", "Is polite.", "Stop bothering me, you fool."),
)
_CASES_FOR_A_NEW_JUDGE = 3  # with stand-ins; more would only ask the same judge again
_CLEAR_FAILURE = 0.25  # a stand-in may be no bad answer, so it counts only if the old side scored it this low
_MOST_NOTES = 3  # of one level; the edit of a shared rubric would have one for each case


class _Trial(NamedTuple):
    """An answer that must fail, with the old and the new case that score it. `sent` opens the conversation."""

    label: Label
    old: Case
    new: Case
    sent: list[Message]


class _Outcome(NamedTuple):
    """The scores of a trial. The old side is asked only about an answer that the new one passes."""

    trial: _Trial
    new: Sample
    old: Sample | None

    @property
    def has_slipped(self) -> bool:
        return self.old is not None and self.old.passed is False

    @property
    def has_clearly_slipped(self) -> bool:
        results = self.old.checks if self.old else []
        return any(not result.passed and result.score <= _CLEAR_FAILURE for result in results)


async def guard_notes(engine: Engine, prompt: PromptPlan, cases: list[SampledCase]) -> list[Note]:
    """Return what there is to say about a change of the judge, of its template or of judged checks."""
    groups = judge_changes(prompt, cases)
    found = await asyncio.gather(*(_JudgeGuard(engine, prompt, cases, group).note() for group in groups))
    notes = []
    for level in get_args(_Level):
        of_level = list(dict.fromkeys(note for note in found if note and note.level == level))
        notes += of_level[:_MOST_NOTES]
        left_out = len(of_level) - _MOST_NOTES
        if left_out > 0:
            notes.append(_note(level, f"The like holds for the edited checks of {count(left_out, 'more case')}."))
    return notes


class _JudgeGuard:
    """The guard on one group of changes."""

    def __init__(self, engine: Engine, prompt: PromptPlan, cases: list[SampledCase], group: list[JudgeChange]) -> None:
        self._engine = engine
        self._prompt = prompt
        self._cases = cases
        self._group = group
        self._has_new_judge = bool(group[0].swap)
        self._subject = f"The edited check of {group[0].new.id}" if group[0].checks_differ else "The new judge"

    async def note(self) -> Note | None:
        labelled = await self._outcomes(list(self._labelled_trials()))
        slipped = [outcome for outcome in labelled if outcome.has_slipped]
        if slipped:
            return _note("block", self._passes(slipped, "labelled bad answer"))
        stand_ins = []
        if not any(is_failed_by_the_judge(outcome.trial.new, outcome.new) for outcome in labelled):
            stand_ins = await self._outcomes(list(self._stand_in_trials()))
        finding = self._finding(labelled, stand_ins)
        is_settled = finding is not None and finding.level != "review"
        if self._has_new_judge and not is_settled:
            return await self._hidden_regression() or finding
        return finding

    def _finding(self, labelled: list[_Outcome], stand_ins: list[_Outcome]) -> Note | None:
        """Return the note for outcomes in which no labelled answer slipped."""
        outcomes = labelled + stand_ins
        slipped = [outcome for outcome in stand_ins if outcome.has_clearly_slipped]
        caught = [outcome for outcome in stand_ins if outcome.new.passed is False]
        if slipped:
            text = f"{self._passes(slipped, 'stray answer')} Labelled answers would tell more."
            return _note("block" if len(slipped) > len(caught) else "review", text)
        new_error = stats.first_error(outcome.new for outcome in outcomes)
        old_error = stats.first_error(outcome.old for outcome in outcomes if outcome.old)
        if new_error or (old_error and self._engine.pool.budget.is_spent):
            return _note("error", f"{self._subject} could not be tested: {new_error or old_error}")
        if self._has_new_judge and stand_ins and not caught:
            text = "The new judge passes every answer that must fail. Measure it with `promptreg calibrate`."
            return _note("block" if old_error else "review", text)
        return self._uncompared(old_error) if old_error else None

    def _passes(self, slipped: list[_Outcome], noun: str) -> str:
        example = slipped[0].trial
        which = f"{quote(example.label.output)} for {quote(example.new.input)}"
        return f"{self._subject} passes {count(len(slipped), noun)} that the old one failed, such as {which}."

    def _uncompared(self, error: str) -> Note:
        level: _Level = "error" if self._engine.pool.budget.is_spent else "review"
        return _note(level, f"{self._subject} could not be compared with the old one: {error}")

    async def _outcomes(self, trials: list[_Trial]) -> list[_Outcome]:
        return await asyncio.gather(*map(self._outcome, trials))

    async def _outcome(self, trial: _Trial) -> _Outcome:
        new = await score_label(self._engine, trial.new, trial.label, trial.sent)
        if not new.passed:
            return _Outcome(trial, new, None)
        old = await score_label(self._engine, trial.old, trial.label, trial.sent, self._prompt.base_project)
        return _Outcome(trial, new, old)

    def _labelled_trials(self) -> Iterator[_Trial]:
        """Yield each bad answer that the base or the change labels, so that a change cannot drop its own test."""
        for change in self._group:
            labels = [label for label in (*change.old.labelled, *change.new.labelled) if not label.passed]
            for label in {(*label.earlier, label.output): label for label in labels}.values():
                yield _Trial(label, change.old, change.new, _opening(change))

    def _stand_in_trials(self) -> Iterator[_Trial]:
        """Yield answers that stand in for labels. A case that no longer asks a judge gets none."""
        still_judged = [change for change in self._group if "judge" in change.new.needs]
        for change in still_judged[:_CASES_FOR_A_NEW_JUDGE]:
            old = with_judged_checks_only(change.old)
            new = with_judged_checks_only(change.new)
            for answer in filter(None, (self._answer_of_another(change.sampled), _NONSENSE)):
                yield _Trial(Label(output=answer, passed=False), old, new, _opening(change))
        if self._has_new_judge:
            for question, rubric, answer in _PROBES:
                written = {"input": question, "assert": [{"type": "llm-rubric", "value": rubric}]}
                probe = make_case(written, self._engine.pool.head)
                old = _with_judge_of(self._group[0].old, probe)
                new = _with_judge_of(self._group[0].new, probe)
                yield _Trial(Label(output=answer, passed=False), old, new, [Message("user", [question])])

    def _answer_of_another(self, own: SampledCase) -> str | None:
        """Return an answer to another case, blessed or else today's, that this case did not give too."""
        blessed = self._prompt.baselines.blessed
        records = blessed.cases.items() if blessed else ()
        answers = [record.text for case_id, record in records if case_id not in (own.plan.id, own.plan.base_id)]
        answers += [case.samples[0].shown for case in self._cases if case.plan.case.input != own.plan.case.input]
        own_answers = {sample.shown for sample in own.samples} | {own.record.text if own.record else ""}
        return next((answer for answer in answers if answer.strip() and answer not in own_answers), None)

    async def _hidden_regression(self) -> Note | None:
        """Return a note if, by the old judge, an edit of the prompt is worse where the new judge sees nothing."""
        engine = self._engine
        base = self._prompt.base_project
        sides = BlessedSides(self._prompt, engine.pool)
        passing = [change for change in self._group if _passed_and_passes(change.sampled)]
        older = {change.new.id: sides.of(change.sampled.plan).variant for change in passing}
        edited = [change for change in passing if older[change.new.id]]
        if not edited:
            return None
        today = edited[0].sampled.plan.variant
        blessed = older[edited[0].new.id]
        assert blessed
        drawn = await asyncio.gather(
            *(engine.sample(today, change.old, change.sampled.plan.samples, home=base) for change in edited)
        )
        error = stats.first_error(sample for samples in drawn for sample in samples)
        if error:
            return self._uncompared(error)
        failing = [change.old for change, got in zip(edited, drawn, strict=True) if not stats.mostly_passes(got)]
        try:
            if not (failing and await engine.is_worse(blessed, today, failing, "old judge", home=base)):
                return None
        except EvaluationError as failure:
            return self._uncompared(str(failure))
        names = listing([case.id for case in failing])
        return _note("block", f"The old judge finds the edit worse on {names}, and the new one passes it.")


def _note(level: _Level, text: str) -> Note:
    return Note(level=level, kind="lenient_judge", text=text)


def _opening(change: JudgeChange) -> list[Message]:
    return change.sampled.plan.variant.script(change.new).openings[0]


def _with_judge_of(case: Case, probe: Case) -> Case:
    """Return a probe that is put to the judge which a case asks."""
    own_judge = next((check.judge for check in judged_checks(case) if check.judge), None)
    return structs.replace(probe, judging=Judging(model=own_judge, at_home=case.judging.at_home))


def _passed_and_passes(sampled: SampledCase) -> bool:
    record = sampled.plan.record
    return bool(record and record.status == "passed" and sampled.can_fail and stats.mostly_passes(sampled.samples))
