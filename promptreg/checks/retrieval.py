"""Checks, by the judge, of an answer that rests on retrieved text, and of that text."""

from msgspec import structs

from promptreg import checks
from promptreg.checks.base import Context, Score, check, one_text, share
from promptreg.checks.judging import grade
from promptreg.checks.material import Task
from promptreg.checks.running import transformed
from promptreg.core.data import as_text
from promptreg.core.errors import RejectedError
from promptreg.core.helper_prompts import helper_prompt
from promptreg.core.schema import FILE_PREFIX, Check


def _with_retrieved_text(check: Check) -> Check:
    """Prepare a check whose config may have JavaScript that picks the retrieved text out of the answer."""
    code = check.config.get("context", "")
    if check.config.keys() - {"context"} or not isinstance(code, str) or code.startswith(FILE_PREFIX):
        raise ValueError("takes `config: {context: …}`, with JavaScript such as output.sources, or no config.")
    return share(check)


def _retrieved(context: Context) -> str:
    """Return the retrieved text, from the check's expression or else from the variable `context`.

    The expression reads the answer as it was before any transform, which often picks the answer's text out of it.
    """
    code = context.check.config.get("context")
    if code:
        whole = structs.replace(context, answer=context.answers[-1])
        found = transformed(structs.replace(whole, data=checks.code_dialect().output_of(whole)), code)
    else:
        found = context.vars.get("context")
        if not found:
            raise RejectedError('it needs the retrieved text. Give the variable "context", or `config: {context: …}`.')
    return "\n\n".join(map(as_text, found)) if isinstance(found, list) else as_text(found)


@check(share, needs="judge")
def answer_relevance(context: Context) -> Score:
    return grade(context, Task(helper_prompt("answer-relevance"), by_query=True))


@check(_with_retrieved_text, needs="judge")
def context_faithfulness(context: Context) -> Score:
    texts = {"context": _retrieved(context)}
    return grade(context, Task(helper_prompt("context-faithfulness"), texts=texts, by_query=True))


@check(lambda check: one_text(_with_retrieved_text(check)), needs="judge", takes_reference=True)
def context_recall(context: Context) -> Score:
    texts = {"reference": context.value, "context": _retrieved(context)}
    return grade(context, Task(helper_prompt("context-recall"), texts=texts, with_question=False, with_answer=False))


@check(_with_retrieved_text, needs="judge")
def context_relevance(context: Context) -> Score:
    texts = {"context": _retrieved(context)}
    return grade(context, Task(helper_prompt("context-relevance"), texts=texts, with_answer=False, by_query=True))
