"""Keeping keys and local paths out of everything that is stored or shown."""

import re
import shlex
from collections.abc import Sequence

HIDDEN = "[redacted]"
# The name of a variable, header or flag that holds a secret.
SECRET_NAME = r"(?i)(?:^|[-_])(?:(?:api)?key|token|secret|password|passwd|auth|authorization|cookie|sig)$"
_SHORTEST_SECRET = 8  # placeholders such as "none" or "ollama" would otherwise be cut out of answers
_secrets: set[str] = set()


def remember_secret(value: str) -> str:
    """Have `scrub` hide a value from now on, and return it."""
    if len(value) >= _SHORTEST_SECRET:
        _secrets.add(value)
    return value


def scrub(text: str) -> str:
    """A text with every remembered secret hidden. The longest goes first, since it may hold a shorter one."""
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text


def file_name(path: str) -> str:
    """The last part of a path from any operating system."""
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def public_flags(flags: str | Sequence[str]) -> str:
    """A server's command line with secrets removed and paths cut to file names."""
    words = _split(flags) if isinstance(flags, str) else flags
    shown: list[str] = []
    follows_secret_flag = False
    for word in words:
        if follows_secret_flag:
            shown.append(HIDDEN)
            follows_secret_flag = False
            continue
        name, equals, value = word.partition("=")
        if equals and re.fullmatch(r"[-\w.]+", name):
            shown.append(f"{name}={HIDDEN if _names_secret(name) else public_name(value)}")
        else:
            shown.append(public_name(word))
            follows_secret_flag = not equals and name.startswith("-") and _names_secret(name)
    return scrub(" ".join(shown))


def _names_secret(flag: str) -> bool:
    return flag == "-hft" or bool(re.search(SECRET_NAME, flag))  # llama.cpp's short form of --hf-token


def _split(flags: str) -> list[str]:
    """The words of a command line, in which a backslash is no escape, since Windows paths have them."""
    try:
        return shlex.split(flags.replace("\\", "\\\\"))
    except ValueError:
        return flags.split()


def public_name(word: str) -> str:
    """A path or URL cut to its file name; anything else, such as org/model, as it is."""
    if "://" in word:
        without_query = word.partition("?")[0]
        without_login = without_query.rpartition("@")[2]
        return file_name(without_login)
    is_path = re.match(r"[/~]|\.\.?[/\\]|[A-Za-z]:[/\\]|[^{\s]*[/\\][^/\\]+\.[a-z]{2,11}$", word)
    return file_name(word) if is_path else word
