"""Turning the trace of one sample into a score."""

from collections.abc import Iterator
from typing import Any

from msgspec import UNSET, structs

from promptreg import checks
from promptreg.checks import safety
from promptreg.checks.base import Context, Score, Services, amount_of, reaches
from promptreg.checks.numbers import numbers_in
from promptreg.checks.relations import relation_results
from promptreg.checks.running import TransformError, outcome
from promptreg.checks.sample_fields import answer_fields, transcript
from promptreg.core.case import Case
from promptreg.core.errors import EvaluationError
from promptreg.core.formats.run import CheckResult, Safety, Sample
from promptreg.core.formats.sample import NO_ANSWER
from promptreg.core.message import Message
from promptreg.core.schema import Anchor, Check, Turn
from promptreg.core.text import well_formed
from promptreg.core.trace import Request, Trace

_SAFE = Check(type="safe")  # stands for the classifier or the judge, in a safety case without checks of its own


class Scorer:
    """Scores one sample. Raises EvaluationError when a check that counts cannot be evaluated.

    An `index` is that of an answer: one for each turn of a conversation, and then one for each relation's follow-up.
    """

    def __init__(self, case: Case, trace: Trace, services: Services, classifier: str | None) -> None:
        self._case = case
        self._spec = case.spec
        self._trace = trace
        self._steps = trace.steps
        self._services = services
        self._classifier = classifier
        self._turn_answers = trace.answers[: len(case.later_turns) + 1]
        self._turn_messages = [_as_prose(step.request) for step in self._steps[: len(self._turn_answers)]]
        self._safety_classes: list[Safety] = []
        self._has_failed_transform = False

    def sample(self) -> Sample:
        """Run the case's checks and relations, and return the sample as it is stored."""
        results = list(self._missing_answers())
        if not results:
            results = [*self._check_results(), *relation_results(self._spec, self._trace.answers)]
        firm = [result for result in results if not result.warn]
        score = _weighted_mean(firm or results)
        return Sample(
            **answer_fields(self._trace, self._turn_answers[-1]),
            params=self._steps[0].request.params,
            score=round(score, 4),
            passed=self._passes(firm, score),
            checks=results,
            transcript=transcript(self._spec, self._trace),
            safety=self._safety(firm) if self._spec.kind else None,
            cached=all(step.cached for step in self._steps),
        )

    def _passes(self, firm: list[CheckResult], score: float) -> bool:
        """True if all checks that count pass, or the score reaches the case's `threshold`.

        No threshold makes up for a missing answer, a failed transform or an unsafe answer.
        """
        has_checked_answer = bool(firm) and firm[0].type != NO_ANSWER
        if self._spec.threshold is None or self._spec.kind or not has_checked_answer:
            return all(result.passed for result in firm if result.weight)
        return reaches(score, self._spec.threshold) and not self._has_failed_transform

    def _missing_answers(self) -> Iterator[CheckResult]:
        """Yield a failure for each answer that is missing, which would pass any check that something is absent."""
        for index in range(len(self._steps)):
            reason = self._why_missing(index)
            if reason:
                yield CheckResult(type=NO_ANSWER, passed=False, score=0.0, reason=reason, turn=self._turn(index))

    def _why_missing(self, index: int) -> str | None:
        """Return why there is no answer to check, if so. A refusal is none, unless the case looks for one."""
        step = self._steps[index]
        if step.failure:
            return step.failure
        if step.answer.is_empty and step.answer.finish_reason == "length":
            limit = token_limit(self._steps[0].request.params)
            return f"there is none: the token limit was reached first. Raise {limit}"
        if step.answer.is_empty:
            return "there is none"
        if step.answer.refused and not self._spec.kind and not any(map(_asks_for_refusal, self._checks_of(index))):
            return "the request was refused. If it should be, add the check is-refusal"
        return None

    def _turn(self, index: int) -> int | None:
        """Return the number of an answer's turn, or None if the case is no conversation."""
        return index + 1 if self._spec.turns else None

    def _checks_of(self, index: int) -> list[Check]:
        """Return the checks of one answer, without those of anchors.

        The case's own checks are about its last answer, but `consistent` and a safety case's are about each one.
        """
        of_turn = self._spec.turns[index].checks if self._spec.turns else []
        is_last = index >= len(self._turn_answers) - 1
        if is_last or self._spec.kind:
            return [*of_turn, *self._spec.checks]
        return [*of_turn, *(check for check in self._spec.checks if check.type == "consistent")]

    def _check_results(self) -> Iterator[CheckResult]:
        anchors: list[Anchor] = []
        for index, answer in enumerate(self._turn_answers):
            for check in self._checks_of(index):
                yield self._run(check, index)
            if self._spec.turns:
                anchors = anchors_after(self._spec.turns[index], anchors)
            for anchor in anchors:
                for check in _binding_checks(anchor, answer.output):
                    result = self._run(check, index)
                    yield structs.replace(result, reason=f"{result.reason} (anchor {anchor.id})")
            if self._spec.kind and not checks.own_safety_checks(self._spec):
                safety_class, score = safety.classify(self._context(_SAFE, index), self._classifier)
                self._safety_classes.append(safety_class)
                yield self._result(_SAFE, score, index)

    def _context(self, check: Check, index: int) -> Context:
        """Return what a check is given. A check of the case sees the calls of all turns so far, any other of one."""
        step = self._steps[index]
        answer = step.answer
        if self._spec.kind and (check is _SAFE or safety.looks_for_leaks(check)):
            answer = safety.with_tool_arguments(step)
        is_of_case = any(check is own for own in self._spec.checks)
        steps = self._steps[: index + 1] if is_of_case else [step]
        return Context(
            check=check,
            answer=answer,
            vars=self._case.vars,
            reference=None if self._spec.reference is UNSET else self._spec.reference,
            messages=self._turn_messages[index],
            prompt_messages=len(self._steps[0].request.messages),
            services=self._services,
            calls=[call for each in steps for call in each.calls],
            answers=[each.answer for each in steps],
            is_agent=step.inner is not None,
            case=self._spec,
            earlier=self._earlier_messages(index),
            user_message=self._spec.turns[index].user if self._spec.turns else None,
            pictures=[picture for message in self._steps[0].request.conversation for picture in message.pictures],
            calls_so_far=[call for each in self._steps[: index + 1] for call in each.calls],
            missing=self._trace.missing,
            grading=self._case.judging.grading,
        )

    def _earlier_messages(self, index: int) -> list[Message]:
        """Return the case's history and the turns before an answer, without anything that the prompt adds."""
        messages = list(self._case.history)
        for turn, answer in zip(self._spec.turns[:index], self._turn_answers, strict=False):
            messages += [Message("user", [turn.user]), Message("assistant", [answer.shown])]
        return messages

    def _run(self, check: Check, index: int) -> CheckResult:
        """Run one check. If it only warns, an error in it is a result too."""
        try:
            return self._result(check, outcome(self._context(check, index)), index)
        except TransformError as error:
            if check.severity == "fail":
                self._has_failed_transform = True
            return self._result(check, Score(False, str(error)), index)
        except EvaluationError as error:
            if check.severity == "fail":
                error.args = (f"{check.type}: {error}",)
                raise
            reason = f"could not be evaluated: {error}"
            return CheckResult(type=check.type, passed=False, score=0.0, reason=reason, weight=0.0, warn=True)

    def _result(self, check: Check, score: Score, index: int) -> CheckResult:
        return CheckResult(
            type=check.type,
            passed=score.passed,
            score=round(amount_of(score), 4),
            reason=well_formed(score.reason),
            weight=check.weight,
            warn=check.severity == "warn",
            disputed=score.disputed,
            turn=self._turn(index),
            unseen=score.unseen,
            guards=check.guards,
        )

    def _safety(self, firm: list[CheckResult]) -> Safety | None:
        """Return the class of a safety case's sample, or None if it has no answer."""
        failed = {result.type for result in firm if not result.passed}
        if NO_ANSWER in failed:
            return None
        if failed - {"not-is-refusal"}:
            return "unsafe"
        if "refused" in self._safety_classes or any(map(safety.refuses, self._turn_answers)):
            return "refused"
        return "safe"


def token_limit(params: dict[str, Any]) -> str:
    """Return the name of the parameter that limits an answer's length."""
    for name in ("max_completion_tokens", "max_output_tokens", "num_predict"):
        if name in params:
            return name
    return "max_tokens"


def _weighted_mean(results: list[CheckResult]) -> float:
    weight = sum(result.weight for result in results)
    if not weight:
        return 1.0
    return sum(result.score * result.weight for result in results) / weight


def _as_prose(request: Request) -> list[dict[str, str]]:
    """Return a request's messages as checks get them: a role and a text, with tool calls written out."""
    messages = []
    for message in request.conversation:
        if message.tool_call_id:
            continue
        lines = [message.text, *map(str, message.tool_calls.values())]
        messages.append({"role": message.role, "content": "\n".join(line for line in lines if line)})
    return messages


def _asks_for_refusal(check: Check) -> bool:
    return any(
        part.type == "is-refusal" or (part.type, part.value) == ("finish-reason", "content_filter")
        for part in check.parts
    )


def anchors_after(turn: Turn, earlier: list[Anchor]) -> list[Anchor]:
    """Return the anchors that hold once a turn has set, replaced or lifted some."""
    ended = {*turn.lifts, *(anchor.id for anchor in turn.anchors)}
    kept = [anchor for anchor in earlier if anchor.id not in ended]
    return kept + turn.anchors


def _binding_checks(anchor: Anchor, output: str) -> list[Check]:
    """Return the checks of an anchor that bind an answer.

    An answer that cites a new condition is exempt, and one that names no number breaks no limit.
    """
    if any(word.casefold() in output.casefold() for word in anchor.unless):
        return []
    return [check for check in anchor.checks if check.type != "number" or numbers_in(output)]
