"""The output of `show`: cases at length, with what was sent, both answers, the steps and each check."""

from collections.abc import Sequence

from promptreg.core.data import as_text
from promptreg.core.formats.shown import Shown, ShownAnswer, ShownCase, ShownCheck, ShownMessage, ShownPrompt
from promptreg.core.text import count
from promptreg.reports.escape import one_line
from promptreg.reports.marks import PASSING
from promptreg.reports.run_text import dotted
from promptreg.reports.terminal_layout import Screen


def show_cases(screen: Screen, shown: Shown, *, with_prompt: bool = True) -> None:
    """Show each case. `with_prompt` puts first the prompt's diff, and the messages that its cases share."""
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
    screen.line(one_line(dotted(f"{prompt.name}: {case.id}", case.status, case.at)), "bold")
    _messages(screen, case.sent)
    for label, steps in (("it took", case.blessed_steps), ("it takes", case.steps)):
        if steps:
            screen.gap()
            screen.field(label, "\n".join(steps))
    passes_as_blessed = case.status in PASSING and [answer.text for answer in case.answers] == [case.blessed]
    if case.blessed is not None and not passes_as_blessed:
        screen.gap()
        screen.field("blessed", case.blessed or "(empty)")
    samples = sum(answer.samples for answer in case.answers)
    for answer in case.answers:
        screen.gap()
        _answer(screen, answer, samples)


def _answer(screen: Screen, answer: ShownAnswer, samples: int) -> None:
    screen.field("today", _answer_text(answer))
    screen.field("", f"in {answer.samples} of {count(samples, 'sample')}", "dim")
    if answer.error:
        screen.field("", f"❗ {answer.error}", "red")
    for check in answer.checks:
        sign, style = _sign_and_style(check)
        screen.field("", f"{sign} {check.type}: {check.reason}", style)
        if check.guards and not check.passed:
            screen.field("guards", check.guards, style)


def _answer_text(answer: ShownAnswer) -> str:
    if answer.turns:
        return "\n".join(f"{turn.label}: {turn.input}\n→ {turn.output}" for turn in answer.turns)
    if answer.text:
        return answer.text
    return "(no answer)" if answer.error else "(empty)"


def _sign_and_style(check: ShownCheck) -> tuple[str, str]:
    if check.passed:
        return "✓", "green"
    if check.warn:
        return "!", "yellow"
    return "✗", "red"
