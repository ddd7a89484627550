"""Taking one sample, in the way that suits the variant and the case."""

from promptreg.core.case import Case
from promptreg.core.trace import Trace
from promptreg.targets.chat import AskModel, run_chat
from promptreg.targets.tool_loop import run_tool_loop
from promptreg.targets.variant import AppVariant, Variant


def run_sample(variant: Variant, case: Case, ask: AskModel) -> Trace:
    """Run a variant once on a case. What only apps need is slow to import, so it waits until one is run."""
    if not isinstance(variant, AppVariant):
        return run_tool_loop(variant, case, ask) if case.spec.tools else run_chat(variant, case, ask)
    if variant.app.returns == "prompt" and not variant.app.before_each:
        from promptreg.targets.built import run_built

        return run_built(variant, case, ask)
    from promptreg.targets.app.run import run_app

    return run_app(variant, case, ask)
