"""One self-contained HTML file. It has no script: the filter is CSS, and its policy forbids loading anything."""

import functools
import re
from collections import Counter
from typing import Any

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


def _mark(emoji: str) -> Markup:
    return Markup('<b class="{}">{}</b>').format(*_MARKS.get(emoji, ("soft", "i")))


def _prose(text: str) -> Markup:
    """A message of ours, with commands in backticks."""
    parts = enumerate(re.split(r"`([^`\n]+)`", visible(text)))
    return Markup().join(Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in parts)


@functools.cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("promptreg.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
    )


def page(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(wording=wording, mark=_mark, prose=_prose, **values)


def html(run: Run) -> str:
    rows = [*wording.findings(run), *wording.rows(run)]
    return page(
        "run.html", run=run, rows=rows, tally=Counter(row.case.status for row in rows), word_diff=word_diff, steps=steps
    )
