"""Finding the old name of a renamed prompt, so that it is still compared with its baseline."""

import contextlib
import posixpath

from promptreg.baselines.files import orphans, read_baseline
from promptreg.core.data import as_text, fingerprint
from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import Baseline, PromptText
from promptreg.core.text import likeness
from promptreg.project.project import Project

_ENOUGH_CASES = 0.5  # the share of cases in common that shows a rename, however the text was rewritten
_ENOUGH_TEXT = 0.7  # the likeness of text that shows one alone; higher, since unrelated prompts share wording


def find_renames(head: Project, base: Project) -> dict[str, str]:
    """The old names of renamed prompts, by their new names.

    A prompt counts as renamed if the base has no baseline for it, and its cases or text match an orphaned baseline.
    """
    orphaned = _orphaned_baselines(head, base)
    if not orphaned:
        return {}
    new_names = [name for name in head.prompt_files if f"{name}.json" not in base.files["baselines"]]
    matches = []
    for name in new_names:
        for old_name, baseline in orphaned.items():
            resemblance = _resemblance(head, name, baseline, _inputs(base, old_name))
            if resemblance:
                matches.append((resemblance, name, old_name))
    renames: dict[str, str] = {}
    for _, name, old_name in sorted(matches, reverse=True):
        if name not in renames and old_name not in renames.values():
            renames[name] = old_name
    return renames


def _orphaned_baselines(head: Project, base: Project) -> dict[str, Baseline]:
    """The base's baselines whose prompts the head has no more, by the names of those prompts."""
    orphaned: dict[str, Baseline] = {}
    for name in orphans(base, of=head):
        stem, _, model = name.rpartition(".")
        prompt = stem if stem and model in base.config.models else name
        with contextlib.suppress(ProjectError):
            baseline = read_baseline(base, name)
            if baseline:
                orphaned.setdefault(prompt, baseline)
    return orphaned


def _resemblance(head: Project, name: str, baseline: Baseline, old_inputs: set[str]) -> float:
    """How much a prompt resembles the one that a baseline was made for, from 0 (too little to count) to 2."""
    links = _links(head)
    cases = head.cases(name).values()
    linked = {case.fingerprint for case in cases if case.path in links}
    own = {case.fingerprint for case in cases} - linked
    blessed = {record.fingerprint for record in baseline.cases.values()} - linked
    # The same change may edit every case's checks, so their inputs, or else their ids, show kinship too.
    if old_inputs:
        kinship = _overlap(_inputs(head, name), old_inputs)
    else:
        ids = {case.id for case in cases if case.path not in links}
        kinship = _overlap(ids, set(baseline.cases))
    case_share = max(_overlap(own, blessed), kinship)
    text_likeness = likeness(_wording(head.prompt(name).stored), _wording(baseline.prompt))
    if case_share < _ENOUGH_CASES and text_likeness < _ENOUGH_TEXT:
        return 0.0
    return case_share + text_likeness


def _overlap(one: set[str], other: set[str]) -> float:
    """The share of the smaller set that the larger one has too."""
    smaller = min(len(one), len(other))
    return len(one & other) / smaller if smaller else 0.0


def _links(project: Project) -> set[str]:
    """The files of linked cases. Any prompt may have those cases, so they show no kinship."""
    return {posixpath.normpath(path) for path in project.config.links}


def _inputs(project: Project, name: str) -> set[str]:
    """The fingerprints of the values that a prompt's own cases give its variables, whatever those are called."""
    links = _links(project)
    try:
        cases = [case for case in project.cases(name).values() if case.vars and case.path not in links]
        return {fingerprint(sorted(map(as_text, case.vars.values()))) for case in cases}
    except ProjectError:
        return set()


def _wording(text: PromptText) -> str:
    return "\n".join(line for message in text.messages for line in message.content)
