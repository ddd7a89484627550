"""What every report of `compare` says, in the same words."""

from promptreg.core.formats.compare import PromptSides, Side, SideBySide, SideVerdict
from promptreg.core.text import count, listing, money

HEADER = ["side", "pass rate", "difference", "95% interval", "cost a sample", "latency", "verdict"]
_WORST_FIRST: list[SideVerdict] = ["worse", "undecided", "no-worse", "better"]
_VERDICT_WORDS = {
    "better": "is better than",
    "worse": "is worse than",
    "no-worse": "is no worse than",
    "undecided": "is undecided against",
}
_PROMPTS_NAMED = 3  # in the headline
_CASES_NAMED = 20


def side_name(side: str) -> str:
    return "the working tree" if side == "." else side


def _of_prompts(result: SideBySide, side: Side) -> dict[str, Side]:
    """A side's figures for each prompt, by the prompt's name."""
    return {prompt.name: one for prompt in result.by_prompt for one in prompt.sides if one.name == side.name}


def worst_verdict(result: SideBySide, side: Side) -> SideVerdict:
    """The worst of a side's verdicts: that on all cases together, and that for each prompt."""
    if side.verdict == "reference":
        return side.verdict
    verdicts = [side.verdict, *(one.verdict for one in _of_prompts(result, side).values())]
    return min(verdicts, key=_WORST_FIRST.index)


def headline(result: SideBySide) -> str:
    """How each side did against the first, which is the reference. It is never kinder than the side's worst prompt."""
    erred = [side for side in result.sides if side.errors]
    if erred:
        cases = count(sum(prompt.cases for prompt in result.by_prompt), "case")
        findings = [f"{side_name(side.name)} could not be evaluated on {side.errors:,} of {cases}" for side in erred]
        return f"promptreg compare: {'; '.join(findings)}, so nothing is decided"
    findings = [_finding(result, side) for side in result.sides[1:]]
    return f"promptreg compare: {'; '.join(findings)} · {count(result.compared, 'case')} compared"


def _finding(result: SideBySide, side: Side) -> str:
    worst = worst_verdict(result, side)
    text = f"{side_name(side.name)} {_VERDICT_WORDS[worst]} {side_name(result.sides[0].name)}"
    named = _prompts_with(result, side, worst)
    if 0 < len(named) < len(result.prompts):
        text += f" for {listing(named, _PROMPTS_NAMED)} ({len(named):,} of {len(result.prompts):,} prompts)"
    elif worst != side.verdict:
        text += " for each prompt"
    if worst != side.verdict:
        text += f", though {side.verdict.replace('-', ' ')} on all cases together"
    if side.surely_worse and worst != "worse":
        text += f", and is surely worse on {count(side.surely_worse, 'case')}"
    return text


def _prompts_with(result: SideBySide, side: Side, verdict: SideVerdict) -> list[str]:
    return [name for name, one in _of_prompts(result, side).items() if one.verdict == verdict]


def sentences(result: SideBySide) -> list[str]:
    """For each side, the cases on which it is surely worse, and what it saves."""
    said = []
    for side in result.sides[1:]:
        said += [_surely_worse(result, side), _saving(result, side)]
    return list(filter(None, said))


def _surely_worse(result: SideBySide, side: Side) -> str:
    names = []
    for case in result.cases:
        if any(answer.surely_worse and answer.side == side.name for answer in case.answers):
            names.append(f"{case.prompt}:{case.id}" if len(result.prompts) > 1 else case.id)  # as --case takes it
    if not names:
        return ""
    cases = count(len(names), "case")
    return f"Fresh pairs show that {side_name(side.name)} is surely worse on {cases}: {listing(names, _CASES_NAMED)}."


def _saving(result: SideBySide, side: Side) -> str:
    if side.saving_per_1000 is None:
        return ""
    reference = side_name(result.sides[0].name)
    amount = f"{_cost(result, abs(side.saving_per_1000))} for 1,000 samples"
    if side.saving is not None:
        amount = f"{_percent(abs(side.saving))}, or {amount}"
    if side.saving_per_1000 > 0:
        change = f"saves {amount}"
    elif side.saving_per_1000 < 0:
        change = f"raises the cost by {amount}"
    else:
        change = "saves nothing"
    text = f"Moving from {reference} to {side_name(side.name)} {change}."
    return text if result.cost_unit == "money" else f"{text} That counts tokens, since a model has no known `price`."


def _percent(share: float) -> str:
    """A share in whole percent, unless that would make it look like nothing or like all."""
    whole = f"{share:.0%}"
    is_exact = share in (0, 1)
    return f"{share:.2%}" if whole in ("0%", "100%") and not is_exact else whole


def cells(result: SideBySide, side: Side) -> list[str]:
    """A side's cells under HEADER."""
    return [
        side_name(side.name),
        _pass_rate(side),
        "" if side.difference is None else f"{_points(side.difference)} points",
        _interval(side),
        "" if side.cost is None else _cost(result, side.cost),
        "" if side.latency is None else f"{side.latency:.2f} s",
        _overall_verdict(result, side),
    ]


def prompt_table(result: SideBySide) -> list[list[str]]:
    """The header, and a row for each prompt and side, the worst first. With one prompt there is no such table."""
    if len(result.by_prompt) < 2:
        return []
    pairs = [(prompt, side) for prompt in result.by_prompt for side in prompt.sides[1:]]
    pairs.sort(key=lambda pair: (_WORST_FIRST.index(pair[1].verdict), -pair[1].errors, pair[1].difference or 0))
    rows = [["prompt", "side", "pass rate", "verdict", "95% interval", "cases", "saving"]]
    rows += [_prompt_cells(result, prompt, side) for prompt, side in pairs]
    has_one_rival = len(result.sides) == 2
    return [[row[0], *row[2:]] for row in rows] if has_one_rival else rows


def _prompt_cells(result: SideBySide, prompt: PromptSides, side: Side) -> list[str]:
    return [
        prompt.name,
        side_name(side.name),
        f"{_pass_rate(prompt.sides[0])} → {_pass_rate(side)}",
        _verdict(side, result.margin),
        _interval(side),
        f"{prompt.cases:,}",
        "" if side.saving is None else _percent(side.saving),
    ]


def _pass_rate(side: Side) -> str:
    return "unknown" if side.pass_rate is None else f"{side.pass_rate:.1%}"


def _interval(side: Side) -> str:
    return " to ".join(map(_points, side.interval or ()))


def _points(difference: float) -> str:
    """A difference between two shares, in percentage points."""
    return f"{difference * 100:+.1f}".replace("-0.0", "+0.0")


def _cost(result: SideBySide, amount: float) -> str:
    return money(amount) if result.cost_unit == "money" else count(round(amount), "token")


def _overall_verdict(result: SideBySide, side: Side) -> str:
    """A side's verdict, which names its prompts where they have decided it."""
    worst = worst_verdict(result, side)
    prompts = len(_prompts_with(result, side, worst))
    is_by_prompts = worst != side.verdict or (worst == "worse" and prompts > 0)
    if is_by_prompts and len(result.prompts) > 1:
        return f"{worst.replace('-', ' ')} for {prompts:,} of {len(result.prompts):,} prompts"
    return _verdict(side, result.margin)


def _verdict(side: Side, margin: float) -> str:
    if side.errors:
        return f"errors on {count(side.errors, 'case')}"
    if side.verdict == "no-worse":
        return f"no worse, within {margin * 100:g} points"
    if side.verdict in ("worse", "undecided") and side.surely_worse:
        return f"{side.verdict}: {count(side.surely_worse, 'case')} surely worse"
    if side.verdict == "undecided" and side.more_cases:
        return f"undecided: about {count(side.more_cases, 'more case')} would tell"
    return side.verdict
