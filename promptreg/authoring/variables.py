"""Which variables a new case of a prompt has to give."""

from promptreg.project.project import Project
from promptreg.project.prompts import Prompt


def variables_to_give(project: Project, name: str) -> frozenset[str]:
    """Return the variables of a new case.

    A text with variables of its own is either a system message, which an `input` follows, or the whole request. The
    cases that it has tell which.
    """
    subject = project.prompt(name)
    own = subject.template.variables if isinstance(subject, Prompt) else subject.inputs
    if not own or own == subject.inputs:
        return subject.inputs
    cases = project.cases(name).values()
    is_sent_alone = bool(cases) and not any("input" in case.vars for case in cases)
    return own if is_sent_alone else subject.inputs
