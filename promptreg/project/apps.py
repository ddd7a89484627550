"""An entry under `apps`, as a prompt whose text is how it is started and a fingerprint of its files."""

import itertools
import re
import shlex
from typing import Any

from msgspec import structs

from promptreg.core.code import JAVASCRIPT
from promptreg.data import plain, sorted_keys
from promptreg.errors import ProjectError, suggest
from promptreg.formats.baseline import PromptText, TextMessage
from promptreg.formats.fingerprints import watched_files_fingerprint
from promptreg.project.config import CONFIG_NAME, params_problem
from promptreg.project.documents import line_of
from promptreg.project.prompts import Prompt
from promptreg.project.template import Places, Template
from promptreg.redact import SECRET_NAME
from promptreg.registry import CHAT_PROVIDERS
from promptreg.schema import App, Config, PromptFile, split_target

_SHELLS = r"(?i)(ba|da|z|k|a|fi|c|tc)?sh|cmd|powershell|pwsh"


def is_javascript(app: App) -> bool:
    return split_target(app.function or "")[0].endswith(JAVASCRIPT)


def app_prompt(name: str, config: Config, written: Any, files: dict[str, bytes], model: str | None) -> Prompt:
    app = config.apps[name]
    where = f"{CONFIG_NAME}:{line_of(written)}"
    model = model or app.model or ("default" if len(config.models) > 1 else next(iter(config.models)))
    problem = _problem(app, config, model) or (not files and 'say which files are this app, with "watch".')
    if problem:
        raise ProjectError(f'{where}: app "{name}": {problem}')
    options = {"files": watched_files_fingerprint(files.items()), "env": app.env, "volatile": app.volatile}
    start = TextMessage(role="text", content=[app.function or shlex.join(app.command)])
    text = PromptText(template="app", messages=[start], options={key: value for key, value in options.items() if value})
    if app.returns == "prompt":
        params = {
            key: value for key, value in plain(config.models[model].params | app.params).items() if value is not None
        }
        text = structs.replace(text, params=sorted_keys(params), options=text.options | {"returns": app.returns})
    settings = PromptFile(model=app.model, samples=app.samples, gate=app.gate)
    return Prompt(name, settings, None, model, Template(text, Places(CONFIG_NAME)), is_elsewhere=True, app=app)


def _problem(app: App, config: Config, model: str) -> str | None:
    if bool(app.command) == bool(app.function):
        return 'give either a "command" or a "function".'
    if model not in config.models:
        return f'unknown model "{model}". {suggest(model, config.models)}'
    if app.returns == "prompt" and (app.command or app.python or app.env or app.volatile):
        return 'with `returns: prompt` it takes a "function", and no "command", "python", "env" or "volatile".'
    if app.params and app.returns == "answer":
        return 'an app sets its own parameters. Remove "params".'
    problem = params_problem(app.params, config.models[model])
    if problem:
        return problem
    if app.returns == "answer" and config.models[model].provider not in CHAT_PROVIDERS:
        return f"its calls can only go to a model of the providers {', '.join(CHAT_PROVIDERS)}."
    if app.function and not (is_javascript(app) or split_target(app.function)[0].endswith(".py")):
        return 'write "function" as FILE:NAME, in a Python or JavaScript file. Anything else is a "command".'
    secret = next((key for key, value in app.env.items() if re.search(SECRET_NAME, key) and "${" not in value), None)
    if secret:
        return f"{secret} would be stored in baselines. Write it as ${{VARIABLE}}."
    for pattern in app.volatile:
        try:
            re.compile(pattern)
        except re.error as error:
            return f'"volatile" has a bad pattern: {error}.'
    return _command_problem(app.command)


def _command_problem(command: list[str]) -> str | None:
    if len(command) == 1 and " " in command[0]:
        return 'no shell runs "command". Write it as a list, such as [node, app/cli.js, "{{ input }}"].'
    programs = [re.sub(r"(?i).*[/\\]|\.exe$", "", word) for word in command]
    scripts = [after for word, after in itertools.pairwise(command) if re.fullmatch(r"(?i)-\w*c|/[ck]|-command", word)]
    in_script = any(re.fullmatch(_SHELLS, name) for name in programs) and any("{{" in script for script in scripts)
    is_batch = programs[:1] and programs[0].lower().endswith((".bat", ".cmd")) and "{{" in "".join(command)
    if in_script or is_batch or "{{" in "".join(command[:1]):
        return 'a case\'s text would become a command. Pass it as an argument of its own, and use "$1" in the script.'
    return None
