"""Screening every case, and confirming the suspects."""

from promptreg.comparison.blessed_side import BlessedSides, replace_incomparable
from promptreg.comparison.entries import Entry
from promptreg.gate import stats
from promptreg.gate.confirm import Ask, Trial, confirm
from promptreg.gate.evidence import Pair
from promptreg.gate.status import outcomes
from promptreg.gate.suspects import Contender
from promptreg.planning.plan import Plan, PromptPlan
from promptreg.sampling.sampler import Draw, Sampler

Entries = dict[str, list[Entry]]


def screen(plan: Plan, sampler: Sampler) -> Entries:
    entries = {prompt.name: [Entry(prompt, case, case.record) for case in prompt.cases] for prompt in plan.prompts}
    everyone = [entry for listed in entries.values() for entry in listed]
    _add_samples([(entry, entry.plan.samples) for entry in everyone], sampler, "Sampling")
    for prompt in plan.prompts:
        replace_incomparable(prompt, entries[prompt.name], sampler)
    # With no record to fall back on, two unlucky samples of three would fail the run.
    sample_further(
        [one for one in everyone if not one.record and not stats.mostly_passes(outcomes(one.samples))], sampler
    )
    return entries


def sample_further(entries: list[Entry], sampler: Sampler) -> None:
    """More samples for the cases whose first ones disagree."""
    unsure = [
        entry
        for entry in entries
        if entry.is_gated and len(entry.samples) == entry.plan.samples and stats.disagree(outcomes(entry.samples))
    ]
    _add_samples([(entry, stats.FURTHER_SAMPLES) for entry in unsure], sampler, "Sampling further")


def _add_samples(wanted: list[tuple[Entry, int]], sampler: Sampler, stage: str) -> None:
    slots = [(entry, len(entry.samples) + number) for entry, count in wanted for number in range(count)]
    drawn = sampler.draw([Draw(entry.plan, ("sample", number)) for entry, number in slots], stage)
    for (entry, _), one in zip(slots, drawn, strict=True):
        entry.samples.append(one.edited)


def try_suspects(plan: Plan, entries: Entries, sampler: Sampler) -> dict[str, Trial]:
    trials = {
        prompt.name: _trial(plan, prompt, entries[prompt.name], sampler) for prompt in plan.prompts if prompt.cases
    }

    def draw(asks: list[Ask]) -> list[Pair | None]:
        asked = [entries[name][index] for name, index in (ask.contender.key for ask in asks)]
        draws = [
            Draw(entry.plan, ("confirm", ask.number), entry.blessed if ask.contender.paired else None)
            for ask, entry in zip(asks, asked, strict=True)
        ]
        pairs: list[Pair | None] = []
        for entry, (edited, blessed) in zip(asked, sampler.draw(draws, "Confirming"), strict=True):
            if error := edited.error or (blessed and blessed.error):
                entry.error = error
                pairs.append(None)
            else:
                entry.confirmations.append(edited)
                pairs.append(Pair(outcomes([blessed])[0] if blessed else None, outcomes([edited])[0]))
        return pairs

    confirm(list(trials.values()), draw)
    return trials


def _trial(plan: Plan, prompt: PromptPlan, entries: list[Entry], sampler: Sampler) -> Trial:
    assert prompt.prompt
    sides, contenders = BlessedSides(prompt, sampler.pool), []
    for index, entry in enumerate(entries):
        if entry.record and entry.is_gated:
            entry.blessed, altered, edited = sides.of(entry.plan)
            entry.contender = Contender(
                key=(prompt.name, index),
                record=entry.record,
                screen=outcomes(entry.samples),
                paired=entry.blessed is not None,
                altered=altered,
                drift_blocks=not edited or prompt.model_changed,
                bounds=entry.plan.gate.bounds,
            )
            contenders.append(entry.contender)
    share, bounds = len(prompt.cases) / plan.total_cases, plan.head.gate(prompt.prompt).bounds
    return Trial(contenders, share, bounds, small_drops_accepted=prompt.reason_for("small_drops") is not None)
