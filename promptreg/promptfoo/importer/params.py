"""The parameters that promptfoo sends to a model: those that are written, less some, and its own defaults."""

import re
from typing import Any

from promptreg.core.data import plain
from promptreg.core.schema import FILE_PREFIX, Model
from promptreg.project.config import params_problem
from promptreg.project.provider_params import for_provider, refuses_seed
from promptreg.promptfoo.importer.notes import LostError, Place
from promptreg.promptfoo.importer.original import Original
from promptreg.promptfoo.importer.values import mapping

PARAMS = (
    "temperature", "max_tokens", "max_completion_tokens", "max_output_tokens", "top_p", "top_k", "min_p", "seed",
    "frequency_penalty", "presence_penalty", "stop", "stop_sequences", "response_format", "tools", "tool_choice",
    "reasoning_effort", "reasoning", "verbosity", "instructions", "thinking", "think", "format", "num_predict",
    "num_ctx", "repeat_penalty", "keep_alive", "service_tier", "user", "store", "random_seed", "passthrough",
    "extra_body",
)  # fmt: skip
_PART_OF_THE_TASK = ("tools", "tool_choice", "response_format", "format", "instructions")
_REASONING_MODEL = r"(^|/|ft:)(o[134]|gpt-[5-9])"
_CLAUDE_WITHOUT_SAMPLING = r"claude-(mythos|opus-4[-.][7-9]|([a-z]+-)?[5-9]\b)"
# The limits that promptfoo sets unasked.
_DEFAULT_MAX_TOKENS = 1024
_DEFAULT_MAX_TOKENS_WITH_THINKING = 2048


def params_of(
    original: Original, config: dict[str, Any], model: dict[str, Any], place: Place, lost: list[str]
) -> dict[str, Any]:
    """Return the parameters among a config's keys, without those that promptfoo does not send to that model.

    `lost` gets a line for each that is left out though it is part of what the model is asked.
    """
    if config.get("functions"):
        lost.append(original.notes.lose(place.at(config, "functions"), 'the "functions": write them as "tools".'))
    given = {key: config[key] for key in PARAMS if config.get(key) is not None}
    for key in _unsent(given, model):
        given.pop(key, None)
    for key in ("passthrough", "extra_body"):
        given |= mapping(given.pop(key, None), place, f'"{key}"')
    if "seed" in given and refuses_seed(model.get("base_url", "")):
        del given["seed"]
        original.notes.change(place.at(config, "seed"), 'The service refuses a "seed", so none is sent.')
    params: dict[str, Any] = {}
    for key, value in given.items():
        key_place = place.at(config, key)
        try:
            params |= _converted(original, key, value, model["provider"], key_place)
        except (LostError, TypeError, AttributeError) as error:  # the last two come from a value of the wrong shape
            line = original.notes.lose(key_place, f'the parameter "{key}": {error}')
            if key in _PART_OF_THE_TASK or FILE_PREFIX in str(value):
                lost.append(line)
    return params


def _unsent(params: dict[str, Any], model: dict[str, Any]) -> tuple[str, ...]:
    name = str(model.get("model"))
    if model["provider"] == "openai":
        return ("temperature", "max_tokens") if re.search(_REASONING_MODEL, name) else ("max_completion_tokens",)
    if model["provider"] == "anthropic":
        if re.search(_CLAUDE_WITHOUT_SAMPLING, name):
            return ("temperature", "top_p", "top_k")
        if _rules_out_temperature(params):
            return ("temperature",)
    return ()


def _rules_out_temperature(params: dict[str, Any]) -> bool:
    """True if Anthropic takes no temperature beside these parameters."""
    thinking = params.get("thinking")
    is_thinking = isinstance(thinking, dict) and thinking.get("type") != "disabled"
    return is_thinking or "top_p" in params


def _converted(original: Original, key: str, value: Any, provider: str, place: Place) -> dict[str, Any]:
    """Return one parameter with its files read, as the provider spells it. Raises LostError."""
    value = plain(original.with_files(value))
    if key == "tools" and isinstance(value, list):
        value = _flattened(value)  # a file among them may hold several
    problem = params_problem({key: value}, Model(provider=provider, seed=False))
    if problem:
        raise LostError(problem)
    if "{{" in str(value):
        original.notes.change(place, f'The parameter "{key}" is sent as written, and not filled in.')
    return for_provider({key: value}, provider)


def _flattened(items: list[Any]) -> list[Any]:
    flat = []
    for item in items:
        flat += item if isinstance(item, list) else [item]
    return flat


def default_params(params: dict[str, Any], model: dict[str, Any], *, is_reasoning: bool) -> dict[str, Any]:
    """Return what promptfoo adds to these parameters unasked. promptreg sends only what its config says."""
    defaults = {}
    if model["provider"] == "anthropic":
        if not _rules_out_temperature(params) and not re.search(_CLAUDE_WITHOUT_SAMPLING, model["model"]):
            defaults["temperature"] = 0
        defaults["max_tokens"] = _DEFAULT_MAX_TOKENS_WITH_THINKING if "thinking" in params else _DEFAULT_MAX_TOKENS
    elif not is_reasoning and not re.search(_REASONING_MODEL, model["model"]):
        defaults["temperature"] = 0
        if "max_output_tokens" not in params:
            defaults["max_tokens"] = _DEFAULT_MAX_TOKENS
    return defaults
