"""What promptfoo gives to a check or a transform, and what it makes of a function's result."""

import contextlib
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import UNSET

from promptreg.checks.base import Context, Score, UnmetError
from promptreg.core.code import Raised
from promptreg.core.trace import totals
from promptreg.data import plain
from promptreg.text import clip


def stringified(value: Any) -> str:
    """Text as it is, and anything else as JavaScript writes it in JSON."""
    return value if isinstance(value, str) else json.dumps(plain(value), ensure_ascii=False, separators=(",", ":"))


def prompt_text(messages: Sequence[Mapping[str, Any]]) -> str:
    """There a prompt is one text, and a chat is its JSON."""
    if len(messages) == 1 and messages[0]["role"] == "user" and isinstance(messages[0]["content"], str):
        return str(messages[0]["content"])
    return json.dumps(messages, ensure_ascii=False, indent=2)


def output_of(context: Context) -> Any:
    """Tool calls are part of it, in their protocol's form, and an answer that had to fit a schema is parsed."""
    answer = context.answer
    params = context.calls[-1].request.params if context.calls else {}
    if answer.output_data is not UNSET:
        return answer.output_data
    calls = {f"call_{number}": call for number, call in enumerate(answer.tool_calls, 1)}
    if calls and any("input_schema" in tool for tool in params.get("tools") or []):
        uses = [{"type": "tool_use", "id": key, "name": to.name, "input": to.arguments} for key, to in calls.items()]
        return "\n\n".join(filter(None, [answer.output, *map(stringified, uses)]))
    if calls:
        listed = [
            {"id": key, "type": "function", "function": {"name": call.name, "arguments": stringified(call.arguments)}}
            for key, call in calls.items()
        ]
        return {"role": "assistant", "content": answer.output, "tool_calls": listed} if answer.output else listed
    asked = [params.get("response_format"), *(_inner(params.get(key), "format") for key in ("output_config", "text"))]
    if any(_inner(shape, "type") == "json_schema" for shape in asked):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(answer.output)
    return answer.output


def _inner(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None


def context_of(context: Context) -> dict[str, Any]:
    answer = context.answer
    case = context.case
    used = totals(context.answers)
    tokens = {"prompt": used["input_tokens"], "completion": used["output_tokens"]}
    metadata = {} if answer.metadata is UNSET else {"metadata": answer.metadata}
    response = {
        "output": context.output if context.data is UNSET else context.data,
        "tokenUsage": tokens | {"total": sum(filter(None, tokens.values()))},
        "cost": used["cost"],
        "finishReason": answer.finish_reason,
    }
    return metadata | {
        "prompt": prompt_text(context.messages),
        "test": {"vars": context.vars, "description": case.description, "metadata": case.metadata},
        "providerResponse": response | metadata,
    }


def score_of(result: Any, threshold: float | None, *, is_python: bool) -> Score:
    """A score outside 0 to 1 is held to its threshold as it is, and then counts as 0 or 1."""
    if isinstance(result, Raised):
        raise UnmetError(f"the function raised {result.message}")
    if is_python and isinstance(result, str):
        with contextlib.suppress(ValueError):
            result = json.loads(result.lower() if result.isalpha() else result)
    reason = f"the function returned {clip(stringified(result), 60)}"
    if isinstance(result, bool):
        return Score(result, reason)
    if _is_number(result):
        return Score(result > 0 if threshold is None else result >= threshold, reason, _share(result))
    given = result if isinstance(result, dict) else {}
    passed = given.get("pass", given.get("pass_"))
    if not isinstance(passed, bool) or not _is_number(score := given.get("score", float(passed))):
        raise UnmetError(f"{reason}, which is not true, false, a number or {{pass, score, reason}}")
    is_low = is_python and threshold is not None and score < threshold  # promptfoo asks this of Python alone
    return Score(passed and not is_low, str(given.get("reason") or reason), _share(score))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _share(score: float) -> float:
    return min(1.0, max(0.0, score))
