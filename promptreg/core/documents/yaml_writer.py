"""Writing YAML for people to read and edit."""

import re
from typing import Any

import yaml

from promptreg.core.data import SpelledBool, SpelledFloat
from promptreg.core.documents.values import Map
from promptreg.core.documents.yaml_reader import unquoted_value

_OTHER_LINE_BREAKS = "[\x85\u2028\u2029]"  # YAML reads these as a newline unless they are escaped
_NO_WRAPPING = 2**20  # as the width of a line


class OneLine(dict[str, Any]):
    """A mapping that is written in braces, on one line."""


def to_yaml(value: Any) -> str:
    """YAML that `parse_yaml` reads back as the same value, with long text in blocks."""
    return yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=_NO_WRAPPING)


class _Dumper(yaml.SafeDumper):
    """Writes no aliases, and indents a list under its key."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    style = None
    if not isinstance(unquoted_value(text), str) or re.search(_OTHER_LINE_BREAKS, text):
        style = '"'
    elif "\n" in text:
        style = "|"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _represent_spelled(dumper: yaml.SafeDumper, value: Any) -> yaml.Node:
    tag = dumper.resolve(yaml.ScalarNode, repr(value), (True, False))  # type: ignore[no-untyped-call]
    return dumper.represent_scalar(tag, repr(value))


def _represent_one_line(dumper: yaml.SafeDumper, mapping: OneLine) -> yaml.Node:
    return dumper.represent_mapping("tag:yaml.org,2002:map", mapping, flow_style=True)


_Dumper.add_representer(OneLine, _represent_one_line)
_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(Map, _Dumper.represent_dict)
_Dumper.add_representer(SpelledFloat, _represent_spelled)
_Dumper.add_representer(SpelledBool, _represent_spelled)
