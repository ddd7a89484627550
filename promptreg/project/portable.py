"""Another format's parameters, from OpenAI's spelling to that of the provider which is sent them."""

from typing import Any


def for_provider(params: dict[str, Any], provider: str) -> dict[str, Any]:
    """What a provider has no word for is left as it is, for the server to refuse."""
    params = dict(params)
    if provider in ("anthropic", "ollama") and "max_completion_tokens" in params:
        params["max_tokens"] = params.pop("max_completion_tokens")
    if provider != "anthropic":
        return params
    stop = params.pop("stop", None)
    if stop:
        params["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    if "tools" in params:
        params["tools"] = [_tool(tool["function"]) if "function" in tool else tool for tool in params["tools"]]
    choice = params.get("tool_choice")
    if isinstance(choice, str):
        params["tool_choice"] = {"type": "any" if choice == "required" else choice}
    elif isinstance(choice, dict) and "function" in choice:
        params["tool_choice"] = {"type": "tool", "name": choice["function"].get("name")}
    shape = params.get("response_format")
    if isinstance(shape, dict) and shape.get("type") in ("text", "json_schema"):
        schema = (params.pop("response_format").get("json_schema") or {}).get("schema")
        params |= {"output_config": {"format": {"type": "json_schema", "schema": schema}}} if schema else {}
    return params


def _tool(function: dict[str, Any]) -> dict[str, Any]:
    named = {key: function[key] for key in ("name", "description", "strict") if key in function}
    return named | {"input_schema": function.get("parameters") or {"type": "object"}}
