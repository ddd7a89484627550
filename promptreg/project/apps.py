"""Reading an entry under `apps`."""

import functools
import itertools
import re
import shlex
from dataclasses import dataclass
from typing import Any

from promptreg.core.code import JAVASCRIPT
from promptreg.core.data import plain, sorted_keys
from promptreg.core.documents import line_of
from promptreg.core.errors import ProjectError, suggest
from promptreg.core.formats.baseline import APP_TEMPLATE, PromptText, TextMessage
from promptreg.core.formats.fingerprints import watched_files_fingerprint
from promptreg.core.redact import SECRET_NAME
from promptreg.core.registry import CHAT_PROVIDERS
from promptreg.core.schema import CONFIG_NAME, App, Config, PromptFile, split_target
from promptreg.project.config import params_problem
from promptreg.project.subject import Subject

_SHELL = re.compile(r"(?i)(ba|da|z|k|a|fi|c|tc)?sh|cmd|powershell|pwsh")
_SCRIPT_FLAG = re.compile(r"(?i)-\w*c|/[ck]|-command")  # after such a flag, a shell takes its script


@dataclass(frozen=True, kw_only=True)
class AppSubject(Subject):
    """An app under test. `files` is the fingerprint of its files, and `params` go with the prompt that it returns."""

    app: App
    files: str
    params: dict[str, Any]

    @property
    def path(self) -> str:
        return CONFIG_NAME

    @functools.cached_property
    def stored(self) -> PromptText:
        """The app in the shape of a prompt's text, whose one message is how it is started. Only baselines need that."""
        app = self.app
        options = {"files": self.files, "env": app.env, "volatile": app.volatile}
        options = {key: value for key, value in options.items() if value}
        if app.returns == "prompt":
            options["returns"] = app.returns
        start = TextMessage(role="text", content=[app.function or shlex.join(app.command)])
        return PromptText(template=APP_TEMPLATE, messages=[start], params=self.params, options=options)


def is_javascript(app: App) -> bool:
    path, _ = split_target(app.function or "")
    return path.endswith(JAVASCRIPT)


def read_app(name: str, config: Config, written: Any, files: dict[str, bytes], model: str | None) -> AppSubject:
    """Check an app's entry, which is `written` in the config, and return the app on its own model or the one named."""
    app = config.apps[name]
    own_model = next(iter(app.models), None)
    model = model or own_model or config.default_model
    problem = _problem(app, config, model)
    if not problem and not files:
        problem = 'say which files are this app, with "watch".'
    if problem:
        raise ProjectError(f'{CONFIG_NAME}:{line_of(written)}: app "{name}": {problem}')
    params = plain(config.models[model].params | app.params) if app.returns == "prompt" else {}
    return AppSubject(
        name=name,
        settings=PromptFile(model=own_model, samples=app.samples, gate=app.gate),
        model=model,
        is_elsewhere=True,
        app=app,
        files=watched_files_fingerprint(files.items()),
        params=sorted_keys({key: value for key, value in params.items() if value is not None}),
    )


def _problem(app: App, config: Config, model: str) -> str | None:
    """Return the first thing that is wrong with an app's entry."""
    if bool(app.command) == bool(app.function):
        return 'give either a "command" or a "function".'
    problem = _models_problem(app, config, [model, *app.models[1:]])
    if problem:
        return problem
    if app.returns == "prompt" and (app.command or app.python or app.env or app.volatile):
        return 'with `returns: prompt` it takes a "function", and no "command", "python", "env" or "volatile".'
    if app.params and app.returns == "answer":
        return 'an app sets its own parameters. Remove "params".'
    problem = params_problem(app.params, config.models[model])
    if problem:
        return problem
    if app.function and not split_target(app.function)[0].endswith((".py", *JAVASCRIPT)):
        return 'write "function" as FILE:NAME, in a Python or JavaScript file. Anything else is a "command".'
    for key, value in app.env.items():
        if re.search(SECRET_NAME, key) and "${" not in value:
            return f"{key} would be stored in baselines. Write it as ${{VARIABLE}}."
    for pattern in app.volatile:
        try:
            re.compile(pattern)
        except re.error as error:
            return f'"volatile" has a bad pattern: {error}.'
    return _command_problem(app.command)


def _models_problem(app: App, config: Config, models: list[str]) -> str | None:
    for model in models:
        if model not in config.models:
            return f'unknown model "{model}". {suggest(model, config.models)}'
        if app.returns == "answer" and config.models[model].provider not in CHAT_PROVIDERS:
            return f"its calls can only go to a model of the providers {', '.join(CHAT_PROVIDERS)}."
    if app.returns == "prompt" and len(models) > 1:
        return 'with `returns: prompt` its prompt goes to one model. Name one under "model".'
    return None


def _command_problem(command: list[str]) -> str | None:
    if len(command) == 1 and " " in command[0]:
        return 'no shell runs "command". Write it as a list, such as [node, app/cli.js, "{{ input }}"].'
    if command and _runs_the_cases_text(command):
        return 'a case\'s text would become a command. Pass it as an argument of its own, and use "$1" in the script.'
    return None


def _runs_the_cases_text(command: list[str]) -> bool:
    """True if a variable stands in the program's name, in a shell's script, or among a batch file's arguments."""
    if "{{" in command[0]:
        return True
    programs = [re.sub(r"(?i).*[/\\]|\.exe$", "", word) for word in command]
    if programs[0].lower().endswith((".bat", ".cmd")):
        return "{{" in "".join(command)
    scripts = [script for flag, script in itertools.pairwise(command) if _SCRIPT_FLAG.fullmatch(flag)]
    return any(map(_SHELL.fullmatch, programs)) and any("{{" in script for script in scripts)
