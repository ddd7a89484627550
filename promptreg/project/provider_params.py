"""Translating the parameters in another tool's prompt file from OpenAI's spelling to a provider's own."""

from typing import Any


def for_provider(params: dict[str, Any], provider: str) -> dict[str, Any]:
    """Parameters as a provider spells them. What it has no word for is left as it is, for the server to refuse."""
    params = dict(params)
    if provider in ("anthropic", "ollama") and "max_completion_tokens" in params:
        params["max_tokens"] = params.pop("max_completion_tokens")
    if provider != "anthropic":
        return params
    stop = params.pop("stop", None)
    if stop:
        params["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    if "tools" in params:
        params["tools"] = [_anthropic_tool(tool) for tool in params["tools"]]
    if "tool_choice" in params:
        params["tool_choice"] = _anthropic_tool_choice(params["tool_choice"])
    response_format = params.get("response_format")
    if isinstance(response_format, dict) and response_format.get("type") in ("text", "json_schema"):
        del params["response_format"]
        schema = (response_format.get("json_schema") or {}).get("schema")
        if schema:
            params["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    return params


def _anthropic_tool_choice(choice: Any) -> Any:
    if isinstance(choice, str):
        return {"type": "any" if choice == "required" else choice}
    if isinstance(choice, dict) and "function" in choice:
        return {"type": "tool", "name": choice["function"].get("name")}
    return choice


def _anthropic_tool(tool: Any) -> Any:
    if "function" not in tool:
        return tool
    function = tool["function"]
    named = {key: function[key] for key in ("name", "description", "strict") if key in function}
    return named | {"input_schema": function.get("parameters") or {"type": "object"}}
