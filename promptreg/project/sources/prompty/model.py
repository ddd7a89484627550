"""The model that a file names, and the parameters that it is sent."""

import re
from collections.abc import Iterator
from typing import Any

from promptreg.errors import suggest
from promptreg.project.sources.prompty import schemas
from promptreg.project.sources.prompty.references import Node, environment_reference

_CHAT_APIS = ("", "chat", "responses", "agent")
_NAME_KEYS = ("azure_deployment", "name", "model", "model_name")
_OPTIONS = {
    "allowMultipleToolCalls": "parallel_tool_calls",
    "frequencyPenalty": "frequency_penalty",
    "maxOutputTokens": "max_completion_tokens",
    "presencePenalty": "presence_penalty",
    "reasoningEffort": "reasoning_effort",
    "seed": "seed",
    "stopSequences": "stop",
    "temperature": "temperature",
    "topK": "top_k",
    "topP": "top_p",
}
_DELIVERY = ("stream", "stream_options")  # they change how an answer arrives, not what it says
_REASONING_MODEL = re.compile(r"o[1-9]|gpt-5", re.IGNORECASE)
_SAMPLING = ("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty")


def model_fields(front: Node) -> dict[str, Node]:
    model = front.get("model").followed()
    return {"id": model} if isinstance(model.value, str) else model.fields()


def require_chat(model: dict[str, Node]) -> None:
    for node in filter(None, map(model.get, ("api", "apiType"))):
        if node.text() not in _CHAT_APIS:
            raise node.error(
                f"`{node.name}: {node.text()}` is not supported. Only chat prompts can be tested: leave this file out."
            )


def model_name(model: dict[str, Node]) -> str | None:
    """One from the environment is written as the config would write it, and is looked up when it is sent."""
    configuration = model["configuration"].fields() if "configuration" in model and "id" not in model else {}
    node = next(filter(None, [model.get("id"), *map(configuration.get, _NAME_KEYS)]), None)
    name = node.text() if node else ""
    reference = environment_reference(name)
    if reference:
        return "${" + ":-".join(filter(None, reference.groups())) + "}"
    return name or None


def parameters(front: Node, model: dict[str, Node]) -> tuple[dict[str, Any], dict[str, int]]:
    """The parameters, and the line of each."""
    params = {}
    lines = {}
    for key, value, node in _written(front, model):
        if key in _DELIVERY or key in front.files.file.entry.params or _is_withheld(key, model):
            continue
        reference = environment_reference(value)
        if reference:
            raise node.error(
                f'"{key}" comes from ${{env:{reference["name"]}}}, and parameters are stored in baselines. '
                f'Set "{key}" under `params` in the prompt\'s entry in the config.'
            )
        params[key] = value
        lines[key] = node.line
    return params, lines


def _is_withheld(key: str, model: dict[str, Node]) -> bool:
    """Version 2's library leaves out what it knows that the named model would refuse."""
    if "id" not in model or environment_reference(name := model["id"].text()):
        return False
    return key in _SAMPLING if _REASONING_MODEL.match(name) else key == "reasoning_effort"


def _written(front: Node, model: dict[str, Node]) -> Iterator[tuple[str, Any, Node]]:
    """Of two with one name, the later counts."""
    for key, node in (model["parameters"].fields() if "parameters" in model else {}).items():
        yield key, node.data(strips=True), node
    options = model["options"].fields() if "options" in model else {}
    additional = options.pop("additionalProperties", None)
    for key, node in (additional.fields() if additional else {}).items():
        yield key, node.data(), node
    for key, node in options.items():
        # The previews between the two versions have "api" beside "options", which they spell as OpenAI does.
        if key not in _OPTIONS and "api" not in model:
            raise node.error(f'unknown option "{key}". {suggest(key, _OPTIONS)} Others go in "additionalProperties".')
        value = node.data()
        if value != []:
            yield _OPTIONS.get(key, key), value, node
    tools = front.get("tools")
    if tools.value and "tools" not in front.files.file.entry.params:
        yield "tools", schemas.tools(tools), tools
    outputs = front.get("outputs")
    if outputs.value and is_version_2(front, model):
        yield "response_format", schemas.response_format(outputs), outputs


def is_version_2(front: Node, model: dict[str, Node]) -> bool:
    """No key says so, but each version has keys that the other's library refuses."""
    if model.keys() & {"configuration", "parameters"}:
        return False
    template = front.get("template").followed().value
    declared = [front.get(key).followed() for key in ("inputs", "outputs")]
    properties = [item.value for node in declared for item in node.named().values()]
    return bool(
        model.keys() & {"id", "provider", "apiType", "connection", "options"}
        or front.fields().keys() & {"tools", "metadata", "displayName"}
        or (isinstance(template, dict) and "format" in template)
        or any(isinstance(node.value, list) for node in declared)
        or any(isinstance(item, dict) and "kind" in item for item in properties)
    )
