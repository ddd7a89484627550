"""Checks of meaning, by embeddings or by the judge."""

from msgspec import structs

from promptreg.checks.base import Context, Score, Vote, check, many_texts, one_text, reaches, share, threshold
from promptreg.checks.judging import first_votes, grade, unseen_in
from promptreg.checks.material import Task, answer_text
from promptreg.core.case import FIRST_GRADING
from promptreg.core.data import as_text
from promptreg.core.helper_prompts import helper_prompt
from promptreg.core.schema import Check
from promptreg.core.text import quote

_TIE = 0.5  # the judge's score for two answers that are equally good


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


@check(_criterion, needs="judge")
def llm_rubric(context: Context) -> Score:
    wording = "rubric-first-grading" if context.grading == FIRST_GRADING else "rubric"
    return grade(context, Task(helper_prompt(wording, rubric=context.value), rubric=context.value))


@check(_whole_texts, needs="judge")
def g_eval(context: Context) -> Score:
    """Each criterion is scored on its own, and their mean must reach the threshold."""
    limit = threshold(context, 0.7)
    context = structs.replace(context, check=structs.replace(context.check, threshold=limit))
    scores = [grade(context, Task(helper_prompt("g-eval", criterion=text), rubric=text)) for text in context.value]
    mean = sum(score.score or 0 for score in scores) / len(scores)
    lowest = min(scores, key=lambda score: score.score or 0)
    is_disputed = any(score.disputed for score in scores)
    return Score(reaches(mean, limit), lowest.reason, mean, is_disputed, unseen_in(scores))


@check(_criterion, needs="judge", takes_reference=True)
def factuality(context: Context) -> Score:
    return grade(context, Task(helper_prompt("factuality"), texts={"reference": context.value}))


@check(share, needs="judge")
def consistent(context: Context) -> Score:
    has_earlier_answer = any(message.role == "assistant" for message in context.earlier)
    if context.grading == FIRST_GRADING:  # which passed over a case's history
        has_earlier_answer = len(context.messages) > context.prompt_messages
    if not has_earlier_answer:
        return Score(True, "there is no earlier answer")
    return grade(context, Task(helper_prompt("consistency")))


def _answer_to_match(check: Check) -> Check:
    if check.threshold is not None:
        raise ValueError('takes no "threshold": it fails when the judge prefers the reference in both orders.')
    return _criterion(check)


@check(_answer_to_match, needs="judge", takes_reference=True)
def as_good(context: Context) -> Score:
    """The judge compares the answer with the reference in both orders, since it may favour a place."""
    answer = answer_text(context)
    if answer.strip() == context.value.strip():
        return Score(True, "it is the reference")
    answer_first, unseen = _preference(context, answer, context.value)
    reference_first, _ = _preference(context, context.value, answer)
    wins = [answer_first.score > _TIE, reference_first.score < _TIE]
    losses = [answer_first.score < _TIE, reference_first.score > _TIE]
    if all(losses):
        reason = f"the judge prefers the reference in both orders (here it came second): {answer_first.reason}"
    elif all(wins):
        reason = "the judge prefers the answer in both orders"
    elif answer_first.score == reference_first.score == _TIE:
        reason = "the judge finds it as good as the reference"
    else:
        reason = "the judge's preference changes with the order"
    return Score(not all(losses), reason, unseen=unseen)


def _preference(context: Context, first: str, second: str) -> tuple[Vote, tuple[str, ...]]:
    """Return the judge's vote for the first of two answers, and what it did not see."""
    task = Task(helper_prompt("as-good"), texts={"first-answer": first, "second-answer": second}, with_answer=False)
    [vote], material = first_votes(context, task, 1)
    return vote, tuple(material.unseen)
