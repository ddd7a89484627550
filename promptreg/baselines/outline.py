"""A baseline in a few figures. Its answers and cases, which are most of the file, are never decoded."""

import functools
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from promptreg.data import fingerprint
from promptreg.formats.baseline import BASELINE_FORMAT, Accepted, PromptText, RecordStatus, Tokens, dump, parse
from promptreg.formats.identity import Identity


class Outline(NamedTuple):
    """`cases` leaves out those that are only watched. `tokens` are those of the mean sample, if recorded."""

    version: str
    fingerprint: str
    follows: str
    tested: str
    model: Identity
    accepted: list[str]
    cases: int
    passing: int
    score: float | None
    tokens: Tokens | None


class Logged(NamedTuple):
    """A blessing of which only the outline was read. `blob` has the rest."""

    baseline: Outline
    commit: str | None = None
    date: str = ""
    subject: str = ""
    blob: str = ""


class _Record(Struct, gc=False):
    status: RecordStatus
    score: float


class _PricedRecord(_Record, gc=False):
    tokens: Tokens | None = None


class _File(Struct, kw_only=True):
    format: int
    version: str
    fingerprint: str
    follows: str = ""
    accepted: list[Accepted] = []
    prompt: PromptText
    model_fingerprint: str
    model: Raw
    cases: dict[str, _Record]


class _PricedFile(_File, kw_only=True):
    cases: dict[str, _PricedRecord]  # type: ignore[assignment]


@functools.lru_cache(16)
def _identity(stored: bytes) -> Identity:
    """Most versions share one."""
    return msgspec.json.decode(stored, type=Identity)


def outline(content: bytes, path: str, *, with_tokens: bool = False) -> Outline:
    try:
        file = msgspec.json.decode(content, type=_PricedFile if with_tokens else _File)
        if file.format <= BASELINE_FORMAT:
            return _figures(file)
    except (ValueError, RecursionError, msgspec.DecodeError):
        pass
    # The full reader says what is wrong with it, or else takes what only it allows, such as a byte-order mark.
    return _figures(msgspec.json.decode(dump(parse(content, path)), type=_PricedFile))


def _figures(file: _File) -> Outline:
    records = file.cases.values()
    statuses = [record.status for record in records]
    scores = [record.score for record in records if record.status != "watched"]
    used = [record.tokens for record in file.cases.values() if record.tokens] if isinstance(file, _PricedFile) else []
    return Outline(
        version=file.version,
        fingerprint=file.fingerprint,
        follows=file.follows,
        tested=fingerprint(file.prompt, file.model_fingerprint),
        model=_identity(bytes(file.model)),
        accepted=[accepted.reason for accepted in file.accepted if accepted.version in ("", file.version)],
        cases=len(scores),
        passing=statuses.count("passed"),
        score=sum(scores) / len(scores) if scores else None,
        tokens=_mean(used) if used else None,
    )


def _mean(used: list[Tokens]) -> Tokens:
    return Tokens(
        input=round(sum(tokens.input for tokens in used) / len(used)),
        output=round(sum(tokens.output for tokens in used) / len(used)),
        reasoning=round(sum(tokens.reasoning for tokens in used) / len(used)),
    )
