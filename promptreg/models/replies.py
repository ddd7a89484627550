"""Reading the parts that replies have in common."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from promptreg.core.data import as_text
from promptreg.core.errors import EvaluationError, TransientError
from promptreg.core.redact import scrub
from promptreg.core.text import clip
from promptreg.core.trace import Answer

# The words in a finish reason which say that the server, and not the model, ended the answer.
_BROKEN_OFF = r"(?i)abort|error|cancel|time_?d?_?out|interrupt|insufficient|overload|pause|fail|malformed"
_ONLY_FROM_SERVICES = ("hosted", "raw_turn", "extra_usage")  # an application may mean something else by these keys


@contextlib.contextmanager
def expecting(shape: str, reply: Any) -> Iterator[None]:
    """Turn a failure to read the reply into an error that shows it, and says that it is not `shape`."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError):
        shown = clip(scrub(json.dumps(reply)), 200)
        raise TransientError(f"the reply is not {shape}: {shown}") from None


def text_of(content: Any) -> str:
    """Return the text of a message's content, which is text, null, or a list of blocks of which some are text."""
    if isinstance(content, list):
        return "".join(block["text"] for block in content if block.get("type") == "text")
    if not content:
        return ""
    if not isinstance(content, str):
        raise TypeError("the content is no text")
    return content


def result_text(result: Any) -> str:
    """Return the result of a hosted tool as text, without what nobody can read: encrypted content and files' bytes."""
    if isinstance(result, list) and all(isinstance(block, dict) and block.get("type") == "text" for block in result):
        return text_of(result)
    return as_text(_readable(result))


def _readable(value: Any) -> Any:
    if isinstance(value, list):
        return [_readable(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("type") == "base64":
        return f"[{value.get('media_type')}]"
    return {key: _readable(item) for key, item in value.items() if not key.startswith("encrypted_")}


def extra_usage(**counts: int | None) -> dict[str, int] | UnsetType:
    """Return an Answer's `extra_usage`, which has only what was used."""
    return {name: count for name, count in counts.items() if count} or UNSET


def token_counts(usage: dict[str, Any], input_word: str, output_word: str) -> dict[str, Any]:
    """Return an Answer's token fields from the `usage` of either of OpenAI's protocols.

    The protocols differ only in their words for the input and the output.
    """
    input_tokens = usage.get(f"{input_word}_tokens")
    output_tokens = usage.get(f"{output_word}_tokens")
    input_details = usage.get(f"{input_word}_tokens_details") or {}
    output_details = usage.get(f"{output_word}_tokens_details") or {}
    reasoning_tokens = output_details.get("reasoning_tokens")
    if input_tokens is not None and output_tokens is not None:
        # Gemini and xAI count reasoning in the total, but leave it out of the output.
        left_out = (usage.get("total_tokens") or 0) - input_tokens - output_tokens
        if left_out > 0:
            output_tokens += left_out
            reasoning_tokens = left_out
    return {
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "cached_input_tokens": input_details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or None,
        "cache_write_tokens": input_details.get("cache_write_tokens") or None,
        "reasoning_tokens": reasoning_tokens or None,
    }


def answer_from(result: Any, source: str) -> Answer:
    """Return an application's result as an answer.

    The result is text, a mapping with `output` and other fields of Answer, or other data, which becomes JSON.
    """
    if result is None or isinstance(result, str):
        return Answer(output=result or "")
    if not isinstance(result, dict) or "output" not in result:
        return Answer(output=json.dumps(result, ensure_ascii=False))
    fields = {key: value for key, value in result.items() if key not in _ONLY_FROM_SERVICES}
    fields["output"] = answer_from(result["output"], source).output
    if not isinstance(result.get("cost"), int | float):
        fields["cost"] = None
    try:
        return msgspec.convert(fields, Answer)
    except msgspec.ValidationError as error:
        raise EvaluationError(f"{source} returned a bad answer: {error}.") from None


def require_finished(finish_reason: object) -> None:
    """Raise if the finish reason says that the answer broke off. It is then no answer, however whole it looks."""
    if re.search(_BROKEN_OFF, str(finish_reason)):
        raise TransientError(f"the answer broke off with the finish reason {clip(str(finish_reason), 60)}.")
