"""Ways of running a variant on a case: one file each, which defines a `Target`."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from promptreg.core.case import Case
from promptreg.core.trace import Request, Step, Trace
from promptreg.project.variant import Variant
from promptreg.providers.connection import Connection
from promptreg.registry import discover


@dataclass(frozen=True)
class AskModel:
    """Call it to ask the variant's model. `shared` gives what a target keeps for the whole run, making it once."""

    ask: Callable[[Request], Step]
    connection: Callable[[], Connection]
    shared: Callable[[Callable[[], Any]], Any]

    def __call__(self, request: Request) -> Step:
        return self.ask(request)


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
