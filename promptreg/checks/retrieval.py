"""Checks, by the judge, of an answer that rests on retrieved text, and of that text."""

from msgspec import structs

from promptreg.checks.base import Context, Score, check, one_text, share
from promptreg.checks.meaning import ask_judge, question, verdict
from promptreg.checks.promptfoo import output_of
from promptreg.checks.running import transformed
from promptreg.data import as_text
from promptreg.errors import RejectedError
from promptreg.schema import FILE_PREFIX, Check

_ANSWERS = (
    "Score how directly the answer addresses the question, whether or not it is right: 1 if all of it does, 0 if it is "
    "evasive or about something else."
)
_FAITHFUL = "Split the answer into its claims. Score the share of them that follow from the context alone."
_RECALL = "Split the reference into its claims. Score the share of them that the context supports."
_RELEVANT = "Score the share of the context's sentences that are needed to answer the question."


def _with_source(check: Check) -> Check:
    code = check.config.get("context", "")
    if check.config.keys() - {"context"} or not isinstance(code, str) or code.startswith(FILE_PREFIX):
        raise ValueError("takes `config: {context: …}`, with JavaScript such as output.sources, or no config.")
    return share(check)


def _query(context: Context) -> str:
    return as_text(context.vars["query"]) if "query" in context.vars else question(context)


def _retrieved(context: Context) -> str:
    """The expression reads the answer as it was before any transform, which often picks the text out of it."""
    code = context.check.config.get("context")
    if code:
        whole = structs.replace(context, answer=context.answers[-1])
        found = transformed(structs.replace(whole, data=output_of(whole)), code)
    elif not (found := context.vars.get("context")):
        raise RejectedError('it needs the retrieved text. Give the variable "context", or `config: {context: …}`.')
    return "\n\n".join(map(as_text, found)) if isinstance(found, list) else as_text(found)


@check(share, needs="judge")
def answer_relevance(context: Context) -> Score:
    return ask_judge(context, _ANSWERS, {"question": _query(context)})


@check(_with_source, needs="judge")
def context_faithfulness(context: Context) -> Score:
    return ask_judge(context, _FAITHFUL, {"question": _query(context), "context": _retrieved(context)})


@check(lambda check: one_text(_with_source(check)), needs="judge", takes_reference=True)
def context_recall(context: Context) -> Score:
    return verdict(context, _RECALL, {"reference": context.value, "context": _retrieved(context)})


@check(_with_source, needs="judge")
def context_relevance(context: Context) -> Score:
    return verdict(context, _RELEVANT, {"question": _query(context), "context": _retrieved(context)})
