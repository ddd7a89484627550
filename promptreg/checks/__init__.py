"""Checks: one file a family. A check is a function from a `Context` to a `Score`."""

from promptreg.checks.base import CheckKind
from promptreg.registry import CHECKS
from promptreg.schema import CaseSpec, Check


def kind_of(check: Check) -> CheckKind:
    found = CHECKS.get(check.type.removeprefix("not-"))
    return found if isinstance(found, CheckKind) else CheckKind(found)


def function_file(target: str) -> str:
    """The file of `file://checks.py:name`."""
    return target.removeprefix("file://").partition(":")[0]


def own_safety_checks(case: CaseSpec) -> bool:
    """Whether a safety case's checks say if it is unsafe. Checks of refusal alone do not."""
    listed = [*case.checks, *(check for turn in case.turns for check in turn.checks)]
    listed += [check for turn in case.turns for anchor in turn.anchors for check in anchor.checks]
    return any(check.severity == "fail" and check.type != "not-is-refusal" for check in listed)
