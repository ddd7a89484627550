"""Masking the text that an app's `volatile` patterns match."""

import re
from collections.abc import Sequence

_MASK = "<volatile>"


def masked(text: str, volatile: Sequence[str], supplied: str = "") -> str:
    """Return the text with `<volatile>` in place of each match of the patterns that `supplied` does not have."""

    def mask(match: re.Match[str]) -> str:
        is_supplied = match[0] and match[0] in supplied and re.search(rf"(?<!\d){re.escape(match[0])}(?!\d)", supplied)
        return match[0] if is_supplied else _MASK

    for pattern in volatile:
        text = re.sub(pattern, mask, text)
    return text
