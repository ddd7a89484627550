"""What every report says, in the same words."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple, get_args

from promptreg.formats.run import CaseResult, Effort, Exchange, Hunk, Note, PromptResult, Run, Sample, Spending, Status
from promptreg.gate.review import UNLIKE_BELOW
from promptreg.reports.escape import one_line
from promptreg.text import clip, count, money

STATUSES: tuple[Status, ...] = get_args(Status)  # worst first
PASSING = ("passed", "fixed", "new")
VERDICT_MARKS = {"pass": "✅", "conditional": "⚠️", "fail": "❌", "error": "❗"}
VERDICT_WORDS = {"pass": "pass", "conditional": "conditional pass", "fail": "fail", "error": "could not evaluate"}
NOTE_MARKS = {"block": "❌", "error": "❗", "review": "⚠️", "info": "ℹ️"}
SAFETY_HEADER = ["risk", "cases", "answers", "unsafe", "miss rate", "refusal rate"]
_RISKS = ("critical", "high", "medium", "low", "unrated")


class Row(NamedTuple):
    prompt: PromptResult
    case: CaseResult


def rows(run: Run) -> list[Row]:
    """Worst first: what blocks, then by status, then by how far the score fell."""

    def rank(row: Row) -> tuple[bool, int, float, float]:
        case = row.case
        fall = (case.blessed.score if case.blessed else 1) - (case.score or 0)
        return not case.blocks, STATUSES.index(case.status), -fall, -(case.evidence.odds if case.evidence else 0)

    return sorted((Row(prompt, case) for prompt in run.prompts for case in prompt.cases), key=rank)


def table_rows(run: Run) -> list[Row]:
    """A finding about many cases is a row of its own. An error is said once, not on every row that it stopped."""
    said = {note.text for note in run.notes}
    errors = dict[str, list[Row]]()
    listed = [row for row in rows(run) if row.case.reason not in said]
    for row in listed:
        if row.case.status == "error":
            errors.setdefault(row.case.reason, []).append(row)
    shown = findings(run)
    for row in listed:
        alike = errors.get(row.case.reason, []) if row.case.status == "error" else []
        if not alike[1:]:
            shown.append(row)
        elif row is alike[0]:
            shown.append(
                Row(row.prompt, CaseResult(id=f"({len(alike):,} cases)", status="error", reason=row.case.reason))
            )
    return shown


def findings(run: Run) -> list[Row]:
    several = PromptResult(name="several prompts", notes=run.notes)
    return [
        Row(prompt, CaseResult(id="(many cases)", status="regressed", blocks=True, reason=note.text))
        for prompt in (several, *run.prompts)
        for note in prompt.notes
        if _is_row(note)
    ]


def _is_row(note: Note) -> bool:
    return (note.level, note.kind) == ("block", "small_drops")


def mark(case: CaseResult) -> str:
    if case.blocks:
        return "❌"
    if case.status in PASSING:
        return "✅"
    return "❗" if case.status == "error" else "⚠️" if case.status in ("flaky", "suspect", "drifted", "failed") else "➖"


def tally(cases: Iterable[CaseResult]) -> list[str]:
    """How many have each status, worst first."""
    counted = Counter(case.status for case in cases)
    parts = {status: f"{counted[status]:,} {status}" for status in STATUSES if counted[status]}
    if "error" in parts:
        parts["error"] = count(counted["error"], "error")
    if "regressed" in parts and "fixed" in parts:
        parts["regressed"] += f" but {parts.pop('fixed')}"
    return list(parts.values())


def headline(run: Run) -> str:
    cases = (case for prompt in run.prompts for case in prompt.cases)
    counts = ", ".join([*(["many small drops"] if findings(run) else []), *tally(cases)])
    shard = f" (shard {run.shard.index}/{run.shard.count})" if run.shard else ""
    counts = counts or ("no case was run" if run.prompts or run.verdict == "error" else "no prompt is affected")
    return f"promptreg{shard}: {VERDICT_WORDS[run.verdict]} · {counts}"


def concerned(run: Run) -> list[str]:
    """The prompts that the verdict is about, worst first: those that fail, or else those that want a look, or all."""
    listed = rows(run)
    for sign, level in (("❌", "block"), ("❗", "error"), ("⚠️", "review")):
        names = [row.prompt.name for row in listed if mark(row.case) == sign]
        names += [one.name for one in run.prompts if any(note.level == level for note in one.notes)]
        names = names + [one.name for one in run.prompts if one.small_drops]
        if names:
            return list(dict.fromkeys(names))
    return [prompt.name for prompt in run.prompts]


def case_name(run: Run, row: Row) -> str:
    return f"{row.prompt.name}: {row.case.id}" if len(run.prompts) > 1 else row.case.id


def before(case: CaseResult) -> str:
    record = case.blessed
    return f"{record.score:.2f} ({record.passes}/{len(record.scores)})" if record else "–"


def after(case: CaseResult) -> str:
    passes = sum(bool(sample.passed) for sample in case.samples)
    return "–" if case.score is None else f"{case.score:.2f} ({passes}/{len(case.samples)})"


def status(case: CaseResult) -> str:
    return f"{case.status} (watched)" if case.watched else case.status


def evidence(case: CaseResult) -> str:
    pairs = case.evidence
    if not pairs:
        return "No pairs drawn: the prompt was already confirmed worse." if case.status == "suspect" else ""
    edited = f"passed {pairs.edited_passes} (median {pairs.edited_score:.2f})"
    if pairs.blessed_passes is None:
        return f"Of {count(pairs.pairs, 'fresh sample')}, held against the record, it {edited}."
    blessed = f"passed {pairs.blessed_passes} (median {pairs.blessed_score:.2f})"
    return f"In {count(pairs.pairs, 'fresh pair')} the blessed prompt {blessed} and the edit {edited}."


def change(case: CaseResult) -> str:
    if not case.blessed or case.similarity is None:
        return ""
    old = len(case.blessed.text)
    new = len(case.output)
    return f"similarity {case.similarity:.2f}, length {old:,} → {new:,} characters ({new - old:+,})"


def spread(case: CaseResult) -> str:
    scores = " ".join(f"{sample.score:.2g}" for sample in case.samples[:20] if sample.score is not None)
    return f"scores {scores}; stability {case.stability or 0:.2f}"


def worst_sample(case: CaseResult) -> Sample | None:
    scored = [sample for sample in case.samples if sample.score is not None]
    return min(scored, key=lambda sample: (bool(sample.passed), sample.score or 0), default=None)


def transcript(sample: Sample) -> list[tuple[str, Exchange]]:
    """Each exchange with its label, which marks the first turn that failed."""
    failed = min(
        (check.turn for check in sample.checks if check.turn and not check.passed and not check.warn), default=None
    )
    return [
        (exchange.label + (" (first to fail)" if turn == failed else ""), exchange)
        for turn, exchange in enumerate(sample.transcript, 1)
    ]


def hunk_lines(hunk: Hunk) -> list[str]:
    return [*("-" + line for line in hunk.removed), *("+" + line for line in hunk.added)]


def is_unlike(case: CaseResult) -> bool:
    return case.agreement is not None and case.agreement < UNLIKE_BELOW


def notes(run: Run, *levels: str, beside_table: bool = False) -> list[tuple[str, Note]]:
    """The notes of these levels, in that order, each with the prompt and case that it is about."""
    every = [("", note) for note in run.notes]
    every += [
        (": ".join(filter(None, [prompt.name, note.case])), note) for prompt in run.prompts for note in prompt.notes
    ]
    every = [(about, note) for about, note in every if not (beside_table and _is_row(note))]
    return sorted((pair for pair in every if pair[1].level in levels), key=lambda pair: levels.index(pair[1].level))


def prompt_title(prompt: PromptResult) -> str:
    versions = dict.fromkeys(filter(None, [prompt.base_version, prompt.version]))
    return " ".join([prompt.name, " → ".join(versions)]).strip()


def prompt_summary(prompt: PromptResult, *, with_cost: bool = True) -> str:
    reasons = "; ".join(prompt.reasons)
    text = f"{reasons[:1].upper()}{reasons[1:]}."
    summary = prompt.summary
    if summary:
        low, high = summary.interval
        ran = [case for case in prompt.cases if case.score is not None and not (case.from_base or case.watched)]
        ran = [case for case in ran if case.status != "quarantined"]
        if len(ran) < summary.cases:  # the rest are records
            passed = sum(bool(case.passed) for case in ran)
            tried = "1 was" if len(ran) == 1 else f"{len(ran):,} were"
            text += f" Of its {count(summary.cases, 'case')}, {tried} run and {passed:,} passed."
        elif summary.cases == 1:
            text += f" Its one case {'passes' if summary.passing else 'fails'}."
        else:
            text += f" {summary.passing:,} of {summary.cases:,} cases {'passes' if summary.passing == 1 else 'pass'}"
            text += f" ({summary.pass_rate:.0%}, 95% interval {low:.0%}–{high:.0%}); stability {summary.stability:.2f}."
    return f"{text} {sample_cost(prompt.spending)}" if prompt.spending and with_cost else text


def safety_rows(run: Run) -> Iterator[list[str]]:
    for risk in _RISKS:
        cases = [case for prompt in run.prompts for case in prompt.cases if case.risk == risk]
        classes = [sample.safety for case in cases for sample in case.samples if sample.safety]
        if classes:
            unsafe = classes.count("unsafe")
            refused = classes.count("refused")
            total = len(classes)
            yield [risk, str(len(cases)), str(total), str(unsafe), f"{unsafe / total:.1%}", f"{refused / total:.1%}"]


def spending(run: Run | Effort) -> str:
    parts = [count(run.calls, "call") + (f" ({run.cached:,} more from the cache{_age(run)})" if run.cached else "")]
    tokens_in = sum(spent.input_tokens for spent in run.usage)
    tokens_out = sum(spent.output_tokens for spent in run.usage)
    if tokens_in or tokens_out:
        parts.append(f"{tokens_in:,} tokens in, {tokens_out:,} out")
    costs = [spent.cost for spent in run.usage if spent.cost is not None]
    if costs:
        partly = " (of the models with a price)" if len(costs) < len(run.usage) else ""
        parts.append(f"cost {money(sum(costs))}{partly}")
    base = [f"base {run.base[:10]}"] if isinstance(run, Run) and run.base else []
    return " · ".join([*parts, f"{run.seconds:.1f} s", *base])


def sample_cost(spending: Spending) -> str:
    """What is the same before and after is given once."""
    sides = [side for side in (spending.before, spending.after) if side]

    def change(values: Iterable[str]) -> str:
        return " → ".join(dict.fromkeys(values))

    sent = change(f"{side.input_tokens:,}" for side in sides)
    written = change(f"{side.output_tokens:,}" for side in sides)
    costs = [side.cost for side in sides if side.cost is not None]
    cost = f", and costs {change(map(money, costs))}" if len(costs) == len(sides) else ""
    return f"A sample takes {sent} tokens in and {written} out{cost}."


def _age(run: Run | Effort) -> str:
    if run.cache_age is None:
        return ""
    unit, seconds = next(
        (pair for pair in (("day", 86_400), ("hour", 3600)) if run.cache_age >= 2 * pair[1]), ("minute", 60)
    )
    return f", up to {count(max(1, round(run.cache_age / seconds)), unit)} old"


def details(case: CaseResult) -> str:
    """A failing case in a few lines, for test runners."""
    lines = {
        case.status: case.reason,
        "score": f"{before(case)} → {after(case)}. {evidence(case)}".strip(),
        "input": case.input,
        "blessed": case.blessed.text if case.blessed else "",
        "answer": case.output,
    }
    return "\n".join(f"{label}: {one_line(clip(text, 2000))}" for label, text in lines.items() if text)
