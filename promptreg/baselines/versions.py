"""Deriving a prompt's next version from what changed in its baseline."""

from collections.abc import Sequence
from typing import Any

from msgspec import structs
from semver import Version

from promptreg.core.formats.baseline import Baseline, PromptText
from promptreg.core.formats.identity import Identity
from promptreg.prompts.template import Places, Template

FIRST_VERSION = "1.0.0"
# The parameters that decide the shape of an answer, under the names that the providers have for them.
_CONTRACT_PARAMS = ("response_format", "tools", "tool_choice", "format", "output_config", "text")


def next_version(
    new: Baseline,
    *,
    base: Baseline | None,
    own: Baseline | None,
    siblings: Sequence[Baseline],
    written: str | None,
    bump: str | None,
    accepted: bool,
    seen: tuple[str, str] | None = None,
) -> tuple[str, str]:
    """Return the version of a new baseline, and the reason for it.

    `base` is the baseline at the base, `own` the one that `new` replaces, and `siblings` are the prompt's baselines for
    other models. `written` is the version in the prompt's file, and `bump` the part given with --bump. `accepted` says
    that this branch accepted a regression. `seen` is a part to raise at the least, with its reason.
    """
    old = base or own
    if old is None:
        version = Version.parse(written or FIRST_VERSION)
        why = "the first baseline"
    else:
        part, why = _part_to_raise(old, new, bump, accepted=accepted)
        if seen and not bump and part in (None, "patch"):
            part, why = seen
        version = _raised(Version.parse(old.version), part)

    # Blessing again with nothing changed keeps a higher version that the branch already has.
    if own and not bump:
        changed_part, _ = derive_bump(own, new)
        if changed_part is None and Version.parse(own.version) > version:
            version = Version.parse(own.version)
            why = "nothing changed"

    version = _in_line_with_siblings(version, new, siblings)
    if written and written not in _derived_versions(base, own, siblings) and Version.parse(written) > version:
        return written, "set by hand"
    return str(version), why


def _part_to_raise(old: Baseline, new: Baseline, bump: str | None, *, accepted: bool) -> tuple[str | None, str]:
    if bump:
        return bump, "set by --bump"
    if accepted:
        return "major", "a regression was accepted"
    # Added cases raise a prompt's version only once, so that branches agree on it wherever each of them started.
    if old.added and only_adds_cases(old, new):
        return None, "more cases were added"
    return derive_bump(old, new)


def only_adds_cases(old: Baseline, new: Baseline) -> bool:
    """True if `new` has more cases than `old`, and its prompt, its models and the other cases are the same."""
    more_cases = _cases_and_statuses(old).items() < _cases_and_statuses(new).items()
    return new.tested == old.tested and has_same_models(old, new) and more_cases


def has_same_models(one: Baseline, other: Baseline) -> bool:
    """True unless two baselines have different models in the same role, such as that of the judge."""
    ours = [one.model, one.judge, one.embeddings, *one.other_models]
    theirs = [other.model, other.judge, other.embeddings, *other.other_models]
    return all(model_facts(a) == model_facts(b) for a, b in zip(ours, theirs, strict=False) if a and b)


def _raised(version: Version, part: str | None) -> Version:
    if part == "major":
        return version.bump_major()
    if part == "minor":
        return version.bump_minor()
    if part == "patch":
        return version.bump_patch()
    return version


def derive_bump(old: Baseline, new: Baseline) -> tuple[str | None, str]:
    """Return the part of the version that the change from `old` to `new` raises, if any, and the reason."""
    if _contract(new) != _contract(old):
        return "major", "the contract changed"
    if new.model_fingerprint != old.model_fingerprint or model_facts(new.model) != model_facts(old.model):
        return "minor", "the model changed"
    if new.prompt.params != old.prompt.params:
        return "minor", "the parameters changed"
    known_to_fail = {record.fingerprint for record in old.cases.values() if record.status == "known"}
    if any(record.status == "passed" and record.fingerprint in known_to_fail for record in new.cases.values()):
        return "minor", "a failing case is fixed"
    if new.prompt != old.prompt:
        return "patch", "its code changed" if new.prompt.is_app else "the wording changed"
    if _cases_and_statuses(new) != _cases_and_statuses(old):
        return "patch", "the cases changed"
    return None, "nothing changed"


def model_facts(identity: Identity) -> tuple[Any, ...]:
    """Return the facts that tell one model from another.

    A new build of the server or other flags do not make it another model. The name that the server reports counts only
    where the weights have no hash.
    """
    served = None if identity.sha256 else identity.served
    return identity.model, identity.sha256, identity.defaults, served


def _contract(baseline: Baseline) -> tuple[Any, ...]:
    """Return what a prompt's callers rely on: its inputs, and the shape of its answers."""
    inputs = frozenset() if baseline.prompt.is_app else Template(baseline.prompt, Places("")).inputs
    answer_shape = [baseline.prompt.params.get(key) for key in _CONTRACT_PARAMS]
    return inputs, answer_shape


def _cases_and_statuses(baseline: Baseline) -> dict[str, tuple[str, str]]:
    return {case_id: (record.fingerprint, record.status) for case_id, record in baseline.cases.items()}


def _in_line_with_siblings(version: Version, new: Baseline, siblings: Sequence[Baseline]) -> Version:
    """Raise a version so that it never names two texts, whichever model each was blessed on."""
    for sibling in sorted(siblings, key=lambda sibling: Version.parse(sibling.version)):
        theirs = Version.parse(sibling.version)
        if theirs >= version:
            version = theirs if _wording(sibling) == _wording(new) else theirs.bump_patch()
    return version


def _wording(baseline: Baseline) -> PromptText:
    """Return a baseline's prompt without its parameters, since each model adds its own to those."""
    return structs.replace(baseline.prompt, params={})


def _derived_versions(base: Baseline | None, own: Baseline | None, siblings: Sequence[Baseline]) -> set[str]:
    """Return the versions that a bless may have put in the prompt's file. Any other was set by hand."""
    versions = {baseline.version for baseline in (base, own, *siblings) if baseline}
    if base and own:
        start = Version.parse(base.version)
        one_bless_away = {str(_raised(start, part)) for part in (None, "major", "minor", "patch")}
        if own.version not in one_bless_away:
            versions.discard(own.version)
    return versions
