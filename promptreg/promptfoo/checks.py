"""What promptfoo gives to a check or a transform, and what it makes of a function's result."""

import contextlib
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import UNSET

from promptreg.checks import CodeDialect
from promptreg.checks.base import Context, Score, UnmetError
from promptreg.core.code import Raised
from promptreg.core.data import plain
from promptreg.core.text import clip
from promptreg.core.trace import Answer, totals


def stringified(value: Any) -> str:
    """Return a text as it is, and any other value as JavaScript writes it in JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(plain(value), ensure_ascii=False, separators=(",", ":"))


def prompt_text(messages: Sequence[Mapping[str, Any]]) -> str:
    """Return the messages as promptfoo's one text: a lone user message as it is, and a chat as JSON."""
    if len(messages) == 1 and messages[0]["role"] == "user" and isinstance(messages[0]["content"], str):
        return str(messages[0]["content"])
    return json.dumps(messages, ensure_ascii=False, indent=2)


def output_of(context: Context) -> Any:
    """Return the `output` that promptfoo gives to code.

    Tool calls are part of it, in their protocol's form. An answer that had to fit a schema is parsed.
    """
    answer = context.answer
    if answer.output_data is not UNSET:
        return answer.output_data
    params = context.calls[-1].request.params if context.calls else {}
    if answer.tool_calls:
        is_anthropic = any("input_schema" in tool for tool in params.get("tools") or [])
        return _with_anthropic_calls(answer) if is_anthropic else _with_openai_calls(answer)
    if _asks_for_schema(params):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(answer.output)
    return answer.output


def _with_anthropic_calls(answer: Answer) -> str:
    paragraphs = [answer.output] if answer.output else []
    for number, call in enumerate(answer.tool_calls, 1):
        block = {"type": "tool_use", "id": f"call_{number}", "name": call.name, "input": call.arguments}
        paragraphs.append(stringified(block))
    return "\n\n".join(paragraphs)


def _with_openai_calls(answer: Answer) -> Any:
    calls = []
    for number, call in enumerate(answer.tool_calls, 1):
        function = {"name": call.name, "arguments": stringified(call.arguments)}
        calls.append({"id": f"call_{number}", "type": "function", "function": function})
    if not answer.output:
        return calls
    return {"role": "assistant", "content": answer.output, "tool_calls": calls}


def _asks_for_schema(params: Mapping[str, Any]) -> bool:
    """True if the parameters ask for JSON that fits a schema, in any protocol's words."""
    chat = params.get("response_format")
    anthropic = _get(params.get("output_config"), "format")
    responses = _get(params.get("text"), "format")
    return any(_get(asked, "type") == "json_schema" for asked in (chat, anthropic, responses))


def _get(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None


def context_of(context: Context) -> dict[str, Any]:
    """Return the keys that promptfoo's `context` has besides promptreg's own."""
    answer = context.answer
    case = context.case
    used = totals(context.answers)
    tokens = {"prompt": used["input_tokens"], "completion": used["output_tokens"]}
    tokens["total"] = sum(count or 0 for count in tokens.values())
    metadata = {} if answer.metadata is UNSET else {"metadata": answer.metadata}
    response = {
        "output": context.output if context.data is UNSET else context.data,
        "tokenUsage": tokens,
        "cost": used["cost"],
        "finishReason": answer.finish_reason,
    }
    return metadata | {
        "prompt": prompt_text(context.messages),
        "test": {"vars": context.vars, "description": case.description, "metadata": case.metadata},
        "providerResponse": response | metadata,
    }


def score_of(result: Any, threshold: float | None, *, is_python: bool) -> Score:
    """Return the score that a function's result stands for.

    A number outside 0 to 1 is held to the threshold as it is, and then counts as 0 or 1.
    """
    if isinstance(result, Raised):
        raise UnmetError(f"the function raised {result.message}")
    if is_python and isinstance(result, str):
        with contextlib.suppress(ValueError):
            result = json.loads(result.lower() if result.isalpha() else result)  # "True" is JSON's true
    reason = f"the function returned {clip(stringified(result), 60)}"
    if isinstance(result, bool):
        return Score(result, reason)
    if _is_number(result):
        is_enough = result > 0 if threshold is None else result >= threshold
        return Score(is_enough, reason, _clamped(result))
    fields = result if isinstance(result, dict) else {}
    passed = fields.get("pass", fields.get("pass_"))
    score = fields.get("score", 1.0 if passed else 0.0)
    if not isinstance(passed, bool) or not _is_number(score):
        raise UnmetError(f"{reason}, which is not true, false, a number or {{pass, score, reason}}")
    if is_python and threshold is not None and score < threshold:  # promptfoo asks this of Python alone
        passed = False
    return Score(passed, str(fields.get("reason") or reason), _clamped(score))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _clamped(score: float) -> float:
    return min(1.0, max(0.0, score))


PROMPTFOO = CodeDialect(output_of, context_of, stringified, score_of)
