"""A cause with the rows and prompts that it is about, as the reports draw it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from promptreg.core.errors import split_stderr
from promptreg.core.formats.notes import Cause, CauseKind
from promptreg.core.formats.run import PromptResult, Run
from promptreg.reports.rows import Row, worst_first

_VALUE = re.compile(r"""\"[^"]*"|(?<!\w)'[^']*'|\S*\d\S*""")  # what is quoted, and any word with a digit
_MODEL = re.compile(r'model "[^"]*": ')  # comes before the message of a call that failed
_TELLING_WORDS = 4  # of a message; later ones are often a value that is not quoted


class FoundCause(NamedTuple):
    """One thing that went wrong. `rows` has the best example first, and is empty if the cause is a note."""

    kind: CauseKind
    prompts: list[PromptResult]
    rows: list[Row]
    text: str
    next_step: str = ""

    @property
    def names(self) -> list[str]:
        """The names of its prompts."""
        return [prompt.name for prompt in self.prompts]

    @property
    def is_error(self) -> bool:
        """True if something could not be evaluated, and so is neither a pass nor a failure."""
        return self.kind in ("rejected", "outage", "max_calls", "files", "stopped")

    @property
    def has_answers(self) -> bool:
        """True if its cases were answered, and failed. The text of any other cause is one of promptreg's messages."""
        return bool(self.rows) and not self.is_error

    @property
    def case_names(self) -> list[str]:
        """Its cases as `--case` takes them: by their ids, and after their prompt's name if it has several prompts."""
        if len(self.prompts) == 1:
            return [row.case.id for row in self.rows]
        return [f"{row.prompt.name}:{row.case.id}" for row in self.rows]

    def saved(self) -> Cause:
        prompt = self.names[0] if len(self.prompts) == 1 else None
        return Cause(prompt=prompt, kind=self.kind, cases=self.case_names, text=self.text, next_step=self.next_step)


def rows_without_cause(run: Run, causes: Sequence[FoundCause]) -> list[Row]:
    """The rows that no cause speaks for, the worst first."""
    explained = {id(row.case) for cause in causes for row in cause.rows}
    return [row for row in worst_first(run) if id(row.case) not in explained]


def gist(message: str) -> str:
    """What messages about one problem have in common: their first words without values, and an app's exception."""
    sentence, stderr = split_stderr(message)
    words = _VALUE.sub("…", _MODEL.sub("", sentence)).split()[:_TELLING_WORDS]
    last_line = stderr.rpartition("\n")[2]
    exception = _VALUE.sub("…", last_line.partition(":")[0])
    return " ".join([*words, exception])
