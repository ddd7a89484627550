"""Entries for promptreg in the files of husky and lefthook.

These hook managers write the hooks folder anew, so a script in that folder would not last.
"""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

import yaml

from promptreg.git.hook import MARK, START_PROMPTREG
from promptreg.git.write import write_files

_HUSKY_BLOCK = f"""\
{MARK} It hands git's input on to the rest of this script.
pushed_refs=$(cat)
printf '%s\\n' "$pushed_refs" | (
{textwrap.indent(START_PROMPTREG, "    ")}) || exit
[ -z "$pushed_refs" ] || exec <<REFS
$pushed_refs
REFS
"""
# The start of a husky script that must stay first: its "#!" line, and the line by which older ones load husky.sh.
_HUSKY_PREAMBLE = r"(?:#!.*\n)?(?:(?:\s|#.*\n)*\. .*husky\.sh.*\n)?"

# Lefthook's entry is these settings under these nested keys. It is a script and not a command, since lefthook skips a
# command when the branch that is checked out has nothing to push.
_LEFTHOOK_KEYS = ("pre-push", "scripts", "promptreg.sh")
_LEFTHOOK_SETTINGS = ("runner: sh", "use_stdin: true")
_LEFTHOOK_SOURCE_DIR = r"""(?m)^\s*"?source_dir"? *[:=] *["']?([^"'\s]+)"""  # in YAML, TOML or JSON

_CALLS_PROMPTREG = r"(?m)^[^#\n]*(?:promptreg hook run|promptreg\.sh)"  # outside a comment


class HookEntry(NamedTuple):
    """The entry for promptreg in a hook manager's `file`.

    `runs` says that the manager now starts promptreg on a push. `written` has the files that were changed, and
    `to_add` the lines that are left for the user to put in `file`.
    """

    manager: str
    file: Path
    runs: bool
    written: list[Path]
    to_add: str = ""


def add_entry(top: Path, hooks: Path) -> HookEntry | None:
    """Give the repository's manager, if it has one, an entry for promptreg. An existing entry is left as it is."""
    husky = hooks.parent if hooks.name == "_" else top / ".husky"
    is_husky_active = hooks in (husky, husky / "_")
    if is_husky_active:
        return _husky_entry(husky / "pre-push", runs=True)
    configs = _lefthook_configs(top)
    if configs:
        is_lefthook_active = "lefthook" in _read(hooks / "pre-push")
        return _lefthook_entry(top, configs, runs=is_lefthook_active)
    if husky.is_dir():
        return _husky_entry(husky / "pre-push", runs=False)
    return None


def _read(path: Path) -> str:
    """Return a file's text, or "" if it is missing. `_write` gives back any bytes that are not UTF-8."""
    return path.read_bytes().decode(errors="surrogateescape") if path.is_file() else ""


def _write(path: Path, text: str) -> None:
    write_files({path.resolve(): text.encode(errors="surrogateescape")})


def _write_executable(path: Path, text: str) -> None:
    _write(path, text)
    path.chmod(0o755)


def _with_final_newline(text: str) -> str:
    return text.removesuffix("\n") + "\n"


def _husky_entry(script: Path, *, runs: bool) -> HookEntry:
    """Put promptreg first in husky's script, before another line can use up git's input or exit."""
    text = _with_final_newline(_read(script) or "#!/bin/sh")
    if re.search(_CALLS_PROMPTREG, text):
        return HookEntry("husky", script, runs, written=[])
    preamble = re.match(_HUSKY_PREAMBLE, text)
    assert preamble  # the pattern also matches no text at all
    _write_executable(script, preamble[0] + _HUSKY_BLOCK + text[preamble.end() :])
    return HookEntry("husky", script, runs, written=[script])


def _lefthook_configs(top: Path) -> list[Path]:
    """Return lefthook's config files that exist, the shared ones before the local ones."""
    configs = []
    for name in ("lefthook", "lefthook-local"):
        for start in ("", ".", ".config/"):
            configs += [top / f"{start}{name}.{suffix}" for suffix in ("yml", "yaml", "toml", "json", "jsonc")]
    return [config for config in configs if config.is_file()]


def _lefthook_entry(top: Path, configs: list[Path], *, runs: bool) -> HookEntry:
    """Write the script that lefthook is to run, and list it in the config, as far as either is missing."""
    with_entry = [config for config in configs if re.search(_CALLS_PROMPTREG, _read(config))]
    config = with_entry[0] if with_entry else configs[0]
    text = _read(config)
    if with_entry and "use_stdin" not in text:
        to_add = "use_stdin: true  # in the entry that runs promptreg\n"
        return HookEntry("lefthook", config, runs=False, written=[], to_add=to_add)

    written = []
    source_dir = re.search(_LEFTHOOK_SOURCE_DIR, _read(configs[0]))
    script = top / (source_dir[1] if source_dir else ".lefthook") / "pre-push/promptreg.sh"
    needs_script = not with_entry or script.name in text
    if needs_script and not script.exists():
        _write_executable(script, f"#!/bin/sh\n{MARK}\n{START_PROMPTREG}")
        written.append(script)
    if with_entry:
        return HookEntry("lefthook", config, runs, written)

    edited = _yaml_with_entry(text) if config.suffix in (".yml", ".yaml") else None
    if not edited:
        to_add = "".join(f"{line}\n" for line in _entry_lines(keys_found=0, column=0))
        return HookEntry("lefthook", config, runs=False, written=written, to_add=to_add)
    _write(config, edited)
    return HookEntry("lefthook", config, runs, [*written, config])


def _entry_lines(keys_found: int, column: int) -> list[str]:
    """Return lefthook's entry as lines of YAML that start at a column, without the outer keys that the config has."""
    lines = []
    indent = " " * column
    for key in _LEFTHOOK_KEYS[keys_found:]:
        lines.append(f"{indent}{key}:")
        indent += "  "
    return lines + [indent + setting for setting in _LEFTHOOK_SETTINGS]


def _yaml_with_entry(text: str) -> str | None:
    """Return a lefthook config with the entry added, or None if the entry's place is not among plain, indented keys.

    Lines are only added, so comments stay.
    """
    try:
        node = yaml.compose(text)
    except yaml.YAMLError:
        return None
    lines = _with_final_newline(text).split("\n")
    keys_found = 0
    row = len(lines) - 1  # an entry none of whose keys exist goes at the end
    column = 0
    for wanted in _LEFTHOOK_KEYS:
        if node is None:  # the file is empty
            break
        if not _is_plain_mapping(node):
            return None
        if keys_found:  # the rest of the entry goes before this mapping's first key
            first_key, _ = node.value[0]
            row = first_key.start_mark.line
            column = first_key.start_mark.column
        matching = [(key, value) for key, value in node.value if key.value == wanted]
        if not matching:
            break
        key, node = matching[0]
        if node.start_mark.index < key.start_mark.index:  # the value is an alias of another hook's settings
            return None
        keys_found += 1
    carriage_return = "\r" if "\r\n" in text else ""
    lines[row:row] = [line + carriage_return for line in _entry_lines(keys_found, column)]
    return "\n".join(lines)


def _is_plain_mapping(node: yaml.Node) -> bool:
    """True if a node is a mapping with a key on each line, and merges in no other mapping."""
    if not isinstance(node, yaml.MappingNode) or node.flow_style:
        return False
    return all(key.value != "<<" for key, _ in node.value)
