"""The wording that code puts into a constant's variables. Cases stand in for it, so no run tests it."""

import contextlib
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence

from promptreg.core.code import NOT_APPLICATION
from promptreg.core.errors import ProjectError
from promptreg.core.text import word_count
from promptreg.project.project import Project
from promptreg.prompts.symbols import CODE_SUFFIXES, names_of, symbols_of
from promptreg.prompts.symbols.draft import texts_of
from promptreg.prompts.symbols.origins import Origin, Origins, code_file
from promptreg.prompts.symbols.text import keys_of, variables_in
from promptreg.prompts.symbols.values import Symbols

THE_CONSTANT = ""  # stands among the variables for what other files assign or add to the constant itself
_FEWEST_WORDS = 3  # a shorter text is a value, not wording

OriginsByVariable = dict[str, dict[tuple[str, str], Origin]]


def origins_of(project: Project, name: str, callers: Sequence[str], suspects: Sequence[str] = ()) -> OriginsByVariable:
    """Return the origins of each variable of a prompt that is a constant in code.

    `callers` are the other files that may fill it in, and `suspects` are as for `Origins`.
    """
    entry = project.prompt_files[name].entry
    variables = project.prompt(name).inputs
    own_file = symbols_of(entry.file, project.text(entry.file))
    fillings = [filling for _, text in texts_of(own_file, entry, project.text) for filling in text.fillings]
    owners = {key for symbol in names_of(entry.symbol) for key in keys_of(symbol.partition(":")[0] or symbol[1:])}
    files = [own_file, *_callers_of(project, entry.file, owners, callers)]
    found = {}
    for variable in sorted(variables):
        origins = Origins(project.text, suspects)
        for filling in fillings:
            if filling.variable == variable:
                origins.add_filling(filling)
        for file in files:
            origins.add_arguments(file, owners, variable)
        found[variable] = origins.found
    changes = Origins(project.text, suspects)
    for file in files[1:]:
        changes.add_changes(file, owners)
    return found | {THE_CONSTANT: changes.found}


def files_naming(project: Project, paths: Sequence[str]) -> list[str]:
    """Return the application's files of code that hold the module's name of one of these files."""
    assert project.tree.repo
    patterns = [word for path in dict.fromkeys(paths) for word in ("-e", _module_name(path))]
    commit = project.tree.commit
    place = [commit] if commit else []
    suffixes = [f"*{suffix}" for suffix in CODE_SUFFIXES]
    listed = project.tree.repo.ask("grep", "-lzwF", *patterns, *place, "--", *suffixes) or ""
    in_tree = [path.removeprefix(f"{commit}:") for path in listed.split("\0") if path]
    own = [path for path in in_tree if not re.search(NOT_APPLICATION, path)]
    return [project.in_project(path) for path in own]


def untested_wording(
    project: Project, name: str, known: Collection[str] = (), suspects: Sequence[str] = ()
) -> Iterator[str]:
    """Yield a sentence on each variable of a prompt that the code fills with wording, but for the `known` ones."""
    entry = project.prompt_files[name].entry
    if not entry.file.lower().endswith(CODE_SUFFIXES):
        return
    for variable, origins in origins_of(project, name, files_naming(project, [entry.file]), suspects).items():
        origin = next(filter(_has_wording, origins.values()), None)
        if origin and variable not in known:
            yield on_wording(project, name, variable, f"wording from {origin.path}:{origin.line}")


def on_wording(project: Project, name: str, variable: str, wording: str) -> str:
    """Return the sentences that say why the wording behind a variable is not tested, and how to have it tested."""
    if variable == THE_CONSTANT:
        problem = f"Another file changes {name} with {wording}. That is not tested."
    else:
        problem = f'The code fills "{variable}" of {name} with {wording}. That is not tested, since cases fill it in.'
    return f"{problem} {_remedy(project, name, variable)}"


def _remedy(project: Project, name: str, variable: str) -> str:
    entry = project.prompt_files[name].entry
    file = symbols_of(entry.file, project.text(entry.file))

    def variables(*, follow_imports: bool) -> set[str]:
        read = project.text if follow_imports else None
        values = [file.value(symbol, read) for symbol in names_of(entry.symbol)]
        return {found for value in values for found in variables_in(value)}

    with contextlib.suppress(ProjectError):
        if not entry.follow_imports and variable in variables(follow_imports=False) - variables(follow_imports=True):
            return "To test it, add `follow_imports: true` to the prompt's entry."
    return "To test it, run the code under `apps`."


def _has_wording(origin: Origin) -> bool:
    return any(word_count(literal) >= _FEWEST_WORDS for literal in origin.literals)


def _callers_of(project: Project, path: str, owners: set[str], candidates: Sequence[str]) -> Iterator[Symbols]:
    """Yield the other files that name both the module at `path` and one of its `owners`."""
    for candidate in candidates:
        with contextlib.suppress(ProjectError):
            text = project.text(candidate)
            may_call = candidate != path and _module_name(path) in text and any(owner in text for owner in owners)
            file = code_file(candidate, text) if may_call else None
            if file:
                yield file


def _module_name(path: str) -> str:
    """Return the word by which other files import a file."""
    stem = posixpath.splitext(path)[0]
    module = re.sub(r"/(__init__|index)$", "", stem)
    return posixpath.basename(module)
