"""Noticing a tool call that the model wrote as text, because its server has no parser for that model's calls."""

import re
from collections.abc import Iterable

_ARGUMENTS_KEY = r"""["'](?:arguments|parameters|args|input)["']\s*:"""
_FORMS = (  # in which models write the name of the tool that they call
    rf"""(?s)\A(?=.*{_ARGUMENTS_KEY}).*?["'](?:name|tool|function)["']\s*:\s*["']NAME["']""",
    r"""(?:<function=|<invoke name="|<tool_call>\s*|\[TOOL_CALLS]\s*|\bfunctions\.)NAME\b""",
    r"\A\s*\[?NAME\(",
)


def written_call(text: str, tools: Iterable[str]) -> str | None:
    """Return the first of these tools' names that the text calls."""
    for name in tools:
        patterns = [form.replace("NAME", re.escape(name)) for form in _FORMS]
        if name in text and any(re.search(pattern, text) for pattern in patterns):
            return name
    return None
