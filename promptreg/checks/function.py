"""A check written as code: a function in the repository, or a few lines in the case."""

import ast
import re
import textwrap
from typing import Any

import msgspec
from msgspec import UNSET

from promptreg import checks
from promptreg.checks.base import Context, Score, check, one_text, share
from promptreg.core.code import JAVASCRIPT, Code, names_code
from promptreg.core.data import plain
from promptreg.core.errors import RejectedError
from promptreg.core.python_source import parse_python
from promptreg.core.schema import FILE_PREFIX, Check, split_target
from promptreg.core.text import clip


def file_of(check: Check) -> str | None:
    """Return the function that a `python` or `javascript` check names, or None if its value is the code itself."""
    value: str = check.value
    is_bare_path = check.type.endswith("python") and re.fullmatch(r"[^\n:]+\.py(:\w+)?", value)
    return value if is_bare_path or value.startswith(FILE_PREFIX) else None


def uses_code_dialect(check: Check) -> bool:
    """True if the check is run in the `code_dialect`: it is imported, JavaScript, or inline Python."""
    kind = check.type.removeprefix("not-")
    is_inline_python = kind == "python" and not file_of(check)
    return bool(check.dialect) or kind == "javascript" or is_inline_python


def _python(check: Check) -> Check:
    check = one_text(check)
    target = file_of(check)
    if not target:
        _verify_inline_python(check.value)
        return check
    path, _ = split_target(target)
    if not names_code(FILE_PREFIX + target.removeprefix(FILE_PREFIX)) or not path.endswith(".py"):
        raise ValueError('names a function as its "value", such as file://checks.py:is_polite.')
    return check if check.dialect else share(check)


def _verify_inline_python(source: str) -> None:
    """Raise ValueError if the code does not parse, or gives the same result for every answer."""
    try:
        tree = parse_python(textwrap.dedent(source).strip())
    except (SyntaxError, ValueError) as error:
        raise ValueError(f"is no Python: {error}. Mend it, or name a function as file://checks.py:NAME.") from None
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    if names.isdisjoint({"output", "context"}):
        raise ValueError("never reads `output` or `context`. Use them, or name a function as file://checks.py:NAME.")


def _javascript(check: Check) -> Check:
    check = one_text(check)
    target = file_of(check)
    if target and not (names_code(target) and split_target(target)[0].endswith(JAVASCRIPT)):
        raise ValueError('takes code as its "value", or names a function, such as file://checks.js:isPolite.')
    return check


def _about(context: Context) -> dict[str, Any]:
    """Return the `context` argument of a project's function."""
    tool_calls = context.tool_calls if context.is_agent else context.answer.all_calls
    return {
        "vars": context.vars,
        "reference": context.reference,
        "messages": context.messages,
        "tool_calls": [{"name": call.name, "arguments": call.arguments} for call in tool_calls],
        "trace": msgspec.to_builtins(context.trace),
        "config": context.check.config,
    }


def call_with_answer(context: Context, target: str, default_name: str) -> Any:
    """Call a project's function with the answer's text and its context."""
    return context.services.call(target, default_name, context.output, plain(_about(context)))


def run_on_output(context: Context, code: Code) -> Any:
    """Call code with the dialect's `output` and `context`. An exception that the answer may have caused is returned."""
    output = context.output if context.data is UNSET else context.data
    about = plain(_about(context) | checks.code_dialect().context_of(context))
    return context.services.run(code._replace(may_raise=True), output, about)


def _run_in_dialect(context: Context, *, is_python: bool) -> Score:
    target = file_of(context.check)
    code = Code.in_file(target, "get_assert") if target else Code(is_javascript=not is_python, source=context.value)
    result = run_on_output(context, code)
    return checks.code_dialect().score_of(result, context.check.threshold, is_python=is_python)


@check(_javascript, needs="code")
def javascript(context: Context) -> Score:
    return _run_in_dialect(context, is_python=False)


@check(_python, needs="code")
def python(context: Context) -> Score:
    if uses_code_dialect(context.check):
        return _run_in_dialect(context, is_python=True)
    result = call_with_answer(context, context.value, "get_assert")
    return _score_of_function(result, context)


def _score_of_function(result: Any, context: Context) -> Score:
    """Read what a `python` check's function returned: a boolean, a score, or a mapping with either or both."""
    if isinstance(result, dict):
        fields = result
    elif isinstance(result, bool):
        fields = {"pass": result}
    else:
        fields = {"score": result}
    passed = fields.get("pass")
    score = fields.get("score")
    is_score = isinstance(score, int | float) and 0 <= score <= 1
    if passed is None and is_score:
        limit = context.check.threshold
        passed = fields["score"] > 0 if limit is None else fields["score"] >= limit
    has_bad_score = score is not None and not is_score
    if not isinstance(passed, bool) or has_bad_score:
        raise RejectedError(
            f"{context.value} returned {clip(repr(result), 60)}. Return True or False, a score from 0 to 1, "
            'or {"pass": …, "score": …, "reason": …}.'
        )
    return Score(passed, str(fields.get("reason") or f"the function returned {result}"), score)
