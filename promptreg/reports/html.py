"""One self-contained HTML file. It has no script: the filter is CSS, and its policy forbids loading anything."""

import functools
from collections import Counter
from typing import Any

import jinja2
from markupsafe import Markup

from promptreg.reports import wording
from promptreg.reports.escape import visible
from promptreg.reports.worddiff import word_diff
from promptreg.results import Run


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
    return _templates().get_template(template).render(wording=wording, **values)


def html(run: Run) -> str:
    rows = wording.rows(run)
    return page("run.html", run=run, rows=rows, tally=Counter(row.case.status for row in rows), word_diff=word_diff)
