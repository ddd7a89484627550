"""What a plan will cost before anything is confirmed or found in the cache. Calls no model."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from promptreg import checks
from promptreg.core.trace import Answer
from promptreg.formats.run import Usage
from promptreg.planning.plan import CasePlan, Plan
from promptreg.project.prices import pricing
from promptreg.schema import JUDGE_VOTES

_BYTES_A_TOKEN = 4
_MESSAGE_TOKENS = 4
_UNKNOWN_ANSWER = 100
_JUDGE_INSTRUCTIONS = 150
_JUDGE_REPLY = 50


class _Calls(NamedTuple):
    model: str
    times: float
    tokens_in: float
    tokens_out: float


def _tokens(*texts: str) -> int:
    return sum(len(text.encode()) // _BYTES_A_TOKEN + _MESSAGE_TOKENS for text in texts)


def _calls(case: CasePlan) -> Iterator[_Calls]:
    script = case.variant.script(case.case)
    spec = case.case.spec
    model = case.variant.model
    turns = case.case.later_turns
    limit = script.params.get("max_tokens")
    answer = _tokens(case.record.text) if case.record else _UNKNOWN_ANSWER
    answer = min(answer, limit) if isinstance(limit, int) else answer
    recorded = case.record and case.record.tokens
    if recorded and recorded.calls:  # what an agent sends, only a run shows
        yield _Calls(
            model, case.samples * recorded.calls, recorded.input / recorded.calls, recorded.output / recorded.calls
        )
    else:
        written = recorded.output / case.case.calls if recorded else answer  # with reasoning, which no record keeps
        for messages in script.openings:
            yield _Calls(model, case.samples, _tokens(*(message.text for message in messages)), written)
        context = _tokens(*(message.text for message in script.openings[0]))
        for turn in turns:
            context += answer + _tokens(turn)
            yield _Calls(model, case.samples, context, written)
    if "judge" in case.case.needs:
        judged = [check for check in spec.all_checks if checks.kind_of(check).needs == "judge"]
        questions = sum(len(turns) if check.type == "consistent" else 1 for check in judged)
        if spec.kind and not checks.own_safety_checks(spec) and not case.project.config.classifier:
            questions += 1 + len(turns)
        asked = _JUDGE_INSTRUCTIONS + _tokens(case.case.input) + answer
        yield _Calls(str(case.project.config.judge), case.samples * questions * JUDGE_VOTES, asked, _JUDGE_REPLY)


def estimate(plan: Plan) -> list[Usage]:
    by_model: dict[str, list[_Calls]] = {}
    for calls in (calls for prompt in plan.prompts for case in prompt.cases for calls in _calls(case)):
        by_model.setdefault(calls.model, []).append(calls)
    usage = []
    for name, listed in by_model.items():
        tokens_in = round(sum(calls.times * calls.tokens_in for calls in listed))
        tokens_out = round(sum(calls.times * calls.tokens_out for calls in listed))
        count = math.ceil(sum(calls.times for calls in listed))
        config = plan.head.config
        typical = Answer(input_tokens=round(tokens_in / count), output_tokens=round(tokens_out / count))
        each = pricing(config.model(name))(typical) if config.has_model(name) else None
        cost = None if each is None else round(each * count, 9)
        usage.append(Usage(model=name, calls=count, input_tokens=tokens_in, output_tokens=tokens_out, cost=cost))
    return usage
