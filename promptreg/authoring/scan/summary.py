"""What `init --scan` prints: the prompts that it found, and what it left untested."""

import re
from collections.abc import Iterator

from promptreg.authoring.config_text import Entries
from promptreg.authoring.scan.findings import Findings
from promptreg.core.schema import CONFIG_NAME
from promptreg.project.project import Project
from promptreg.project.wording import untested_wording
from promptreg.prompts.symbols import names_of

_MOST_LINES_ON_WORDING = 6
_OTHER_PLACEHOLDER = re.compile(r"\$\{\w+\}|<<\w+>>|%(\(\w+\))?s\b|\{0\}")


def on_unread(findings: Findings) -> Iterator[str]:
    """Yield the lines on what could not be read, or only in part."""
    for problem in dict.fromkeys(findings.unread):
        yield f"Could not read {problem}"
    yield from findings.remarks
    if findings.other_kinds:
        kinds = ", ".join(f"{kind} ({count})" for kind, count in findings.other_kinds.most_common())
        yield f"Did not read these kinds of file: {kinds}. Test any prompts in them under `apps`."


def on_placeholders(project: Project, entries: Entries) -> Iterator[str]:
    """Yield a line for each prompt with placeholders in a syntax that no `template` fills in."""
    for name in entries:
        lines = [line for message in project.prompt(name).stored.messages for line in message.content]
        placeholder = _OTHER_PLACEHOLDER.search("\n".join(lines))
        if placeholder:
            yield f"{name} is sent with {placeholder[0]} unfilled. If your code fills that in, test it under `apps`."


def on_wording(project: Project, entries: Entries) -> list[str]:
    """Return the lines on variables that stand for wording. The first check lists them all, so a few will do."""
    text_files = [path for path in project.listed("") if path.lower().endswith((".txt", ".md"))]
    lines = [line for name in entries for line in untested_wording(project, name, suspects=text_files)]
    if len(lines) <= _MOST_LINES_ON_WORDING:
        return lines
    shown = lines[: _MOST_LINES_ON_WORDING - 1]
    return [*shown, f"{len(lines) - len(shown)} more variables stand for wording that is not tested."]


def summary(entries: Entries, warnings: list[str], written: list[str], *, is_new: bool) -> Iterator[str]:
    for name, entry in entries.items():
        symbols = f" ({', '.join(names_of(entry['symbol']))})" if "symbol" in entry else ""
        tools = ", without its tools, which the embedded model cannot see" if "params" in entry else ""
        yield f"Found {name}: {entry['file']}{symbols}{tools}"
    yield from warnings
    for path in written:
        was_extended = path.endswith(CONFIG_NAME) and not is_new
        yield f"Added entries to {path}" if was_extended else f"Wrote {path}"
    if written:
        yield "Next: write checks, or have `promptreg suggest` do it. Then run `promptreg bless`, and commit."
    else:
        yield "No new prompt was found."
