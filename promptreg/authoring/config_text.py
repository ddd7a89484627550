"""Adding entries to the text of a config, without changing any of its lines."""

import codecs
import re
import textwrap
from pathlib import Path
from typing import Any

from promptreg.authoring.editing import flow_yaml
from promptreg.core.documents import to_yaml
from promptreg.core.errors import ProjectError
from promptreg.core.schema import CONFIG_NAME

Entries = dict[str, dict[str, Any]]  # those of one section of the config, by name


def with_entries(config: str, entries: Entries, section: str = "prompts") -> str:
    """Return the config's text with a line for each entry at the top of a section."""
    if not entries:
        return config
    lines = "".join(f"{_yaml_key(name)}: {flow_yaml(entry)}" for name, entry in entries.items())
    key = re.search(rf"(?m)^{section}:(?P<rest>.*)\n?(?=(?:\s*#.*\n|\s*\n)*(?P<indent> *))", config)
    if not key:
        return f"{config.rstrip()}\n\n{section}:\n{textwrap.indent(lines, '  ')}"
    value_on_its_line = key["rest"].partition("#")[0].strip()
    if value_on_its_line:
        raise ProjectError(
            f'{CONFIG_NAME}: put the entries of "{section}" on lines of their own, so that more can be added.'
        )
    before = config[: key.end()].rstrip("\n")
    after = config[key.end() :]
    return before + "\n" + textwrap.indent(lines, key["indent"] or "  ") + after


def _yaml_key(name: str) -> str:
    """Return the name, in quotes if YAML would read it as something else."""
    return to_yaml([name]).removeprefix("- ").removesuffix("\n")


def encoded_like(file: Path, text: str) -> bytes:
    """Return the text with the line ends and the byte-order mark that the file has now."""
    old = file.read_bytes() if file.exists() else b""
    if b"\r\n" in old:
        text = text.replace("\n", "\r\n")
    return text.encode("utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8")
