"""The engine's draws for one case of a check."""

from dataclasses import dataclass

from promptreg.check.planning.plan import CasePlan
from promptreg.core.formats.run import Sample
from promptreg.engine.caller import FIRST
from promptreg.engine.scheduler import Engine
from promptreg.gate.evidence import Pair
from promptreg.targets.variant import Variant


@dataclass(frozen=True, slots=True)
class CaseDraws:
    """Draws samples and pairs for a planned case, whose plan says how it is scored and how fresh it must be."""

    engine: Engine
    plan: CasePlan

    async def samples(self, numbers: range, purpose: str = FIRST, variant: Variant | None = None) -> list[Sample]:
        """Draw samples of today's variant, or of the one given."""
        plan = self.plan
        variant = variant or plan.variant
        return await self.engine.sample(variant, plan.case, numbers, purpose, home=plan.project, afresh=plan.afresh)

    async def pairs(self, older: Variant | None, purpose: str, numbers: range) -> list[Pair]:
        """Draw pairs of an older variant and today's."""
        plan = self.plan
        return await self.engine.pairs(
            older, plan.variant, plan.case, numbers, purpose, home=plan.project, afresh=plan.afresh
        )

    async def unscored_pair(self, older: Variant, purpose: str, number: int, *, keep: bool) -> Pair:
        plan = self.plan
        return await self.engine.unscored_pair(
            older, plan.variant, plan.case, number, purpose, keep=keep, afresh=plan.afresh
        )
