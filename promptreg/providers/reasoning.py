"""Taking a model's reasoning out of its answer."""

import re


def without_reasoning(text: str) -> str:
    """Some templates open the <think> block themselves, and a token limit can leave it open."""
    before, closed, after = text.partition("</think>")
    opened = re.match(r"\s*<think>", text)
    if closed and (opened or ("<think>" not in before and (before[-1:] in "\n" or after[:1] == "\n"))):
        return after.lstrip()
    return "" if opened else text
