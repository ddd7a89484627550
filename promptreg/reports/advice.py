"""Commands that a report offers, written so that they can be pasted."""

import shlex

from promptreg.core.formats.run import Run

_NOT_FOR_BLESS = ("--tag", "--against")  # neither `bless` nor `review` is given these


def command(run: Run, name: str, *words: str) -> str:
    """A promptreg command line, with the flags that make it take up the same comparison as the run."""
    line = shlex.join(["promptreg", name, *words, *_flags_for(run, name)])
    return line.replace("--accept REASON", '--accept "REASON"')


def _flags_for(run: Run, name: str) -> list[str]:
    if name == "show":
        return []
    left_out = _NOT_FOR_BLESS if name in ("bless", "review") else ()
    words = []
    for flag, value in zip(run.flags[::2], run.flags[1::2], strict=False):
        if flag not in left_out:
            words += [flag, value]
    return words


def from_folder(message: str, folder: str) -> str:
    """A message whose commands are made to work for a reader who reaches the project through this folder."""
    if not folder:
        return message
    return message.replace("`promptreg ", f"`promptreg -C {shlex.quote(folder)} ")
