"""Making what a provider returns fit to be checked and stored."""

import json

import msgspec
from msgspec import structs

from promptreg.core.app_calls import RelayedAnswer
from promptreg.core.message import ToolCall
from promptreg.core.redact import public_name, scrub
from promptreg.core.text import well_formed
from promptreg.core.trace import Answer
from promptreg.models.reasoning import without_reasoning


def storable(text: str) -> str:
    """Return the text without secrets, and without characters that UTF-8 cannot hold."""
    return well_formed(scrub(text))


def cleaned(answer: Answer) -> Answer:
    """Return the answer fit to be checked: no reasoning, no path, and each field of its declared type."""
    fields = {key: value for key, value in structs.asdict(answer).items() if value is not msgspec.UNSET}
    fields["output"] = well_formed(without_reasoning(answer.output))
    if answer.model:
        fields["model"] = storable(public_name(answer.model))
    fields["tool_calls"] = [_normal_form(call) for call in answer.tool_calls or []]
    for key in ("tool_calls", "hosted", "raw_turn"):
        if fields.get(key):
            text = json.dumps(fields[key], ensure_ascii=False, default=structs.asdict)
            fields[key] = json.loads(well_formed(text))
    kind = RelayedAnswer if isinstance(answer, RelayedAnswer) else Answer
    return msgspec.convert(fields, kind, strict=False)


def _normal_form(call: ToolCall) -> ToolCall:
    """Return a tool call with arguments that were given as JSON text read as data."""
    parsed = ToolCall.from_dict(structs.asdict(call))
    return structs.replace(call, arguments=parsed.arguments)
