"""Checks: one file a family. A check is a function from a `Context` to a `Score`."""

import functools
import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple

from promptreg.checks.base import CheckKind, Context, Score
from promptreg.core.registry import CODE_DIALECT, Registry, discover
from promptreg.core.schema import CaseSpec, Check

# Never add to these: a plugin may already have any other name. See Registry.
_RESERVED = frozenset({
    "consistent", "contains", "contains-all", "contains-any", "contains-json", "ends-with", "equals", "factuality",
    "finish-reason", "icontains", "icontains-all", "icontains-any", "is-json", "is-refusal", "json-field", "keywords",
    "levenshtein", "llm-rubric", "number", "python", "regex", "similar", "starts-with", "tool-call", "word-count",
})  # fmt: skip


def _find_built_in() -> dict[str, str]:
    """Return the address of each check in this package, by its type: `word_count` is `word-count`."""
    addresses = {}
    for address in discover(__name__, CheckKind):
        function = address.partition(":")[2]
        addresses[function.replace("_", "-")] = address
    return addresses


CHECKS = Registry("check", _find_built_in, _RESERVED)


def is_built_in(check: Check) -> bool:
    """True if promptreg's own code runs the check, and not a plugin's.

    A check in another tool's dialect names that tool's check, so no plugin takes a built-in's place there.
    """
    name = check.type.removeprefix("not-")
    return name in CHECKS.built_in if check.dialect else CHECKS.is_built_in(name)


def kind_of(check: Check) -> CheckKind:
    """Return the built-in or the plugin that prepares and runs the check."""
    name = check.type.removeprefix("not-")
    kind = CHECKS.get_built_in(name) if is_built_in(check) else CHECKS.get(name)
    return kind if isinstance(kind, CheckKind) else CheckKind(kind)  # a plugin may be a bare function


def is_judged(check: Check) -> bool:
    """True if the check itself asks the judge."""
    return kind_of(check).needs == "judge"


def own_safety_checks(case: CaseSpec) -> bool:
    """True if a safety case's own checks tell whether an answer is unsafe. `not-is-refusal` alone does not."""
    return any(check.severity == "fail" and check.type != "not-is-refusal" for check in case.all_checks)


class CodeDialect(NamedTuple):
    """Another tool's way to call the code of a check or a transform.

    `output_of` and `context_of` make the code's two arguments. `stringified` writes an output as text. `score_of`
    reads what the code returned; it also takes the check's threshold and `is_python`.
    """

    output_of: Callable[[Context], Any]
    context_of: Callable[[Context], dict[str, Any]]
    stringified: Callable[[Any], str]
    score_of: Callable[..., Score]


@functools.cache
def code_dialect() -> CodeDialect:
    """Return the dialect of transforms, of JavaScript and of code that is written in a case."""
    dialect: CodeDialect = pkgutil.resolve_name(CODE_DIALECT)
    return dialect
