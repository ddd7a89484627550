"""Cases at length in a terminal: what was sent, both answers, the steps and each check."""

from collections.abc import Sequence

from promptreg.data import as_text
from promptreg.formats.shown import Shown, ShownAnswer, ShownCase, ShownMessage, ShownPrompt
from promptreg.reports.escape import one_line
from promptreg.reports.screen import Screen
from promptreg.reports.wording import PASSING
from promptreg.text import count


def show_cases(screen: Screen, shown: Shown, *, with_prompt: bool = True) -> None:
    for prompt in shown.prompts:
        if with_prompt:
            _prompt(screen, prompt)
        for case in prompt.cases:
            _case(screen, prompt, case)


def _prompt(screen: Screen, prompt: ShownPrompt) -> None:
    screen.gap()
    screen.line(one_line(f"{prompt.name} ({prompt.path})" if prompt.path else prompt.name), "bold")
    if prompt.diff:
        screen.diff(prompt.diff.rstrip("\n").split("\n"))
    if prompt.guilty:
        screen.field("guilty", ", ".join(prompt.guilty))
    if prompt.params:
        screen.field("params", ", ".join(f"{key} {as_text(value)}" for key, value in prompt.params.items()))
    if prompt.sent:
        screen.gap()
        screen.line("  Sent first, for each case below:", "dim")
        _messages(screen, prompt.sent)


def _messages(screen: Screen, messages: Sequence[ShownMessage]) -> None:
    for message in messages:
        screen.field(message.role, message.content.rstrip("\n"))


def _case(screen: Screen, prompt: ShownPrompt, case: ShownCase) -> None:
    screen.gap()
    screen.line(one_line(" · ".join(filter(None, [f"{prompt.name}: {case.id}", case.status, case.at]))), "bold")
    _messages(screen, case.sent)
    for label, steps in (("it took", case.blessed_steps), ("it takes", case.steps)):
        if steps:
            screen.gap()
            screen.field(label, "\n".join(steps))
    if case.blessed is not None and (
        case.status not in PASSING or [one.text for one in case.answers] != [case.blessed]
    ):
        screen.gap()
        screen.field("blessed", case.blessed or "(empty)")
    for answer in case.answers:
        screen.gap()
        _answer(screen, answer, sum(answer.samples for answer in case.answers))


def _answer(screen: Screen, answer: ShownAnswer, samples: int) -> None:
    said = "\n".join(f"{turn.label}: {turn.input}\n→ {turn.output}" for turn in answer.turns)
    screen.field("today", said or answer.text or ("(no answer)" if answer.error else "(empty)"))
    screen.field("", f"in {answer.samples} of {count(samples, 'sample')}", "dim")
    if answer.error:
        screen.field("", f"❗ {answer.error}", "red")
    for check in answer.checks:
        sign, style = ("✓", "green") if check.passed else ("!", "yellow") if check.warn else ("✗", "red")
        screen.field("", f"{sign} {check.type}: {check.reason}", style)
