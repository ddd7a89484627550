"""Reading a `.prompt.yml` file's messages, parameters and test data."""

import re
from collections import Counter
from typing import Any

from promptreg.core.data import plain
from promptreg.core.documents import Map, line_of, parse_json, parse_yaml
from promptreg.core.errors import suggest
from promptreg.core.formats.baseline import TextMessage
from promptreg.core.formats.fingerprints import default_id
from promptreg.core.schema import PromptFile
from promptreg.prompts.sources import Draft, MessagePlace, SourceFile
from promptreg.prompts.sources.github.evaluators import checks_for
from promptreg.prompts.sources.github.fields import Fields
from promptreg.prompts.sources.github.placeholders import names

_ROLES = ("system", "user", "assistant")
_FORMATS = ("text", "json_object", "json_schema")


def read(file: SourceFile) -> Draft:
    top = Fields(parse_yaml(file.text, file.path), file.path, 1, "the file")
    written = top.listed("messages")
    if not written:
        raise top.error("messages", '"messages" is missing or empty. Add a message with a "role" and a "content".')
    messages = list(map(_message, written))
    params, lines = _parameters(top)
    return Draft(
        PromptFile(params=params),
        top.values,
        messages,
        list(map(_place, written)),
        lines=lines,
        model=top.text("model") or None,
        cases=_cases(top, names(line for message in messages for line in message.content)),
    )


def _message(message: Fields) -> TextMessage:
    role = message.text("role").lower()
    if role not in _ROLES:
        raise message.error("role", f'unknown role "{role}". {suggest(role, _ROLES)}')
    return TextMessage(role=role, content=message.text("content").split("\n"))


def _place(message: Fields) -> MessagePlace:
    start = message.values.starts.get("content")
    return MessagePlace(message.line, start or line_of(message.values, "content"), start is not None)


def _parameters(top: Fields) -> tuple[dict[str, Any], dict[str, int]]:
    """Return the parameters in OpenAI's spelling, and the line of each.

    GitHub's command line writes `maxTokens`, and its web editor `max_tokens`.
    """
    params = {}
    lines = {}
    written = top.mapping("modelParameters").values
    for key, value in written.items():
        if value is not None and key != "stream":
            name = re.sub(r"(?<=[a-z])[A-Z]", lambda capital: f"_{capital[0].lower()}", key)
            params[name] = plain(value)
            lines[name] = written.lines[key]
    if top.has("responseFormat"):
        params["response_format"] = _response_format(top)
        has_schema = "json_schema" in params["response_format"]
        lines["response_format"] = line_of(top.values, "jsonSchema" if has_schema else "responseFormat")
    return params, lines


def _response_format(top: Fields) -> dict[str, Any]:
    kind = top.text("responseFormat")
    if kind not in _FORMATS:
        raise top.error("responseFormat", f'unknown responseFormat "{kind}". {suggest(kind, _FORMATS)}')
    if kind != "json_schema":
        return {"type": kind}
    schema = top.values.get("jsonSchema")
    if isinstance(schema, str):
        line = top.values.starts.get("jsonSchema") or line_of(top.values, "jsonSchema")
        schema = parse_json(schema, top.path, line)
    if not isinstance(schema, dict) or not schema.keys() >= {"name", "schema"}:
        raise top.error(
            "jsonSchema" if top.has("jsonSchema") else "responseFormat",
            '`responseFormat: json_schema` needs "jsonSchema". Write it as JSON with a "name" and a "schema".',
        )
    return {"type": kind, "json_schema": plain(schema)}


def _cases(top: Fields, used: frozenset[str]) -> list[Map]:
    """Make a case of each row of `testData`. `used` are the variables that the messages name."""
    cases = []
    seen = Counter[str]()
    for row in top.listed("testData"):
        # Mending the expected answer leaves the case its id, and so its history.
        inputs = {key: value for key, value in row.values.items() if key != "expected" or key in used}
        name = default_id(inputs, [])
        seen[name] += 1
        case = Map(row.line)
        case.put("id", name if seen[name] == 1 else f"{name}-{seen[name]}", row.line)
        case.put("vars", dict(row.values), row.line)
        case.put("assert", checks_for(top.listed("evaluators"), row), row.line)
        cases.append(case)
    return cases
