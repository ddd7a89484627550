"""Cases whose variables never reach the model, which would otherwise pass without testing anything."""

import re
from collections.abc import Sequence

from promptreg.check.planning.plan import CasePlan
from promptreg.core.case import Case
from promptreg.core.errors import ProjectError
from promptreg.core.formats.run import Note
from promptreg.core.registry import CHAT_PROVIDERS
from promptreg.core.schema import FILE_PREFIX
from promptreg.core.text import clip
from promptreg.prompts.template import Template
from promptreg.targets.variant import PromptVariant, Variant

_TAG = r"(?s)\{\{.*?\}\}|\{%.*?%\}"


def require_an_input(variant: Variant, case: Case) -> None:
    """Raise ProjectError if the prompt uses none of a case's variables."""
    template = _only_reader(variant)
    if template is None or case.spec.dialect or not template.ignores(case.vars):
        return
    wanted = "input" if "input" in template.inputs else min(template.inputs)
    raise ProjectError(
        f"{case.path}:{case.line}: {template.places.path} uses none of this case's variables, such as "
        f'"{clip(min(case.vars), 60)}". Name one "{wanted}"; in a CSV file, remove any title above the header.'
    )


def require_fields(variant: Variant, case: Case) -> None:
    """Raise ProjectError if the prompt takes apart a variable that the case gives as the text of a file or of JSON.

    Other tools' formats would send nothing in the field's place, with no word.
    """
    template = _only_reader(variant)
    if template is None or not template.dialect or case.spec.dialect:
        return
    for name, value in case.vars.items():
        written = case.spec.input if name == "input" and name not in case.spec.vars else case.spec.vars.get(name)
        is_data_as_text = isinstance(value, str) and str(written).lstrip().startswith((FILE_PREFIX, "{", "["))
        use = _taking_apart(template, name) if is_data_as_text else None
        if use:
            raise ProjectError(
                f'{case.path}:{case.line}: "{name}" is a text here, but {template.places.path} takes it apart in '
                f'`{clip(use, 60)}`. Write it under "vars" as a mapping or a list, in a YAML or JSON file of cases.'
            )


def _taking_apart(template: Template, name: str) -> str | None:
    """Return the first of a template's tags that reads a field of a variable, or goes through its items."""
    variable = rf"(?<![\w.]){re.escape(name)}"
    field = rf"""{variable}(\.(?!length\b)\w+\b(?!\()|\[["'])"""
    loop = rf"(\bfor\b.*\bin|#each|#with)\s+{variable}\s*[-~]?[%}}]"
    documents = [*(message.content for message in template.text.messages), *template.text.partials.values()]
    for lines in documents:
        for tag in re.findall(_TAG, "\n".join(lines)):
            if re.search(f"{field}|{loop}", tag):
                return str(tag)
    return None


def unread_answer_notes(variant: Variant, plans: Sequence[CasePlan]) -> list[Note]:
    """Return a note on the first new case that has no check and an unused variable, which may be its right answer."""
    template = _only_reader(variant)
    if template is None:
        return []
    for plan in plans:
        if plan.record or not plan.case.cannot_fail:
            continue
        unused = plan.case.vars.keys() - template.inputs
        if unused:
            text = f'It cannot fail, and "{min(unused)}" is unused. If that is the answer, write it as a check.'
            return [Note(level="review", kind="coverage", case=plan.id, text=text)]
    return []


def _only_reader(variant: Variant) -> Template | None:
    """Return the variant's template if nothing else sees a case's variables. Applications get them all."""
    is_chat = variant.project.config.model(variant.model).provider in CHAT_PROVIDERS
    return variant.template if is_chat and isinstance(variant, PromptVariant) else None
