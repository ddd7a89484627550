"""A plan as `diff` shows it."""

from promptreg.planning.estimate import estimate
from promptreg.planning.plan import Plan, PromptPlan
from promptreg.reports.escape import one_line
from promptreg.reports.screen import Look, Screen
from promptreg.reports.wording import NOTE_MARKS
from promptreg.text import count, money

_NAMED = 30


def show_plan(plan: Plan, look: Look) -> str:
    screen = Screen(look)
    for prompt in plan.prompts:
        _prompt(screen, prompt)
        screen.gap()
    for note in plan.notes:
        screen.line(one_line(f"{NOTE_MARKS[note.level]} {note.text}"))
    if not plan.prompts:
        screen.line("No prompt is affected.")
    for spent in (usage := estimate(plan)):
        cost = "" if spent.cost is None else f", about {money(spent.cost)}"
        tokens = f"about {spent.input_tokens:,} tokens in and {spent.output_tokens:,} out"
        screen.line(one_line(f"Model {spent.model}: {count(spent.calls, 'call')}, {tokens}{cost}"), "bold")
    if usage:
        screen.line("Cached answers cost nothing, and confirming a suspect adds calls.", "dim")
    apps = [case for prompt in plan.prompts for case in prompt.cases if case.variant.app]
    if any(case.record and case.record.tokens for case in apps):
        screen.line("An app is counted as it was blessed. What it sends now shows in `check`.", "dim")
    if not all(case.record and case.record.tokens for case in apps):
        screen.line(
            "An app's case with no tokens on record is counted as one call a turn, without the app's own text.", "dim"
        )
    return screen.text()


def _prompt(screen: Screen, prompt: PromptPlan) -> None:
    version = f" {prompt.baselines.blessed.version}" if prompt.baselines.blessed else ""
    screen.line(one_line(f"{prompt.name}{version}: {'; '.join(prompt.reasons) or 'its cases changed'}"), "bold")
    screen.diff(prompt.diff.split("\n") if prompt.diff else [])
    added = prompt.calls - sum(case.samples for case in prompt.cases)
    extra = f" ({added:,} of them for later turns and relations)" if added else ""
    names = [f"{case.id} ({case.why})" if case.why else case.id for case in prompt.cases]
    for label, listed in (
        (f"{count(len(names), 'case')}, {count(prompt.calls, 'call')}{extra}", names),
        ("removed", [*prompt.removed]),
    ):
        if listed:
            screen.line(one_line(f"  {label}: {', '.join(listed[:_NAMED])}{', …' if listed[_NAMED:] else ''}"))
    for note in prompt.notes:
        screen.line(one_line(f"  {NOTE_MARKS[note.level]} {note.case + ': ' if note.case else ''}{note.text}"))
