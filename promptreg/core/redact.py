"""Keeping keys and local paths out of everything that is stored or shown."""

import json
import re
import shlex
from collections.abc import Sequence
from typing import Any, TypeVar, cast
from urllib.parse import quote

import msgspec
from msgspec import Struct, structs

from promptreg.core.data import fingerprint

T = TypeVar("T")
HIDDEN = "[redacted]"
# The name of a variable, header or flag that holds a secret.
SECRET_NAME = r"(?i)(?:^|[-_])(?:(?:api)?key|token|secret|password|passwd|auth|authorization|cookie|sig)$"
# The password in an address. What starts like a placeholder, such as ${PASSWORD}, is none.
URL_PASSWORD = re.compile(r"""(?P<start>://[^\s/:@"']*:)(?P<password>[^\s/?#"'${<][^\s/?#"']*)@""")
_SHORTEST_SECRET = 8  # placeholders such as "none" or "ollama" would otherwise be cut out of answers
_CONCEALED = re.compile(r"\[redacted:[0-9a-f]{16}\]")
_secrets: set[str] = set()


def remember_secret(value: str) -> str:
    """Have `scrub` hide a value from now on, also as a URL or JSON spells it, and return the value."""
    if len(value) >= _SHORTEST_SECRET:
        in_json = json.dumps(value, ensure_ascii=False)[1:-1]
        in_json_twice = json.dumps(in_json, ensure_ascii=False)[1:-1]
        _secrets.update([value, quote(value, safe="", errors="replace"), in_json, in_json_twice])
    return value


def scrub(text: str) -> str:
    """A text with every remembered secret hidden, and the password of any address."""
    for secret in _secrets_in(text):
        text = text.replace(secret, HIDDEN)
        if "…" in text:
            text = _without_clipped(secret, text)
    return URL_PASSWORD.sub(rf"\g<start>{HIDDEN}@", text)


def _secrets_in(text: str) -> list[str]:
    """The secrets whose start is in a text. The longest comes first, since it may hold a shorter one."""
    longest_first = sorted(_secrets, key=len, reverse=True)
    return [secret for secret in longest_first if secret[:_SHORTEST_SECRET] in text]


def _without_clipped(secret: str, text: str) -> str:
    """A text without the start of a secret, which is left where a message has clipped what it quotes."""
    for length in range(len(secret), _SHORTEST_SECRET - 1, -1):
        text = text.replace(f"{secret[:length]}…", f"{HIDDEN}…")
    return text


def scrubbed(value: T) -> T:
    """A struct, or data such as JSON has, with all its texts scrubbed."""
    as_json = msgspec.json.encode(value, enc_hook=repr).decode()
    if scrub(as_json) == as_json:  # as it nearly always is, and this is much quicker than visiting each text
        return value
    return cast(T, _with_texts_scrubbed(value))


def _with_texts_scrubbed(value: Any) -> Any:
    if isinstance(value, Struct):
        fields = {name: _with_texts_scrubbed(item) for name, item in structs.asdict(value).items()}
        return structs.replace(value, **fields)
    if isinstance(value, dict):
        return {_with_texts_scrubbed(key): _with_texts_scrubbed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_texts_scrubbed(item) for item in value]
    return scrub(value) if isinstance(value, str) else value


def concealed(text: str) -> str:
    """A text with a mark in place of each secret. Only a run that knows those secrets can have it `revealed`."""
    for secret in _secrets_in(text):
        text = text.replace(secret, _mark_of(secret))
    return text


def revealed(text: str) -> str | None:
    """A `concealed` text as it was, or None if this run does not know one of its secrets."""
    marks = set(_CONCEALED.findall(text))
    if not marks:
        return text
    known = {_mark_of(secret): secret for secret in list(_secrets)}
    if not marks <= known.keys():
        return None
    return _CONCEALED.sub(lambda mark: known[mark[0]], text)


def _mark_of(secret: str) -> str:
    return f"[redacted:{fingerprint(ascii(secret))}]"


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
