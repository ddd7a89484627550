"""Reading a prompt with its partials, and rendering its messages."""

import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from promptreg.core.message import Message
from promptreg.data import as_text, fingerprint, plain, sorted_keys
from promptreg.errors import ProjectError, suggest
from promptreg.formats.baseline import PromptText
from promptreg.formats.versions import VERSION
from promptreg.project.config import is_partial, params_problem
from promptreg.project.documents import line_of
from promptreg.project.sources import MessagePlace, Source
from promptreg.project.templates import Renderer, TemplateError, analyse, single_brace_names
from promptreg.schema import Config, PromptFile, Syntax


@dataclass(frozen=True)
class Places:
    """Where a prompt's parts stand in the files, for errors and for blame."""

    path: str
    messages: list[MessagePlace] = field(default_factory=list)
    partials: dict[str, str] = field(default_factory=dict)
    params: dict[str, tuple[str, int]] = field(default_factory=dict)
    syntax: tuple[str, int] = ("", 1)

    def line(self, message: int, offset: int) -> int:
        place = self.messages[message] if message < len(self.messages) else MessagePlace()
        return place.text_line + (offset if place.is_block else 0)


class Template:
    """A prompt's text, ready to render: today's, or the one in a baseline."""

    def __init__(self, text: PromptText, places: Places) -> None:
        self.text = text
        self.places = places
        self._sources = ["\n".join(message.content) for message in text.messages]
        self._partials = {name: "\n".join(lines) for name, lines in text.partials.items()}

    @functools.cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.text)

    @functools.cached_property
    def variables(self) -> frozenset[str]:
        sources = [*self._sources, *self._partials.values()]
        return frozenset(name for source in sources for name in analyse(source, self.text.template).variables)

    @property
    def is_text(self) -> bool:
        return self.text.messages[0].role == "text"

    @property
    def inputs(self) -> frozenset[str]:
        """The variables that reach the model: a text prompt is followed by `input` without naming it."""
        return self.variables | {"input"} if self.is_text else self.variables

    def ignores(self, variables: Mapping[str, Any]) -> bool:
        """A text prompt can be sent alone, so a misnamed variable would raise no error by itself."""
        return self.is_text and bool(variables) and self.inputs.isdisjoint(variables)

    @functools.cached_property
    def _renderer(self) -> Renderer:
        return Renderer(self.text.template, self._partials)

    def render(self, variables: Mapping[str, Any]) -> list[Message]:
        messages = []
        for index, (message, source) in enumerate(zip(self.text.messages, self._sources, strict=True)):
            try:
                self._refuse_single_braces(source, variables)
                messages.append(Message(message.role, [self._renderer.render(source, variables)]))
            except TemplateError as error:
                raise _located(error, self.places, index) from None
        if not self.is_text:
            return messages
        if "input" not in variables or "input" in self.variables:
            return [Message("user", messages[0].parts)]
        return [Message("system", messages[0].parts), Message("user", [as_text(variables["input"])])]

    def _refuse_single_braces(self, source: str, variables: Mapping[str, Any]) -> None:
        if self.text.template != "jinja":
            return
        for partial, text in ((None, source), *self._partials.items()):
            for name, line in single_brace_names(text).items():
                if name in variables:
                    remedy = f"Write {{{{ {name} }}}}, or set `template: format`."
                    raise TemplateError(f"{{{name}}} is not filled in by Jinja. {remedy}", line, partial)


def _located(error: TemplateError, places: Places, message: int) -> ProjectError:
    if error.source:
        return ProjectError(f"{places.partials.get(error.source, error.source)}:{error.line}: {error}")
    return ProjectError(f"{places.path}:{places.line(message, error.line - 1)}: {error}")


@dataclass(frozen=True)
class Prompt:
    name: str
    settings: PromptFile
    version_line: int | None
    model: str
    template: Template

    @property
    def path(self) -> str:
        return self.template.places.path


@dataclass(frozen=True)
class PromptFolder:
    """What a prompt can see: the config, and the files it may include, each as its path and a way to read it."""

    config: Config
    param_places: Callable[[str], dict[str, tuple[str, int]]]
    syntax_place: tuple[str, int]
    paths: Mapping[str, str]
    read: Callable[[str], str]


def parse_prompt(name: str, file: str, source: Source, folder: PromptFolder, model: str | None = None) -> Prompt:
    path = folder.paths[file]
    settings, document, messages, lines = source.read(folder.read(file), path)
    if settings.version is not None and not re.fullmatch(VERSION, settings.version):
        raise ProjectError(f'{path}:{line_of(document, "version")}: "version" must have three parts, such as 1.0.0.')
    models = folder.config.models
    model = model or settings.model or ("default" if len(models) > 1 else next(iter(models)))
    if model not in models:
        raise ProjectError(f'{path}:{line_of(document, "model")}: unknown model "{model}". {suggest(model, models)}')
    if problem := params_problem(settings.params, models[model]):
        raise ProjectError(f"{path}:{line_of(document, 'params')}: {problem}")
    syntax = settings.template or folder.config.template
    own_params = {key: (path, line_of(document["params"], key)) for key in settings.params}
    syntax_place = (path, line_of(document, "template")) if settings.template else folder.syntax_place
    places = Places(path, lines, params=folder.param_places(model) | own_params, syntax=syntax_place)
    partials: dict[str, list[str]] = {}
    for index, message in enumerate(messages):
        try:
            _gather_partials("\n".join(message.content), None, syntax, folder, partials, places)
        except TemplateError as error:
            raise _located(error, places, index) from None
    params = {key: to for key, to in plain(models[model].params | settings.params).items() if to is not None}
    text = PromptText(template=syntax, messages=messages, partials=sorted_keys(partials), params=sorted_keys(params))
    version_line = line_of(document, "version") if settings.version else None
    return Prompt(name, settings, version_line, model, Template(text, places))


def _gather_partials(
    source: str, name: str | None, syntax: Syntax, folder: PromptFolder, partials: dict[str, list[str]], places: Places
) -> None:
    try:
        included = analyse(source, syntax).includes
    except TemplateError as error:
        raise TemplateError(str(error), error.line, name) from None
    # A computed name could be any partial, so the prompt depends on them all.
    computed = [file for file in folder.paths if is_partial(file)] if None in included else []
    for partial in (*filter(None, included), *computed):
        if partial not in folder.paths:
            line = source.count("\n", 0, max(source.find(partial), 0)) + 1
            remedy = suggest(partial, filter(is_partial, folder.paths))
            raise TemplateError(f'there is no partial "{partial}" in the prompts folder. {remedy}', line, name)
        if partial not in partials:
            text = folder.read(partial).rstrip("\n")
            partials[partial], places.partials[partial] = text.split("\n"), folder.paths[partial]
            _gather_partials(text, partial, syntax, folder, partials, places)
