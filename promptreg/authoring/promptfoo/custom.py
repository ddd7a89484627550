"""promptfoo's providers that are the project's own: code, a command, an address, or `echo`."""

import contextlib
import json
import re
import shlex
from typing import Any

from promptreg.authoring.promptfoo.hosted import address_of, headers_of
from promptreg.authoring.promptfoo.source import FILE, LostError, Place, Source, is_code, names_file
from promptreg.core.code import names_code
from promptreg.data import plain
from promptreg.project.config import command_of, is_credential

_HTTP_SETTINGS = (
    "url",
    "method",
    "headers",
    "body",
    "queryParams",
    "transformResponse",
    "responseParser",
    "maxRetries",
)
_SHAPING = ("request", "transformRequest", "sessionParser", "signatureAuth", "auth", "tls", "multipart")


def custom_model(source: Source, identifier: str, config: dict[str, Any], place: Place) -> dict[str, Any] | None:
    """None for one that is not the project's own."""
    if identifier == "echo":
        return {"provider": "promptfoo", "model": "echo"}
    if re.match(r"https?(:|$)|\{\{\s*env\.", identifier):
        return _address(source, identifier, config, place)
    if identifier.startswith("exec:"):
        model = _command(source, identifier)
    elif is_code(path := identifier.removeprefix("python:").removeprefix(FILE)):
        if not names_code(FILE + path):
            raise LostError("only Python and JavaScript are run. Start it with exec: instead.")
        model = {"provider": "promptfoo", "function": source.kept(path)}
    else:
        return None
    source.change(place, "Your own provider counts as changed when its file does. Add other files of it to `watch`.")
    if "pythonExecutable" in config:
        source.lose(
            place.at(config, "pythonExecutable"), 'the setting "pythonExecutable": promptreg\'s own Python runs it.'
        )
    return model | ({"config": _public(source, _with_files(source, config), place)} if config else {})


def _with_files(source: Source, value: Any) -> Any:
    """promptfoo reads the files that a provider's config names, but for code."""
    if isinstance(value, dict):
        return {key: _with_files(source, item) for key, item in value.items()}
    return value if is_code(value) else plain(source.loaded(value))


def _command(source: Source, identifier: str) -> dict[str, Any]:
    """There it starts in the config's folder, and here in the project's."""
    words = command_of(identifier)
    if not words:
        raise LostError("it names no command.")
    files = {word: source.kept(word) for word in words if ":" not in word and source.has(word)}
    words = [
        files.get(word, word) if index or word not in files else f"./{files[word]}" for index, word in enumerate(words)
    ]
    watch = {"watch": list(files.values())} if files else {}
    return {"provider": "promptfoo", "model": "exec:" + source.with_env(shlex.join(words)), **watch}


def _address(source: Source, identifier: str, config: dict[str, Any], place: Place) -> dict[str, Any]:
    key = next((key for key in _SHAPING if key in config), None)
    if key:
        raise LostError(f'its "{key}" has no counterpart. Call the address from a function.')
    method = str(config.get("method") or ("POST" if "body" in config else "GET")).upper()
    if method not in ("POST", "PUT", "GET") or ("queryParams" in config and method != "GET"):
        raise LostError("only a POST or PUT with a body, or a GET with queryParams, can be sent.")
    source.lose_keys(config, _HTTP_SETTINGS, place, "the provider's setting")
    source.change(place, "No file tells when the application at this address changes. Name its files with `watch`.")
    reader = config.get("transformResponse") or config.get("responseParser")
    given = {
        "url": address_of(source, config.get("url") or identifier, place.at(config, "url")),
        "method": method if method != "POST" else None,
        "headers": headers_of(source, config, place),
        "body": _public(
            source, _with_files(source, config.get("queryParams" if method == "GET" else "body")), place, "body"
        ),
        "config": reader and {"transformResponse": FILE + source.kept(reader) if names_file(reader) else reader},
    }
    return {"provider": "promptfoo"} | {key: value for key, value in given.items() if value}


def _public(source: Source, value: Any, place: Place, key: str = "") -> Any:
    """With a variable in the place of each key."""
    if isinstance(value, dict):
        return {name: _public(source, item, place, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_public(source, item, place) for item in value]
    if not isinstance(value, str):
        return value
    with contextlib.suppress(ValueError):
        if key == "body" and isinstance(data := json.loads(value), dict):
            return _public(source, data, place)
    if not is_credential(key) or "{{" in value:
        return source.with_env(value)
    variable = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", key).upper()
    source.change(place, f'The setting "{key}" was not copied. Put it in the variable {variable}.')
    return f"${{{variable}}}"
