"""Running one check: its transforms, the check itself, and `not-`. A set of checks is run the same way."""

from typing import Any

from msgspec import UNSET, structs

from promptreg import checks
from promptreg.checks import promptfoo
from promptreg.checks.base import Context, Score, UnmetError, check, share
from promptreg.checks.function import is_promptfoos, run_on_output
from promptreg.core.code import Code, Raised, names_code
from promptreg.errors import EvaluationError, PromptregError
from promptreg.schema import Check


class TransformError(UnmetError):
    """It fails the whole sample, which no threshold makes up for."""


def outcome(context: Context) -> Score:
    """With its score, and turned round under `not-`. Raises TransformError."""
    try:
        score = checks.kind_of(context.check).run(_as_it_reads(context))
        if not isinstance(score, Score) or not 0 <= (score.score or 0) <= 1:
            raise TypeError("it must return a Score from 0 to 1")
    except (PromptregError, TransformError):
        raise
    except UnmetError as error:
        return Score(False, str(error), 0.0)
    except Exception as error:
        raise EvaluationError(f"the check crashed: {type(error).__name__}: {error}") from error
    passed = bool(score.passed)
    amount = float(score.passed if score.score is None else score.score)
    if context.check.type.startswith("not-"):
        passed = not passed
        amount = 1 - amount
    return structs.replace(score, passed=passed, score=amount)


def _as_it_reads(context: Context) -> Context:
    if context.data is UNSET and (context.check.transform or is_promptfoos(context.check)):
        context = _with_output(context, promptfoo.output_of(context))
    for step in context.check.transform:
        context = _with_output(context, transformed(context, step))
    return context


def transformed(context: Context, step: str) -> Any:
    result = run_on_output(
        context, Code.in_file(step, "get_transform") if names_code(step) else Code(True, source=step)
    )
    if result is None or isinstance(result, Raised):
        raise TransformError(f"the transform {f'raised {result.message}' if result else 'returned nothing'}")
    return result


def _with_output(context: Context, value: Any) -> Context:
    answer = structs.replace(context.answer, output=promptfoo.stringified(value))
    return structs.replace(context, answer=answer, data=value)


def _a_set(check: Check) -> Check:
    if not any(part.weight for part in check.checks):
        raise ValueError('needs checks under "assert". Add them.')
    if any(part.severity == "warn" for part in check.checks):
        raise ValueError("has one severity for all its checks. Move the one that only warns out of it.")
    return share(check)


@check(_a_set)
def assert_set(context: Context) -> Score:
    """All must pass, or with a `threshold` their weighted mean must reach it."""
    parts = [part for part in context.check.checks if part.weight]
    scores = [outcome(structs.replace(context, check=part)) for part in parts]
    pairs = list(zip(parts, scores, strict=True))
    limit = context.check.threshold
    mean = min(1.0, sum((score.score or 0) * part.weight for part, score in pairs) / sum(part.weight for part in parts))
    missed = [f"{part.type}: {score.reason}" for part, score in pairs if not score.passed]
    reason = f"{len(parts) - len(missed)} of its {len(parts)} checks pass" + "".join(f"; {miss}" for miss in missed)
    passed = not missed if limit is None else mean >= limit - 1e-9
    return Score(passed, reason, mean, any(score.disputed for score in scores))
