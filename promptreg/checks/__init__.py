"""Checks: one file a family. A check is a function from a `Context` to a `Score`."""

from promptreg.checks.base import CheckKind
from promptreg.registry import CHECKS
from promptreg.schema import CaseSpec, Check


def kind_of(check: Check) -> CheckKind:
    found = CHECKS.get(check.type.removeprefix("not-"))
    return found if isinstance(found, CheckKind) else CheckKind(found)


def own_safety_checks(case: CaseSpec) -> bool:
    """Whether a safety case's checks say if it is unsafe. Checks of refusal alone do not."""
    return any(check.severity == "fail" and check.type != "not-is-refusal" for check in case.all_checks)
