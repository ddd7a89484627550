"""The models of a prompt: checked before any case is paid for, and compared with the blessed ones."""

import contextlib
from collections.abc import Iterator

from promptreg.engine.models import ModelPool
from promptreg.engine.scheduler import Engine
from promptreg.errors import EvaluationError, FatalError, ProjectError
from promptreg.formats.baseline import Baseline
from promptreg.formats.identity import Identity, Models
from promptreg.formats.run import Note
from promptreg.planning.plan import CasePlan, PromptPlan


def self_check(plan: PromptPlan, pool: ModelPool, *, blessing: bool) -> None:
    if not (plan.prompt and plan.cases):
        return
    connection = pool.connection(pool.head, plan.prompt.model)
    identity = connection.identity
    tools = plan.prompt.template.text.params.get("tools")
    if tools and connection.drops_tools(tools):
        raise FatalError(
            f'{plan.name}: the chat template of the model "{connection.name}" ignores `tools`, so the model never sees '
            "them. Serve a model or a template that takes tools."
        )
    for case in plan.cases:
        if "judge" in case.case.needs:
            pool.judge(case.project)
        if any(check.type.endswith("similar") and check.severity == "fail" for check in case.case.spec.all_checks):
            pool.embedder().require()
    own = plan.baselines.own
    if blessing or not own or own.model_fingerprint != pool.head.model_fingerprint(plan.prompt.model):
        return
    moved = _moved_defaults(own.model, identity, set(plan.prompt.template.text.params))
    if moved:
        key = next(iter(moved))
        changes = ", ".join(f"{name} was {old} and is {new}" for name, (old, new) in moved.items())
        raise FatalError(
            f"{plan.name}: the server's sampling defaults changed since it was blessed: {changes}. Pin them in the "
            f"model's params (such as `{key}: {moved[key][0]}`), or run `promptreg bless` to adopt them."
        )


def _moved_defaults(old: Identity, new: Identity, pinned: set[str]) -> dict[str, tuple[object, object]]:
    """Ollama lists only the defaults that a model sets, so there a default can also appear or vanish."""
    both_ollama = all((identity.build or "").startswith("Ollama") for identity in (old, new))
    keys = old.defaults.keys() | new.defaults.keys() if both_ollama else old.defaults.keys() & new.defaults.keys()
    values = {key: (old.defaults.get(key, "unset"), new.defaults.get(key, "unset")) for key in sorted(keys - pinned)}
    return {key: pair for key, pair in values.items() if pair[0] != pair[1]}


def server_moved(pool: ModelPool, model: str, blessed: Models) -> bool:
    """Whether the weights or defaults differ from those blessed. A server that is down says nothing."""
    with contextlib.suppress(EvaluationError, ProjectError):
        identity = pool.connection(pool.head, model).identity
        was = blessed.model
        assert was
        moved = (identity.sha256, identity.defaults) != (was.sha256, was.defaults)
        judged = blessed.judge and pool.head.config.judge
        return moved or bool(judged and not same_scorer(blessed.judge, pool.judge(pool.head).identity))
    return False


def models_of(plan: PromptPlan, pool: ModelPool) -> Models:
    """The identities of those that answered; a model that could not be reached has none."""
    head = pool.head
    identities = {}
    ran = {need for case in plan.cases if not case.from_base for need in case.case.needs}
    with contextlib.suppress(EvaluationError):
        if plan.prompt and plan.cases and pool.is_open(head, plan.prompt.model):
            identities["model"] = pool.connection(head, plan.prompt.model).observed()
            if "judge" in ran:
                identities["judge"] = pool.judge(head).observed()
            if "embeddings" in ran:
                identities["embeddings"] = pool.embedder().identity
    return Models(**identities)


def same_scorer(old: Identity | None, new: Identity | None) -> bool:
    """A served name counts only when both are known."""
    if old is None or new is None:
        return True
    return (old.model, old.sha256) == (new.model, new.sha256) and (
        old.served == new.served or not (old.served and new.served)
    )


def has_same_scorers(engine: Engine, plan: CasePlan, baseline: Baseline | None) -> bool:
    """Whether a baseline's judge and embedding model are those that scored this case today."""
    if baseline is None:
        return False
    with contextlib.suppress(EvaluationError):  # the case's own samples report it
        judge = engine.pool.judge(plan.project).identity if "judge" in plan.case.needs else None
        embeddings = engine.pool.embedder().identity if "embeddings" in plan.case.needs else None
        judges = [judge and judge.learn("", served=name) for name in engine.judges_of(plan)] or [judge]
        return any(same_scorer(baseline.judge, now) for now in judges) and same_scorer(baseline.embeddings, embeddings)
    return True


def identity_notes(before: Identity | None, after: Identity | None, *, model_changed: bool) -> Iterator[Note]:
    if not (before and after) or model_changed:
        return
    if before.served and after.served and before.served != after.served:
        text = f"The alias {after.model} served {before.served} when blessed, and now {after.served}. Pin one by name."
        yield Note(level="review", kind="model_moved", text=text)
    elif before.sha256 and before.sha256 != after.sha256:
        text = "The model's weights differ from the blessed ones, or their hash is no longer known."
        yield Note(level="review", kind="model_moved", text=text)
