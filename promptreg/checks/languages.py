"""The check on the answer's language."""

import threading

from msgspec import structs

from promptreg.checks.base import Context, Score, check, compared, many_texts
from promptreg.core.errors import suggest
from promptreg.core.schema import Check

_LOADING = threading.Lock()


def _likeliest_first(text: str) -> list[str]:
    """Return the languages that have an ISO 639-1 code. The others are dialects, for which short texts are mistaken."""
    with _LOADING:
        import py3langid  # slow to import, and its first use loads a model

        return [code for code, _ in py3langid.rank(text) if len(code) == 2]


def language_of(text: str) -> str:
    """Return the code of the language that a text is most likely in."""
    return _likeliest_first(text)[0]


def _codes(check: Check) -> Check:
    codes = [code.lower() for code in many_texts(check).value]
    known = _likeliest_first("any text")
    for code in codes:
        if code not in known:
            raise ValueError(f'takes two-letter codes, such as fr, not "{code}". {suggest(code, known)}')
    return structs.replace(check, value=codes)


@check(_codes)
def language(context: Context) -> Score:
    found = language_of(context.output)
    return compared(found in context.value, f"is in the language {found}", " or ".join(context.value))
