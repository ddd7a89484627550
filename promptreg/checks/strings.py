"""Checks on the answer's text."""

import unicodedata
from collections.abc import Callable, Iterable

from msgspec import structs

from promptreg.checks.base import (
    CheckKind,
    Context,
    Score,
    UnmetError,
    check,
    compared,
    many_texts,
    many_texts_and_share,
    one_text,
    threshold,
)
from promptreg.checks.jsontext import MISSING, field_in_text, parse_strict, same_json
from promptreg.core.data import as_text, plain
from promptreg.core.errors import EvaluationError
from promptreg.core.schema import Check
from promptreg.core.text import quote

REGEX_SECONDS = 1.0  # a pattern that backtracks without end must not hang the run


def _composed(text: str) -> str:
    """Return the text with each accented letter as one character, whether it was typed as one or as two."""
    return unicodedata.normalize("NFC", text)


def _folded(text: str) -> str:
    """Return the composed text without differences of case."""
    return _composed(text.casefold())


def _listed(items: Iterable[str]) -> str:
    return ", ".join(map(quote, items))


def _text_or_data(check: Check) -> Check:
    if isinstance(check.value, dict | list):
        return structs.replace(check, value=plain(check.value))
    return one_text(check)


@check(_text_or_data, takes_reference=True)
def equals(context: Context) -> Score:
    expected = context.value
    if isinstance(expected, str):
        same = _composed(context.output) == _composed(expected)
    else:
        parsed = parse_strict(context.output)
        same = parsed is not MISSING and same_json(parsed, expected)
    return compared(same, f"is {quote(context.output)}", quote(as_text(expected)))


@check(many_texts)
def one_of(context: Context) -> Score:
    """The answer, or its JSON field at `path`, must be one of a set of labels."""
    path = context.check.path
    found = field_in_text(context.output, path) if path else context.output
    if found is MISSING:
        raise UnmetError(f"has no JSON field {path}: {quote(context.output)}")
    label = as_text(found).strip()
    is_listed = _composed(label) in map(_composed, context.value)
    subject = f"{path} is" if path else "is"
    return compared(is_listed, f"{subject} {quote(label)}", f"one of {_listed(context.value)}")


def _containing(
    prepare: Callable[[Check], Check], normalize: Callable[[str], str], is_enough: Callable[[Iterable[bool]], bool]
) -> CheckKind:
    """Return a check that looks for one text or several in the answer. `is_enough` is `all` or `any`."""

    def run(context: Context) -> Score:
        output = normalize(context.output)
        texts = context.value if isinstance(context.value, list) else [context.value]
        is_present = {text: normalize(text) in output for text in texts}
        if is_enough(is_present.values()):
            found = [text for text in is_present if is_present[text]]
            return Score(True, f"contains {_listed(found)}")
        missing = [text for text in is_present if not is_present[text]]
        return Score(False, f"does not contain {_listed(missing)}")

    return CheckKind(run, prepare, takes_reference=True)


contains = _containing(one_text, _composed, all)
icontains = _containing(one_text, _folded, all)
contains_all = _containing(many_texts, _composed, all)
icontains_all = _containing(many_texts, _folded, all)
contains_any = _containing(many_texts, _composed, any)
icontains_any = _containing(many_texts, _folded, any)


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


@check(many_texts_and_share)
def keywords(context: Context) -> Score:
    output = _folded(context.output)
    missing = [word for word in context.value if _folded(word) not in output]
    total = len(context.value)
    found = total - len(missing)
    covered = found / total
    reason = f"has {found} of {total} keywords"
    if missing:
        reason += f", not {_listed(missing)}"
    return Score(covered >= threshold(context, 1.0), reason, covered)


@check(one_text, takes_reference=True)
def levenshtein(context: Context) -> Score:
    from rapidfuzz.distance import Levenshtein

    distance = Levenshtein.distance(_composed(context.output), _composed(context.value))
    limit = threshold(context, 5)
    return Score(distance <= limit, f"is {distance} edits from {quote(context.value)} (limit {limit:g})")
