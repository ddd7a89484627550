"""The model that a `.prompty` file names, and the parameters that it is sent."""

import re
from collections.abc import Iterator
from typing import Any

from promptreg.core.errors import suggest
from promptreg.prompts.sources.prompty import schemas
from promptreg.prompts.sources.prompty.references import Node, environment_reference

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
    """Return what the front matter says under `model`. A bare name is its `id`."""
    model = front.get("model").followed()
    return {"id": model} if isinstance(model.value, str) else model.fields()


def require_chat(model: dict[str, Node]) -> None:
    for key in ("api", "apiType"):
        node = model.get(key)
        if node and node.text() not in _CHAT_APIS:
            raise node.error(
                f"`{node.name}: {node.text()}` is not supported. Only chat prompts can be tested: leave this file out."
            )


def model_name(model: dict[str, Node]) -> str | None:
    """Return the model's name. One from the environment is spelled as in the config, and looked up when it is sent."""
    name = _written_name(model)
    reference = environment_reference(name)
    if reference:
        variable, default = reference.groups()
        return f"${{{variable}:-{default}}}" if default else f"${{{variable}}}"
    return name or None


def _written_name(model: dict[str, Node]) -> str:
    if "id" in model:
        return model["id"].text()
    configuration = _fields_under(model, "configuration")
    return next((configuration[key].text() for key in _NAME_KEYS if key in configuration), "")


def _fields_under(parent: dict[str, Node], key: str) -> dict[str, Node]:
    return parent[key].fields() if key in parent else {}


def parameters(front: Node, model: dict[str, Node]) -> tuple[dict[str, Any], dict[str, int]]:
    """Return the parameters in OpenAI's spelling, and the line of each."""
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
    """Return whether version 2's library leaves a parameter out, knowing that the named model would refuse it."""
    if "id" not in model:
        return False
    name = model["id"].text()
    if environment_reference(name):
        return False
    return key in _SAMPLING if _REASONING_MODEL.match(name) else key == "reasoning_effort"


def _written(front: Node, model: dict[str, Node]) -> Iterator[tuple[str, Any, Node]]:
    """Yield the name, value and node of each parameter in the file. Of two with one name, the later counts."""
    for key, node in _fields_under(model, "parameters").items():
        yield key, node.data(strips=True), node
    options = _fields_under(model, "options")
    for key, node in _fields_under(options, "additionalProperties").items():
        yield key, node.data(), node
    options.pop("additionalProperties", None)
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
    """Tell a file's version. No key says it, but each version has keys that the other's library refuses."""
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
