"""Sides next to one another, for the terminal, Markdown and HTML."""

from promptreg.formats.side_by_side import DifferingCase, Side, SideAnswer, SideBySide
from promptreg.reports import wording
from promptreg.reports.escape import inline_html, markdown_code, markdown_prose, markdown_text, one_line
from promptreg.reports.facts import Fact, identities
from promptreg.reports.markdown import model_block, table
from promptreg.reports.question import question
from promptreg.reports.screen import Look, Screen
from promptreg.reports.terminal import show_model, show_notes
from promptreg.text import clip, count, money

_HEADER = ["side", "pass rate", "difference", "95% interval", "cost a sample", "latency", "verdict"]
_SHOWN = 10


def _points(share: float) -> str:
    return f"{share * 100:+.1f}".replace("-0.0", "+0.0")


def _called(side: str) -> str:
    return "the working tree" if side == "." else side


def _verdict(side: Side, margin: float) -> str:
    if side.verdict == "no-worse":
        return f"no worse, within {margin * 100:g} points"
    if side.verdict == "undecided" and side.more_cases:
        return f"undecided: about {count(side.more_cases, 'more case')} would tell"
    return side.verdict


def _cells(result: SideBySide) -> list[list[str]]:
    def cost(amount: float) -> str:
        return money(amount) if result.cost_unit == "money" else count(round(amount), "token")

    return [
        [
            _called(side.name),
            "" if side.pass_rate is None else f"{side.pass_rate:.1%}",
            "" if side.difference is None else f"{_points(side.difference)} points",
            " to ".join(map(_points, side.interval or ())),
            "" if side.cost is None else cost(side.cost),
            "" if side.latency is None else f"{side.latency:.2f} s",
            _verdict(side, result.margin),
        ]
        for side in result.sides
    ]


def headline(result: SideBySide) -> str:
    reference, *others = result.sides
    words = {"better": "is better than", "worse": "is worse than", "no-worse": "is no worse than"}
    found = (
        f"{_called(side.name)} {words.get(side.verdict, 'is undecided against')} {_called(reference.name)}"
        for side in others
    )
    return f"promptreg compare: {'; '.join(found)}, on {count(result.compared, 'case')}"


def _differing(result: SideBySide) -> str:
    return f"The sides differ on {count(len(result.cases), 'case')}" if result.cases else ""


def _name(result: SideBySide, case: DifferingCase) -> str:
    return f"{case.prompt}: {case.id}" if result.prompts[1:] else case.id


def _label(answer: SideAnswer) -> str:
    return f"{_called(answer.side)} ({answer.passes}/{answer.samples})"


def _mark(answer: SideAnswer) -> str:
    return "✅" if 2 * answer.passes > answer.samples else "❌"


def _models(result: SideBySide) -> list[tuple[str, list[Fact]]]:
    return identities(model for side in result.sides for model in side.models)


def _spending(result: SideBySide) -> str:
    return wording.spending(result) + (
        ". A cached answer counts with the latency that it had then." * bool(result.cached)
    )


def terminal(result: SideBySide, look: Look) -> str:
    screen = Screen(look)
    screen.table(_HEADER, _cells(result))
    screen.gap()
    if result.cases:
        screen.line(_differing(result), "bold")
    for case in result.cases[:_SHOWN]:
        screen.gap()
        screen.line(one_line(f"{_name(result, case)}: {question(case, 200)}"))
        for answer in case.answers:
            screen.line(one_line(f"  {_mark(answer)} {_label(answer)}: {clip(answer.output, 300)}"))
            if answer.reason:
                screen.line(one_line(f"       {clip(answer.reason, 200)}"), "dim")
    if result.cases[_SHOWN:]:
        screen.line(f"… and {len(result.cases) - _SHOWN:,} more; --html FILE shows them all.", "dim")
    screen.gap()
    for title, facts in _models(result):
        show_model(screen, title, facts)
    screen.line(_spending(result), "dim")
    show_notes(screen, result.notes)
    screen.gap()
    screen.line(one_line(headline(result)), "bold")
    return screen.text()


def markdown(result: SideBySide) -> str:
    cells = ([markdown_code(name, in_table=True), *rest] for name, *rest in _cells(result))
    parts = [f"### {markdown_text(headline(result))}", table(_HEADER, cells)]
    parts += [f"{wording.NOTE_MARKS[note.level]} {markdown_prose(note.text)}" for note in result.notes]
    if result.cases:
        header = ["case", "question", *(markdown_code(_called(side.name), in_table=True) for side in result.sides)]
        rows = (
            [
                markdown_code(clip(_name(result, case), 120), in_table=True),
                markdown_text(question(case, 200)),
                *(
                    f"{_mark(one)} {one.passes}/{one.samples} {markdown_text(clip(one.output, 300))}"
                    for one in case.answers
                ),
            ]
            for case in result.cases
        )
        parts += [f"**{_differing(result)}**", table(header, rows)]
    blocks = "".join(model_block(title, facts) for title, facts in _models(result))
    return "\n\n".join([*parts, f"---\n\n{blocks}<sub>{inline_html(_spending(result))}</sub>\n"])


def html(result: SideBySide) -> str:
    from promptreg.reports.html import page

    return page(
        "compare.html",
        result=result,
        headline=headline(result),
        header=_HEADER,
        rows=list(zip(result.sides, _cells(result), strict=True)),
        differing=_differing(result),
        spending=_spending(result),
        models=_models(result),
        question=question,
        label=_label,
        mark_of=_mark,
    )
