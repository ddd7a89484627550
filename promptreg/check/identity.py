"""The models of a prompt: verified before any case is paid for, and compared with the blessed ones."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from promptreg.check.planning.plan import CasePlan, PromptPlan
from promptreg.core.errors import EvaluationError, FatalError, ProjectError
from promptreg.core.formats.baseline import Baseline
from promptreg.core.formats.identity import Identity, Models
from promptreg.core.formats.run import Note
from promptreg.engine.models import ModelPool
from promptreg.engine.scheduler import Engine

_SNAPSHOT = r"[-@_](\d{4}-\d\d-\d\d|\d+)$"  # the date or number at the end of a served name


def verify_models(plan: PromptPlan, pool: ModelPool, *, blessing: bool) -> None:
    """Open the models that a prompt's cases need. Raises FatalError if one cannot give answers worth comparing."""
    if not (plan.subject and plan.cases):
        return
    params = plan.subject.stored.params
    connection = pool.connection(pool.head, plan.subject.model)
    identity = connection.identity
    if params.get("tools") and connection.drops_tools(params["tools"]):
        raise FatalError(
            f'{plan.name}: the chat template of the model "{connection.name}" ignores `tools`, so the model never sees '
            "them. Serve a model or a template that takes tools."
        )
    for name in _other_models(plan):
        pool.connection(pool.head, name)
    for case in plan.cases:
        if "judge" in case.case.needs:
            pool.judge(case.project)
        if any(check.type.endswith("similar") and check.severity == "fail" for check in case.case.spec.all_checks):
            pool.embedder().require()
    own = plan.baselines.own
    if blessing or not own or own.model_fingerprint != pool.head.model_fingerprint(plan.subject.model):
        return
    moved = _moved_defaults(own.model, identity, pinned=set(params))
    if moved:
        changes = ", ".join(f"{name} was {old} and is {new}" for name, old, new in moved)
        example, blessed_value, _ = moved[0]
        raise FatalError(
            f"{plan.name}: the server's sampling defaults changed since it was blessed: {changes}. Pin them in the "
            f"model's params (such as `{example}: {blessed_value}`), or run `promptreg bless` to adopt them."
        )


def _other_models(plan: PromptPlan) -> list[str]:
    """Return the names of an app's models after the first."""
    return plan.cases[0].variant.models[1:]


def _moved_defaults(old: Identity, new: Identity, pinned: set[str]) -> list[tuple[str, object, object]]:
    """Return each sampling default of the server that changed, with its old and new value."""
    names = old.defaults.keys() & new.defaults.keys()
    if all((identity.build or "").startswith("Ollama") for identity in (old, new)):
        names = old.defaults.keys() | new.defaults.keys()  # Ollama lists only those that a model sets
    moved: list[tuple[str, object, object]] = []
    for name in sorted(names - pinned):
        before = old.defaults.get(name, "unset")
        after = new.defaults.get(name, "unset")
        if before != after:
            moved.append((name, before, after))
    return moved


def model_difference(blessed: Identity, today: Identity) -> str | None:
    """Return how today's model is another than the blessed one, as a clause, or None if it is the same.

    A provider that moves an alias to a newer snapshot still serves the same model: that is how a hosted one drifts.
    """
    if blessed.model != today.model:
        return f"the model was {blessed.model} when blessed, and is {today.model}"
    if blessed.sha256 != today.sha256:
        return "the model's weights are not known to be the blessed ones"
    if blessed.defaults != today.defaults:
        return "the server's sampling defaults are not the blessed ones"
    if blessed.sha256 or re.sub(_SNAPSHOT, "", blessed.served or "") == re.sub(_SNAPSHOT, "", today.served or ""):
        return None
    return f"the server answered as {blessed.served} when blessed, and now as {today.served}"


def server_moved(pool: ModelPool, model: str, blessed: Models) -> bool:
    """True if the model's name, weights or defaults, or the judge, are not as blessed. An outage says nothing."""
    assert blessed.model
    try:
        identity = pool.connection(pool.head, model).identity
        if identity.pinned != blessed.model.pinned:
            return True
        if blessed.judge and pool.head.config.judge:
            return not same_scorer(blessed.judge, pool.judge(pool.head).identity)
    except (EvaluationError, ProjectError):
        pass
    return False


def models_of(plan: PromptPlan, pool: ModelPool) -> Models:
    """Return the identities of the models that answered for a prompt. One that could not be reached has none."""
    head = pool.head
    identities: dict[str, Any] = {}
    needs = {need for case in plan.cases if not case.from_base for need in case.case.needs}
    with contextlib.suppress(EvaluationError):
        if plan.subject and plan.cases and pool.is_open(head, plan.subject.model):
            identities["model"] = pool.connection(head, plan.subject.model).observed()
            identities["other_models"] = [pool.connection(head, name).observed() for name in _other_models(plan)]
            if "judge" in needs:
                identities["judge"] = pool.judge(head).observed()
            if "embeddings" in needs:
                identities["embeddings"] = pool.embedder().identity
    return Models(**identities)


def same_scorer(old: Identity | None, new: Identity | None) -> bool:
    """True unless two judges or embedding models are known to differ."""
    if old is None or new is None:
        return True
    if old.served and new.served and old.served != new.served:
        return False
    return old.model == new.model and old.sha256 == new.sha256


def has_same_scorers(engine: Engine, plan: CasePlan, baseline: Baseline | None) -> bool:
    """True if a baseline's judge and embedding model are those that scored this case today."""
    if baseline is None:
        return False
    needs = plan.case.needs
    try:
        judge = engine.pool.judge(plan.project).identity if "judge" in needs else None
        embeddings = engine.pool.embedder().identity if "embeddings" in needs else None
    except EvaluationError:
        return True  # the case's own samples report it
    served = [judge.learn("", served=name) for name in engine.judges_of(plan.case)] if judge else []
    same_judge = same_scorer(baseline.judge, judge)
    if served:
        same_judge = any(same_scorer(baseline.judge, today) for today in served)
    return same_judge and same_scorer(baseline.embeddings, embeddings)


def identity_notes(blessed: Models, today: Models, *, model_changed: bool) -> Iterator[Note]:
    """Yield a note for each model that is another than was blessed, although the config is the same."""
    if model_changed:
        return
    for before, after in zip([blessed.model, *blessed.other_models], [today.model, *today.other_models], strict=False):
        if before and after:
            yield from _moved_notes(before, after)


def _moved_notes(before: Identity, after: Identity) -> Iterator[Note]:
    if before.model != after.model:
        text = f"Its model was {before.model} when blessed, and is {after.model}, though the config is the same."
        yield Note(level="review", kind="model_moved", text=text)
    elif before.served and after.served and before.served != after.served:
        text = f"The alias {after.model} served {before.served} when blessed, and now {after.served}. Pin one by name."
        yield Note(level="review", kind="model_moved", text=text)
    elif before.sha256 and before.sha256 != after.sha256:
        text = "The model's weights differ from the blessed ones, or their hash is no longer known."
        yield Note(level="review", kind="model_moved", text=text)
