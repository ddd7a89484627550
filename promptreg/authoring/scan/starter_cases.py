"""The starter case of a prompt that has no cases: values with which its template can be filled in."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import jinja2
from jinja2 import nodes

from promptreg.core.documents import to_yaml
from promptreg.core.errors import ProjectError
from promptreg.project.project import Project
from promptreg.project.prompts import Prompt
from promptreg.prompts.engines.syntax import format_fields, keys_of_field
from promptreg.prompts.template import Template
from promptreg.targets.variant import variant_for

PLACEHOLDER = "An example"
_CASES = """\
# A starter case. Give it a real input and a check: until it has one, its answer is only watched.
{case}  # assert:
  #   - {{type: contains, value: what a right answer must say}}
"""
_MOST_TRIES = 500  # at values that a template can be filled in with
_LONGEST_LIST = 20

KeyPath = list[str | int]  # a variable, and the keys and indexes that a template follows into it


def starter_case(project: Project, name: str, *, is_system: bool = False) -> str | None:
    """Return the text of a case that the prompt can be filled in with, or None if it has cases already.

    Raises ProjectError if the prompt cannot be filled in.
    """
    prompt = project.prompt(name)
    own = project.cases(name)
    if own:
        for case in own.values():
            variant_for(project, prompt).script(case)
        return None
    template = prompt.template if isinstance(prompt, Prompt) else None
    variables = _examples(template) if template else {}
    starter: dict[str, Any] = {"id": "example"}
    if list(variables) == ["input"]:
        starter["input"] = variables.pop("input")
    elif template and template.is_text and "input" not in variables and is_system:
        starter["input"] = PLACEHOLDER  # without one, the text would be the user message
    if variables:
        starter["vars"] = variables
    return _CASES.format(case=to_yaml([starter]))


def _examples(template: Template) -> dict[str, Any]:
    """Return a value for each variable, with which the template can be filled in."""
    paths = list(_paths(template))
    names = sorted(template.variables or template.inputs)
    first = {name: _shaped([path[1:] for path in paths if path[0] == name]) for name in names}
    for variables in itertools.islice(_guesses(first), _MOST_TRIES):
        with contextlib.suppress(ProjectError):
            messages = template.render(variables)
            if not any(message.pictures for message in messages):
                return variables
    template.render(first)  # raises the template's own error, if it has one
    raise ProjectError(f"{template.places.path}:1: it needs a picture. Add its entry and a case with one by hand.")


def _guesses(first: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield values for the variables: the `first` ones, then a list, a mapping or a number for more and more."""
    others: list[Any] = [[], {}, 1]
    for count in range(len(first) + 1):
        for chosen in itertools.combinations(first, count):
            for values in itertools.product(others, repeat=count):
                yield first | dict(zip(chosen, values, strict=True))


def _shaped(paths: list[KeyPath]) -> Any:
    """Return a value in which each of the paths leads to a text."""
    paths = [path for path in paths if path]
    indexes = [path[0] for path in paths if isinstance(path[0], int)]
    if indexes:
        length = min(max(indexes) + 1, _LONGEST_LIST)
        return [_shaped([path[1:] for path in paths]) for _ in range(length)]
    keys = dict.fromkeys(path[0] for path in paths)
    return {key: _shaped([path[1:] for path in paths if path[0] == key]) for key in keys} or PLACEHOLDER


def _paths(template: Template) -> Iterator[KeyPath]:
    if template.dialect:
        return
    for message in template.text.messages:
        source = "\n".join(message.content)
        if template.text.template == "format":
            for field in format_fields(source):
                yield [int(key) if key.isdecimal() else key for key in keys_of_field(field)]
        elif template.text.template == "jinja":
            with contextlib.suppress(jinja2.TemplateSyntaxError):  # rendering reports it
                yield from _jinja_paths(jinja2.Environment().parse(source), {})


def _jinja_paths(node: nodes.Node, loops: dict[str, KeyPath]) -> Iterator[KeyPath]:
    """Yield the paths that a part of a template follows. `loops` has the path of each loop's variable."""
    if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):  # a method is no key
        node = node.node.node
    path = _path_of(node, loops)
    if path:
        yield path
        return
    if isinstance(node, nodes.For) and isinstance(node.target, nodes.Name):
        items = _path_of(node.iter, loops)
        if items:
            loops = loops | {node.target.name: [*items, 0]}
    for child in node.iter_child_nodes():
        yield from _jinja_paths(child, loops)


def _path_of(node: nodes.Node, loops: dict[str, KeyPath]) -> KeyPath:
    """Return the path of such as `book.authors[0]`, or nothing for any other expression."""
    match node:
        case nodes.Name(name=name):
            return loops.get(name, [name])
        case nodes.Getattr(node=owner, attr=key) | nodes.Getitem(node=owner, arg=nodes.Const(value=key)):
            path = _path_of(owner, loops)
            return [*path, key] if path else []
    return []
