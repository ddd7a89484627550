"""Telling which files are a prompt as a whole, and which may hold prompts that a scan cannot read."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from promptreg.authoring.scan import signs
from promptreg.authoring.scan.findings import FoundPrompt, syntax_of
from promptreg.prompts.sources.bodies import GO_FIELD, start_of_body
from promptreg.prompts.sources.lines import line_at

_TEMPLATES = (".j2", ".jinja", ".jinja2", ".njk", ".tmpl", ".tpl", ".gotmpl", ".hbs", ".handlebars", ".mustache")
TEXT_SUFFIXES = (".txt", ".md", ".mdx", ".liquid", ".template", ".st", ".xml", "", *_TEMPLATES)
OTHER_CODE = (
    *(".go", ".rs", ".java", ".kt", ".scala", ".cs", ".fs", ".swift", ".m", ".c", ".cc", ".cpp", ".h", ".dart"),
    *(".rb", ".php", ".lua", ".ex", ".exs", ".clj", ".el", ".r", ".jl", ".sh", ".ps1", ".vue", ".svelte", ".astro"),
    *(".ipynb", ".baml", ".poml"),
)

_PROMPTS_FOLDER = re.compile(r"(?i)(^|/)([\w.-]*prompts?|prompt[_-]?templates?|instructions|personas)/")
_FOR_READERS = re.compile(r"(?i)(^|/)blog/|(^|/)(readme|licen[sc]e|changelog|contributing)[^/]*$")
# These instruct the assistant that edits the repository, and are not sent by its code.
_FOR_EDITORS = re.compile(r"(^|/)((AGENTS|CLAUDE|GEMINI|copilot-instructions)\.md$|\.(cursor|github/instructions)/)")
_NAMED_FOR_ITS_FOLDER = ("skill", "prompt", "skprompt", "system", "user", "index", "template")
_NAMED_TEXT = re.compile(
    r"""(\w+)["']?(?:\s*:\s*[&\w' ]+?|\s+string)?\s*(?::?=|:)\s*(?:[\w.:!]+\(\s*)?"""  # a name, its type, and a call
    r"""(?:[r$@#]*["`']+|<<\S+)(?=([^"`]{20,300}))"""
)


def text_file(path: str, text: str) -> FoundPrompt | None:
    """Return the prompt that a text or template file is, going by its place, its name and its wording."""
    folder, name = posixpath.split(path)
    if _FOR_READERS.search(path) or _FOR_EDITORS.search(path) or name.startswith(("_", ".")):
        return None
    body = text[start_of_body(text) :]
    if not signs.is_prose(body) or not _is_prompt(path, body):
        return None
    entry: dict[str, Any] = {"file": path}
    if GO_FIELD.search(body):
        entry["format"] = "go"
    else:
        if body != text:
            entry["format"] = "text"
        syntax = _syntax(name, body)
        if syntax:
            entry["template"] = syntax
    stem = name.partition(".")[0]
    proposed = posixpath.basename(folder) if folder and stem.lower() in _NAMED_FOR_ITS_FOLDER else stem
    is_system = name == "SKILL.md" or signs.is_system_name(stem) or signs.addresses_a_model(body[:200])
    return FoundPrompt(proposed, entry, is_system and not signs.is_user_name(stem))


def _is_prompt(path: str, body: str) -> bool:
    name = posixpath.basename(path)
    stem, suffix = posixpath.splitext(name.lower())
    if name == "SKILL.md" or _PROMPTS_FOLDER.search(path):
        return True
    if signs.is_prompt_name(stem) and suffix in (".txt", *_TEMPLATES):
        return True
    is_template = suffix in _TEMPLATES or "templates/" in path
    if signs.is_prompt_name(stem) or is_template:
        return signs.addresses_a_model(body) or signs.gives_orders(body, fewest=2)
    return signs.addresses_a_model(body.lstrip()[:200])


def _syntax(name: str, body: str) -> str | None:
    if name == "SKILL.md":  # an agent reads it as it is
        return "none" if "{" in body else None
    return "jinja" if name.lower().endswith(_TEMPLATES[:4]) and re.search(r"\{[{%#]", body) else syntax_of([body])


def unread_prompts(path: str, code: str) -> Iterator[str]:
    """Yield a message for each likely prompt in a file of a language that has no reader."""
    suffix = posixpath.splitext(path)[1]
    for match in _NAMED_TEXT.finditer(code):
        name, text = match.groups()
        if signs.is_prompt([name], text, in_prompts_file=False, near_models=False):
            yield (
                f"{path}:{line_at(code, match.start())}: {name} looks like a prompt, but {suffix} files are not read. "
                "Move it to a text file, or test the code under `apps`."
            )
