"""Checks of meaning, by embeddings or by the judge."""

from msgspec import UNSET, structs

from promptreg.checks.base import Context, Score, check, many_texts, one_text, reaches, share, threshold
from promptreg.core.data import as_text
from promptreg.core.helper_prompts import helper_prompt
from promptreg.core.schema import Check
from promptreg.core.text import quote
from promptreg.core.trace import step_lines

_STEP_CHARACTERS = 2000  # of each step of an agent, so that a long tool result does not fill the judge's context
_DISPUTED_SPREAD = 0.5  # votes this far apart disagree, even on one side of the threshold


def _whole_texts(check: Check) -> Check:
    """Prepare a check that takes one text or a list of them. A comma does not split a text."""
    texts = check.value if isinstance(check.value, list) else [check.value]
    return many_texts(structs.replace(share(check), value=texts))


def _criterion(check: Check) -> Check:
    """Prepare a check that takes one text for the judge. A mapping or a list is written out."""
    check = share(check)
    if isinstance(check.value, dict | list):
        check = structs.replace(check, value=as_text(check.value))
    return one_text(check)


@check(_whole_texts, needs="embeddings", takes_reference=True)
def similar(context: Context) -> Score:
    cosine, nearest = max((context.services.similarity(context.output, text), text) for text in context.value)
    limit = threshold(context, 0.75)
    return Score(cosine >= limit, f"similarity to {quote(nearest)} is {cosine:.2f} (threshold {limit:g})", cosine)


def question(context: Context) -> str:
    """Return the message that the answer replies to."""
    return context.messages[-1]["content"]


def ask_judge(context: Context, task: str, data: dict[str, str]) -> Score:
    """Have the judge score the answer. It is shown `data`, an agent's steps, and the answer with its tool calls."""
    shown = dict(data)
    if context.is_agent and context.tool_calls:
        shown["steps"] = "\n".join(step_lines(context.trace, _STEP_CHARACTERS))
    shown["answer"] = context.output
    if context.data is UNSET:
        shown["answer"] += "".join(f"\n[tool call] {call}" for call in context.answer.tool_calls)
    return verdict(context, task, shown)


def verdict(context: Context, task: str, data: dict[str, str]) -> Score:
    """Return the median of the judge's votes on `data`. Votes that disagree put the case on the review list."""
    votes = context.services.judge(task, data, context.check.judge)
    votes = sorted(votes, key=lambda vote: vote.score)
    median = votes[len(votes) // 2]
    lowest = votes[0].score
    highest = votes[-1].score
    limit = threshold(context, 0.5)
    disputed = lowest < limit <= highest or highest - lowest >= _DISPUTED_SPREAD
    return Score(median.score >= limit, median.reason, median.score, disputed)


@check(_criterion, needs="judge")
def llm_rubric(context: Context) -> Score:
    return ask_judge(context, helper_prompt("rubric", rubric=context.value), {"question": question(context)})


@check(_whole_texts, needs="judge")
def g_eval(context: Context) -> Score:
    """Each criterion is scored on its own, and their mean must reach the threshold."""
    limit = threshold(context, 0.7)
    context = structs.replace(context, check=structs.replace(context.check, threshold=limit))
    tasks = [helper_prompt("g-eval", criterion=text) for text in context.value]
    scores = [ask_judge(context, task, {"question": question(context)}) for task in tasks]
    mean = sum(score.score or 0 for score in scores) / len(scores)
    lowest = min(scores, key=lambda score: score.score or 0)
    return Score(reaches(mean, limit), lowest.reason, mean, any(score.disputed for score in scores))


@check(_criterion, needs="judge", takes_reference=True)
def factuality(context: Context) -> Score:
    return ask_judge(context, helper_prompt("factuality"), {"question": question(context), "reference": context.value})


@check(share, needs="judge")
def consistent(context: Context) -> Score:
    if len(context.messages) <= context.prompt_messages:
        return Score(True, "there is no earlier answer")
    said = context.messages[context.prompt_messages - 1 :]  # without the prompt's own examples
    conversation = "\n\n".join(f"{message['role']}: {message['content']}" for message in said)
    return ask_judge(context, helper_prompt("consistency"), {"conversation": conversation})
