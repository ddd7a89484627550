"""promptfoo's prompts. A file stays where it is, one that code builds becomes an app, and any other gets a file."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from promptreg.core.code import names_code
from promptreg.core.documents import to_yaml
from promptreg.core.schema import FILE_PREFIX
from promptreg.promptfoo.importer.notes import LostError, Place
from promptreg.promptfoo.importer.original import Original
from promptreg.promptfoo.importer.values import listed, mapping, unique
from promptreg.promptfoo.source.reading import SEPARATOR, prompts_in_txt
from promptreg.promptfoo.source.rendering import PromptfooPrompt
from promptreg.prompts.engines.syntax import TemplateError

_SUFFIXES = (".txt", ".md", ".j2", ".json", ".jsonl", ".yaml", ".yml")
_CARRIED_KEYS = ("id", "raw", "label", "config", "description")
_DEFAULT_PROMPT = "{{ prompt }}"  # what promptfoo sends for a config that has no prompts
_ROLE_LINE = re.compile(r"(?P<role>system|user|assistant):\s*")
_LONGEST_NAME = 60


@dataclass(frozen=True)
class ImportedPrompt:
    """One prompt that is carried over. It has either a `function` that builds it, or a `text` and its `template`.

    `path` is the file that already holds the text, if there is one. Tests and providers select it by its `labels`.
    """

    name: str
    place: Place
    labels: tuple[Any, ...] = ()
    config: Any = None
    text: str = ""
    path: str = ""
    function: str = ""
    template: PromptfooPrompt | None = None
    is_yaml: bool = False

    @property
    def suffix(self) -> str:
        """The suffix of a new file for the text. A .txt file is trimmed and split when read, which may change it."""
        if self.is_yaml:
            return ".yaml"
        survives_txt = self.text == self.text.strip() and not re.search(SEPARATOR, self.text)
        return ".txt" if survives_txt else ".md"

    def between(self, prefix: str, suffix: str) -> "ImportedPrompt":
        """Return the prompt with a test's prefix and suffix around its text."""
        if not (prefix or suffix):
            return self
        if self.function:
            raise LostError("a prompt that code builds takes no prefix or suffix.")
        text = prefix + self.text + suffix
        return replace(self, text=text, path="", template=PromptfooPrompt(text), is_yaml=False)


def as_anthropic_chat(prompt: ImportedPrompt) -> ImportedPrompt | None:
    """Return a text with lines that start with a role as the chat into which promptfoo splits it for Anthropic.

    Any other prompt gives None. As in promptfoo, the system's message is the rest of its one line.
    """
    lines = [line.strip() for line in prompt.text.split("\n") if line.strip()]
    if prompt.is_yaml or not any(map(_ROLE_LINE.match, lines)):
        return None
    system: list[dict[str, str]] = []
    messages: list[dict[str, str]] = []
    for line in lines:
        start = _ROLE_LINE.match(line)
        if line.startswith("thinking:"):
            raise LostError('its line "thinking:" is a parameter. Move it to the config of the provider.')
        if start and start["role"] == "system":
            system = [{"role": "system", "content": line[start.end() :]}]
        elif start:
            messages.append({"role": start["role"], "content": line[start.end() :]})
        elif messages:
            messages[-1]["content"] += f"\n{line}"
        else:
            messages.append({"role": "user", "content": line})
    text = to_yaml(system + messages)
    return replace(prompt, text=text, path="", template=PromptfooPrompt(text, is_yaml=True), is_yaml=True)


def read_prompts(original: Original, value: Any, place: Place) -> tuple[list[ImportedPrompt], int]:
    """Return the prompts that are carried over, and how many the config has."""
    entries = [{"id": key, "label": value[key]} for key in value] if isinstance(value, dict) else listed(value)
    prompts: dict[str, ImportedPrompt] = {}
    lost = 0
    for entry in entries or [_DEFAULT_PROMPT]:
        entry_place = original.place_of(entry, place)
        written = {"raw": entry} if isinstance(entry, str) else mapping(entry, entry_place, "a prompt")
        original.notes.lose_keys(written, _CARRIED_KEYS, entry_place, "the prompt's")
        raw = str(written.get("raw") or written.get("id") or "")
        try:
            found = list(_prompts_of(original, raw, entry_place))
        except LostError as error:
            original.notes.lose(entry_place, f"this prompt: {error}")
            lost += 1
            continue
        label = written.get("label")
        own_id = written.get("id") if "raw" in written else None  # without `raw`, the id is the text or its path
        for prompt in found:
            name = unique(_name_for(str(label or own_id or prompt.name)), prompts)
            labels = (label or raw.removeprefix(FILE_PREFIX), written.get("id"), *prompt.labels)
            prompts[name] = replace(prompt, name=name, labels=labels, config=written.get("config"))
    return list(prompts.values()), len(prompts) + lost


def _name_for(title: str) -> str:
    name = re.sub(r"[^\w-]+", "-", title).strip("-_").lower()
    name = name[:_LONGEST_NAME].strip("-")
    if name == "readme":  # a file of that name is never read as a prompt
        return "readme-prompt"
    return name or "prompt"


def _prompts_of(original: Original, raw: str, place: Place) -> Iterator[ImportedPrompt]:
    """Yield the prompts of one entry, which is a text or names files."""
    if re.match(r"exec:|(langfuse|portkey|helicone)://", raw):
        raise LostError("a program or a service gives it. Save it as a file, or build it in Python or JavaScript.")
    if _is_path(original, raw):
        pattern, _, function = raw.removeprefix(FILE_PREFIX).partition(":")
        for path in original.paths(pattern):
            yield from _prompts_in_file(original, path, function, place)
        return
    # A provider that reads only the variables may be given a blank prompt, and a prompt's file cannot be blank.
    text = "{{ " + json.dumps(raw) + " }}" if raw.isspace() else raw
    yield _with_text(original, ImportedPrompt("prompt", place), text)


def _is_path(original: Original, raw: str) -> bool:
    if raw.startswith(FILE_PREFIX):
        return True
    if "\n" in raw or "{{" in raw:
        return False
    return original.has(raw) or bool(re.fullmatch(r"\S+\.\w{2,5}(:\w+)?", raw))


def _prompts_in_file(original: Original, path: str, function: str, place: Place) -> list[ImportedPrompt]:
    stem, suffix = posixpath.splitext(posixpath.basename(path))
    prompt = ImportedPrompt(function or stem, place, labels=(path,))
    if names_code(FILE_PREFIX + path):
        note = "A prompt that code builds became an app. Add the files that it reads to its `watch`."
        original.notes.change(place, note)
        return [replace(prompt, function=original.keep(f"{path}:{function}" if function else path))]
    if suffix.lower() not in _SUFFIXES:
        raise LostError(f"{path} is no text, JSON or YAML file, nor Python or JavaScript.")
    texts = _split(original.text(path), suffix.lower())
    if len(texts) == 1 and suffix != ".jsonl":
        return [_with_text(original, replace(prompt, path=original.keep(path)), texts[0])]
    original.notes.change(place, f"The prompts in {path} were copied to a file each.")
    return [_with_text(original, prompt, text) for text in texts]


def _split(text: str, suffix: str) -> list[str]:
    """Return the text of each prompt in a file."""
    if suffix == ".txt":
        return prompts_in_txt(text)
    if suffix == ".jsonl":
        return [line.strip() for line in text.split("\n") if line.strip()] or [""]
    return [text]


def _with_text(original: Original, prompt: ImportedPrompt, text: str) -> ImportedPrompt:
    """Return the prompt with its text and template.

    The files that its messages name are found from the new project's folder. If that changes a path in the text, the
    prompt gets a file of its own.
    """
    if not text.strip():
        raise LostError("it is empty.")
    is_yaml = prompt.path.lower().endswith((".yaml", ".yml"))
    references = {old: FILE_PREFIX + original.keep(old) for old in PromptfooPrompt(text, is_yaml).named_files}
    template = PromptfooPrompt(text, is_yaml, {old: original.text(old) for old in references})
    try:
        variables = template.variables
    except TemplateError as error:
        raise LostError(str(error).replace(", or set `template: none`", "")) from None
    if "_conversation" in variables:
        raise LostError("it reads the answers of earlier tests. Write such tests as one case with `turns`.")
    for old, new in references.items():
        if new != old:
            text = text.replace(old, new)
            note = f"{prompt.path or 'A prompt'} was copied, with the paths in it starting here."
            original.notes.change(prompt.place, note)
            prompt = replace(prompt, path="")
    return replace(prompt, text=text, template=template, is_yaml=is_yaml)
