"""The Mustache of `.prompty` files, translated to Jinja so that it runs in the sandbox.

Chevron only parses it: its own renderer reads files, calls methods of values and has no limits.
"""

import contextlib
import html
import re
from collections.abc import Mapping
from typing import Any

from promptreg.prompts.engines.syntax import USE_RAW, TemplateError, reporting_bad_syntax
from promptreg.prompts.sources.prompty.jinja import CompiledBody, StockJinja, run_template
from promptreg.prompts.sources.prompty.marks import marked

Scopes = tuple[Any, ...]  # the values in which a name is looked up, the innermost first

# The Jinja for each kind of token. # stands for the token's index in `words`.
_AS_JINJA = {
    "literal": "{{ words[#] }}",
    "variable": "{{ escaped(scopes, words[#]) }}",
    "no escape": "{{ look_up(scopes, words[#]) }}",
    "section": "{% for scopes in sections(scopes, words[#]) %}",
    "inverted section": "{% for scopes in inverted(scopes, words[#]) %}",
    "end": "{% endfor %}",
}


def compile_mustache(source: str) -> CompiledBody:
    tags = []
    words = []
    names = set()
    for index, (kind, word) in enumerate(_tokens(source)):
        if kind == "partial":
            raise _partial_error(source, word)
        tags.append(_AS_JINJA.get(kind, "").replace("#", str(index)))
        words.append(marked(word) if kind == "literal" else word)
        if kind in _AS_JINJA and kind != "literal":
            names.add(word.partition(".")[0])
    sandbox = StockJinja()
    with reporting_bad_syntax(f"{USE_RAW}."):
        template = sandbox.from_string("".join(tags))
    helpers = {"look_up": _look_up, "escaped": _escaped, "sections": _sections, "inverted": _inverted}

    def render(values: Mapping[str, Any]) -> str:
        return run_template(sandbox, template, {**helpers, "words": words, "scopes": (values,)})

    return CompiledBody(frozenset(names - {""}), render)


def _tokens(source: str) -> list[tuple[str, str]]:
    """Return each piece of a template as its kind, and its text or name."""
    from chevron.tokenizer import tokenize

    try:
        return list(tokenize(source))
    except (SyntaxError, IndexError) as error:
        problem = " ".join(str(error).split()) if isinstance(error, SyntaxError) else "a tag is empty"
        line = re.search(r"line (\d+)", problem)
        problem = re.sub(r",? (?:at|on) line \d+|Line \d+ ", "", problem)
        raise TemplateError(f"bad template: {problem}. Mend the tag.", int(line[1]) if line else 1) from None


def _partial_error(source: str, name: str) -> TemplateError:
    tag = re.search(rf">\s*{re.escape(name)}", source)
    line = source.count("\n", 0, tag.start()) + 1 if tag else 1
    return TemplateError(f'the partial "{name}" is not supported. Put its text in this file.', line)


def _look_up(scopes: Scopes, name: str) -> Any:
    """Return the value of a dotted name in the innermost scope that has it, or empty text."""
    if name == ".":
        return scopes[0]
    for value in scopes:
        with contextlib.suppress(LookupError, TypeError, ValueError):
            for key in name.split("."):
                value = value[key] if isinstance(value, Mapping) else value[int(key)]
            return value if value or value == 0 else ""
    return ""


def _escaped(scopes: Scopes, name: str) -> str:
    text = str(_look_up(scopes, name))
    return html.escape(text, quote=False).replace('"', "&quot;")


def _sections(scopes: Scopes, name: str) -> list[Scopes]:
    """Return the scopes for each time that `{{#name}}` is rendered."""
    value = _look_up(scopes, name)
    items = value if isinstance(value, list) else [value]
    return [(item, *scopes) for item in items if item]


def _inverted(scopes: Scopes, name: str) -> list[Scopes]:
    """Return the scopes for each time that `{{^name}}` is rendered: once, or never."""
    return [] if _look_up(scopes, name) else [scopes]
