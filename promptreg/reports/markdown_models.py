"""The models of a report in Markdown: in a line each, or with all their facts."""

from promptreg.reports.escape import markdown_code, markdown_text
from promptreg.reports.model_facts import Fact, ModelFacts
from promptreg.reports.sections import size


def model_lines(models: list[ModelFacts], room: int | None) -> str:
    """A line for each model that fits in `room` bytes: its name, hash and flags, and all that is not as blessed."""
    lines = list(dict.fromkeys(map(_line, models)))
    while room and size("".join(lines)) > room:
        lines.pop()
    return "".join(lines)


def _line(model: ModelFacts) -> str:
    facts = map(_short_fact, model.in_brief)
    return f"**{markdown_text(model.title)}:** {' · '.join(facts)}\n\n"


def _short_fact(fact: Fact) -> str:
    text = f"{fact.label} {markdown_code(fact.value)}" if fact.value else fact.absence
    if fact.was:
        text += f" (**was** {markdown_code(fact.was)})"
    return text


def model_block(model: ModelFacts) -> str:
    """A model's heading, over a list of all its facts."""
    items = "\n".join(map(_list_item, model.facts))
    return f"**{markdown_text(model.title)}**\n\n{items}\n\n"


def _list_item(fact: Fact) -> str:
    text = f"{markdown_code(fact.value)} ({markdown_text(fact.remark)})" if fact.value else fact.remark
    if fact.was:
        text += f"; **was** {markdown_code(fact.was)}"
    return f"- {fact.label}: {text}"
