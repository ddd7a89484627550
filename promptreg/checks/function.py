"""A check written as a function in the repository."""

import re
from typing import Any

import msgspec

from promptreg.checks.base import Context, Score, check, one_text, share
from promptreg.data import plain
from promptreg.errors import RejectedError
from promptreg.schema import Check
from promptreg.text import clip


def _target(check: Check) -> Check:
    if not re.fullmatch(r"[^\n:]+\.py(:\w+)?", one_text(check).value.removeprefix("file://")):
        raise ValueError('names a function as its "value", such as file://checks.py:is_polite.')
    return share(check)


def call_with_answer(context: Context, target: str, default_name: str) -> Any:
    about = {
        "vars": context.vars,
        "reference": context.reference,
        "messages": context.messages,
        "tool_calls": [
            {"name": call.name, "arguments": call.arguments}
            for call in (context.tool_calls if context.is_agent else context.answer.tool_calls)
        ],
        "trace": msgspec.to_builtins(context.trace),
        "config": context.check.config,
    }
    return context.services.call(target, default_name, context.output, plain(about))


@check(_target, needs="code")
def python(context: Context) -> Score:
    result = call_with_answer(context, context.value, "get_assert")
    given = result if isinstance(result, dict) else {"pass" if isinstance(result, bool) else "score": result}
    passed, score = given.get("pass"), given.get("score")
    is_score = isinstance(score, int | float) and 0 <= score <= 1
    if not ((isinstance(passed, bool) and (score is None or is_score)) or (passed is None and is_score)):
        raise RejectedError(
            f"{context.value} returned {clip(repr(result), 60)}. Return True or False, a score from 0 to 1, "
            'or {"pass": …, "score": …, "reason": …}.'
        )
    if passed is None:
        passed = given["score"] > 0 if context.check.threshold is None else given["score"] >= context.check.threshold
    return Score(passed, str(given.get("reason") or f"the function returned {result}"), score)
