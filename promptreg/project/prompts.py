"""Reading a prompt: its file, its entry in the config, its model and its partials, merged into what is tested."""

import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from msgspec import structs

from promptreg.data import plain, sorted_keys
from promptreg.errors import MissingError, ProjectError, suggest
from promptreg.formats.baseline import PromptText
from promptreg.formats.versions import VERSION
from promptreg.project.config import CONFIG_NAME, is_partial, lacks_model, missing_model, params_problem
from promptreg.project.documents import line_of
from promptreg.project.locations import Location
from promptreg.project.portable import for_provider
from promptreg.project.sources import Draft, SourceFile
from promptreg.project.syntax import TemplateError, analyse
from promptreg.project.template import Places, Template
from promptreg.schema import App, Config, PromptFile


@dataclass(frozen=True)
class Prompt:
    """`replaced_model` is the one that its file names, when the config's is sent instead. `cases` are in its file.

    `is_elsewhere` says that it has an entry in the config, or is in another tool's format.
    """

    name: str
    settings: PromptFile
    version_line: int | None
    model: str
    template: Template
    replaced_model: str | None = None
    cases: Sequence[Any] = ()
    is_elsewhere: bool = False
    app: App | None = None

    @property
    def path(self) -> str:
        return self.template.places.path


@dataclass(frozen=True)
class Surroundings:
    """What a prompt can see. `includable` has the prompts folder's files with their paths."""

    config: Config
    document: Any
    includable: Mapping[str, str]
    text: Callable[[str], str]
    listed: Callable[[str], list[str]]
    strict: bool


def read_prompt(name: str, location: Location, around: Surroundings, model: str | None = None) -> Prompt:
    path = location.path
    entry = location.entry
    config = around.config
    draft = _draft(location, around)
    own = draft.settings
    dialect = location.source.dialect
    if own.version is not None and not re.fullmatch(VERSION, own.version):
        raise ProjectError(
            f'{path}:{line_of(draft.document, "version")}: "version" must have three parts, such as 1.0.0.'
        )

    def place(key: str) -> tuple[str, int]:
        return (
            (CONFIG_NAME, line_of(location.written, key))
            if getattr(entry, key)
            else (path, line_of(draft.document, key))
        )

    given = {key: getattr(entry, key) or getattr(own, key) for key in ("model", "template", "samples")}
    settings = structs.replace(own, **given, gate=entry.gate.over(own.gate))
    model = model or settings.model or ("default" if len(config.models) > 1 else next(iter(config.models)))
    if model not in config.models:
        raise ProjectError(
            "{}:{}: ".format(*place("model")) + f'unknown model "{model}". {suggest(model, config.models)}'
        )
    if dialect and entry.template:
        raise ProjectError("{}:{}: ".format(*place("template")) + f'{path} has a syntax of its own. Remove "template".')
    sends_the_files = lacks_model(config.models[model])
    if sends_the_files and not draft.model:
        raise missing_model(model, around.document)
    params, param_places = _params(location, draft, around, model)
    syntax = dialect.name if dialect else settings.template or config.template
    syntax_place = place("template") if settings.template else (CONFIG_NAME, line_of(around.document, "template"))
    in_pieces = around.text(path).split("\n") if entry.symbol else []
    places = Places(
        path, draft.places, {key: at for key, (at, _) in draft.partials.items()}, param_places, syntax_place, in_pieces
    )
    partials = {key: text.split("\n") for key, (_, text) in draft.partials.items()}
    for index, message in enumerate([] if dialect else draft.messages):
        try:
            _gather_partials("\n".join(message.content), None, syntax, around, partials, places)
        except TemplateError as error:
            raise places.located(error, index) from None
    text = PromptText(
        template=syntax,
        messages=draft.messages,
        partials=sorted_keys(partials),
        params=params,
        options=sorted_keys(plain(draft.options)),
    )
    template = Template(text, places)
    if dialect:
        template.variables  # noqa: B018 (a template that does not parse is an error even without a case)
    is_replaced = not sends_the_files and draft.model != config.models[model].model
    return Prompt(
        name,
        settings,
        line_of(draft.document, "version") if own.version else None,
        f"{model}:{draft.model}" if sends_the_files else model,
        template,
        draft.model if is_replaced else None,
        draft.cases,
        bool(dialect or location.written),
    )


def _draft(location: Location, around: Surroundings) -> Draft:
    folder = posixpath.dirname(location.path)

    def beside(name: str) -> str:
        return around.text(posixpath.normpath(posixpath.join(folder, name)))

    try:
        text = around.text(location.path)
    except MissingError as error:
        raise MissingError(f"{CONFIG_NAME}:{line_of(location.written, 'file')}: {error}") from None
    draft = location.source.read(
        SourceFile(
            location.path, text, beside, lambda: around.listed(folder), location.entry, around.text, around.strict
        )
    )
    is_ours = not (location.source.dialect or location.written)  # `bless` writes a version into no other file
    return draft if is_ours else replace(draft, settings=structs.replace(draft.settings, version=None))


def _params(
    location: Location, draft: Draft, around: Surroundings, model: str
) -> tuple[dict[str, Any], dict[str, tuple[str, int]]]:
    """The model's, the file's over those, and the entry's over both; and where each of them stands."""
    settings = around.config.models[model]
    own = draft.settings.params
    if location.source.dialect:
        own = for_provider(own, settings.provider)
    layers = [
        (settings.params, CONFIG_NAME, around.document["models"][model]),
        (own, location.path, draft.document),
        (location.entry.params, CONFIG_NAME, location.written),
    ]
    params = {}
    places = {key: (location.path, line) for key, line in draft.lines.items()}
    for layer, path, document in layers:
        written = document.get("params") if isinstance(document, dict) else None
        for key, value in layer.items():
            line = draft.lines.get(key) if layer is own else None
            params[key], places[key] = value, (path, line or line_of(written, key))
    for key, value in params.items():
        problem = params_problem({key: value}, settings)
        if problem:
            raise ProjectError("{}:{}: ".format(*places[key]) + problem)
    return sorted_keys({key: value for key, value in plain(params).items() if value is not None}), places


def _gather_partials(
    source: str, name: str | None, syntax: str, around: Surroundings, partials: dict[str, list[str]], places: Places
) -> None:
    try:
        included = analyse(source, syntax).includes
    except TemplateError as error:
        raise TemplateError(str(error), error.line, name) from None
    # A computed name could be any partial, so the prompt depends on them all.
    computed = [file for file in around.includable if is_partial(file)] if None in included else []
    for partial in (*filter(None, included), *computed):
        if partial not in around.includable:
            line = source.count("\n", 0, max(source.find(partial), 0)) + 1
            remedy = suggest(partial, filter(is_partial, around.includable))
            raise TemplateError(f'there is no partial "{partial}" in the prompts folder. {remedy}', line, name)
        if partial not in partials:
            text = around.text(around.includable[partial]).rstrip("\n")
            partials[partial], places.partials[partial] = text.split("\n"), around.includable[partial]
            _gather_partials(text, partial, syntax, around, partials, places)
