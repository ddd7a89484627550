"""Checks that an instruction spells out, in English. One that the answers fail shows an instruction disobeyed."""

import re
from collections.abc import Iterator

from promptreg.authoring.suggest.habits import WrittenCheck
from promptreg.authoring.suggest.phrases import PROHIBITION, quoted_in

_CONDITION = re.compile(r"(?i)\b(if|when|whenever|unless|except|otherwise|for|each|per)\b")
_WORD_LIMIT = re.compile(r"(?i)(?:at most|under|(?:no more|fewer|less) than|maximum of|up to) (\d+) words")
_LANGUAGES = {
    "English": "en", "French": "fr", "German": "de", "Spanish": "es", "Italian": "it", "Portuguese": "pt",
    "Dutch": "nl", "Polish": "pl", "Russian": "ru", "Chinese": "zh", "Japanese": "ja", "Korean": "ko",
}  # fmt: skip
_ANSWER_IN = r"\b(?i:answer|reply|respond|write)\b[^.\"]{0,20}\b"


def stated_checks(instruction: str) -> Iterator[WrittenCheck]:
    """Yield the checks that an instruction asks of every answer in so many words."""
    if _CONDITION.search(instruction):
        return
    limit = _WORD_LIMIT.search(instruction)
    if limit:
        yield {"type": "word-count", "max": int(limit[1])}
    quoted = quoted_in(instruction)
    if quoted and re.match(r"(?i)\W*(never|do not|don['’]t) (say|use|write|mention)( the \w+)? \W", instruction):
        yield {"type": "not-icontains-any", "value": quoted}
    if PROHIBITION.search(instruction):
        return
    if re.search(_ANSWER_IN + "JSON", instruction):
        yield {"type": "is-json" if "only" in instruction else "contains-json"}
    for name, code in _LANGUAGES.items():
        if re.search(rf"{_ANSWER_IN}in {name}\W*$", instruction):
            yield {"type": "language", "value": code}
    edge = re.match(r"(?i)\W*(?:always )?(start|begin|end)\b[^\"]* with\b", instruction)
    if edge and len(quoted) == 1:
        yield {"type": "ends-with" if edge[1].lower() == "end" else "starts-with", "value": quoted[0]}
