"""The prompts that promptreg itself sends to helper models. Each is a text file in this folder.

Judged scores are stored in baselines, so a change to a text for the judge is a new grading: see `GRADING`.
"""

import functools
from pathlib import Path
from string import Template


@functools.cache
def _text(name: str) -> str:
    return Path(__file__).with_name(f"{name}.txt").read_text(encoding="utf-8").removesuffix("\n")


def helper_prompt(name: str, /, **values: object) -> str:
    """Return the text of a prompt, with each `$name` in it replaced by that value."""
    return Template(_text(name)).substitute(values)
