"""The names under which the command line imports a run's rows, notes and marks."""

from promptreg.reports.case_text import details
from promptreg.reports.marks import NOTE_MARKS, PASSING
from promptreg.reports.rows import Row
from promptreg.reports.rows import notes_of as notes
from promptreg.reports.rows import worst_first as rows

__all__ = ["NOTE_MARKS", "PASSING", "Row", "details", "notes", "rows"]
