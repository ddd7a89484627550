"""promptfoo's prompts. A file stays where it is, one that code builds becomes an app, and any other gets a file."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from promptreg.authoring.promptfoo.source import FILE, LostError, Place, Source, listed, mapping, unique
from promptreg.core.code import names_code
from promptreg.project.sources.promptfoo.reading import SEPARATOR
from promptreg.project.sources.promptfoo.rendering import Prompt
from promptreg.project.syntax import TemplateError

_SUFFIXES = (".txt", ".md", ".j2", ".json", ".jsonl", ".yaml", ".yml")


@dataclass(frozen=True)
class Imported:
    """It has a `function`, or else a `text`, which is that of the file at `path` if there is one."""

    name: str
    place: Place
    labels: tuple[Any, ...] = ()
    config: Any = None
    text: str = ""
    path: str = ""
    function: str = ""
    template: Prompt | None = None
    is_yaml: bool = False

    @property
    def suffix(self) -> str:
        """Of its file, if it needs a new one. A .txt file is trimmed and split when it is read."""
        if self.is_yaml:
            return ".yaml"
        return ".txt" if self.text == self.text.strip() and not re.search(SEPARATOR, self.text) else ".md"

    def between(self, prefix: str, suffix: str) -> "Imported":
        if not (prefix or suffix):
            return self
        if self.function:
            raise LostError("a prompt that code builds takes no prefix or suffix.")
        return replace(self, text=(text := prefix + self.text + suffix), path="", template=Prompt(text), is_yaml=False)


def read_prompts(source: Source, value: Any, place: Place) -> tuple[list[Imported], int]:
    """Those that come over, and how many there are."""
    entries = [{"id": key, "label": to} for key, to in value.items()] if isinstance(value, dict) else listed(value)
    prompts: dict[str, Imported] = {}
    lost = 0
    for entry in entries or ["{{ prompt }}"]:
        at = source.place_of(entry, place)
        written = {"raw": entry} if isinstance(entry, str) else mapping(entry, at, "a prompt")
        source.lose_keys(written, ("id", "raw", "label", "config", "description"), at, "the prompt's")
        raw = str(written.get("raw") or written.get("id") or "")
        title = written.get("label") or (written.get("id") if "raw" in written else None)
        try:
            for prompt in list(_prompts(source, raw, at)):
                slug = (
                    re.sub(r"[^\w-]+", "-", str(title or prompt.name)).strip("-_").lower()[:60].strip("-") or "prompt"
                )
                name = unique("readme-prompt" if slug == "readme" else slug, prompts)
                labels = written.get("label") or raw.removeprefix(FILE), written.get("id"), *prompt.labels
                prompts[name] = replace(prompt, name=name, labels=labels, config=written.get("config"))
        except LostError as error:
            source.lose(at, f"this prompt: {error}")
            lost += 1
    return list(prompts.values()), len(prompts) + lost


def _prompts(source: Source, raw: str, place: Place) -> Iterator[Imported]:
    if re.match(r"exec:|(langfuse|portkey|helicone)://", raw):
        raise LostError("a program or a service gives it. Save it as a file, or build it in Python or JavaScript.")
    is_path = raw.startswith(FILE) or (
        not re.search(r"\n|\{\{", raw) and (source.has(raw) or re.fullmatch(r"\S+\.\w{2,5}(:\w+)?", raw))
    )
    if not is_path:
        # A provider that reads only the variables may be given a blank prompt, and a prompt's file cannot be blank.
        yield _with_text(source, Imported("prompt", place), f"{{{{ {json.dumps(raw)} }}}}" if raw.isspace() else raw)
        return
    pattern, _, function = raw.removeprefix(FILE).partition(":")
    for path in source.paths(pattern):
        stem, suffix = posixpath.splitext(posixpath.basename(path))
        prompt = Imported(function or stem, place, (path,))
        if names_code(FILE + path):
            source.change(place, "A prompt that code builds became an app. Add the files that it reads to its `watch`.")
            yield replace(prompt, function=source.kept(f"{path}:{function}" if function else path))
        elif suffix.lower() not in _SUFFIXES:
            raise LostError(f"{path} is no text, JSON or YAML file, nor Python or JavaScript.")
        elif len(parts := _parts(source.text(path), suffix.lower())) == 1 and suffix != ".jsonl":
            yield _with_text(source, replace(prompt, path=source.kept(path)), parts[0])
        else:
            source.change(place, f"The prompts in {path} were copied to a file each.")
            yield from (_with_text(source, prompt, part) for part in parts)


def _parts(text: str, suffix: str) -> list[str]:
    if suffix not in (".txt", ".jsonl"):
        return [text]
    parts = re.split(SEPARATOR if suffix == ".txt" else "\n", text)
    return [part.strip() for part in parts if part.strip()] or [""]


def _with_text(source: Source, prompt: Imported, text: str) -> Imported:
    """The files that its messages name are found from the project's folder here, so it may need a copy."""
    if not text.strip():
        raise LostError("it is empty.")
    is_yaml = prompt.path.lower().endswith((".yaml", ".yml"))
    named = {name: FILE + source.kept(name) for name in Prompt(text, is_yaml).named_files}
    template = Prompt(text, is_yaml, {name: source.text(name) for name in named})
    try:
        if "_conversation" in template.variables:
            raise LostError("it reads the answers of earlier tests. Write such tests as one case with `turns`.")
    except TemplateError as error:
        raise LostError(str(error).replace(", or set `template: none`", "")) from None
    for name in [name for name in named if named[name] != name]:
        text = text.replace(name, named[name])
        source.change(prompt.place, f"{prompt.path or 'A prompt'} was copied, with the paths in it starting here.")
        prompt = replace(prompt, path="")
    return replace(prompt, text=text, template=template, is_yaml=is_yaml)
