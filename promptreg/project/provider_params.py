"""The parameters that each service takes, and their translation from OpenAI's spelling."""

import re
from typing import Any

_REFUSING_A_SEED = r"https://(generativelanguage\.googleapis\.com|(api|codestral)\.mistral\.ai)\b"


def refuses_seed(base_url: str) -> bool:
    """True for the address of a service that is known to refuse a request with a `seed`."""
    return bool(re.search(_REFUSING_A_SEED, base_url))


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
    function = _function_in(choice)
    return {"type": "tool", "name": function.get("name")} if function else choice


def _anthropic_tool(tool: Any) -> Any:
    function = _function_in(tool)
    if not function:
        return tool
    named = {key: function[key] for key in ("name", "description", "strict") if key in function}
    return named | {"input_schema": function.get("parameters") or {"type": "object"}}


def _function_in(value: Any) -> Any:
    """Return the function that a tool or a tool choice describes, in either of OpenAI's protocols, or else None."""
    if not isinstance(value, dict):
        return None
    return value.get("function") or (value if value.get("type") == "function" else None)
