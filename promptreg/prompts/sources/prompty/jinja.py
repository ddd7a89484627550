"""The Jinja and Nunjucks of `.prompty` files, set up as Prompty's libraries set them up."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jinja2
from jinja2 import meta, nodes
from jinja2.utils import htmlsafe_json_dumps

from promptreg.prompts.engines.nunjucks_sandbox import NunjucksSandbox
from promptreg.prompts.engines.sandbox import Sandbox
from promptreg.prompts.engines.syntax import USE_RAW, TemplateError, place_of_failure, reporting_bad_syntax
from promptreg.prompts.sources.prompty.marks import marked


class CompiledBody(NamedTuple):
    """The template below a file's front matter, ready to render."""

    variables: frozenset[str]
    render: Callable[[Mapping[str, Any]], str]


class StockJinja(Sandbox):
    """The sandbox with Jinja's own habits back: a missing variable is empty, and values print as in Python."""

    def __init__(self) -> None:
        super().__init__({})
        self.undefined = jinja2.Undefined
        self.finalize = None
        self.add_filters({"tojson": _to_json})


class _NunjucksWithJinja(NunjucksSandbox):
    """Nunjucks that falls back on Jinja's filters and Python's methods, since files that use them must keep working."""

    def __init__(self) -> None:
        super().__init__({})
        self.add_filters({"tojson": _to_json})

    def keeps_filter(self, name: str) -> bool:
        return True

    def getattr(self, owner: Any, name: str) -> Any:
        member = super().getattr(owner, name)
        if isinstance(member, jinja2.Undefined):
            return Sandbox.getattr(self, owner, name)
        return member


def compile_jinja(source: str) -> CompiledBody:
    return _compile(source, StockJinja())


def compile_nunjucks(source: str) -> CompiledBody:
    return _compile(source, _NunjucksWithJinja())


def _compile(source: str, sandbox: Sandbox) -> CompiledBody:
    with reporting_bad_syntax(f"{USE_RAW}."):
        tree = sandbox.parse(source)
        for include in tree.find_all((nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)):
            problem = "extends, include and import are not supported. Put that text in this file."
            raise TemplateError(problem, include.lineno)
        for literal in tree.find_all(nodes.TemplateData):
            literal.data = marked(literal.data)
        variables = frozenset(meta.find_undeclared_variables(tree))
        template = sandbox.from_string(tree)
    return CompiledBody(variables, functools.partial(run_template, sandbox, template))


def run_template(sandbox: Sandbox, template: jinja2.Template, variables: Mapping[str, Any]) -> str:
    """Render a template, and turn whatever it raises into a TemplateError."""
    try:
        return sandbox.run(template, variables)
    except Exception as error:
        problem = str(error) or type(error).__name__
        remedy = " Give it in the case." if isinstance(error, jinja2.UndefinedError) else ""
        line, _ = place_of_failure(error)
        raise TemplateError(f"the template failed: {problem}.{remedy}", line) from None


def _to_json(value: Any, indent: int | None = None) -> str:
    return htmlsafe_json_dumps(value, sort_keys=True, indent=indent)
