"""Candidate checks on words. The words come from the prompt, so that a model's mannerisms are not made rules."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from promptreg.core.text import word_count

_QUOTED = re.compile(r'"([^"\n]+)"|“([^”\n]+)”|«([^»\n]+)»|「([^」\n]+)」|`([^`\n]+)`|(?<!\w)\'([^\'\n]+)\'(?!\w)')
PROHIBITION = re.compile(r"(?i)\b(never|not|no|avoid|without|plain)\b|n['’]t\b")
_WORD = re.compile(r"[^\W\d_]{4,}")
_NAME = re.compile(r"\S+[@/.]\w\S*\w|\+?\d[\d -]{4,}\d")  # an address, a link or a phone number
_HEADING = re.compile(r"(?m)^\W{0,4}(\w[\w ]{1,24}:)")
_BULLET = re.compile(r"(?m)^\s*(?:[-*•]|\d+[.)])\s+[*`\"']*(\w[\w /-]{0,30}?)[*`\"']*\s*(?:[:(–—]| - |$)")
_LIST_OPENING = re.compile(r":|\beither\b")
_BETWEEN_ITEMS = re.compile(r"[,;:|/()\[\]、，：]|\b(?:or|and)\b")
_AROUND_AN_ITEM = " .!\"'`*“”。"
_LONGEST_ITEM = 3  # words
# Patterns for marks, and the words by which an instruction names each.
_MARKS = {
    "!": "exclam",
    r"\?": "question",
    ":": "colon",
    '["“”]': "quot",
    "```": "fence|code block|```",
    r"(?m)\*\*|^#+ |^\s*[-*] |```": "markdown|plain|format|bold|bullet|heading",
    r"\p{Extended_Pictographic}": "emoji",
    r"https?://": "link|url",
    r"\d": "number|digit|price",
    r"[.!?]\s*$": "punctuation|period|full stop",
}
_MOST_GUESSES = 3  # at words that only the replies without a prohibition have
_FEWEST_FOR_A_GUESS = 3  # more replies than this must have such a word


def quoted_in(text: str) -> list[str]:
    return ["".join(groups) for groups in _QUOTED.findall(text)]


def always(outputs: Sequence[str], deleted: str, prompt: str) -> Iterator[dict[str, Any]]:
    """Yield checks on the prompt's phrases that most replies have: at their start, at their end, or anywhere."""

    def is_usual(phrase: str) -> bool:
        return 2 * sum(phrase in output for output in outputs) > len(outputs)

    headings = [found for found in _HEADING.findall("\n".join(outputs)) if found[:-1].casefold() in prompt.casefold()]
    headings = list(filter(is_usual, dict.fromkeys(headings)))
    if len(headings) > 1:
        yield {"type": "contains-all", "value": headings}
    phrases = [*quoted_in(deleted), *_NAME.findall(deleted), *_shared_runs(deleted, outputs), *headings]
    for phrase in filter(is_usual, dict.fromkeys(phrases)):
        for kind in ("starts-with", "ends-with", "contains"):
            yield {"type": kind, "value": phrase}
    openings = Counter(mark for output in outputs for mark in re.findall(r"\A[\[{(<>#]", output))
    for mark, times in openings.items():
        if 2 * times > len(outputs):
            yield {"type": "starts-with", "value": mark}


def _shared_runs(text: str, outputs: Sequence[str]) -> list[str]:
    """Return the longest run of the text's words that most replies have, if it is several words or a name."""
    words = list(re.finditer(r"\w+", text))
    runs = []
    for place, first in enumerate(words):
        for last in words[place:]:
            run = text[first.start() : last.end()]
            if 2 * sum(run in output for output in outputs) <= len(outputs):
                break
            is_name = place > 0 and run[0].isupper() and len(run) > 2
            if is_name or word_count(run) > 2:
                runs.append(run)
    return [max(runs, key=len)] if runs else []


def banned(outputs: Sequence[str], others: Sequence[str], deleted: str) -> Iterator[dict[str, Any]]:
    """Yield checks on the phrases, words and marks that an instruction names. `others` are the replies without it."""
    for phrase in quoted_in(deleted):
        yield {"type": "not-icontains", "value": phrase}
    if not PROHIBITION.search(deleted):
        return
    for pattern, names in _MARKS.items():
        if re.search(names, deleted, re.IGNORECASE):
            yield {"type": "not-regex", "value": pattern}
    for word in _new_words(outputs, others):
        if word in _words(deleted):
            yield {"type": "not-icontains", "value": word}


def guessed(outputs: Sequence[str], others: Sequence[str], deleted: str) -> Iterator[dict[str, Any]]:
    """Yield checks on the words that a prohibition does not name, but that most replies have without it."""
    if not PROHIBITION.search(deleted):
        return
    for word, times in list(_new_words(outputs, others).items())[:_MOST_GUESSES]:
        if times > max(_FEWEST_FOR_A_GUESS, len(others) / 2):
            yield {"type": "not-icontains", "value": word}


def _new_words(outputs: Sequence[str], others: Sequence[str]) -> dict[str, int]:
    """Return the words that few of the outputs have, by how many of the others have each, the commonest first."""
    seen = Counter(word for output in outputs for word in _words(output))
    times = Counter(word for output in others for word in _words(output))
    return {word: count for word, count in times.most_common() if seen[word] <= len(outputs) / 4}


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(_WORD.findall(text.casefold())))


def closed_set(seen: Sequence[str], prompt: str) -> list[str]:
    """Return the prompt's list of labels that has most of those seen. It may have others, which other inputs get."""
    lists = [_BULLET.findall(prompt), *map(quoted_in, prompt.split("\n"))]
    lists += [_listed_items(line, seen) for line in prompt.split("\n")]
    best = max(lists, key=lambda items: sum(label in items for label in seen))
    has_most = 2 * sum(label in best for label in seen) > len(seen)
    return list(dict.fromkeys(best)) if has_most and len(best) > 1 else []


def _listed_items(sentence: str, seen: Sequence[str]) -> list[str]:
    """Return the items of a list in a sentence, as in "Answer with billing, shipping or other"."""
    *opening, listed = _LIST_OPENING.split(sentence, maxsplit=1)
    pieces = [piece.strip(_AROUND_AN_ITEM) for piece in _BETWEEN_ITEMS.split(listed)]
    items = [_label_in(piece, seen) for piece in pieces if piece]
    if not opening:  # the first item follows the sentence's own words
        items = _without_lead(items, seen)
    return [item for item in items if word_count(item) <= _LONGEST_ITEM]


def _label_in(piece: str, seen: Sequence[str]) -> str:
    """Return the label with which a piece of a sentence starts or ends, or else the piece."""
    for label in sorted(seen, key=len, reverse=True):
        if f"{piece} ".startswith(f"{label} ") or piece.endswith(f" {label}"):
            return label
    return piece


def _without_lead(pieces: list[str], seen: Sequence[str]) -> list[str]:
    """Return the pieces from a list's first item on. That ends the last long piece before a label that was seen."""
    before = list(itertools.takewhile(lambda piece: piece not in seen, pieces))
    long_ones = [place for place, piece in enumerate(before) if place == 0 or word_count(piece) > _LONGEST_ITEM]
    if not long_ones:
        return pieces
    first, *rest = pieces[long_ones[-1] :]
    return [first.split()[-1], *rest]
