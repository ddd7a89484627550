"""Adding to a case file as text, so that its comments and layout stay. Each edit is read back before it counts."""

import contextlib
import json
import re
import textwrap
from collections.abc import Callable
from typing import Any

import yaml

from promptreg.core.case import Case
from promptreg.errors import ProjectError
from promptreg.project.casefiles import read_case_file
from promptreg.project.documents import to_yaml
from promptreg.project.sources import is_foreign
from promptreg.text import decode

_JSON_LINES = (".jsonl", ".ndjson")
_WIDTH = 120
Insertion = tuple[int, str]  # where, and what


def is_editable(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml", ".json", *_JSON_LINES)) and not is_foreign(path)


def with_entry(content: bytes, case: Case, key: str, value: Any) -> bytes:
    """The case gains a key. A list goes before the one that it may have."""
    text = content.decode()
    line = case.line - 1
    start = len(text) - len(text.lstrip("\ufeff"))
    end = len(text)
    if case.path.lower().endswith(_JSON_LINES):
        start = max(start, sum(len(earlier) + 1 for earlier in text.split("\n")[:line]))
        line = 0
        end = (text + "\n").index("\n", start)

    def insertion() -> Insertion:
        at, addition = _entry(_composed(text[start:end], case.path), line, key, value)
        return start + at, addition

    def is_right(before: list[Any], after: list[Any]) -> bool:
        ((old, new),) = [(old, new) for old, new in zip(before, after, strict=True) if old != new]
        return bool(new == {**old, key: [*value, *(old.get(key) or [])] if isinstance(value, list) else value})

    remedy = f"{case.path}:{case.line}: this case's layout cannot be edited safely. Give it lines of its own"
    return _edited(content, case.path, insertion, is_right, remedy)


def with_case(content: bytes, path: str, case: dict[str, Any]) -> bytes:
    """The case goes last, in the style of the one before it."""
    text = content.decode()

    def insertion() -> Insertion:
        if path.lower().endswith(_JSON_LINES):
            return len(text), f"{_line_end(text)}{_json(case)}\n"
        start = len(text) - len(text.lstrip("\ufeff"))
        at, addition = _last_case(text[start:], path, case)
        return start + at, addition

    remedy = f"{path}: its layout cannot be edited safely. End it with a newline, and give each case lines of its own"
    return _edited(content, path, insertion, lambda before, after: after == [*before, case], remedy)


def _edited(
    content: bytes,
    path: str,
    insertion: Callable[[], Insertion],
    is_right: Callable[[list[Any], list[Any]], bool],
    remedy: str,
) -> bytes:
    with contextlib.suppress(yaml.YAMLError, ValueError, ProjectError):
        text = content.decode()
        (at, addition) = insertion()
        changed = (text[:at] + addition.replace("\n", "\r\n" if "\r\n" in text else "\n") + text[at:]).encode()
        if is_right(*(read_case_file(decode(version, path), path)[1] for version in (content, changed))):
            return changed
    raise ProjectError(f"{remedy}, without aliases. Nothing was written.")


def _json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def _line_end(text: str) -> str:
    return "\n" if text.strip("\ufeff") and not text.endswith("\n") else ""


def _composed(text: str, path: str) -> Any:
    """JSON is YAML's flow style, but for its tabs."""
    return yaml.compose(text if path.lower().endswith((".yaml", ".yml")) else text.replace("\t", " "))


def _value_of(node: Any, name: str) -> Any:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return next((value for key, value in pairs if key.value == name), None)


def _entry(root: Any, line: int, key: str, value: Any) -> Insertion:
    listed = _value_of(root, "cases") or root
    (case,) = [root] if isinstance(listed, yaml.MappingNode) else [n for n in listed.value if n.start_mark.line == line]
    items = list(map(_json, value)) if isinstance(value, list) else []
    existing = _value_of(case, key)
    if existing is not None:
        if getattr(existing, "flow_style", False):
            return existing.start_mark.index + 1, ", ".join(items) + (", " if existing.value else "")
        return existing.start_mark.index, "".join(f"- {item}\n{' ' * existing.start_mark.column}" for item in items)
    last_key, last_value = case.value[-1]
    if case.flow_style:
        return last_value.end_mark.index, f", {_json(key) if last_key.style else key}: {_json(value)}"
    indent = " " * last_key.start_mark.column
    block = "".join(f"\n{indent}  - {item}" for item in items) or f" {_json(value)}"
    return last_key.start_mark.index, f"{key}:{block}\n{indent}"  # before the last key: its value's end is less certain


def _last_case(text: str, path: str, case: dict[str, Any]) -> Insertion:
    root = _composed(text, path)
    listed = _value_of(root, "cases") if isinstance(root, yaml.MappingNode) else root
    if not isinstance(listed, yaml.SequenceNode):  # no case yet: comments or defaults alone, or a bare `cases:`
        if path.lower().endswith(".json"):
            return len(text), _json([case], 2) + "\n"
        block = to_yaml({"cases": [case]} if root and not listed else [case])
        if not listed:
            return len(text), _line_end(text) + block
        at = (text + "\n").index("\n", listed.end_mark.index)
        return at - text[:at].endswith("\r"), "\n" + textwrap.indent(block, "  ").rstrip("\n")
    if not listed.value:
        return listed.start_mark.index + 1, _json(case)
    last = listed.value[-1]
    line_start = text.rfind("\n", 0, last.start_mark.index) + 1
    lead = text[line_start : last.start_mark.index]
    is_one_line = last.start_mark.line == last.end_mark.line
    if listed.flow_style:
        written = textwrap.indent(_json(case, None if is_one_line else 2), lead)
        return last.end_mark.index, f", {_json(case)}" if lead.strip() else f",\n{written}"
    indent = lead.partition("-")[0]
    block = to_yaml([case])
    flow = f"- {yaml.safe_dump(case, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**9)}"
    block = flow if last.flow_style and len(indent + flow) <= _WIDTH and flow.count("\n") == 1 else block
    # The list ends where the next key starts, and the comments above that key are the key's.
    before = text[: listed.end_mark.index]
    at = len(before) if listed is root else len(re.sub(r"(?m)(?:^(?:#.*|\s*)\n)+\Z", "", before))
    gap = "\n" if listed.value[1:] and re.search(r"\n\s*\n(?:\s*#.*\n)*\Z", text[:line_start]) else ""
    return at, _line_end(text[:at]) + gap + textwrap.indent(block, indent, lambda line: line != "\n")
