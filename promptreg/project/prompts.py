"""Reading a prompt: its file, its entry in the config, its model and its partials, merged into what is tested."""

import posixpath
import re
from dataclasses import dataclass, replace
from typing import Any

from msgspec import structs

from promptreg.core.data import plain, sorted_keys
from promptreg.core.documents import line_of
from promptreg.core.errors import MissingError, ProjectError, suggest
from promptreg.core.formats.baseline import PromptText
from promptreg.core.formats.versions import VERSION, versions_in_conflict
from promptreg.core.schema import CONFIG_NAME, PromptFile
from promptreg.project.config import is_partial, lacks_model, missing_model, params_problem
from promptreg.project.files import ProjectFiles
from promptreg.project.locations import Location
from promptreg.project.provider_params import for_provider
from promptreg.project.subject import Subject
from promptreg.prompts.engines.syntax import TemplateError, analyse
from promptreg.prompts.sources import Draft, SourceFile
from promptreg.prompts.template import Places, Template

PathAndLine = tuple[str, int]


@dataclass(frozen=True, kw_only=True)
class Prompt(Subject):
    """A prompt with all its settings merged, ready to render."""

    template: Template

    @property
    def path(self) -> str:
        return self.template.places.path

    @property
    def stored(self) -> PromptText:
        return self.template.text

    @property
    def inputs(self) -> frozenset[str]:
        return self.template.inputs


def read_prompt(name: str, location: Location, project: ProjectFiles, model: str | None = None) -> Prompt:
    """The prompt at a location, on its own model or on the one given."""
    config = project.config
    draft = _read_draft(location, project)
    settings = _merged_settings(location, draft)
    model = model or settings.model or config.default_model
    if model not in config.models:
        place = _place_of_setting("model", location, draft)
        raise _error_at(place, f'unknown model "{model}". {suggest(model, config.models)}')
    if location.dialect and location.entry.template:
        place = _place_of_setting("template", location, draft)
        raise _error_at(place, f'{location.path} has a syntax of its own. Remove "template".')

    sent_model = model
    if lacks_model(config.models[model]):
        if not draft.model:
            raise missing_model(model, project.config_document)
        sent_model = f"{model}:{draft.model}"

    return Prompt(
        name=name,
        settings=settings,
        version_line=line_of(draft.document, "version") if settings.version else None,
        model=sent_model,
        template=_template(location, draft, settings, project, model),
        named_model=draft.model,
        cases=draft.cases,
        is_elsewhere=_is_elsewhere(location),
    )


def _is_elsewhere(location: Location) -> bool:
    return bool(location.dialect or location.written)


def _error_at(place: PathAndLine, problem: str) -> ProjectError:
    path, line = place
    return ProjectError(f"{path}:{line}: {problem}")


def _read_draft(location: Location, project: ProjectFiles) -> Draft:
    """The prompt as its file alone has it."""
    folder = posixpath.dirname(location.path)

    def beside(name: str) -> str:
        return project.text(posixpath.normpath(posixpath.join(folder, name)))

    def neighbours() -> list[str]:
        return project.listed(folder)

    try:
        text = project.text(location.path)
    except MissingError as error:
        raise MissingError(f"{CONFIG_NAME}:{line_of(location.written, 'file')}: {error}") from None
    if not _is_elsewhere(location) and versions_in_conflict(text.encode()):
        raise ProjectError(f"{location.path}: its `version:` has a merge conflict. Run `promptreg bless` to mend it.")
    file = SourceFile(location.path, text, beside, neighbours, location.entry, project.text, project.strict)
    assert location.source
    draft = location.source.read(file)
    if _is_elsewhere(location):  # `bless` writes a version only into the prompts folder's own files
        return replace(draft, settings=structs.replace(draft.settings, version=None))
    version = draft.settings.version
    if version is not None and not re.fullmatch(VERSION, version):
        place = (location.path, line_of(draft.document, "version"))
        raise _error_at(place, '"version" must have three parts, such as 1.0.0.')
    return draft


def _merged_settings(location: Location, draft: Draft) -> PromptFile:
    """The file's settings, with those of the prompt's entry in the config on top."""
    entry = location.entry
    own = draft.settings
    return structs.replace(
        own,
        model=entry.model or own.model,
        template=entry.template or own.template,
        samples=entry.samples or own.samples,
        gate=entry.gate.over(own.gate),
    )


def _place_of_setting(key: str, location: Location, draft: Draft) -> PathAndLine:
    """Where a setting is written: in the prompt's entry if it is there, else in the prompt's file."""
    if getattr(location.entry, key):
        return CONFIG_NAME, line_of(location.written, key)
    return location.path, line_of(draft.document, key)


def _template(location: Location, draft: Draft, settings: PromptFile, project: ProjectFiles, model: str) -> Template:
    """The prompt's messages, partials and parameters, with the place of each in the files."""
    dialect = location.dialect
    params, param_places = _merged_params(location, draft, project, model)
    if settings.template:
        syntax: str = settings.template
        syntax_place = _place_of_setting("template", location, draft)
    else:
        syntax = project.config.template
        syntax_place = (CONFIG_NAME, line_of(project.config_document, "template"))
    places = Places(
        path=location.path,
        messages=draft.places,
        partials={name: path for name, (path, _) in draft.partials.items()},
        params=param_places,
        syntax=syntax_place,
        source=project.text(location.path).split("\n") if location.entry.symbol else [],
        imported={path: text.split("\n") for path, text in draft.imported.items()},
    )
    partials = {name: text.split("\n") for name, (_, text) in draft.partials.items()}
    if not dialect:  # another tool's format has found its partials itself
        for index, message in enumerate(draft.messages):
            try:
                _gather_partials("\n".join(message.content), None, syntax, project, partials, places)
            except TemplateError as error:
                raise places.located(error, index) from None
    text = PromptText(
        template=dialect.name if dialect else syntax,
        messages=draft.messages,
        partials=sorted_keys(partials),
        params=params,
        options=sorted_keys(plain(draft.options)),
    )
    template = Template(text, places)
    if dialect:
        template.variables  # noqa: B018 (a template that does not parse is an error even without a case)
    return template


def _merged_params(
    location: Location, draft: Draft, project: ProjectFiles, model: str
) -> tuple[dict[str, Any], dict[str, PathAndLine]]:
    """The parameters that are sent, and where each is written.

    The file's go over the model's, and the entry's over both. A null takes a parameter away.
    """
    settings = project.config.models[model]
    of_file = draft.settings.params
    if location.dialect:
        of_file = for_provider(of_file, settings.provider)
    places = {key: (location.path, line) for key, line in draft.lines.items()}
    for key in settings.params:
        places[key] = (CONFIG_NAME, _param_line(project.config_document["models"][model], key))
    for key in of_file:
        places[key] = (location.path, draft.lines.get(key) or _param_line(draft.document, key))
    for key in location.entry.params:
        places[key] = (CONFIG_NAME, _param_line(location.written, key))

    params = settings.params | of_file | location.entry.params
    for key, value in params.items():
        problem = params_problem({key: value}, settings)
        if problem:
            raise _error_at(places[key], problem)
    sent = {key: value for key, value in plain(params).items() if value is not None}
    return sorted_keys(sent), places


def _param_line(document: Any, key: str) -> int:
    params = document.get("params") if isinstance(document, dict) else None
    return line_of(params, key)


def _gather_partials(
    source: str, name: str | None, syntax: str, project: ProjectFiles, partials: dict[str, list[str]], places: Places
) -> None:
    """Add to `partials` and `places` all that a text includes, at any depth. `name` is None for a message's text."""
    try:
        included = analyse(source, syntax).includes
    except TemplateError as error:
        raise TemplateError(str(error), error.line, name) from None
    wanted = [partial for partial in included if partial]
    if None in included:  # a computed name could be any partial, so the prompt depends on them all
        wanted += filter(is_partial, project.includable)
    for partial in wanted:
        if partial not in project.includable:
            offset = max(source.find(partial), 0)
            line = source.count("\n", 0, offset) + 1
            remedy = suggest(partial, filter(is_partial, project.includable))
            raise TemplateError(f'there is no partial "{partial}" in the prompts folder. {remedy}', line, name)
        if partial not in partials:
            path = project.includable[partial]
            text = project.text(path).rstrip("\n")
            partials[partial] = text.split("\n")
            places.partials[partial] = path
            _gather_partials(text, partial, syntax, project, partials, places)
