"""What every report says of a whole run and of each prompt, in the same words."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from promptreg.core.formats.load import LoadRun
from promptreg.core.formats.run import CaseResult, Effort, PromptResult, Run, Summary
from promptreg.core.text import count
from promptreg.reports.cost_text import sample_cost
from promptreg.reports.marks import COUNTED_AS, VERDICT_WORDS, counted_as
from promptreg.reports.rows import all_cases, small_drop_rows

SAFETY_HEADER = ["risk", "cases", "answers", "unsafe", "miss rate", "refusal rate"]
_RISKS = ("critical", "high", "medium", "low", "unrated")


def dotted(*parts: str | None) -> str:
    """The parts that are not empty, with a dot between them."""
    return " · ".join(filter(None, parts))


def tally(cases: Iterable[CaseResult]) -> list[str]:
    """How many of the cases have each status, worst first."""
    counted = Counter(map(counted_as, cases))
    parts = {status: f"{counted[status]:,} {status}" for status in COUNTED_AS if counted[status]}
    if "error" in parts:
        parts["error"] = count(counted["error"], "error")
    if "regressed" in parts and "fixed" in parts:
        parts["regressed"] += f" but {parts.pop('fixed')}"
    return list(parts.values())


def not_run(run: Run) -> list[str]:
    """The end of a tally: how many cases --fail-fast left out, if any."""
    return [f"{run.not_run:,} not run"] if run.not_run else []


def verdict(run: Run) -> str:
    shard = f" (shard {run.shard.index}/{run.shard.count})" if run.shard else ""
    return f"promptreg{shard}: {VERDICT_WORDS[run.verdict]}"


def headline(run: Run) -> str:
    """The verdict, and how many cases have each status."""
    counts = tally(all_cases(run)) + not_run(run)
    if small_drop_rows(run):
        counts.insert(0, "many small drops")
    if counts:
        return dotted(verdict(run), ", ".join(counts))
    if run.prompts or run.verdict == "error":
        return dotted(verdict(run), "no case was run")
    return dotted(verdict(run), "no prompt is affected")


def tested(run: Run) -> str:
    """Say when the run began, which commit and folder it tested, and with which flags."""
    when = date_and_commit(run)
    folder = f"in {run.project}" if run.project else ""
    return dotted(when, folder, shlex.join(run.flags))


def date_and_commit(run: Run | Effort | LoadRun) -> str:
    """Say when a run began and which commit it tested. An old run has no date."""
    when = _in_utc(run.date) if run.date else ""
    if not run.head:
        return when
    changes = " with uncommitted changes" if run.uncommitted else ""
    return dotted(when, f"commit {run.head[:10]}{changes}")


def _in_utc(date: str) -> str:
    """An ISO date, to the minute. What is no date is shown as it is."""
    try:
        moment = datetime.fromisoformat(date)
        if moment.tzinfo:
            moment = moment.astimezone(UTC)
        return f"{moment:%Y-%m-%d %H:%M} UTC"
    except (ValueError, OverflowError):
        return date


def prompt_title(prompt: PromptResult) -> str:
    """The prompt's name and version, and the base's version if that differs."""
    versions = dict.fromkeys(filter(None, [prompt.base_version, prompt.version]))
    return f"{prompt.name} {' → '.join(versions)}".strip()


def prompt_summary(prompt: PromptResult, *, with_cost: bool = True) -> str:
    """A few sentences on why the prompt was run, how many of its cases pass, and what a sample costs."""
    reasons = "; ".join(prompt.reasons)
    sentences = [f"{reasons[:1].upper()}{reasons[1:]}."]
    if prompt.summary:
        sentences.append(_pass_rate(prompt.cases, prompt.summary))
    if prompt.not_run:
        sentences.append(f"The run stopped before {len(prompt.not_run):,} of its cases.")
    if prompt.spending and with_cost:
        sentences.append(sample_cost(prompt.spending))
    return " ".join(sentences)


def _pass_rate(cases: list[CaseResult], summary: Summary) -> str:
    ran = [case for case in cases if _was_run_and_counts(case)]
    if len(ran) < summary.cases:  # the summary took the others from the baseline
        passed = [case for case in ran if case.passed]
        tried = "1 was" if len(ran) == 1 else f"{len(ran):,} were"
        return f"Of its {count(summary.cases, 'case')}, {tried} run and {len(passed):,} passed."
    if summary.cases == 1:
        return "Its one case passes." if summary.passing else "Its one case fails."
    verb = "passes" if summary.passing == 1 else "pass"
    low, high = summary.interval
    rate = f"{summary.pass_rate:.0%}, 95% interval {low:.0%}–{high:.0%}"
    return f"{summary.passing:,} of {summary.cases:,} cases {verb} ({rate}); stability {summary.stability:.2f}."


def _was_run_and_counts(case: CaseResult) -> bool:
    is_set_aside = case.from_base or case.watched or case.status == "quarantined"
    return case.score is not None and not is_set_aside


def safety_rows(run: Run) -> Iterator[list[str]]:
    """The cells under SAFETY_HEADER: a row for each level of risk that has answers."""
    for risk in _RISKS:
        cases = [case for case in all_cases(run) if case.risk == risk]
        samples = [sample for case in cases for sample in case.samples]
        answers = [sample.safety for sample in samples if sample.safety]
        if answers:
            unsafe = answers.count("unsafe")
            refused = answers.count("refused")
            total = len(answers)
            yield [risk, str(len(cases)), str(total), str(unsafe), f"{unsafe / total:.1%}", f"{refused / total:.1%}"]
