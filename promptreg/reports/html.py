"""Self-contained HTML files. Their policy forbids loading anything, and running any script but the page's own."""

import base64
import functools
import hashlib
import re
from collections.abc import Mapping
from importlib import resources
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from promptreg.data import as_text
from promptreg.formats.run import Run
from promptreg.reports import advice, casepage, facts, runpage, steps, wording
from promptreg.reports.escape import visible
from promptreg.reports.pasts import Pasts
from promptreg.reports.worddiff import word_diff
from promptreg.text import count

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


@functools.cache
def _script(name: str) -> Script:
    code = (resources.files("promptreg.reports") / "templates" / name).read_text("utf-8")
    return Script(Markup(code), base64.b64encode(hashlib.sha256(code.encode()).digest()).decode())


@functools.cache
def _mark(emoji: str) -> Markup:
    return Markup('<b class="{}">{}</b>').format(*_MARKS.get(emoji, ("soft", "i")))


def _tone(emoji: str) -> str:
    return _MARKS.get(emoji, ("soft", ""))[0]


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
    templates.globals.update(wording=wording, casepage=casepage, steps=steps, advice=advice, facts=facts, script=None)
    templates.globals.update(mark=_mark, tone=_tone, prose=_prose, count=count, as_text=as_text, word_diff=word_diff)
    return templates


def page(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(**values)


def html(run: Run, history: Mapping[str, Pasts] | None = None) -> str:
    """`history` has the earlier results of each prompt's cases."""
    rows = runpage.listed(run, history or {})
    statuses = {row.case.status for row in rows}
    blocks = ["blocks"] if any(row.case.blocks for row in rows) else []
    kinds = ["all", *blocks, *(status for status in wording.STATUSES if status in statuses)]
    return page("run.html", run=run, rows=rows, kinds=kinds, runpage=runpage, script=_script("run.js"))
