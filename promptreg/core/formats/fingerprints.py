"""What each stored fingerprint covers. An upgrade must make nothing stale, so no fingerprint may change.

Fingerprints encode the schema's structs field by field, leaving out fields at their default. A new field is therefore
safe, while renaming or reordering fields, or changing a default, is not.
"""

import re
from collections.abc import Iterable
from typing import Any

from msgspec import structs

from promptreg.core.data import as_text, digest, fingerprint, plain
from promptreg.core.message import Message
from promptreg.core.redact import public_flags
from promptreg.core.schema import NO_EXPECTATIONS, CaseSpec, Check, Model, Turn

# The shape of a default id. Ids are the keys of a baseline's records, so these are fixed too.
_ID_SEARCHED_CHARACTERS = 200
_ID_WORDS = 4
_ID_LABEL_LENGTH = 28
_ID_HASH_LENGTH = 6


def default_id(variables: dict[str, Any], later_turns: list[str]) -> str:
    """Return the id of a case that has none of its own, such as "where-is-my-order-3fa1c9".

    The input's first words make it readable. A hash of all inputs keeps it the same wherever the case stands.
    """
    inputs = {name: as_text(value) for name, value in sorted(variables.items())}
    text = inputs.get("input", " ".join(inputs.values()))
    words = re.findall(r"\w+", text[:_ID_SEARCHED_CHARACTERS].lower())
    label = "-".join(words[:_ID_WORDS])[:_ID_LABEL_LENGTH].rstrip("-")
    short_hash = fingerprint(inputs, later_turns)[:_ID_HASH_LENGTH]
    return f"{label}-{short_hash}" if label else short_hash


def case_definition(
    spec: CaseSpec, variables: dict[str, Any], code: list[tuple[str, str]], history: list[Message]
) -> str:
    """Return a fingerprint of what a case asks and how it is checked.

    `code` has each function that checks the case, with the text of its file.
    """
    deciding = CaseSpec(
        vars=variables,
        reference=spec.reference,
        checks=_without_remarks(spec.checks),
        threshold=spec.threshold,
        turns=list(map(_turn_without_remarks, spec.turns)),
        kind=spec.kind,
        extract=spec.extract,
        tools=spec.tools,
        max_steps=spec.max_steps,
        relations=[structs.replace(relation, written_by=None) for relation in spec.relations],
    )
    return fingerprint(deciding, code, *(message.as_dict() for message in history))


def _without_remarks(checks: list[Check]) -> list[Check]:
    """Return checks without the keys that are only for a reader, and decide no score."""
    return [
        structs.replace(check, guards="", written_by=None, checks=_without_remarks(check.checks)) for check in checks
    ]


def _turn_without_remarks(turn: Turn) -> Turn:
    anchors = [structs.replace(anchor, checks=_without_remarks(anchor.checks)) for anchor in turn.anchors]
    return structs.replace(turn, checks=_without_remarks(turn.checks), anchors=anchors)


def case_fingerprint(definition: str, scorers: list[str]) -> str:
    """Return a case's whole fingerprint, from its definition and the fingerprints of the models that score it."""
    return fingerprint(definition, scorers) if scorers else definition


def watched_files_fingerprint(files: Iterable[tuple[str, bytes]]) -> str:
    """Return a fingerprint of files, given as path and content. Windows line endings make no difference."""
    return fingerprint([(path, digest(content.replace(b"\r\n", b"\n"))) for path, content in files])


def model_fingerprint(settings: Model, watched_files: str | None) -> str:
    """Return a fingerprint of the settings and files that decide a model's answers.

    Settings count as they are written, so the fingerprint is the same on every machine. The parameters are left out,
    since they count as part of each prompt.
    """
    flags = settings.server_flags and public_flags(settings.server_flags)
    deciding = structs.replace(
        settings, params={}, api_key_env=None, price=None, expect=NO_EXPECTATIONS, cache=None, server_flags=flags
    )
    return fingerprint(deciding, watched_files)


def scorer_fingerprint(model: str, params: dict[str, Any]) -> str:
    """Return a fingerprint of a judge or an embedding model, from its model's fingerprint and its parameters."""
    return fingerprint(model, sorted(plain(params).items()))


def with_template(judge: str, template: str) -> str:
    """Return the fingerprint of a judge that has a `judge_template`, from its own and the template's text."""
    return fingerprint(judge, template)
