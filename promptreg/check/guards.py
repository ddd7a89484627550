"""The instructions that checks quote under `guards`, and whether a prompt or app still has them."""

from collections.abc import Iterable

from promptreg.check.planning.plan import PromptPlan
from promptreg.core.case import Case
from promptreg.targets.variant import Variant


def is_quoted(quotation: str, text: str) -> bool:
    """True if a text has the quotation, in any case and however it is wrapped. A closing … stands for the rest."""
    return _folded(quotation).removesuffix("…") in _folded(text)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def quotations(cases: Iterable[Case]) -> set[str]:
    """Return all that the cases' checks have under `guards`."""
    return {check.guards for case in cases for check in case.spec.all_checks if check.guards}


def lost_quotations(variant: Variant, cases: Iterable[Case], sent: str = "") -> set[str]:
    """Return the cases' quotations that are neither in the variant's text or code, nor in what it `sent`."""
    quoted = quotations(cases)
    if not quoted:
        return set()
    text = variant.stored
    parts = [" ".join([f"{message.role}:", *message.content]) for message in text.messages]
    parts += [" ".join(lines) for lines in text.partials.values()]
    parts += [code.decode(errors="replace") for code in variant.code_files().values()]
    wording = " ".join([*parts, sent])
    return {quotation for quotation in quoted if not is_quoted(quotation, wording)}


def guarding_an_edit(prompt: PromptPlan) -> set[str]:
    """Return the ids of the planned cases that guard an instruction which no longer stands as it is quoted."""
    if not (prompt.cases and prompt.is_edited):
        return set()
    lost = lost_quotations(prompt.cases[0].variant, (plan.case for plan in prompt.cases))
    return {plan.id for plan in prompt.cases if lost & quotations([plan.case])}
