"""The cases that `--case` and `--failed` name."""

import fnmatch
import re
from collections.abc import Sequence

from msgspec import structs

from promptreg.core.case import spellings
from promptreg.errors import ProjectError, suggest
from promptreg.formats.run import Note
from promptreg.planning.plan import Plan
from promptreg.planning.workspace import Selection
from promptreg.project.project import Project


class CaseNames:
    """Each is an id or a glob, alone or after `PROMPT:`."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = dict.fromkeys(names)
        self._globs = [name for name in names if re.search(r"[*?\[]", name)]

    def _naming(self, prompt: str, case_id: str) -> set[str]:
        known = spellings(prompt, case_id)
        globs = (glob for glob in self._globs if any(_fits(name, glob, prompt, case_id) for name in known))
        return {*(known & self._names.keys()), *globs}

    def has(self, prompt: str, case_id: str) -> bool:
        return bool(self._naming(prompt, case_id))

    def require(self, cases: Sequence[tuple[str, str]], where: str = "there is") -> None:
        """A name that fits none of these prompts' cases is a mistake, and must not end as a run of nothing."""
        used = {name for case in cases for name in self._naming(*case)}
        unknown = next((name for name in self._names if name not in used), None)
        if unknown is not None:
            near = suggest(unknown.rpartition(":")[2], {case_id for _, case_id in cases}) if cases else ""
            raise ProjectError(f'--case: {where} no case "{unknown}". {near}'.strip())


def _fits(name: str, glob: str, prompt: str, case_id: str) -> bool:
    """`order*` is for ids: only a glob with a colon is held against the prompt's name."""
    return (":" in glob or case_id.startswith(name)) and fnmatch.fnmatchcase(name, glob)


def with_their_prompts(head: Project, selection: Selection) -> Selection:
    """Named cases are run whether or not the change affects them, as named prompts are."""
    if selection.prompts:
        return selection
    names = CaseNames(selection.cases)
    cases = [(name, key) for name in head.prompt_files for key in head.cases(name)]
    prompts = dict.fromkeys(prompt for prompt, key in cases if names.has(prompt, key))
    if not prompts:
        names.require(cases)
    return structs.replace(selection, prompts=tuple(prompts))


def only_named(plan: Plan) -> Plan:
    names = CaseNames(plan.selection.cases)
    prompts = []
    names.require([(prompt.name, case.id) for prompt in plan.prompts for case in prompt.cases])
    for prompt in plan.prompts:
        kept = [case for case in prompt.cases if names.has(prompt.name, case.id)]
        if kept:
            prompts.append(structs.replace(prompt, cases=kept, removed={}))
    total = sum(len(prompt.cases) for prompt in prompts)
    which = "that blocked last time" if plan.selection.failed else "that were named"
    text = f"Only the cases {which} were run. `promptreg check` runs all that the change affects."
    notes = [*plan.notes, Note(level="info", kind="coverage", text=text)]
    return structs.replace(plan, prompts=prompts, notes=notes, total_cases=total)
