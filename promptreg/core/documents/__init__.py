"""YAML and JSON as values that remember their lines and keep their spelling."""

from promptreg.core.documents.json_reader import parse_json
from promptreg.core.documents.values import MAX_DEPTH, TOO_DEEP, Map, Unreadable, is_too_deep, line_of, list_under
from promptreg.core.documents.yaml_reader import YamlKind, parse_yaml
from promptreg.core.documents.yaml_writer import to_yaml

__all__ = [
    "MAX_DEPTH",
    "TOO_DEEP",
    "Map",
    "Unreadable",
    "YamlKind",
    "is_too_deep",
    "line_of",
    "list_under",
    "parse_json",
    "parse_yaml",
    "to_yaml",
]  # fmt: skip
