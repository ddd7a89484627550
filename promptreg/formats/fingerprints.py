"""What each stored fingerprint covers. An upgrade must make nothing stale, so none of these may change.

They encode the schema's structs field by field, leaving out those at their default. A new field is therefore safe,
while renaming or reordering fields, or changing a default, is not.
"""

import re
from collections.abc import Iterable
from typing import Any

from msgspec import structs

from promptreg.core.message import Message
from promptreg.data import as_text, digest, fingerprint, plain
from promptreg.redact import public_flags
from promptreg.schema import NO_EXPECTATIONS, CaseSpec, Model


def default_id(variables: dict[str, Any], later_turns: list[str]) -> str:
    """A few words of the input, to be readable, and a hash of all inputs, to be stable wherever the case stands."""
    inputs = {name: as_text(value) for name, value in sorted(variables.items())}
    words = re.findall(r"\w+", inputs.get("input", " ".join(inputs.values()))[:200].lower())
    return "-".join([*filter(None, ["-".join(words[:4])[:28].rstrip("-")]), fingerprint(inputs, later_turns)[:6]])


def case_definition(
    spec: CaseSpec, variables: dict[str, Any], code: list[tuple[str, str]], history: list[Message]
) -> str:
    """What is asked and how it is scored. `code` has each function that checks it, with its file's text."""
    deciding = CaseSpec(
        vars=variables,
        reference=spec.reference,
        checks=spec.checks,
        threshold=spec.threshold,
        turns=spec.turns,
        kind=spec.kind,
        extract=spec.extract,
        tools=spec.tools,
        max_steps=spec.max_steps,
        relations=[structs.replace(relation, written_by=None) for relation in spec.relations],
    )
    return fingerprint(deciding, code, *(message.as_dict() for message in history))


def case_fingerprint(definition: str, scorers: list[str]) -> str:
    return fingerprint(definition, scorers) if scorers else definition


def watched_files_fingerprint(files: Iterable[tuple[str, bytes]]) -> str:
    return fingerprint([(path, digest(content.replace(b"\r\n", b"\n"))) for path, content in files])


def model_fingerprint(settings: Model, watched_files: str | None) -> str:
    """What decides a model's answers, as written, so that it is the same on every machine.

    The parameters are left out, since they count as part of each prompt.
    """
    flags = settings.server_flags and public_flags(settings.server_flags)
    deciding = structs.replace(
        settings, params={}, api_key_env=None, price=None, expect=NO_EXPECTATIONS, cache=None, server_flags=flags
    )
    return fingerprint(deciding, watched_files)


def scorer_fingerprint(model: str, params: dict[str, Any]) -> str:
    return fingerprint(model, sorted(plain(params).items()))
