"""Writing added cases so that git can merge them: a branch that only adds cases changes nothing else."""

from msgspec import structs

from promptreg.baselines.versions import has_same_models, only_adds_cases
from promptreg.check.drift import own_part
from promptreg.check.planning.plan import Baselines
from promptreg.core.formats.baseline import Baseline, Record


def with_added_records_sealed(new: Baseline, baselines: Baselines) -> Baseline:
    """Return the baseline with a seal on each record that was added since its prompt and model were blessed."""
    same_prompt = [old for old in (baselines.own, baselines.base) if old and old.tested == new.tested]
    first_cases = same_prompt[0].cases.keys() - set(same_prompt[0].added) if same_prompt else new.cases.keys()
    cases = {
        case_id: structs.replace(record, seal="") if case_id in first_cases else new.with_seal(record)
        for case_id, record in new.cases.items()
    }
    return structs.replace(new, cases=cases)


def with_the_rest_as_it_was(new: Baseline, baselines: Baselines) -> Baseline:
    """Return the baseline without what merely varies by run or by machine, if the branch only adds cases.

    That is the wording of other cases' answers, and such facts of a model as its server's build.
    """
    own = baselines.own
    if not own or own.sealed() != own:
        return new
    if not any(old and only_adds_cases(old, new) for old in (own, baselines.base)):
        return new
    if own.tested != new.tested or not has_same_models(own, new):
        return new
    cases = {case_id: _old_if_alike(own.cases.get(case_id), record) for case_id, record in new.cases.items()}
    return structs.replace(
        new,
        sent=own.sent,
        model=own.model,
        other_models=own.other_models,
        judge=own.judge or new.judge,
        embeddings=own.embeddings or new.embeddings,
        cases=cases,
    )


def _old_if_alike(old: Record | None, new: Record) -> Record:
    """Return the old record, unless the new one differs from it by more than the luck of its samples."""
    if old is None:
        return new
    fields = ("fingerprint", "status", "warnings", "tools")
    is_alike = all(getattr(old, field) == getattr(new, field) for field in fields) and own_part(old) == own_part(new)
    return old if is_alike else new
