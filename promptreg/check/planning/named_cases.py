"""The cases that `--case` and `--failed` name."""

import fnmatch
import re
from collections.abc import Sequence

from msgspec import structs

from promptreg.check.planning.plan import Plan
from promptreg.check.planning.workspace import Selection
from promptreg.core.case import spellings
from promptreg.core.errors import ProjectError, suggest
from promptreg.core.formats.run import Note
from promptreg.project.project import Project


class CaseNames:
    """The names given with --case. Each is an id or a glob, alone or after `PROMPT:`."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = dict.fromkeys(names)
        self._globs = [name for name in names if re.search(r"[*?\[]", name)]

    def _naming(self, prompt: str, case_id: str) -> set[str]:
        """The given names that mean this case."""
        known = spellings(prompt, case_id)
        names = known & self._names.keys()
        for glob in self._globs:
            if any(_fits(spelling, glob, case_id) for spelling in known):
                names.add(glob)
        return names

    def has(self, prompt: str, case_id: str) -> bool:
        return bool(self._naming(prompt, case_id))

    def require(self, cases: Sequence[tuple[str, str]], where: str = "there is") -> None:
        """Raise ProjectError if a name fits none of these (prompt, id) pairs, so that no typo runs nothing."""
        used: set[str] = set()
        for prompt, case_id in cases:
            used |= self._naming(prompt, case_id)
        unknown = [name for name in self._names if name not in used]
        if not unknown:
            return
        ids = {case_id for _, case_id in cases}
        hint = suggest(unknown[0].rpartition(":")[2], ids) if ids else ""
        raise ProjectError(f'--case: {where} no case "{unknown[0]}". {hint}'.strip())


def _fits(spelling: str, glob: str, case_id: str) -> bool:
    """Whether a glob fits one spelling of a case's name.

    `order*` is for ids: only a glob with a colon is held against a spelling that has the prompt's name.
    """
    is_bare_id = case_id.startswith(spelling)
    if not is_bare_id and ":" not in glob:
        return False
    return fnmatch.fnmatchcase(spelling, glob)


def with_their_prompts(head: Project, selection: Selection) -> Selection:
    """The selection, with the prompts of its named cases: they are run whether or not the change affects them."""
    if selection.prompts:
        return selection
    names = CaseNames(selection.cases)
    cases = [(prompt, case_id) for prompt in head.prompt_files for case_id in head.cases(prompt)]
    prompts = dict.fromkeys(prompt for prompt, case_id in cases if names.has(prompt, case_id))
    if not prompts:
        names.require(cases)
    return structs.replace(selection, prompts=tuple(prompts))


def only_named(plan: Plan) -> Plan:
    """The plan, narrowed to the cases that its selection names."""
    names = CaseNames(plan.selection.cases)
    names.require([(prompt.name, case.id) for prompt in plan.prompts for case in prompt.cases])
    prompts = []
    for prompt in plan.prompts:
        kept = [case for case in prompt.cases if names.has(prompt.name, case.id)]
        if kept:
            prompts.append(structs.replace(prompt, cases=kept, removed={}))
    total = sum(len(prompt.cases) for prompt in prompts)
    which = "that the last run did not clear" if plan.selection.failed else "that were named"
    text = f"Only the cases {which} were run. `promptreg check` runs all that the change affects."
    notes = [*plan.notes, Note(level="info", kind="coverage", text=text)]
    return structs.replace(plan, prompts=prompts, notes=notes, total_cases=total)
