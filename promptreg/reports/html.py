"""Self-contained HTML files. Their policy forbids loading anything, and running any script but the page's own."""

import base64
import functools
import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from promptreg.core.data import as_text
from promptreg.core.errors import split_stderr
from promptreg.core.formats.run import Run
from promptreg.core.text import count
from promptreg.reports import (
    advice,
    case_text,
    casepage,
    cause_text,
    cost_text,
    glance,
    marks,
    patch,
    run_text,
    runpage,
)
from promptreg.reports.case_history import CaseHistories
from promptreg.reports.causes import find_causes
from promptreg.reports.escape import CODE_SPAN, visible
from promptreg.reports.guilty_commit import commit_title
from promptreg.reports.model_facts import models_of_run
from promptreg.reports.rows import news, notes_of
from promptreg.reports.sample_groups import sample_groups
from promptreg.reports.step_diff import aligned_steps
from promptreg.reports.worddiff import word_diff

TEMPLATES = Path(__file__).with_name("templates")

# The CSS class and the plain sign that stand for each mark, since not every machine has an emoji font.
_PLAIN_MARKS = {
    marks.PASSED: ("pass", "✓"),
    marks.BLOCKED: ("fail", "✗"),
    marks.ERROR: ("error", "!"),
    marks.REVIEW: ("conditional", "!"),
    marks.NEUTRAL: ("soft", "–"),
    marks.NOTE_MARKS["info"]: ("soft", "i"),
}


class InlineScript(NamedTuple):
    """A page's script, with the hash by which the page's policy lets it run."""

    code: Markup
    hash: str


def html(run: Run, histories: Mapping[str, CaseHistories] | None = None) -> str:
    """The page of a run. `histories` has the earlier results of the cases, by the prompt's name."""
    causes = find_causes(run)
    rows = runpage.case_rows(run, causes, histories or {})
    return page(
        TEMPLATES / "run.html",
        run=run,
        causes=causes,
        cards=runpage.cause_cards(causes, rows),
        rows=rows,
        kinds=runpage.filters(rows),
        models=models_of_run(run),
        script=_script("run.js"),
    )


def page(template: Path, **values: Any) -> str:
    """A filled template. It may lie in any folder, and extend or import those in TEMPLATES."""
    return _environment(template.parent).get_template(template.name).render(**values)


@functools.cache
def _environment(folder: Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    environment.globals.update(
        # The modules and functions that a template may call.
        advice=advice,
        case_text=case_text,
        split_stderr=split_stderr,
        casepage=casepage,
        cause_text=cause_text,
        cost_text=cost_text,
        glances=glance,
        marks=marks,
        patch=patch,
        run_text=run_text,
        runpage=runpage,
        aligned_steps=aligned_steps,
        as_text=as_text,
        commit_title=commit_title,
        count=count,
        css_class=_css_class,
        mark=_mark,
        news=news,
        notes_of=notes_of,
        prose=_prose,
        sample_groups=sample_groups,
        word_diff=word_diff,
        # A page has no script unless it is given one.
        script=None,
    )
    return environment


@functools.cache
def _script(name: str) -> InlineScript:
    code = (TEMPLATES / name).read_text("utf-8")
    digest = hashlib.sha256(code.encode()).digest()
    return InlineScript(Markup(code), base64.b64encode(digest).decode())


@functools.cache
def _mark(emoji: str) -> Markup:
    css_class, sign = _PLAIN_MARKS[emoji]
    return Markup('<b class="{}">{}</b>').format(css_class, sign)


def _css_class(emoji: str) -> str:
    css_class, _ = _PLAIN_MARKS[emoji]
    return css_class


def _prose(text: str) -> Markup:
    """One of promptreg's messages as HTML, with the commands that it has in backticks as code."""
    parts = []
    for index, part in enumerate(CODE_SPAN.split(_printable(text))):
        is_code = index % 2 == 1
        parts.append(Markup("<code>{}</code>").format(part) if is_code else part)
    return Markup().join(parts)


def _printable(value: Any) -> Any:
    """A value as a template writes it: text has plain line ends, and its invisible characters are spelt out."""
    is_plain_text = isinstance(value, str) and not isinstance(value, Markup)
    if not is_plain_text or value.isprintable():
        return value
    return visible(re.sub(r"\r\n?", "\n", value))
