"""promptfoo's providers that are the project's own: code, a command, an address, or `echo`."""

import contextlib
import json
import re
import shlex
from typing import Any

from promptreg.core.code import names_code
from promptreg.core.data import plain
from promptreg.core.schema import FILE_PREFIX
from promptreg.project.config import is_credential
from promptreg.promptfoo.importer.hosted import address_of, headers_of
from promptreg.promptfoo.importer.notes import LostError, Place
from promptreg.promptfoo.importer.original import Original
from promptreg.promptfoo.importer.values import is_code, names_file, without_empty
from promptreg.promptfoo.models import command_of

_HTTP_SETTINGS = (
    "url", "method", "headers", "body", "queryParams", "transformResponse", "responseParser", "maxRetries",
)  # fmt: skip
# These shape a request in ways that have no counterpart, so a provider with one is not carried over.
_LOST_HTTP_SETTINGS = ("request", "transformRequest", "sessionParser", "signatureAuth", "auth", "tls", "multipart")


def custom_model(original: Original, identifier: str, config: dict[str, Any], place: Place) -> dict[str, Any] | None:
    """Return the new config's model for a provider, or None if it is not the project's own. Raises LostError."""
    if identifier == "echo":
        return {"provider": "promptfoo", "model": "echo"}
    if re.match(r"https?(:|$)|\{\{\s*env\.", identifier):
        return _address_model(original, identifier, config, place)
    path = identifier.removeprefix("python:").removeprefix(FILE_PREFIX)
    if identifier.startswith("exec:"):
        model = _command_model(original, identifier)
    elif is_code(path):
        model = _function_model(original, path)
    else:
        return None
    notes = original.notes
    notes.change(place, "Your own provider counts as changed when its file does. Add other files of it to `watch`.")
    if "pythonExecutable" in config:
        what = 'the setting "pythonExecutable": promptreg\'s own Python runs it.'
        notes.lose(place.at(config, "pythonExecutable"), what)
    if config:
        model["config"] = _without_secrets(original, _with_data_files(original, config), place)
    return model


def _function_model(original: Original, path: str) -> dict[str, Any]:
    if not names_code(FILE_PREFIX + path):
        raise LostError("only Python and JavaScript are run. Start it with exec: instead.")
    return {"provider": "promptfoo", "function": original.keep(path)}


def _command_model(original: Original, identifier: str) -> dict[str, Any]:
    """Return the model for `exec:COMMAND`.

    promptfoo starts it in the folder of its config, and promptreg in the project's. So each file in it gets a new path.
    """
    words = command_of(identifier)
    if not words:
        raise LostError("it names no command.")
    new_paths = {word: original.keep(word) for word in words if ":" not in word and original.has(word)}
    command = [new_paths.get(word, word) for word in words]
    if words[0] in new_paths:
        command[0] = f"./{command[0]}"  # or it would be looked for on the PATH
    model: dict[str, Any] = {"provider": "promptfoo", "model": "exec:" + original.with_env(shlex.join(command))}
    if new_paths:
        model["watch"] = list(new_paths.values())
    return model


def _address_model(original: Original, identifier: str, config: dict[str, Any], place: Place) -> dict[str, Any]:
    for key in _LOST_HTTP_SETTINGS:
        if key in config:
            raise LostError(f'its "{key}" has no counterpart. Call the address from a function.')
    usual_method = "POST" if "body" in config else "GET"
    method = str(config.get("method") or usual_method).upper()
    if method not in ("POST", "PUT", "GET") or ("queryParams" in config and method != "GET"):
        raise LostError("only a POST or PUT with a body, or a GET with queryParams, can be sent.")
    notes = original.notes
    notes.lose_keys(config, _HTTP_SETTINGS, place, "the provider's setting")
    notes.change(place, "No file tells when the application at this address changes. Name its files with `watch`.")
    url = address_of(original, config.get("url") or identifier, place.at(config, "url"))
    headers = headers_of(original, config, place)
    body = _with_data_files(original, config.get("queryParams" if method == "GET" else "body"))
    model = {
        "provider": "promptfoo",
        "url": url,
        "method": None if method == "POST" else method,
        "headers": headers,
        "body": _without_secrets(original, body, place, "body"),
    }
    transform: Any = config.get("transformResponse") or config.get("responseParser")
    if names_file(transform):
        transform = FILE_PREFIX + original.keep(transform)
    if transform:
        model["config"] = {"transformResponse": transform}
    return without_empty(model)


def _with_data_files(original: Original, value: Any) -> Any:
    """Return a provider's setting with the files that it names read in. As in promptfoo, a file of code is not read."""
    if isinstance(value, dict):
        return {key: _with_data_files(original, item) for key, item in value.items()}
    return value if is_code(value) else plain(original.with_files(value))


def _without_secrets(original: Original, value: Any, place: Place, key: str = "") -> Any:
    """Return the setting named `key`, with an environment variable in the place of each secret in it."""
    if isinstance(value, dict):
        return {name: _without_secrets(original, item, place, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(original, item, place) for item in value]
    if not isinstance(value, str):
        return value
    if key == "body":  # a body may be JSON within a text
        with contextlib.suppress(ValueError):
            data = json.loads(value)
            if isinstance(data, dict):
                return _without_secrets(original, data, place)
    if not is_credential(key) or "{{" in value:
        return original.with_env(value)
    variable = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", key).upper()  # accessToken becomes ACCESS_TOKEN
    original.notes.change(place, f'The setting "{key}" was not copied. Put it in the variable {variable}.')
    return "${" + variable + "}"
