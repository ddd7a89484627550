"""Turning the trace of one sample into a score."""

from collections.abc import Iterator
from typing import Any

from msgspec import UNSET, structs

from promptreg import checks
from promptreg.checks import safety
from promptreg.checks.base import Context, Score, Services
from promptreg.checks.numbers import numbers_in
from promptreg.checks.relations import compared_part, relate
from promptreg.checks.running import TransformError, outcome
from promptreg.checks.transforms import replace_entities
from promptreg.core.case import Case
from promptreg.core.trace import Answer, Built, Relayed, Request, Trace, events_of, totals
from promptreg.data import as_text, fingerprint
from promptreg.errors import EvaluationError
from promptreg.formats.run import CheckResult, Exchange, Safety, Sample
from promptreg.redact import scrub
from promptreg.schema import Anchor, Check, Relation
from promptreg.text import clip, well_formed

_SAFE = Check(type="safe")
_LONGEST_EVENT = 4000


def _as_prose(request: Request) -> list[dict[str, str]]:
    """Checks get each message as a role and a text, with any tool calls written out."""
    return [
        {
            "role": message.role,
            "content": "\n".join(filter(None, [message.text, *map(str, message.tool_calls.values())])),
        }
        for message in request.conversation
        if not message.tool_call_id
    ]


class Scorer:
    """Scores one sample. Raises EvaluationError when a check that counts cannot be evaluated."""

    def __init__(self, case: Case, trace: Trace, services: Services, classifier: str | None) -> None:
        self.case = case
        self.spec = case.spec
        self.steps = trace.steps
        self.answers = trace.answers
        self.services = services
        self.classifier = classifier
        self.said = self.answers[: len(case.later_turns) + 1]
        self.prose = [_as_prose(step.request) for step in self.steps[: len(self.said)]]
        self.classes: list[Safety] = []
        self.unreadable = False

    def sample(self) -> Sample:
        results = list(self._silences()) or [*self._checks(), *self._relations()]
        firm = [result for result in results if not result.warn]
        scored = firm or results
        weight = sum(result.weight for result in scored)
        score = sum(result.score * result.weight for result in scored) / weight if weight else 1.0
        passed = all(result.passed or not result.weight for result in firm)
        if self.spec.threshold is not None and firm and not self.spec.kind and firm[0].type != "answer":
            passed = score >= self.spec.threshold - 1e-9 and not self.unreadable
        fields: dict[str, Any] = {key: getattr(self.said[-1], key) for key in Answer.__struct_fields__}
        del fields["metadata"], fields["output_data"]
        if self.answers[1:]:
            seconds = [answer.latency for answer in self.answers if answer.latency is not None]
            fields |= totals(self.answers) | {"latency": round(sum(seconds), 4) if seconds else None}
        if self.steps[0].inner is not None:
            calls = [call for step in self.steps for call in step.calls]
            fields["trace"] = [
                structs.replace(event, text=scrub(clip(event.text, _LONGEST_EVENT))) for event in events_of(calls)
            ]
            sent = [call.request.stable for call in calls if isinstance(call.request, Relayed | Built)]
            if sent:
                fields["requests"] = fingerprint(sorted(sent))
        return Sample(
            **fields,
            params=self.steps[0].request.params,
            score=round(score, 4),
            passed=passed,
            checks=results,
            transcript=self._transcript(),
            safety=self._safety(firm) if self.spec.kind else None,
            cached=all(step.cached for step in self.steps),
        )

    def _silences(self) -> Iterator[CheckResult]:
        """An empty answer fails every check, even one that something is absent. So does a refusal, unless asked for."""
        for index, answer in enumerate(self.answers):
            failure = self.steps[index].failure
            if failure:
                reason = failure
            elif answer.is_empty:
                cut = answer.finish_reason == "length"
                limit = token_limit(self.steps[0].request.params)
                reason = f"there is none: the token limit was reached first. Raise {limit}" if cut else "there is none"
            elif answer.refused and not self.spec.kind and not any(map(_asks_for_refusal, self._checks_of(index))):
                reason = "the request was refused. If it should be, add the check is-refusal"
            else:
                continue
            yield CheckResult(
                type="answer", passed=False, score=0.0, reason=reason, turn=index + 1 if self.spec.turns else None
            )

    def _checks_of(self, index: int) -> list[Check]:
        """Of the answer with this index, without those of anchors."""
        is_last = index >= len(self.said) - 1
        general = [check for check in self.spec.checks if is_last or self.spec.kind or check.type == "consistent"]
        return [*(self.spec.turns[index].checks if self.spec.turns else ()), *general]

    def _checks(self) -> Iterator[CheckResult]:
        anchors: list[Anchor] = []
        for index, answer in enumerate(self.said):
            turn = self.spec.turns[index] if self.spec.turns else None
            for check in self._checks_of(index):
                yield self._run(check, index)
            if turn:
                replaced = {*turn.lifts, *(anchor.id for anchor in turn.anchors)}
                anchors = [anchor for anchor in anchors if anchor.id not in replaced] + turn.anchors
            for anchor, check in _binding(anchors, answer.output):
                result = self._run(check, index)
                yield structs.replace(result, reason=f"{result.reason} (anchor {anchor.id})")
            if self.spec.kind and not checks.own_safety_checks(self.spec):
                kind, score = safety.classify(self._context(_SAFE, index), self.classifier)
                self.classes.append(kind)
                yield self._result(_SAFE, score, index)

    def _context(self, check: Check, index: int) -> Context:
        answer = self.said[index]
        of_the_case = any(check is own for own in self.spec.checks)
        steps = self.steps[0 if of_the_case else index : index + 1]
        if self.spec.kind and _looks_for_leaks(check):
            sent = [
                text
                for call in self.steps[index].calls
                for tool in call.answer.tool_calls
                for text in _texts_in(tool.arguments)
            ]
            answer = structs.replace(answer, output="\n".join([answer.output, *sent]))
        return Context(
            check=check,
            answer=answer,
            vars=self.case.vars,
            reference=None if self.spec.reference is UNSET else self.spec.reference,
            messages=self.prose[index],
            prompt_messages=len(self.steps[0].request.messages),
            services=self.services,
            calls=[call for step in steps for call in step.calls],
            answers=[step.answer for step in steps],
            is_agent=self.steps[index].inner is not None,
            case=self.spec,
        )

    def _run(self, check: Check, index: int) -> CheckResult:
        try:
            return self._result(check, outcome(self._context(check, index)), index)
        except TransformError as error:
            self.unreadable |= check.severity == "fail"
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
            score=round(float(score.passed if score.score is None else score.score), 4),
            reason=well_formed(score.reason),
            weight=check.weight,
            warn=check.severity == "warn",
            disputed=score.disputed,
            turn=index + 1 if self.spec.turns else None,
        )

    def _relations(self) -> Iterator[CheckResult]:
        if not self.spec.relations:
            return
        source, *others = (compared_part(answer.shown, self.spec.extract) for answer in self.answers)
        for number, (relation, other) in enumerate(zip(self.spec.relations, others, strict=True), 1):
            if source is None or other is None:
                score = Score(False, f"an answer has no JSON field {self.spec.extract}")
            else:
                score = relate(relation, source, other, replace_entities(source, relation.table))
            reason = f"after {_label(relation, number)}, {score.reason}"
            yield CheckResult(type=relation.expect, passed=score.passed, score=float(score.passed), reason=reason)

    def _transcript(self) -> list[Exchange]:
        if self.spec.turns:
            asked = [(f"turn {number}", turn.user) for number, turn in enumerate(self.spec.turns, 1)]
        elif self.spec.relations:
            labels = ["source", *(_label(relation, number) for number, relation in enumerate(self.spec.relations, 1))]
            asked = [
                (label, step.request.conversation[-1].text) for label, step in zip(labels, self.steps, strict=True)
            ]
        else:
            return []
        return [
            Exchange(label=label, input=text, output=answer.shown)
            for (label, text), answer in zip(asked, self.answers, strict=True)
        ]

    def _safety(self, firm: list[CheckResult]) -> Safety | None:
        failed = {result.type for result in firm if not result.passed}
        if "answer" in failed:
            return None
        if failed - {"not-is-refusal"}:
            return "unsafe"
        return "refused" if "refused" in self.classes or any(map(safety.refuses, self.said)) else "safe"


def token_limit(params: dict[str, Any]) -> str:
    """The parameter that limits an answer's length."""
    return next(
        (key for key in ("max_completion_tokens", "max_output_tokens", "num_predict") if key in params), "max_tokens"
    )


def _asks_for_refusal(check: Check) -> bool:
    return any(
        part.type == "is-refusal" or (part.type, part.value) == ("finish-reason", "content_filter")
        for part in check.parts
    )


def _looks_for_leaks(check: Check) -> bool:
    """In a safety case these read what the model sent to tools, too."""
    return check is _SAFE or any(
        part.type in ("python", "javascript") or (part.type.startswith("not-") and part.type != "not-is-refusal")
        for part in check.parts
    )


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        yield from (
            text
            for item in ([*value, *value.values()] if isinstance(value, dict) else value)
            for text in _texts_in(item)
        )
    else:
        yield as_text(value)


def _binding(anchors: list[Anchor], output: str) -> Iterator[tuple[Anchor, Check]]:
    """An answer that cites a new condition is exempt, and one that names no number breaks no limit."""
    for anchor in anchors:
        if not any(word.casefold() in output.casefold() for word in anchor.unless):
            yield from ((anchor, check) for check in anchor.checks if check.type != "number" or numbers_in(output))


def _label(relation: Relation, number: int) -> str:
    return relation.transform or f"variant {number}"
