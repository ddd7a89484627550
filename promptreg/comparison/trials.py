"""Screening every case, and confirming the suspects."""

import contextlib
import functools

from promptreg.baselines.format import Baseline
from promptreg.comparison.entries import Entry
from promptreg.comparison.identity import blessed_model, models_of, same_scorer
from promptreg.data import fingerprint
from promptreg.errors import ProjectError
from promptreg.gate import stats
from promptreg.gate.confirm import Ask, Trial, confirm
from promptreg.gate.evidence import Pair
from promptreg.gate.status import outcomes
from promptreg.gate.suspects import Contender
from promptreg.planning.plan import Plan, PromptPlan, Side, script_for
from promptreg.project.prompts import Places, Template
from promptreg.sampling.sampler import Draw, Sampler
from promptreg.schema import FALSE_ALARM, TOLERANCE

Entries = dict[str, list[Entry]]


def screen(plan: Plan, sampler: Sampler) -> Entries:
    entries = {prompt.name: [Entry(prompt, case, case.record) for case in prompt.cases] for prompt in plan.prompts}
    everyone = [entry for listed in entries.values() for entry in listed]
    _add_samples([(entry, entry.plan.samples) for entry in everyone], sampler, "Sampling")
    for prompt in plan.prompts:
        _drop_incomparable(prompt, entries[prompt.name], sampler)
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


def _drop_incomparable(prompt: PromptPlan, entries: list[Entry], sampler: Sampler) -> None:
    """The config names the same judge, but the server behind it now has other weights or another served name."""
    now = models_of(prompt, sampler.pool)

    def comparable(entry: Entry, baseline: Baseline | None) -> bool:
        needs = entry.plan.case.needs & {"judge", "embeddings"}
        return baseline is not None and all(same_scorer(getattr(baseline, need), getattr(now, need)) for need in needs)

    for entry in entries:
        if entry.record and not entry.plan.from_base and not comparable(entry, entry.plan.baseline):
            own = prompt.own.cases.get(entry.plan.id) if prompt.own and comparable(entry, prompt.own) else None
            entry.record = own if own and own.fingerprint == entry.plan.case.fingerprint else None


def try_suspects(plan: Plan, entries: Entries, sampler: Sampler) -> dict[str, Trial]:
    trials = {
        prompt.name: _trial(plan, prompt, entries[prompt.name], sampler) for prompt in plan.prompts if prompt.cases
    }

    def draw(asks: list[Ask]) -> list[Pair | None]:
        asked = [entries[name][index] for name, index in (ask.contender.key for ask in asks)]
        draws = [
            Draw(entry.plan, ("retest", ask.number), entry.blessed if ask.contender.paired else None)
            for ask, entry in zip(asks, asked, strict=True)
        ]
        pairs: list[Pair | None] = []
        for entry, (edited, blessed) in zip(asked, sampler.draw(draws, "Confirming"), strict=True):
            if error := edited.error or (blessed and blessed.error):
                entry.error = error
                pairs.append(None)
            else:
                entry.retests.append(edited)
                pairs.append(Pair(outcomes([blessed])[0] if blessed else None, outcomes([edited])[0]))
        return pairs

    confirm(list(trials.values()), draw)
    return trials


def _trial(plan: Plan, prompt: PromptPlan, entries: list[Entry], sampler: Sampler) -> Trial:
    assert prompt.prompt
    head, template = plan.head, prompt.prompt.template
    model_now = head.model_fingerprint(prompt.prompt.model)

    @functools.cache
    def blessed(is_base: bool) -> tuple[Baseline, Template, bool]:
        baseline = prompt.base if is_base else prompt.own
        assert baseline
        return (
            baseline,
            Template(baseline.prompt, Places(prompt.name)),
            fingerprint(baseline.prompt) != template.fingerprint,
        )

    contenders = []
    for index, entry in enumerate(entries):
        if not (entry.record and entry.is_gated):
            continue
        baseline, old_template, edited = blessed(entry.plan.baseline is prompt.base)
        altered = edited or baseline.model_fingerprint != model_now
        if altered and (model := blessed_model(prompt, baseline, sampler.pool)):
            with contextlib.suppress(ProjectError):  # the case no longer has the blessed prompt's variables
                entry.blessed = Side(*model, script_for(old_template, entry.plan.case))
        if entry.blessed == entry.plan.side:  # the edit is in a part of the template that this case does not reach
            entry.blessed, altered = None, False
        gate = entry.plan.gate
        entry.contender = Contender(
            key=(prompt.name, index),
            record=entry.record,
            screen=outcomes(entry.samples),
            paired=entry.blessed is not None,
            altered=altered,
            drift_blocks=not edited or prompt.model_changed,
            tolerance=TOLERANCE if gate.tolerance is None else gate.tolerance,
            false_alarm=gate.false_alarm or FALSE_ALARM,
        )
        contenders.append(entry.contender)
    gate = head.gate(prompt.prompt)
    return Trial(
        contenders,
        share=len(prompt.cases) / plan.total_cases,
        false_alarm=gate.false_alarm or FALSE_ALARM,
        tolerance=TOLERANCE if gate.tolerance is None else gate.tolerance,
        small_drops_accepted=bool(prompt.accepted and prompt.accepted.whole),
    )
