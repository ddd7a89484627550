"""Self-contained HTML files. Their policy forbids loading anything, and running any script but the page's own."""

import base64
import functools
import hashlib
import re
from collections import Counter
from importlib import resources
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from promptreg.formats.run import Run
from promptreg.reports import steps, wording
from promptreg.reports.escape import visible
from promptreg.reports.worddiff import word_diff

# Not every machine has an emoji font.
_MARKS = {
    "✅": ("pass", "✓"),
    "❌": ("fail", "✗"),
    "❗": ("error", "!"),
    "⚠️": ("conditional", "!"),
    "➖": ("soft", "–"),
}


class Script(NamedTuple):
    code: Markup
    hash: str


def _script(name: str) -> Script:
    code = (resources.files("promptreg.reports") / "templates" / name).read_text("utf-8")
    return Script(Markup(code), base64.b64encode(hashlib.sha256(code.encode()).digest()).decode())


@functools.cache
def _mark(emoji: str) -> Markup:
    return Markup('<b class="{}">{}</b>').format(*_MARKS.get(emoji, ("soft", "i")))


def _prose(text: str) -> Markup:
    """A message of ours, with commands in backticks."""
    parts = enumerate(re.split(r"`([^`\n]+)`", _shown(text)))
    return Markup().join(Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in parts)


def _shown(value: Any) -> Any:
    if not isinstance(value, str) or isinstance(value, Markup) or value.isprintable():
        return value
    return visible(re.sub(r"\r\n?", "\n", value))


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("promptreg.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    templates.globals.update(wording=wording, mark=_mark, prose=_prose, script=None)
    return templates


def page(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(**values)


def html(run: Run) -> str:
    rows = [*wording.findings(run), *wording.rows(run)]
    return page(
        "run.html", run=run, rows=rows, tally=Counter(row.case.status for row in rows), word_diff=word_diff, steps=steps
    )
