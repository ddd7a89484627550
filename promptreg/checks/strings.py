"""Checks on the answer's text."""

import unicodedata
from collections.abc import Callable, Iterable

from msgspec import structs

from promptreg.checks.base import CheckKind, Context, Score, check, many_texts, one_text, share, threshold
from promptreg.checks.jsontext import MISSING, parse_strict, same_json
from promptreg.data import as_text, plain
from promptreg.errors import EvaluationError
from promptreg.schema import Check
from promptreg.text import quote

REGEX_SECONDS = 1.0


def _composed(text: str) -> str:
    """An accent is the same letter whether it is typed as one character or as two."""
    return unicodedata.normalize("NFC", text)


def _folded(text: str) -> str:
    return _composed(text.casefold())


def _listed(items: Iterable[str]) -> str:
    return ", ".join(map(quote, items))


def _text_or_data(check: Check) -> Check:
    return structs.replace(check, value=plain(check.value)) if isinstance(check.value, dict | list) else one_text(check)


@check(_text_or_data, takes_reference=True)
def equals(context: Context) -> Score:
    expected = context.value
    if isinstance(expected, str):
        same = _composed(context.output) == _composed(expected)
    else:
        parsed = parse_strict(context.output)
        same = parsed is not MISSING and same_json(parsed, expected)
    return Score(same, f"is {quote(context.output)}" + ("" if same else f", expected {quote(as_text(expected))}"))


def _containing(normal: Callable[[str], str], enough: Callable[[Iterable[bool]], bool] | None = None) -> CheckKind:
    def run(context: Context) -> Score:
        output = normal(context.output)
        present = {item: normal(item) in output for item in (context.value if enough else [context.value])}
        passed = (enough or all)(present.values())
        named = _listed(item for item, is_present in present.items() if is_present == passed)
        return Score(passed, f"contains {named}" if passed else f"does not contain {named}")

    return CheckKind(run, many_texts if enough else one_text, takes_reference=True)


contains = _containing(_composed)
icontains = _containing(_folded)
contains_all = _containing(_composed, all)
icontains_all = _containing(_folded, all)
contains_any = _containing(_composed, any)
icontains_any = _containing(_folded, any)


@check(one_text, takes_reference=True)
def starts_with(context: Context) -> Score:
    starts = _composed(context.output).startswith(_composed(context.value))
    return Score(starts, f"{'starts' if starts else 'does not start'} with {quote(context.value)}")


@check(one_text, takes_reference=True)
def ends_with(context: Context) -> Score:
    ends = _composed(context.output).rstrip("\n").endswith(_composed(context.value).rstrip("\n"))
    return Score(ends, f"{'ends' if ends else 'does not end'} with {quote(context.value)}")


def _pattern(check: Check) -> Check:
    import regex as engine

    check = one_text(check)
    try:
        engine.compile(check.value)
    except (engine.error, RecursionError) as error:
        raise ValueError(f"has a bad pattern: {error}. Put a backslash before a literal ( [ * + or ?.") from None
    return check


@check(_pattern)
def regex(context: Context) -> Score:
    import regex as engine

    try:
        match = engine.search(context.value, context.output, timeout=REGEX_SECONDS)
    except TimeoutError:
        raise EvaluationError(f"the pattern took more than {REGEX_SECONDS:g} s. Simplify it.") from None
    return Score(bool(match), f"{'matches' if match else 'does not match'} /{context.value}/")


@check(lambda check: many_texts(share(check)))
def keywords(context: Context) -> Score:
    output = _folded(context.output)
    missing = [word for word in context.value if _folded(word) not in output]
    total = len(context.value)
    covered = (total - len(missing)) / total
    reason = f"has {total - len(missing)} of {total} keywords" + (f", not {_listed(missing)}" if missing else "")
    return Score(covered >= threshold(context, 1.0), reason, covered)


@check(one_text, takes_reference=True)
def levenshtein(context: Context) -> Score:
    from rapidfuzz.distance import Levenshtein

    distance = Levenshtein.distance(_composed(context.output), _composed(context.value))
    limit = threshold(context, 5)
    return Score(distance <= limit, f"is {distance} edits from {quote(context.value)} (limit {limit:g})")
