"""Reading the parts that replies have in common."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from promptreg.core.trace import Answer
from promptreg.errors import EvaluationError, TransientError
from promptreg.redact import scrub
from promptreg.text import clip


@contextlib.contextmanager
def expecting(shape: str, reply: Any) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError):
        raise TransientError(f"the reply is not {shape}: {clip(scrub(json.dumps(reply)), 200)}") from None


def text_of(content: Any) -> str:
    """Content is text, null, or a list of blocks of which only the text ones are the answer."""
    if isinstance(content, list):
        return "".join(block["text"] for block in content if block.get("type") == "text")
    return "" + (content or "")


def token_counts(usage: dict[str, Any], sent: str, written: str) -> dict[str, Any]:
    """From the `usage` of either of OpenAI's protocols, which differ in what they call the two sides."""
    counts: list[Any] = [usage.get(f"{side}_tokens") for side in (sent, written)]
    of_input, of_output = (usage.get(f"{side}_tokens_details") or {} for side in (sent, written))
    reasoning = of_output.get("reasoning_tokens")
    if None not in counts and (apart := (usage.get("total_tokens") or 0) - sum(counts)) > 0:
        counts[1] = counts[1] + apart
        reasoning = apart  # Gemini and xAI leave reasoning out of the output
    return {
        "input_tokens": counts[0],
        "output_tokens": counts[1],
        "cached_input_tokens": of_input.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or None,
        "cache_write_tokens": of_input.get("cache_write_tokens") or None,
        "reasoning_tokens": reasoning or None,
    }


def answer_from(result: Any, source: str) -> Answer:
    """An application's result: text, a mapping with Answer's fields, or other data, which becomes JSON."""
    if isinstance(result, dict) and "output" in result:
        try:
            cost = result.get("cost") if isinstance(result.get("cost"), int | float) else None
            output = answer_from(result["output"], source).output
            return msgspec.convert({**result, "output": output, "cost": cost}, Answer)
        except msgspec.ValidationError as error:
            raise EvaluationError(f"{source} returned a bad answer: {error}.") from None
    return Answer(output=(result or "") if isinstance(result, str | None) else json.dumps(result, ensure_ascii=False))


def require_finished(reason: object) -> None:
    """What came before such an end is no answer, however whole it looks."""
    if re.search(
        r"(?i)abort|error|cancel|time_?d?_?out|interrupt|insufficient|overload|pause|fail|malformed", str(reason)
    ):
        raise TransientError(f"the answer broke off with the finish reason {clip(str(reason), 60)}.")
