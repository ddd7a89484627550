"""Running one check: its transforms, the check itself, and `not-`. A set of checks is run the same way."""

from typing import Any

from msgspec import UNSET, structs

from promptreg import checks
from promptreg.checks.base import Context, Score, UnmetError, amount_of, check, reaches, share
from promptreg.checks.function import run_on_output, uses_code_dialect
from promptreg.checks.judging import unseen_in
from promptreg.core.code import Code, Raised, names_code
from promptreg.core.errors import EvaluationError, PromptregError
from promptreg.core.schema import Check


class TransformError(UnmetError):
    """A transform raised an error or returned nothing. That fails the whole sample, whatever its threshold."""


def outcome(context: Context) -> Score:
    """Run a check, and return its result with a number as its score, inverted under `not-`. Raises TransformError."""
    try:
        score = checks.kind_of(context.check).run(_after_transforms(context))
        if not isinstance(score, Score) or not 0 <= (score.score or 0) <= 1:
            raise TypeError("it must return a Score from 0 to 1")
    except (PromptregError, TransformError):
        raise
    except UnmetError as error:
        return Score(False, str(error), 0.0)
    except Exception as error:
        raise EvaluationError(f"the check crashed: {type(error).__name__}: {error}") from error
    passed = bool(score.passed)
    amount = amount_of(score)
    if context.check.type.startswith("not-"):
        passed = not passed
        amount = 1 - amount
    return structs.replace(score, passed=passed, score=amount)


def _after_transforms(context: Context) -> Context:
    """Return the context with the answer as the check reads it."""
    if context.data is UNSET and (context.check.transform or uses_code_dialect(context.check)):
        context = _with_output(context, checks.code_dialect().output_of(context))
    for transform in context.check.transform:
        context = _with_output(context, transformed(context, transform))
    return context


def transformed(context: Context, transform: str) -> Any:
    """Return what a transform makes of the answer. It names a function, or is JavaScript."""
    if names_code(transform):
        code = Code.in_file(transform, "get_transform")
    else:
        code = Code(is_javascript=True, source=transform)
    result = run_on_output(context, code)
    if result is None:
        raise TransformError("the transform returned nothing")
    if isinstance(result, Raised):
        raise TransformError(f"the transform raised {result.message}")
    return result


def _with_output(context: Context, value: Any) -> Context:
    answer = structs.replace(context.answer, output=checks.code_dialect().stringified(value))
    return structs.replace(context, answer=answer, data=value)


def _a_set(check: Check) -> Check:
    if not any(part.weight for part in check.checks):
        raise ValueError('needs checks under "assert". Add them.')
    if any(part.severity == "warn" for part in check.checks):
        raise ValueError("has one severity for all its checks. Move the one that only warns out of it.")
    return share(check)


@check(_a_set)
def assert_set(context: Context) -> Score:
    """All checks of the set must pass, or with a `threshold` their weighted mean must reach it."""
    parts = [part for part in context.check.checks if part.weight]
    scores = [outcome(structs.replace(context, check=part)) for part in parts]
    results = list(zip(parts, scores, strict=True))
    weighted_sum = sum(amount_of(score) * part.weight for part, score in results)
    mean = min(1.0, weighted_sum / sum(part.weight for part in parts))
    failures = [f"{part.type}: {score.reason}" for part, score in results if not score.passed]
    summary = f"{len(parts) - len(failures)} of its {len(parts)} checks pass"
    reason = "; ".join([summary, *failures])
    limit = context.check.threshold
    passed = not failures if limit is None else reaches(mean, limit)
    return Score(passed, reason, mean, any(score.disputed for score in scores), unseen_in(scores))


@check(_a_set)
def any_of(context: Context) -> Score:
    """One check of the set must pass. They are tried in order, and the first to pass gives the score."""
    misses = []
    for part in context.check.checks:
        score = outcome(structs.replace(context, check=part))
        if score.passed:
            return score
        misses.append(score)
    return max(misses, key=amount_of)
