"""A run's HTML page, with what the repository can add to it."""

from promptreg.formats.run import Run
from promptreg.reports.html import html


def run_page(run: Run) -> str:
    return html(run)
