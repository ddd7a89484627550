"""A check written as code: a function in the repository, or a few lines in the case."""

import ast
import re
import textwrap
from typing import Any

import msgspec
from msgspec import UNSET

from promptreg.checks import promptfoo
from promptreg.checks.base import Context, Score, check, one_text, share
from promptreg.core.code import JAVASCRIPT, Code, names_code
from promptreg.data import plain
from promptreg.errors import RejectedError
from promptreg.schema import FILE_PREFIX, Check, split_target
from promptreg.text import clip


def file_of(check: Check) -> str | None:
    """The function that a `python` or `javascript` check names, unless its value is the code itself."""
    is_bare = check.type.endswith("python") and re.fullmatch(r"[^\n:]+\.py(:\w+)?", check.value)
    return check.value if is_bare or check.value.startswith(FILE_PREFIX) else None


def is_promptfoos(check: Check) -> bool:
    """Whether it reads answers and results as promptfoo does."""
    kind = check.type.removeprefix("not-")
    return bool(check.dialect) or kind == "javascript" or (kind == "python" and not file_of(check))


def _python(check: Check) -> Check:
    check = one_text(check)
    target = file_of(check)
    if target:
        if not names_code(FILE_PREFIX + target.removeprefix(FILE_PREFIX)) or split_target(target)[0][-3:] != ".py":
            raise ValueError('names a function as its "value", such as file://checks.py:is_polite.')
        return check if check.dialect else share(check)
    try:
        body = ast.parse(textwrap.dedent(check.value).strip()).body
    except (SyntaxError, ValueError) as error:
        raise ValueError(f"is no Python: {error}. Mend it, or name a function as file://checks.py:NAME.") from None
    if not any(
        isinstance(node, ast.Name) and node.id in ("output", "context") for part in body for node in ast.walk(part)
    ):
        raise ValueError("never reads `output` or `context`. Use them, or name a function as file://checks.py:NAME.")
    return check


def _javascript(check: Check) -> Check:
    check = one_text(check)
    target = file_of(check)
    if target and not (names_code(target) and split_target(target)[0].endswith(JAVASCRIPT)):
        raise ValueError('takes code as its "value", or names a function, such as file://checks.js:isPolite.')
    return check


def _about(context: Context) -> dict[str, Any]:
    return {
        "vars": context.vars,
        "reference": context.reference,
        "messages": context.messages,
        "tool_calls": [
            {"name": call.name, "arguments": call.arguments}
            for call in (context.tool_calls if context.is_agent else context.answer.tool_calls)
        ],
        "trace": msgspec.to_builtins(context.trace),
        "config": context.check.config,
    }


def call_with_answer(context: Context, target: str, default_name: str) -> Any:
    return context.services.call(target, default_name, context.output, plain(_about(context)))


def run_on_output(context: Context, code: Code) -> Any:
    """With promptfoo's `output` and `context`. An exception that the answer may have caused is returned."""
    output = context.output if context.data is UNSET else context.data
    about = plain(_about(context) | promptfoo.context_of(context))
    return context.services.run(code._replace(may_raise=True), output, about)


def _as_promptfoo(context: Context, *, is_python: bool) -> Score:
    target = file_of(context.check)
    code = Code.in_file(target, "get_assert") if target else Code(not is_python, source=context.value)
    return promptfoo.score_of(run_on_output(context, code), context.check.threshold, is_python=is_python)


@check(_javascript, needs="code")
def javascript(context: Context) -> Score:
    return _as_promptfoo(context, is_python=False)


@check(_python, needs="code")
def python(context: Context) -> Score:
    if is_promptfoos(context.check):
        return _as_promptfoo(context, is_python=True)
    result = call_with_answer(context, context.value, "get_assert")
    given = result if isinstance(result, dict) else {"pass" if isinstance(result, bool) else "score": result}
    passed = given.get("pass")
    score = given.get("score")
    is_score = isinstance(score, int | float) and 0 <= score <= 1
    if not ((isinstance(passed, bool) and (score is None or is_score)) or (passed is None and is_score)):
        raise RejectedError(
            f"{context.value} returned {clip(repr(result), 60)}. Return True or False, a score from 0 to 1, "
            'or {"pass": …, "score": …, "reason": …}.'
        )
    if passed is None:
        passed = given["score"] > 0 if context.check.threshold is None else given["score"] >= context.check.threshold
    return Score(passed, str(given.get("reason") or f"the function returned {result}"), score)
