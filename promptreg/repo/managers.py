"""Hook managers that write the hooks folder anew, and so need an entry among their own files."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

import yaml

from promptreg.repo.hook import MARK, RUN
from promptreg.repo.write import write_files

_HUSKY_BLOCK = f"""\
{MARK} It hands git's input on to the rest of this script.
pushed_refs=$(cat)
printf '%s\\n' "$pushed_refs" | (
{textwrap.indent(RUN, "    ")}) || exit
[ -z "$pushed_refs" ] || exec <<REFS
$pushed_refs
REFS
"""
# A script, since lefthook skips a command when the branch that is checked out has nothing to push.
_LEFTHOOK_ENTRY = ("pre-push:", "scripts:", "promptreg.sh:", "runner: sh", "use_stdin: true")
_LEFTHOOK_CONFIGS = [
    f"{start}lefthook{local}.{suffix}"
    for local in ("", "-local")
    for start in ("", ".", ".config/")
    for suffix in ("yml", "yaml", "toml", "json", "jsonc")
]
_CALLS_US = r"(?m)^[^#\n]*(?:promptreg hook run|promptreg\.sh)"


class HookEntry(NamedTuple):
    """`runs` says that the manager now starts promptreg on a push. `to_add` is left for the user to put in `file`."""

    manager: str
    file: Path
    runs: bool
    written: list[Path]
    to_add: str = ""


def enter(top: Path, hooks: Path) -> HookEntry | None:
    """Give the repository's manager, if it has one, an entry for promptreg. One that is there is left as it is."""
    husky = hooks.parent if hooks.name == "_" else top / ".husky"
    if hooks in (husky, husky / "_"):
        return _husky(husky / "pre-push", runs=True)
    configs = [top / name for name in _LEFTHOOK_CONFIGS if (top / name).is_file()]
    if configs:
        return _lefthook(top, configs, "lefthook" in _text(hooks / "pre-push"))
    return _husky(husky / "pre-push", runs=False) if husky.is_dir() else None


def _text(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape") if path.is_file() else ""


def _write(path: Path, text: str, mode: int | None = None) -> Path:
    write_files({path.resolve(): text.encode(errors="surrogateescape")})
    if mode:
        path.chmod(mode)
    return path


def _husky(script: Path, *, runs: bool) -> HookEntry:
    """It goes first, before a line of the script can use up git's input or exit."""
    if re.search(_CALLS_US, text := _text(script) or "#!/bin/sh\n"):
        return HookEntry("husky", script, runs, [])
    head = re.match(r"(?:#!.*\n)?(?:(?:\s|#.*\n)*\. .*husky\.sh.*\n)?", text := text.removesuffix("\n") + "\n")
    assert head
    return HookEntry("husky", script, runs, [_write(script, head[0] + _HUSKY_BLOCK + text[head.end() :], 0o755)])


def _lefthook(top: Path, configs: list[Path], runs: bool) -> HookEntry:
    config = next((config for config in configs if re.search(_CALLS_US, _text(config))), configs[0])
    text = _text(config)
    written = []
    folder = re.search(r"""(?m)^\s*"?source_dir"? *[:=] *["']?([^"'\s]+)""", _text(configs[0]))
    script = top / (folder[1] if folder else ".lefthook") / "pre-push/promptreg.sh"
    listed = re.search(_CALLS_US, text)
    if listed and "use_stdin" not in text:
        return HookEntry("lefthook", config, False, [], "use_stdin: true  # in the entry that runs promptreg\n")
    if not script.exists() and (not listed or script.name in text):
        written.append(_write(script, f"#!/bin/sh\n{MARK}\n{RUN}", 0o755))
    if not listed:
        edited = config.suffix in (".yml", ".yaml") and _with_entry(text)
        if not edited:
            return HookEntry("lefthook", config, False, written, _entry_from(0, 0))
        written.append(_write(config, edited))
    return HookEntry("lefthook", config, runs, written)


def _entry_from(depth: int, column: int) -> str:
    lines = enumerate(_LEFTHOOK_ENTRY)
    return "".join(f"{' ' * (column + 2 * (min(level, 3) - depth))}{line}\n" for level, line in lines if level >= depth)


def _with_entry(text: str) -> str | None:
    """Lines are only added, so comments stay. None unless the entry's place is among plain, indented keys."""
    try:
        node = yaml.compose(text)
    except yaml.YAMLError:
        return None
    lines = (text.removesuffix("\n") + "\n").split("\n")
    depth = 0
    row = -1
    column = 0
    while node is not None:
        if not isinstance(node, yaml.MappingNode) or node.flow_style or any(key.value == "<<" for key, _ in node.value):
            return None
        if depth:
            row = node.value[0][0].start_mark.line
            column = node.value[0][0].start_mark.column
        key, inner = next((pair for pair in node.value if f"{pair[0].value}:" == _LEFTHOOK_ENTRY[depth]), (None, None))
        if key and inner and inner.start_mark.index < key.start_mark.index:  # an alias of another hook's settings
            return None
        node = inner
        depth = depth + bool(inner)
    entry = _entry_from(depth, column)
    lines[row:row] = [line + "\r" * ("\r\n" in text) for line in entry.splitlines()]
    return "\n".join(lines)
