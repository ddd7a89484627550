"""Reading a `.prompty` file: its body, its parameters and what its inputs fall back on."""

import posixpath
import re
from typing import Any

from promptreg.core.documents import Map, parse_yaml
from promptreg.core.errors import ProjectError, suggest
from promptreg.core.formats.baseline import TextMessage
from promptreg.core.schema import FILE_PREFIX, PromptFile
from promptreg.prompts import pictures
from promptreg.prompts.engines.syntax import TemplateError
from promptreg.prompts.sources import Draft, MessagePlace, SourceFile
from promptreg.prompts.sources.lines import first_line_of, refuse_conflict
from promptreg.prompts.sources.prompty.engines import ENGINES
from promptreg.prompts.sources.prompty.model import is_version_2, model_fields, model_name, parameters, require_chat
from promptreg.prompts.sources.prompty.references import Node, ReferencedFiles, environment_reference

_OPENING = re.compile(r"\s*(---|\+\+\+)[ \t]*\n")
_CLOSING = re.compile(r"^[ \t]*(?:---|\+\+\+)[ \t]*$", re.MULTILINE)
_PICTURE_VARIABLE = re.compile(r"!\[[^\]\n]*\]\(\{\{+\s*(\w+)\s*\}\}")
_UNSUPPORTED = {
    "base": "Copy what the prompt takes from its base into this file.",
    "inputSchema": 'List its properties under "inputs".',
    "outputSchema": 'List its properties under "outputs".',
}


def read(file: SourceFile) -> Draft:
    front, body, start = _split(file)
    for key, node in front.fields().items():
        if key in _UNSUPPORTED:
            raise node.error(f'"{key}" is not supported. {_UNSUPPORTED[key]}')
    model = model_fields(front)
    require_chat(model)
    version = 2 if is_version_2(front, model) else 1
    engine = _engine(front)
    try:
        used = ENGINES[engine](body).variables
    except TemplateError as error:
        raise ProjectError(f"{file.path}:{start + error.line - 1}: {error}") from None
    inputs = {name: node.followed() for name, node in front.get("inputs").named().items()}
    sample = _sample(front, inputs, version)
    options = {"version": version, "engine": engine, **_input_options(inputs, sample, used, version)}
    options["sends_attributes"] = version == 2 and _is_lenient(front)
    options = {key: value for key, value in options.items() if value}
    params, lines = parameters(front, model)
    lines |= {option: _line_of_option(option, front, version) for option in options}
    picture_inputs = [name for name, kind in options.get("kinds", {}).items() if kind == "image"]
    values = _with_pictures(sample, [*picture_inputs, *_PICTURE_VARIABLE.findall(body)], file.path)
    is_case = _is_usable(values, used, options.get("required", []))
    return Draft(
        PromptFile(params=params),
        front.value,
        [TextMessage(role="text", content=body.split("\n"))],
        [MessagePlace(start, start, is_block=True)],
        options=options,
        lines=lines,
        model=model_name(model),
        cases=[_case(values, front)] if is_case else [],
    )


def _line_of_option(option: str, front: Node, version: int) -> int:
    if option in ("engine", "sends_attributes"):
        return front.get("template").line
    if option == "defaults" and version == 1 and front.get("sample").value:
        return front.get("sample").line
    return front.get("inputs").line


def _is_usable(sample: dict[str, Any], used: frozenset[str], required: list[str]) -> bool:
    """Return whether a sample can be a case: the template reads some of it, and it has every required input."""
    is_ignored = bool(used) and used.isdisjoint(sample)
    return bool(sample) and not is_ignored and all(name in sample for name in required)


def _split(file: SourceFile) -> tuple[Node, str, int]:
    """Return the front matter, the body without its last line break, and the body's first line."""
    text = file.text
    path = file.path
    refuse_conflict(text, path)
    opening = _OPENING.match(text)
    closing = opening and _CLOSING.search(text, opening.end())
    if not opening or not closing:
        raise ProjectError(f"{path}:1: the front matter is missing or not closed. Put it between two lines of `---`.")
    document = parse_yaml(text[opening.end() : closing.start()], path, opening[0].count("\n") + 1)
    body = text[closing.end() :].lstrip()
    if not body:
        raise ProjectError(f"{path}:1: the prompt is empty. Write it below the front matter.")
    start = first_line_of(body, text)
    return Node(ReferencedFiles(file), "the front matter", document or {}, 1), body.removesuffix("\n"), start


def _kind(node: Node) -> Node:
    """Return the kind of a format or parser, which is written bare or as `{kind: …}`."""
    return node.get("kind") if isinstance(node.followed().value, dict) else node


def _engine(front: Node) -> str:
    """Return the name of the file's template language."""
    template = front.get("template").followed()
    engine = template
    if isinstance(template.value, dict):
        engine = _kind(template.get("format" if "format" in template.value else "type"))
        parser = _kind(template.get("parser"))
        if parser.text() not in ("", "*", "prompty"):
            raise parser.error(f'the parser "{parser.text()}" is not supported. Use "prompty".')
    name = engine.text().strip("*") or "jinja2"
    if name not in ENGINES:
        raise engine.error(f'the template format "{name}" is not supported. {suggest(name, ENGINES)}')
    return name


def _is_lenient(front: Node) -> bool:
    """Return whether the file says `strict: false`, without which version 2 drops the attributes of a role line."""
    template = front.get("template").data()
    settings = template.get("format") if isinstance(template, dict) else None
    return isinstance(settings, dict) and settings.get("strict") is False


def _sample(front: Node, inputs: dict[str, Node], version: int) -> dict[str, Any]:
    """Return the file's own values for its inputs: version 1 has one `sample`, and version 2 an example on each."""
    node = front.get("sample")
    if isinstance(node.value, str) and not node.value.strip().startswith("${"):
        node = node.loaded(node.value)  # prompt flow takes a bare file name
    sample = node.data(strips=version == 1) or {}
    if not isinstance(sample, dict):
        raise node.error('"sample" must be a mapping. Give a value for each input, by its name.')
    examples = {}
    for name, declared in inputs.items():
        written = [declared.get("example"), declared.get("sample")] if isinstance(declared.value, dict) else [declared]
        example = next((node for node in written if node.value is not None), None)
        if example:
            examples[name] = example.data()
    return examples | sample


def _input_options(
    inputs: dict[str, Node], sample: dict[str, Any], used: frozenset[str], version: int
) -> dict[str, Any]:
    """Return what rendering needs to know of the inputs. `used` are the variables that the template reads."""
    defaults = {}
    kinds = {}
    required = []
    for name, node in inputs.items():
        if not isinstance(node.value, dict):
            continue
        kind = ""
        if version == 2:
            kind = node.get("kind").text() or node.get("type").text()
        if kind in ("audio", "file") and name in used:
            raise node.error(f'the input "{name}" is of kind "{kind}", which is not supported. Give it as text.')
        if kind == "thread" or (kind == "image" and name in used):
            kinds[name] = kind
        default = node.get("default").data(strips=version == 1)
        if default is not None:
            defaults[name] = default
        elif version == 2 and name in used and kind != "thread" and node.get("required").data():
            required.append(name)
    secrets = {}
    if version == 1:
        # Its library takes from the sample whatever its caller leaves out, so there it is more than a case.
        defaults |= sample
    else:
        secrets = {name: value for name, value in sample.items() if environment_reference(value)}
    return {
        "defaults": {name: defaults[name] for name in sorted(defaults) if name in used or name in kinds},
        "environment": {name: secrets[name] for name in sorted(secrets) if name in used},
        "kinds": kinds,
        "required": sorted(required),
    }


def _with_pictures(sample: dict[str, Any], names: list[str], path: str) -> dict[str, Any]:
    """Return a sample with its pictures as a case names them: from the project's folder, not from the prompt's."""
    values = dict(sample)
    for name in names:
        value = sample.get(name)
        if isinstance(value, str) and ":" not in value and value.lower().endswith(pictures.SUFFIXES):
            from_project = posixpath.join(posixpath.dirname(path), value)
            values[name] = FILE_PREFIX + posixpath.normpath(from_project)
    return values


def _case(values: dict[str, Any], front: Node) -> Map:
    sample = front.get("sample")
    line = sample.line if sample.value else front.get("inputs").line
    case = Map(line)
    case.put("id", "sample", line)
    case.put("vars", values, line)
    return case
