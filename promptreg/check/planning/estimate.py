"""What a plan will cost before anything is confirmed or found in the cache. No model is called."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from promptreg import checks
from promptreg.check.planning.plan import CasePlan, Plan
from promptreg.core.formats.run import Usage
from promptreg.core.schema import FIRST_VOTES, Config
from promptreg.core.trace import Answer
from promptreg.project.prices import pricing

_BYTES_A_TOKEN = 4
_TOKENS_A_MESSAGE = 4  # for its role and its marks
_UNKNOWN_ANSWER_TOKENS = 100
_JUDGE_INSTRUCTION_TOKENS = 150
_JUDGE_REPLY_TOKENS = 50


class _Calls(NamedTuple):
    """Some calls to one model, each of about the same size."""

    model: str
    times: float
    input_tokens: float
    output_tokens: float


def estimate(plan: Plan) -> list[Usage]:
    """Return the calls, tokens and cost that a plan's first samples take, for each model."""
    by_model: dict[str, list[_Calls]] = {}
    for prompt in plan.prompts:
        for case in prompt.cases:
            for calls in (*_answering_calls(case), *_judging_calls(case)):
                by_model.setdefault(calls.model, []).append(calls)
    return [_usage(plan.head.config, model, calls) for model, calls in by_model.items()]


def _usage(config: Config, model: str, all_calls: list[_Calls]) -> Usage:
    times = math.ceil(sum(calls.times for calls in all_calls))
    input_tokens = round(sum(calls.times * calls.input_tokens for calls in all_calls))
    output_tokens = round(sum(calls.times * calls.output_tokens for calls in all_calls))
    typical = Answer(input_tokens=round(input_tokens / times), output_tokens=round(output_tokens / times))
    price = pricing(config.model(model))(typical) if config.has_model(model) else None
    cost = None if price is None else round(price * times, 9)
    return Usage(model=model, calls=times, input_tokens=input_tokens, output_tokens=output_tokens, cost=cost)


def _answering_calls(plan: CasePlan) -> Iterator[_Calls]:
    model = plan.variant.model
    recorded = plan.record.tokens if plan.record else None
    if recorded and recorded.calls:  # what an agent sends, only a run shows
        calls = recorded.calls
        yield _Calls(model, plan.samples * calls, recorded.input / calls, recorded.output / calls)
        return
    answer = _answer_tokens(plan)
    written = recorded.output / plan.case.calls if recorded else answer  # with reasoning, whose text no record keeps
    openings = plan.variant.script(plan.case).openings
    opening_tokens = [_tokens(*(message.text for message in messages)) for messages in openings]
    for tokens in opening_tokens:
        yield _Calls(model, plan.samples, tokens, written)
    context = opening_tokens[0]
    for turn in plan.case.later_turns:
        context += answer + _tokens(turn)
        yield _Calls(model, plan.samples, context, written)


def _judging_calls(plan: CasePlan) -> Iterator[_Calls]:
    if "judge" not in plan.case.needs:
        return
    spec = plan.case.spec
    config = plan.project.config
    later_turns = len(plan.case.later_turns)
    judged = [check for check in spec.all_checks if checks.kind_of(check).needs == "judge"]
    questions = sum(later_turns if check.type == "consistent" else 1 for check in judged)
    if spec.kind and not checks.own_safety_checks(spec) and not config.classifier:
        questions += 1 + later_turns
    read = _JUDGE_INSTRUCTION_TOKENS + _tokens(plan.case.input) + _answer_tokens(plan)
    yield _Calls(str(config.judge), plan.samples * questions * FIRST_VOTES, read, _JUDGE_REPLY_TOKENS)


def _answer_tokens(plan: CasePlan) -> int:
    tokens = _tokens(plan.record.text) if plan.record else _UNKNOWN_ANSWER_TOKENS
    limit = plan.variant.script(plan.case).params.get("max_tokens")
    return min(tokens, limit) if isinstance(limit, int) else tokens


def _tokens(*texts: str) -> int:
    return sum(len(text.encode()) // _BYTES_A_TOKEN + _TOKENS_A_MESSAGE for text in texts)
