"""Adding to a case file as text, so that its comments and layout stay. Each edit is read back before it counts."""

import contextlib
import json
import re
import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple

import yaml

from promptreg.core.case import Case
from promptreg.core.data import plain
from promptreg.core.documents import to_yaml
from promptreg.core.errors import ProjectError
from promptreg.core.text import decode
from promptreg.project.casefiles import read_case_file
from promptreg.prompts.sources import is_foreign

_YAML = (".yaml", ".yml")
_JSON_LINES = (".jsonl", ".ndjson")
_WIDTH = 120  # a longer case is not written on one line
_BOM = "\ufeff"
_TRAILING_COMMENTS = r"(?m)(?:^(?:#.*|\s*)\n)+\Z"
_TRAILING_GAP = r"\n\s*\n(?:\s*#.*\n)*\Z"  # an empty line, and perhaps comments after it


class _Insertion(NamedTuple):
    """A text, and the index in the file where it goes."""

    at: int
    text: str

    def shifted(self, offset: int) -> "_Insertion":
        return _Insertion(self.at + offset, self.text)


def is_editable(path: str) -> bool:
    """True if a case can be added to this kind of file."""
    return path.lower().endswith((*_YAML, ".json", *_JSON_LINES)) and not is_foreign(path)


def with_entry(content: bytes, case: Case, key: str, value: Any) -> bytes:
    """Return the case's file with a key added to the case. A list's items go before those that the key has already."""
    text = content.decode()
    line = case.line - 1
    start = _after_bom(text)
    end = len(text)
    if case.path.lower().endswith(_JSON_LINES):  # the case's line is a document of its own
        earlier_lines = text.split("\n")[:line]
        start = max(start, sum(len(earlier) + 1 for earlier in earlier_lines))
        end = _end_of_line(text, start)
        line = 0

    def insertion() -> _Insertion:
        root = _nodes(text[start:end], case.path)
        return _new_entry(_case_on(line, root), key, value).shifted(start)

    def is_right(before: list[Any], after: list[Any]) -> bool:
        changed = [(old, new) for old, new in zip(before, after, strict=True) if old != new]
        if len(changed) != 1:
            return False
        old, new = changed[0]
        expected = [*value, *(old.get(key) or [])] if isinstance(value, list) else value
        return bool(new == {**old, key: expected})

    remedy = f"{case.path}:{case.line}: this case's layout cannot be edited safely. Give it lines of its own"
    return _edited(content, case.path, insertion, is_right, remedy)


def with_case(content: bytes, path: str, case: dict[str, Any]) -> bytes:
    """Return the file with the case added at the end, in the style of the case before it."""
    text = content.decode()

    def insertion() -> _Insertion:
        if path.lower().endswith(_JSON_LINES):
            return _Insertion(len(text), f"{_missing_newline(text)}{_json(case)}\n")
        start = _after_bom(text)
        return _new_case(text[start:], path, case).shifted(start)

    remedy = f"{path}: its layout cannot be edited safely. End it with a newline, and give each case lines of its own"
    return _edited(content, path, insertion, lambda before, after: after == [*before, case], remedy)


def with_shared_check(content: bytes, path: str, check: dict[str, Any]) -> bytes:
    """Return a YAML file with the check added at the end of its `all_cases`."""
    text = content.decode()

    def insertion() -> _Insertion:
        start = _after_bom(text)
        return _new_shared_check(text[start:], path, check).shifted(start)

    remedy = f"{path}: its layout cannot be edited safely. Put its cases under `cases:`, each on lines of its own"
    return _edited(content, path, insertion, lambda before, after: after == [*before, check], remedy, _shared_in)


def _cases_in(content: bytes, path: str) -> list[Any]:
    return read_case_file(decode(content, path), path).cases


def _shared_in(content: bytes, path: str) -> list[Any]:
    return read_case_file(decode(content, path), path).all_cases


def _edited(
    content: bytes,
    path: str,
    insertion: Callable[[], _Insertion],
    is_right: Callable[[list[Any], list[Any]], bool],
    remedy: str,
    read: Callable[[bytes, str], list[Any]] = _cases_in,
) -> bytes:
    """Return the file with the insertion made, if `is_right` agrees with what is `read` before and after."""
    with contextlib.suppress(yaml.YAMLError, ValueError, ProjectError):
        text = content.decode()
        at, addition = insertion()
        if "\r\n" in text:
            addition = addition.replace("\n", "\r\n")
        changed = (text[:at] + addition + text[at:]).encode()
        if is_right(read(content, path), read(changed, path)):
            return changed
    raise ProjectError(f"{remedy}, without aliases. Nothing was written.")


def _json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def flow_yaml(value: Any) -> str:
    """Return the value as YAML in braces, with a newline at its end. No line is folded."""
    return yaml.safe_dump(value, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**9)


def _after_bom(text: str) -> int:
    return len(text) - len(text.lstrip(_BOM))


def _end_of_line(text: str, start: int) -> int:
    return (text + "\n").index("\n", start)


def _missing_newline(text: str) -> str:
    """Return a newline if the text's last line lacks one."""
    return "\n" if text.strip(_BOM) and not text.endswith("\n") else ""


def _nodes(text: str, path: str) -> Any:
    """Return the root of the text's YAML nodes, which know their places. JSON is YAML, but for its tabs."""
    if not path.lower().endswith(_YAML):
        text = text.replace("\t", " ")
    return yaml.compose(text)


def _value_of(node: Any, name: str) -> Any:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return next((value for key, value in pairs if key.value == name), None)


def _case_on(line: int, root: Any) -> Any:
    """Return the node of the case that starts on the line. Raises ValueError unless there is exactly one."""
    cases = _value_of(root, "cases") or root
    if isinstance(cases, yaml.MappingNode):  # the document is one case
        return root
    (case,) = [node for node in cases.value if node.start_mark.line == line]
    return case


def _new_entry(case: Any, key: str, value: Any) -> _Insertion:
    """Return the insertion that gives the case's node the key."""
    items = [_json(item) for item in value] if isinstance(value, list) else []
    existing = _value_of(case, key)
    if existing is not None:
        return _new_items(existing, items)
    last_key, last_value = case.value[-1]
    if case.flow_style:
        is_quoted = bool(last_key.style)
        written_key = _json(key) if is_quoted else key
        return _Insertion(last_value.end_mark.index, f", {written_key}: {_json(value)}")
    indent = " " * last_key.start_mark.column
    block = "".join(f"\n{indent}  - {item}" for item in items) if items else f" {_json(value)}"
    # It goes before the last key, since the end of that key's value is less certain.
    return _Insertion(last_key.start_mark.index, f"{key}:{block}\n{indent}")


def _new_items(existing: Any, items: list[str]) -> _Insertion:
    """Return the insertion that puts the items at the start of a list's node."""
    start = existing.start_mark
    if getattr(existing, "flow_style", False):
        separator = ", " if existing.value else ""
        return _Insertion(start.index + 1, ", ".join(items) + separator)
    indent = " " * start.column
    return _Insertion(start.index, "".join(f"- {item}\n{indent}" for item in items))


def _new_case(text: str, path: str, case: dict[str, Any]) -> _Insertion:
    """Return the insertion that makes the case the last of a YAML or JSON file."""
    root = _nodes(text, path)
    cases = _value_of(root, "cases") if isinstance(root, yaml.MappingNode) else root
    if not isinstance(cases, yaml.SequenceNode):
        if path.lower().endswith(".json"):
            return _Insertion(len(text), _json([case], 2) + "\n")
        return _first_case(text, root, cases, case)
    return _last_item(text, root, cases, case)


def _new_shared_check(text: str, path: str, check: dict[str, Any]) -> _Insertion:
    root = _nodes(text, path)
    checks = _value_of(root, "all_cases")
    if checks is None:
        return _Insertion(root.start_mark.index if root else len(text), to_yaml({"all_cases": [check]}))
    if not isinstance(checks, yaml.SequenceNode):
        return _first_case(text, root, checks, check)
    return _last_item(text, root, checks, check)


def _last_item(text: str, root: Any, items: Any, item: dict[str, Any]) -> _Insertion:
    if not items.value:  # it is written []
        return _Insertion(items.start_mark.index + 1, _json(item))
    if items.flow_style:
        return _last_in_brackets(text, items, item)
    return _last_in_block(text, root, items, item)


def _first_case(text: str, root: Any, cases: Any, case: dict[str, Any]) -> _Insertion:
    """Return the insertion for a YAML file that has only comments, defaults or a bare `cases:`."""
    if not cases:
        block = to_yaml({"cases": [case]} if root else [case])
        return _Insertion(len(text), _missing_newline(text) + block)
    at = _end_of_line(text, cases.end_mark.index)
    if text[:at].endswith("\r"):
        at -= 1
    block = textwrap.indent(to_yaml([case]), "  ")
    return _Insertion(at, "\n" + block.rstrip("\n"))


def _before_on_its_line(text: str, node: Any) -> str:
    return text[: node.start_mark.index].rpartition("\n")[2]


def _last_in_brackets(text: str, cases: Any, case: dict[str, Any]) -> _Insertion:
    last = cases.value[-1]
    lead = _before_on_its_line(text, last)
    if lead.strip():
        return _Insertion(last.end_mark.index, f", {_json(case)}")
    is_one_line = last.start_mark.line == last.end_mark.line
    written = _json(case) if is_one_line else _json(case, 2)
    return _Insertion(last.end_mark.index, f",\n{textwrap.indent(written, lead)}")


def _last_in_block(text: str, root: Any, cases: Any, case: dict[str, Any]) -> _Insertion:
    last = cases.value[-1]
    lead = _before_on_its_line(text, last)
    indent = lead.partition("-")[0]
    flow = f"- {flow_yaml(plain(case))}"
    fits_one_line = len(indent + flow) <= _WIDTH and flow.count("\n") == 1
    written = flow if last.flow_style and fits_one_line else to_yaml([case])
    written = textwrap.indent(written, indent, lambda line: line != "\n")

    above_last = text[: last.start_mark.index - len(lead)]
    if len(cases.value) > 1 and re.search(_TRAILING_GAP, above_last):
        written = "\n" + written

    before = text[: cases.end_mark.index]
    if cases is not root:  # the list ends where the next key starts, and the comments above that key are the key's
        before = re.sub(_TRAILING_COMMENTS, "", before)
    return _Insertion(len(before), _missing_newline(before) + written)
