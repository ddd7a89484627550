"""Writing another text into a prompt's own files, whatever their format.

No format has a writer. Each hunk is tried as an earlier version of the file has it, and in the ways in which files
spell text. An attempt is kept only if the project then reads as the wanted text, so nothing but the prompt's wording
and settings can change.
"""

import itertools
import re
from collections.abc import Iterator, Sequence

from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import PromptText
from promptreg.project.project import Project
from promptreg.project.prompts import Prompt
from promptreg.prompts.template import Places, Template
from promptreg.targets.hunks.change import Change
from promptreg.targets.hunks.restoring import with_lines_restored
from promptreg.targets.hunks.text_changes import (
    LinesChange,
    SettingChange,
    documents_of,
    text_changes,
    with_text_changes,
)

_CONTEXTS = ((24, 24), (24, 0), (0, 24), (6, 0), (0, 6), (0, 0))  # characters before and after a hunk that find it
_MOST_PLACES = 8  # where a hunk's text stands in the file more often, only the first are tried


def files_with_text(
    project: Project, name: str, model: str, wanted: PromptText, earlier: Sequence[Project]
) -> dict[str, bytes | None]:
    """Return the files, by their paths in the tree, that make a project's prompt read as the wanted text.

    The `earlier` projects may show how to write what the text once had, such as a whole message or a setting.
    """
    entry = model.partition(":")[0]
    files: dict[str, bytes | None] = {}
    prompt = _read(project, files, name, entry)
    while changes := text_changes(prompt.stored, Template(wanted, Places(""))):
        change = changes[-1]
        expected = with_text_changes(prompt.stored, wanted, [change]) or wanted
        paths = _paths_of(prompt, change)
        sources = {path: (files.get(project.in_tree(path)) or project.content(path)).decode() for path in paths}
        attempts = itertools.chain(
            _restorations(sources, earlier, change, edited_too=False),
            _spelt(sources, prompt.stored, change),
            _restorations(sources, earlier, change, edited_too=True),  # last, since such a line may hold other edits
        )
        for path, attempt in attempts:
            tried = files | {project.in_tree(path): attempt.encode()}
            try:
                read = _read(project, tried, name, entry)
            except ProjectError:
                continue
            if not text_changes(expected, read.template):
                files = tried
                prompt = read
                break
        else:
            lines = " / ".join(change.shown.added or change.shown.removed)
            raise ProjectError(f'{paths[0]}: the edit of "{lines}" cannot be written into this file. Make it by hand.')
    return files


def _read(project: Project, files: dict[str, bytes | None], name: str, model: str) -> Prompt:
    edited = Project(project.tree.with_files(files), project.prefix) if files else project
    prompt = edited.prompt(name, model)
    assert isinstance(prompt, Prompt)
    return prompt


def _paths_of(prompt: Prompt, change: Change) -> list[str]:
    """Return the files in which a hunk may have to be written, the likeliest first."""
    places = prompt.template.places
    if isinstance(change, LinesChange) and change.partial:
        return [places.partials[change.partial]]
    if isinstance(change, SettingChange) and change.key in places.params:
        return [places.params[change.key][0]]
    return [places.path, *places.imported]


def _restorations(
    sources: dict[str, str], earlier: Sequence[Project], change: Change, *, edited_too: bool
) -> Iterator[tuple[str, str]]:
    """Yield the path and text of a file with some lines as they were, in each way that might bring the hunk."""
    about = [*change.shown.removed, *change.shown.added]
    for path, source in sources.items():
        for content in dict.fromkeys(filter(None, (project.read(path) for project in earlier))):
            for attempt in with_lines_restored(source, content.decode(errors="replace"), about, edited_too=edited_too):
                yield path, attempt


def _spelt(sources: dict[str, str], text: PromptText, change: Change) -> Iterator[tuple[str, str]]:
    """Yield the path and text of a file with the hunk written into it, in each way that might be right."""
    for path, source in sources.items():
        if isinstance(change, LinesChange):
            yield from ((path, attempt) for attempt in _with_lines(source, text, change))
        elif isinstance(change, SettingChange):
            yield from ((path, attempt) for attempt in _with_setting(source, change))


def _with_lines(source: str, text: PromptText, change: LinesChange) -> Iterator[str]:
    lines = [line.text for line in documents_of(text)[change.partial]]
    old = "\n".join(lines)
    lines[change.start : change.end] = [line.text for line in change.lines]
    before, removed, added, after = _difference(old, "\n".join(lines))
    if before.endswith("\n") and added.endswith("\n") and not removed:
        # A new line is written after the end of the one above, since a block's last line has no indented one below.
        before = before.removesuffix("\n")
        added = "\n" + added.removesuffix("\n")
        after = "\n" + after
    spellings = _spellings(source)
    for lead, trail in _CONTEXTS:
        start = before[max(0, len(before) - lead) :]
        end = after[:trail]
        for spelling in spellings:
            found = (start + removed + end).translate(spelling)
            yield from _replacements(source, found, (start + added + end).translate(spelling))


def _difference(old: str, new: str) -> tuple[str, str, str, str]:
    """Return what two texts start with, what only the old has, what only the new has, and what both end with."""
    shortest = min(len(old), len(new))
    start = 0
    while start < shortest and old[start] == new[start]:
        start += 1
    end = 0
    while end < shortest - start and old[-1 - end] == new[-1 - end]:
        end += 1
    return old[:start], old[start : len(old) - end], new[start : len(new) - end], old[len(old) - end :]


def _spellings(source: str) -> list[dict[int, str]]:
    """Return the ways in which a file may spell a text: as an indented block, or with escapes inside quotes."""
    newline = "\r\n" if "\r\n" in source else "\n"
    indents = dict.fromkeys(["", *re.findall(r"(?m)^[ \t]+", source)])
    blocks = [{"\n": newline + indent} for indent in indents]
    quoted = [{"\\": "\\\\", "\n": "\\n", quote: f"\\{quote}"} for quote in "\"'`"]
    long_quoted = [{"\\": "\\\\", "\n": newline, quote: f"\\{quote}"} for quote in "\"'`"]
    return [str.maketrans(spelling) for spelling in (*blocks, *quoted, *long_quoted, {"'": "''"})]


def _replacements(source: str, old: str, new: str) -> Iterator[str]:
    matches = list(re.finditer(re.escape(old), source)) if old else []
    for match in matches[:_MOST_PLACES]:
        yield source[: match.start()] + new + source[match.end() :]


def _with_setting(source: str, change: SettingChange) -> Iterator[str]:
    """Yield the file with a setting's value replaced, or its line removed. A new key has no place to go."""
    key = rf"""(["']?{re.escape(change.key)}["']?:[ \t]*)"""
    if change.shown.added:
        value = change.shown.added[0].removeprefix(f"{change.key}: ")
        for match in re.finditer(key + r"[^,}#\r\n]*[^,}#\s]", source):
            yield source[: match.end(1)] + value + source[match.end() :]
    else:
        for match in re.finditer(rf"(?m)^[ \t]*{key}.*\n", source):
            yield source[: match.start()] + source[match.end() :]
