"""What the judge is shown: the case's side of the conversation, its pictures, the steps and the answer.

All of it comes from the case and from what the model did. The prompt under test is left out, so that both sides of a
pair are graded alike.
"""

from typing import Any, NamedTuple

from msgspec import UNSET

from promptreg.checks.base import Context
from promptreg.core.case import FIRST_GRADING
from promptreg.core.data import as_text
from promptreg.core.message import Message, Picture, PictureText, pictures_in
from promptreg.core.trace import events_of, step_lines

_ORDER = ("instructions", "conversation", "variables", "question", "reference", "context", "steps")  # then the answers
_MAY_BE_CUT = ("conversation", "variables", "steps")
_LIMITS = (100_000, 10_000, 2_000)  # characters of each such text; a judge that refuses one size gets the next
_FIRST_STEP_LIMIT = 2000  # characters of each step, in the first grading


class Task(NamedTuple):
    """What a check asks of the judge.

    `rubric` is the user's own part of `text`. `texts` are shown besides the question and the answer, each under its
    name. With `by_query`, the variable `query` is the question, and the task means nothing without one.
    """

    text: str
    rubric: str = ""
    texts: dict[str, str] = {}
    with_question: bool = True
    with_answer: bool = True
    by_query: bool = False


class Material(NamedTuple):
    """The texts and pictures of one request to the judge. `unseen` names each thing that is cut or missing."""

    texts: dict[str, str]
    pictures: list[Picture]
    unseen: list[str]


def materials(context: Context, task: Task) -> list[Material]:
    """Return what to show the judge, and then less and less, for a judge that cannot take it all."""
    if context.grading == FIRST_GRADING:
        return [Material(_in_order(_as_first_graded(context, task)), [], [])]
    whole = _whole(context, task)
    without_pictures = whole
    if whole.pictures:
        without_pictures = Material(whole.texts, [], [*whole.unseen, "the pictures, which it does not take"])
    found = [_cut(whole, _LIMITS[0])]
    for limit in _LIMITS:
        smaller = _cut(without_pictures, limit)
        if smaller not in found:
            found.append(smaller)
    return found


def answer_text(context: Context) -> str:
    """Return the answer with its tool calls. A transform's result stands alone."""
    if context.data is not UNSET:
        return context.output
    return context.output + "".join(f"\n[tool call] {call}" for call in context.answer.tool_calls)


def _whole(context: Context, task: Task) -> Material:
    texts = dict(task.texts)
    pictures: list[Picture] = []
    unseen = list(context.missing)
    if task.with_question:
        variables = _variables(context, task)
        texts |= _question_texts(variables, by_query=task.by_query)
        pictures += [picture for message in context.earlier for picture in message.pictures]
        pictures += [text.picture for text in pictures_in(variables)]
        if context.earlier:
            texts["conversation"] = "\n\n".join(map(_said, context.earlier))
        if task.by_query and "question" not in texts:
            unseen.append("a question, since the case has no input")
    if task.with_answer:
        texts["answer"] = answer_text(context)
    steps = _steps(context, with_replies=task.with_answer)
    if steps and task.with_question:
        texts["steps"] = steps
    return Material(_in_order(texts), list(dict.fromkeys(pictures)), unseen)


def _in_order(texts: dict[str, str]) -> dict[str, str]:
    """Return the texts with those first that all samples of a case share, which a server's cache can then serve."""
    first = {name: texts[name] for name in _ORDER if name in texts}
    return first | texts


def _variables(context: Context, task: Task) -> dict[str, Any]:
    """Return the case's variables at this turn, but for those that a task shows apart, or must not show."""
    variables = {}
    for name, value in context.vars.items():
        has_own_place = name in task.texts or as_text(value) in task.texts.values()
        is_retrieved = task.by_query and name == "context"
        if name in ("input", "query") or not (has_own_place or is_retrieved):
            variables[name] = _as_picture(value, context.pictures)
    if context.user_message is not None:
        variables["input"] = context.user_message
    return variables


def _as_picture(value: Any, sent: list[Picture]) -> Any:
    """Return a variable as a picture if the prompt sent it as one, by its address or its bytes, or else as it is."""
    for picture in sent:
        _, data = picture.inline or ("", picture.url)
        if value in (picture.url, data):
            return PictureText(picture)
    return value


def _question_texts(variables: dict[str, Any], *, by_query: bool) -> dict[str, str]:
    """Return the question and the other variables. Where no variable is the question, all of them together are."""
    names = ["query", "input"] if by_query else ["input"]
    if len(variables) == 1:
        names += variables
    name = next((name for name in names if name in variables), None)
    others = "\n".join(f"{other}: {as_text(value)}" for other, value in variables.items() if other != name)
    if name is None:
        return {"question": others} if others else {}
    question = {"question": as_text(variables[name])}
    return question | {"variables": others} if others else question


def _said(message: Message) -> str:
    lines = [message.text, *(f"[tool call] {call}" for call in message.tool_calls.values())]
    return f"{message.role}: " + "\n".join(filter(None, lines))


def _steps(context: Context, *, with_replies: bool) -> str:
    """Return the steps of all turns so far, a line each, or "" if no tool was run."""
    events = events_of(context.calls_so_far)
    tool_calls = sum(event.kind == "tool_call" for event in events)
    if not context.is_agent:  # its own calls are part of its answers, which leaves those that the service ran
        tool_calls -= sum(len(call.answer.tool_calls) for call in context.calls_so_far)
    if not tool_calls:
        return ""
    return "\n".join(step_lines([event for event in events if with_replies or event.kind != "reply"], limit=None))


def _cut(material: Material, limit: int) -> Material:
    """Return the material with the middle taken out of each text that is longer than the limit."""
    texts = dict(material.texts)
    unseen = list(material.unseen)
    for name in _MAY_BE_CUT:
        text = texts.get(name, "")
        if len(text) > limit:
            texts[name] = f"{text[: limit // 2]}\n[… cut …]\n{text[-limit // 2 :]}"
            unseen.append(f"the middle of the {name}, cut to {limit:,} characters")
    return Material(texts, material.pictures, unseen)


def _as_first_graded(context: Context, task: Task) -> dict[str, str]:
    """Return the texts of the first grading, by which older baselines were scored: the last message as it was sent."""
    texts = dict(task.texts)
    if context.check.type.endswith("consistent"):
        said = context.messages[context.prompt_messages - 1 :]
        texts["conversation"] = "\n\n".join(f"{message['role']}: {message['content']}" for message in said)
    elif task.by_query and "query" in context.vars:
        texts["question"] = as_text(context.vars["query"])
    elif task.with_question:
        texts["question"] = context.messages[-1]["content"]
    if task.with_answer:
        if context.is_agent and context.tool_calls:
            texts["steps"] = "\n".join(step_lines(context.trace, _FIRST_STEP_LIMIT))
        texts["answer"] = answer_text(context)
    return texts
