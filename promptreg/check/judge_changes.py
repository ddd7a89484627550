"""The cases whose judge or judged checks a change touches, each with its version at the base."""

import contextlib
from typing import NamedTuple

from msgspec import structs

from promptreg.check.first_samples import SampledCase
from promptreg.check.planning.plan import PromptPlan
from promptreg.checks import is_judged
from promptreg.core.case import Case, Judging
from promptreg.core.data import fingerprint
from promptreg.core.errors import ProjectError
from promptreg.core.schema import Check
from promptreg.project.project import Project


class JudgeChange(NamedTuple):
    """A case that is judged otherwise than at the base. `old` is put to the base's judge, with the base's template.

    `swap` stands for the old and the new judge together, and is empty if they are the same.
    """

    sampled: SampledCase
    old: Case
    swap: str
    checks_differ: bool

    @property
    def new(self) -> Case:
        return self.sampled.plan.case


def judge_changes(prompt: PromptPlan, cases: list[SampledCase]) -> list[list[JudgeChange]]:
    """Return the changes in groups that stand or fall together: all cases of one new judge, or one edited case."""
    base = prompt.base_project
    old_cases: dict[str, Case] = {}
    if base and base.config.judge and any(case.plan.base_id for case in cases):
        with contextlib.suppress(ProjectError):  # a base that does not load is reported when the run is planned
            old_cases = base.cases(prompt.name_at_base)
    groups: dict[str, list[JudgeChange]] = {}
    for sampled in cases:
        old = old_cases.get(sampled.plan.base_id or "")
        change = _change(base, old, sampled) if base and old else None
        if change:
            groups.setdefault(sampled.plan.id if change.checks_differ else change.swap, []).append(change)
    return list(groups.values())


def judged_checks(case: Case) -> list[Check]:
    return list(filter(is_judged, case.spec.all_checks))


def _change(base: Project, old: Case, sampled: SampledCase) -> JudgeChange | None:
    new = sampled.plan.case
    if "judge" not in old.needs or old.fingerprint == new.fingerprint or new.spec.quarantine:
        return None
    old_judges = _judges(base, old)
    new_judges = _judges(sampled.plan.project, new) if "judge" in new.needs else old_judges
    swap = "" if old_judges == new_judges else fingerprint(old_judges, new_judges)
    if _inputs(old) != _inputs(new):  # what was a bad answer may be none now, so only the judges can be compared
        old = new
    checks_differ = _may_be_eased(old, new)
    if not (swap or checks_differ):
        return None
    return JudgeChange(sampled, structs.replace(old, judging=Judging(at_home=True)), swap, checks_differ)


def _judges(project: Project, case: Case) -> str:
    """Return a fingerprint of the judges that a case asks, and of their template."""
    own = sorted({check.judge for check in judged_checks(case) if check.judge})
    settings = [(project.model_fingerprint(name), project.config.model(name).params) for name in own]
    return fingerprint(project.scorer_fingerprint("judge"), settings)


def _inputs(case: Case) -> str:
    return fingerprint(case.vars, case.later_turns, [message.as_dict() for message in case.history])


def _may_be_eased(old: Case, new: Case) -> bool:
    """True unless each judged check is still there as it was, whichever judge it asks, and counts as it did."""
    kept = [structs.replace(check, judge=None) for check in judged_checks(new)]
    is_any_edited = any(structs.replace(check, judge=None) not in kept for check in judged_checks(old))
    return is_any_edited or _thresholds(old) != _thresholds(new) or "judge" not in new.needs


def _thresholds(case: Case) -> list[float | None]:
    """Return the thresholds by which other checks can make up for a judged one: the case's and its sets'."""
    return [case.spec.threshold, *(check.threshold for check in case.spec.all_checks if check.checks)]
