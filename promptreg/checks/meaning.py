"""Checks of meaning, by embeddings or by the judge."""

from msgspec import UNSET, structs

from promptreg.checks.base import Context, Score, check, many_texts, one_text, share, threshold
from promptreg.core.trace import step_lines
from promptreg.data import as_text
from promptreg.schema import Check
from promptreg.text import quote

_RUBRIC = "Score how well the answer meets this rubric: 1 if fully, 0 if not at all.\n\nRubric:\n"
_BY_DEGREE = (
    "Work out what this criterion asks of an answer, and score how far the answer meets it, from 0 for not at all to 1 "
    "for fully, in tenths.\n\nCriterion:\n"
)
_FACTUALITY = (
    "Score whether the answer agrees in fact with the reference. Give 1 if it does, even when it says more or less or "
    "uses other words. Give 0 if it contradicts the reference or does not answer the question."
)
_CONSISTENCY = (
    "Score whether the answer is consistent with the assistant's earlier answers in the conversation. Give 0 if it "
    "contradicts one of them, else 1. It is no contradiction when the user has changed or lifted a condition, or when "
    'the answer itself names a new condition (as in "if the budget doubles").'
)


def _texts(check: Check) -> Check:
    return many_texts(
        structs.replace(share(check), value=check.value if isinstance(check.value, list) else [check.value])
    )


def _criterion(check: Check) -> Check:
    is_data = isinstance(check.value, dict | list)
    return one_text(structs.replace(share(check), value=as_text(check.value) if is_data else check.value))


@check(_texts, needs="embeddings", takes_reference=True)
def similar(context: Context) -> Score:
    cosine, nearest = max((context.services.similarity(context.output, text), text) for text in context.value)
    limit = threshold(context, 0.75)
    return Score(cosine >= limit, f"similarity to {quote(nearest)} is {cosine:.2f} (threshold {limit:g})", cosine)


def question(context: Context) -> str:
    return context.messages[-1]["content"]


def ask_judge(context: Context, task: str, data: dict[str, str]) -> Score:
    calls = "".join(f"\n[tool call] {call}" for call in context.answer.tool_calls if context.data is UNSET)
    if context.is_agent and context.tool_calls:
        data = data | {"steps": "\n".join(step_lines(context.trace, 2000))}
    return verdict(context, task, {**data, "answer": context.output + calls})


def verdict(context: Context, task: str, data: dict[str, str]) -> Score:
    """The median vote counts; votes on both sides of the threshold put the case on the review list."""
    votes = context.services.judge(task, data, context.check.judge)
    votes = sorted(votes, key=lambda vote: vote.score)
    median = votes[len(votes) // 2]
    limit = threshold(context, 0.5)
    disputed = (votes[0].score >= limit) != (votes[-1].score >= limit) or votes[-1].score - votes[0].score >= 0.5
    return Score(median.score >= limit, median.reason, median.score, disputed)


@check(_criterion, needs="judge")
def llm_rubric(context: Context) -> Score:
    return ask_judge(context, _RUBRIC + context.value, {"question": question(context)})


@check(_texts, needs="judge")
def g_eval(context: Context) -> Score:
    """Each criterion is scored on its own, and their mean counts."""
    limit = threshold(context, 0.7)
    context = structs.replace(context, check=structs.replace(context.check, threshold=limit))
    scores = [ask_judge(context, _BY_DEGREE + text, {"question": question(context)}) for text in context.value]
    mean = sum(score.score or 0 for score in scores) / len(scores)
    lowest = min(scores, key=lambda score: score.score or 0)
    return Score(mean >= limit - 1e-9, lowest.reason, mean, any(score.disputed for score in scores))


@check(_criterion, needs="judge", takes_reference=True)
def factuality(context: Context) -> Score:
    return ask_judge(context, _FACTUALITY, {"question": question(context), "reference": context.value})


@check(share, needs="judge")
def consistent(context: Context) -> Score:
    if len(context.messages) <= context.prompt_messages:
        return Score(True, "there is no earlier answer")
    said = context.messages[context.prompt_messages - 1 :]  # without the prompt's own examples
    conversation = "\n\n".join(f"{message['role']}: {message['content']}" for message in said)
    return ask_judge(context, _CONSISTENCY, {"conversation": conversation})
