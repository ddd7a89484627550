"""Keeping keys and local paths out of everything that is stored or shown."""

import re
import shlex
from collections.abc import Sequence

HIDDEN = "[redacted]"
SECRET_NAME = r"(?i)(?:^|[-_])(?:(?:api)?key|token|secret|password|passwd|auth|authorization|cookie|sig)$"
_SHORTEST_SECRET = 8  # placeholders such as "none" or "ollama" would otherwise be cut out of answers
_secrets: set[str] = set()


def remember_secret(value: str) -> str:
    if len(value) >= _SHORTEST_SECRET:
        _secrets.add(value)
    return value


def scrub(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text


def file_name(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def public_flags(flags: str | Sequence[str]) -> str:
    """A server's command line with secrets removed and paths cut to file names."""
    words = _split(flags) if isinstance(flags, str) else flags
    shown: list[str] = []
    hide_next = False
    for word in words:
        name, equals, value = word.partition("=")
        secret = name == "-hft" or (bool(equals or name.startswith("-")) and bool(re.search(SECRET_NAME, name)))
        if hide_next:
            shown.append(HIDDEN)
        elif equals and re.fullmatch(r"[-\w.]+", name):
            shown.append(f"{name}={HIDDEN if secret else public_name(value)}")
        else:
            shown.append(public_name(word))
        hide_next = secret and not equals and not hide_next
    return scrub(" ".join(shown))


def _split(flags: str) -> list[str]:
    try:
        return shlex.split(flags.replace("\\", "\\\\"))
    except ValueError:
        return flags.split()


def public_name(word: str) -> str:
    """A path or URL cut to its file name; anything else, such as org/model, as it is."""
    if "://" in word:
        return file_name(word.partition("?")[0].rpartition("@")[2])
    is_path = re.match(r"[/~]|\.\.?[/\\]|[A-Za-z]:[/\\]|[^{\s]*[/\\][^/\\]+\.[a-z]{2,11}$", word)
    return file_name(word) if is_path else word
