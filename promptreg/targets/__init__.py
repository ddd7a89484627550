"""Ways of running a variant on a case: one file each, which defines a `Target`."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from promptreg.core.case import Case
from promptreg.core.trace import Request, Step, Trace
from promptreg.project.variant import Variant
from promptreg.registry import discover

AskModel = Callable[[Request], Step]


@dataclass(frozen=True)
class Target:
    """`run` takes one sample, and makes each call to the model through `ask`, which seeds, caches and retries.

    A target without `suits` takes the cases that no other does.
    """

    run: Callable[[Variant, Case, AskModel], Trace]
    suits: Callable[[Variant, Case], bool] | None = None


@functools.cache
def _targets() -> list[Target]:
    return sorted(discover(__name__, Target).values(), key=lambda target: target.suits is None)


def target_for(variant: Variant, case: Case) -> Target:
    return next(target for target in _targets() if not target.suits or target.suits(variant, case))
