"""Reading an entry under `apps`."""

import functools
import shlex
from dataclasses import dataclass
from typing import Any

from promptreg.core.code import JAVASCRIPT
from promptreg.core.data import plain, sorted_keys
from promptreg.core.documents import line_of
from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import APP_TEMPLATE, PromptText, TextMessage
from promptreg.core.formats.fingerprints import model_fingerprint, watched_files_fingerprint
from promptreg.core.schema import CONFIG_NAME, App, Config, PromptFile, split_target
from promptreg.core.schema.config import model_behind
from promptreg.project.app_rules import entry_problem
from promptreg.project.subject import Subject


@dataclass(frozen=True, kw_only=True)
class AppSubject(Subject):
    """An app under test. `files` is the fingerprint of its files, and `params` go with the prompt that it returns.

    `other_models` has the fingerprint of each of its models but the first, by name.
    """

    app: App
    files: str
    params: dict[str, Any]
    other_models: dict[str, str]

    @property
    def path(self) -> str:
        return CONFIG_NAME

    @functools.cached_property
    def stored(self) -> PromptText:
        """The app in the shape of a prompt's text, whose one message is how it is started. Only baselines need that."""
        app = self.app
        options: dict[str, Any] = {
            "files": self.files,
            "env": app.env,
            "volatile": app.volatile,
            "before_each": app.before_each,
            "models": self.other_models,
        }
        options |= {"url": app.url, "headers": app.headers, "body": plain(app.body), "output": app.output}
        options = {key: value for key, value in options.items() if value}
        if app.returns == "prompt":
            options["returns"] = app.returns
        if app.method != "POST":
            options["method"] = app.method
        start = TextMessage(role="text", content=[app.function or shlex.join(app.command or app.start) or str(app.url)])
        return PromptText(template=APP_TEMPLATE, messages=[start], params=self.params, options=options)


def is_javascript(app: App) -> bool:
    path, _ = split_target(app.function or "")
    return path.endswith(JAVASCRIPT)


def read_app(name: str, config: Config, written: Any, files: dict[str, bytes], model: str | None) -> AppSubject:
    """Check an app's entry, which is `written` in the config, and return the app on its own model or the one named."""
    app = config.apps[name]
    own_model = next(iter(app.models), None)
    model = model_behind(name) if app.is_remote else model or own_model or config.default_model
    problem = entry_problem(app, config, model)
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
        other_models={other: model_fingerprint(config.models[other], None) for other in app.models[1:]},
        params=sorted_keys({key: value for key, value in params.items() if value is not None}),
    )
