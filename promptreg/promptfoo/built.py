"""What promptfoo gives to a function that builds a prompt, and what it makes of the result."""

import json
from typing import Any

from promptreg.core.code import Code
from promptreg.core.data import plain
from promptreg.core.errors import RejectedError
from promptreg.prompts.engines.syntax import TemplateError
from promptreg.prompts.sources import render_in
from promptreg.targets.built import BuilderDialect, Opening
from promptreg.targets.variant import AppVariant


def context_of(variant: AppVariant, variables: dict[str, Any]) -> dict[str, Any]:
    """Return the function's argument: the variables, and the model as promptfoo describes a provider."""
    model = variant.project.config.model(variant.model)
    provider_id = f"{model.provider}:{model.model}" if model.model else model.provider
    return {"vars": plain(variables), "provider": {"id": provider_id, "label": variant.model}, "config": {}}


def opening_of(result: Any, code: Code, variables: dict[str, Any]) -> Opening:
    """Return the messages in a function's result, which is itself a template, and the parameters under its `config`."""
    prompt = result
    params: Any = {}
    if isinstance(result, dict) and "prompt" in result:
        prompt = result["prompt"]
        params = result.get("config") or {}
    if not prompt or not isinstance(prompt, str | list | dict) or not isinstance(params, dict):
        raise RejectedError(f"{code} returned no prompt. Return a text or a list of messages.")
    text = prompt if isinstance(prompt, str) else json.dumps(prompt)
    try:
        return render_in("promptfoo", text, variables), params
    except TemplateError as error:
        raise RejectedError(f"the prompt that {code} returned: {error}") from None


PROMPTFOO = BuilderDialect(context_of, opening_of)
