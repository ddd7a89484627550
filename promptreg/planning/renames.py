"""Finding the old name of a renamed prompt, so that it is still compared with its baseline."""

import contextlib
import posixpath

from promptreg.baselines.files import orphans, read_baseline
from promptreg.data import as_text, fingerprint
from promptreg.errors import ProjectError
from promptreg.formats.baseline import Baseline, PromptText
from promptreg.project.project import Project
from promptreg.text import likeness

_ENOUGH_CASES = 0.5
_ENOUGH_TEXT = 0.7


def find_renames(head: Project, base: Project) -> dict[str, str]:
    """New name to old, for prompts without a baseline at the base whose cases or text match an orphaned one."""
    gone: dict[str, Baseline] = {}
    for name in orphans(base, of=head):
        stem, _, model = name.rpartition(".")
        with contextlib.suppress(ProjectError):
            baseline = read_baseline(base, name)
            if baseline:
                gone.setdefault(stem if model in base.config.models and stem else name, baseline)
    new = [name for name in head.prompt_files if f"{name}.json" not in base.files["baselines"]] if gone else []
    matches = [
        (_resemblance(head, name, baseline, _inputs(base, old)), name, old)
        for name in new
        for old, baseline in gone.items()
    ]
    renames: dict[str, str] = {}
    for resemblance, name, old in sorted(matches, reverse=True):
        if resemblance and name not in renames and old not in renames.values():
            renames[name] = old
    return renames


def _resemblance(head: Project, name: str, baseline: Baseline, inputs: set[str]) -> float:
    links = set(map(posixpath.normpath, head.config.links))  # cases that any prompt may have show no kinship
    shared = {case.fingerprint for case in head.cases(name).values() if case.path in links}
    own = {case.fingerprint for case in head.cases(name).values()} - shared
    blessed = {record.fingerprint for record in baseline.cases.values()} - shared
    # The same change may edit every case's checks, so their inputs, or else their ids, show kinship too.
    kin = (
        (_inputs(head, name), inputs)
        if inputs
        else ({case.id for case in head.cases(name).values() if case.path not in links}, set(baseline.cases))
    )
    cases = max(len(a & b) / max(min(len(a), len(b)), 1) for a, b in ((own, blessed), kin))
    text = likeness(_words(head.prompt(name).template.text), _words(baseline.prompt))
    return cases + text if cases >= _ENOUGH_CASES or text >= _ENOUGH_TEXT else 0.0


def _inputs(project: Project, name: str) -> set[str]:
    links = set(map(posixpath.normpath, project.config.links))
    with contextlib.suppress(ProjectError):
        return {
            fingerprint(sorted(map(as_text, case.vars.values())))
            for case in project.cases(name).values()
            if case.path not in links and case.vars
        }
    return set()


def _words(text: PromptText) -> str:
    return "\n".join(line for message in text.messages for line in message.content)
