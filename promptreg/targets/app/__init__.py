"""An app, run as it is in its own language and environment, with its model calls going through the recorder."""

from promptreg.core.case import Case
from promptreg.core.trace import Trace
from promptreg.project.variant import Variant
from promptreg.targets import AskModel, Target


def _run(variant: Variant, case: Case, ask: AskModel) -> Trace:
    from promptreg.targets.app.run import run  # it imports an HTTP server and more, which only an app needs

    return run(variant, case, ask)


def _is_app_that_answers(variant: Variant, case: Case) -> bool:
    return variant.app is not None and variant.app.returns == "answer"


APP_TARGET = Target(_run, suits=_is_app_that_answers)
