"""Checks: one file a family. A check is a function from a `Context` to a `Score`."""

from promptreg.checks.base import CheckKind
from promptreg.registry import Registry, discover
from promptreg.schema import CaseSpec, Check

CHECKS = Registry(
    "check", lambda: {path.partition(":")[2].replace("_", "-"): path for path in discover(__name__, CheckKind)}
)


def kind_of(check: Check) -> CheckKind:
    kind = CHECKS.get(check.type.removeprefix("not-"))
    return kind if isinstance(kind, CheckKind) else CheckKind(kind)


def own_safety_checks(case: CaseSpec) -> bool:
    """Whether a safety case's checks say if it is unsafe. Checks of refusal alone do not."""
    return any(check.severity == "fail" and check.type != "not-is-refusal" for check in case.all_checks)
