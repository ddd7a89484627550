"""A plan as `diff` shows it."""

from promptreg.check.planning.estimate import estimate
from promptreg.check.planning.plan import Plan, PromptPlan
from promptreg.core.text import count, money
from promptreg.reports.escape import one_line
from promptreg.reports.marks import NOTE_MARKS
from promptreg.reports.terminal_layout import Look, Screen
from promptreg.targets.variant import AppVariant

_MOST_NAMED = 30


def show_plan(plan: Plan, look: Look) -> str:
    screen = Screen(look)
    for prompt in plan.prompts:
        _show_prompt(screen, prompt)
        screen.gap()
    for note in plan.notes:
        screen.line(one_line(f"{NOTE_MARKS[note.level]} {note.text}"))
    if not plan.prompts:
        screen.line("No prompt is affected.")
    _show_estimate(screen, plan)
    return screen.text()


def _show_prompt(screen: Screen, prompt: PromptPlan) -> None:
    blessed = prompt.baselines.blessed
    title = f"{prompt.name} {blessed.version}" if blessed else prompt.name
    reasons = "; ".join(prompt.shown_reasons)
    screen.line(one_line(f"{title}: {reasons}"), "bold")
    screen.diff(prompt.diff.split("\n") if prompt.diff else [])
    further_calls = prompt.calls - sum(case.samples for case in prompt.cases)
    label = f"{count(len(prompt.cases), 'case')}, {count(prompt.calls, 'call')}"
    if further_calls:
        label += f" ({further_calls:,} of them for later turns and relations)"
    _show_names(screen, label, [f"{case.id} ({case.why})" if case.why else case.id for case in prompt.cases])
    _show_names(screen, "removed", list(prompt.removed))
    for note in prompt.notes:
        case = f"{note.case}: " if note.case else ""
        screen.line(one_line(f"  {NOTE_MARKS[note.level]} {case}{note.text}"))


def _show_names(screen: Screen, label: str, names: list[str]) -> None:
    if len(names) > _MOST_NAMED:
        names = [*names[:_MOST_NAMED], "…"]
    if names:
        screen.line(one_line(f"  {label}: {', '.join(names)}"))


def _show_estimate(screen: Screen, plan: Plan) -> None:
    usages = estimate(plan)
    for usage in usages:
        cost = "" if usage.cost is None else f", about {money(usage.cost)}"
        tokens = f"about {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out"
        screen.line(one_line(f"Model {usage.model}: {count(usage.calls, 'call')}, {tokens}{cost}"), "bold")
    if usages:
        screen.line("Cached answers cost nothing, and confirming a suspect adds calls.", "dim")
    app_cases = [case for prompt in plan.prompts for case in prompt.cases if isinstance(case.variant, AppVariant)]
    has_tokens = [bool(case.record and case.record.tokens) for case in app_cases]
    if any(has_tokens):
        screen.line("An app is counted as it was blessed. What it sends now shows in `check`.", "dim")
    if not all(has_tokens):
        text = "An app's case with no tokens on record is counted as one call a turn, without the app's own text."
        screen.line(text, "dim")
