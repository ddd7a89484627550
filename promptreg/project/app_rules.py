"""What can be wrong with an entry under `apps`."""

import itertools
import re

from promptreg.core.code import JAVASCRIPT
from promptreg.core.errors import suggest
from promptreg.core.redact import SECRET_NAME
from promptreg.core.registry import CHAT_PROVIDERS
from promptreg.core.schema import App, Config, Model, split_target
from promptreg.project.config import params_problem, written_secret

PORT = re.compile(r"\{\{\s*port\s*\}\}")
SESSION = re.compile(r"\{\{\s*session\s*\}\}")
_SHELL = re.compile(r"(?i)(ba|da|z|k|a|fi|c|tc)?sh|cmd|powershell|pwsh")
_SCRIPT_FLAG = re.compile(r"(?i)-\w*c|/[ck]|-command")  # after such a flag, a shell takes its script


def entry_problem(app: App, config: Config, model: str) -> str | None:
    """Return the first thing that is wrong with an app's entry."""
    problem = _kind_problem(app) or _models_problem(app, config, [model, *app.models[1:]])
    if problem:
        return problem
    if app.returns == "prompt" and (app.command or app.python or app.env or app.volatile):
        return 'with `returns: prompt` it takes a "function", and no "command", "python", "env" or "volatile".'
    if app.params and app.returns == "answer":
        return 'an app sets its own parameters. Remove "params".'
    problem = params_problem(app.params, config.model(model))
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
    return _service_problem(app) or _commands_problem(app)


def _kind_problem(app: App) -> str | None:
    if app.start and not app.url:
        return 'say where the service takes a question, with "url", such as /chat.'
    if sum(map(bool, (app.command, app.function, app.url))) != 1:
        return 'give either a "command" or a "function", or the "url" of a service.'
    if not app.url and (app.headers or app.body is not None or app.method != "POST"):
        return '"method", "headers" and "body" are for a service, which has a "url".'
    if app.ready and not app.start:
        return '"ready" is for a service that has a "start".'
    if app.background_wait and (app.is_remote or app.returns == "prompt"):
        return '"background_wait" is for an app whose model calls are recorded.'
    if app.returns == "prompt" and (app.url or app.output):
        return 'with `returns: prompt` it takes a "function", and no "url" or "output".'
    return None


def _service_problem(app: App) -> str | None:
    if app.url is None:
        return None
    if app.is_remote and app.url.startswith("/"):
        return 'say how the service is started, with "start", or give the full "url" of one that runs already.'
    for key, path in (("url", app.url), ("ready", app.ready)):
        if app.start and path and not path.startswith("/"):
            return f'with "start", "{key}" is a path that begins with "/". The service listens on {{{{ port }}}}.'
    if any("{{" in SESSION.sub("", text) for text in (app.url, *app.headers.values())):
        return 'a case\'s text would become a header or a path. Put it in "body". Only {{ session }} may stand there.'
    secret = written_secret(Model(provider="http", url=app.url, headers=app.headers, body=app.body))
    return secret[1] if secret else None


def _models_problem(app: App, config: Config, models: list[str]) -> str | None:
    if app.is_remote:
        return 'the calls of a server that runs already are not recorded. Remove "model".' if app.models else None
    for model in models:
        if model not in config.models:
            return f'unknown model "{model}". {suggest(model, config.models)}'
        if app.returns == "answer" and config.models[model].provider not in CHAT_PROVIDERS:
            return f"its calls can only go to a model of the providers {', '.join(CHAT_PROVIDERS)}."
    if app.returns == "prompt" and len(models) > 1:
        return 'with `returns: prompt` its prompt goes to one model. Name one under "model".'
    return None


def _commands_problem(app: App) -> str | None:
    for key, command in (("command", app.command), ("start", app.start), ("before_each", app.before_each)):
        if len(command) == 1 and " " in command[0]:
            return f'no shell runs "{key}". Write it as a list of words, such as [node, app/main.js].'
    if app.command and _runs_the_cases_text(app.command):
        return 'a case\'s text would become a command. Pass it as an argument of its own, and use "$1" in the script.'
    for key, command in (("start", app.start), ("before_each", app.before_each)):
        if any("{{" in PORT.sub("", word) for word in command):
            return f'"{key}" takes no variable but {{{{ port }}}}.'
    if not app.start and any(map(PORT.search, app.before_each)):
        return 'only a service with a "start" has a {{ port }}.'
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
