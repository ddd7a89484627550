"""Deriving a version from the evidence."""

from collections.abc import Sequence
from typing import Any

from msgspec import structs
from semver import Version

from promptreg.formats.baseline import Baseline, PromptText
from promptreg.formats.identity import Identity
from promptreg.project.template import Places, Template

FIRST_VERSION = "1.0.0"
_CONTRACT_PARAMS = ("response_format", "tools", "tool_choice", "format", "output_config", "text")


def _contract(baseline: Baseline) -> tuple[Any, ...]:
    text = baseline.prompt
    return Template(text, Places("")).inputs, [text.params.get(key) for key in _CONTRACT_PARAMS]


def model_facts(identity: Identity) -> tuple[Any, ...]:
    """The facts that make it another model. A new build or other flags are shown, but do not."""
    return identity.model, identity.sha256, identity.defaults, None if identity.sha256 else identity.served


def derive_bump(old: Baseline, new: Baseline) -> tuple[str | None, str]:
    """The part to raise, and why."""
    if _contract(new) != _contract(old):
        return "major", "the contract changed"
    if (new.model_fingerprint, model_facts(new.model)) != (old.model_fingerprint, model_facts(old.model)):
        return "minor", "the model changed"
    if new.prompt.params != old.prompt.params:
        return "minor", "the parameters changed"
    known = {record.fingerprint for record in old.cases.values() if record.status == "known"}
    if any(record.status == "passed" and record.fingerprint in known for record in new.cases.values()):
        return "minor", "a failing case is fixed"
    if new.prompt != old.prompt:
        return "patch", "the wording changed"
    before, after = (
        {key: (to.fingerprint, to.status) for key, to in baseline.cases.items()} for baseline in (old, new)
    )
    return ("patch", "the cases changed") if before != after else (None, "nothing changed")


def _wording(baseline: Baseline) -> PromptText:
    """Without the parameters, which each model adds to."""
    return structs.replace(baseline.prompt, params={})


def _successors(version: str) -> set[str]:
    parsed = Version.parse(version)
    return {version, *map(str, (parsed.bump_major(), parsed.bump_minor(), parsed.bump_patch()))}


def next_version(
    new: Baseline,
    *,
    base: Baseline | None,
    own: Baseline | None,
    siblings: Sequence[Baseline],
    written: str | None,
    bump: str | None,
    accepted: bool,
) -> tuple[str, str]:
    """`siblings` are the prompt's baselines for other models, and `written` is the version in the prompt's file."""
    old = base or own
    if old is None:
        version = Version.parse(written or FIRST_VERSION)
        why = "the first baseline"
    else:
        part, why = ("major", "a regression was accepted") if accepted else derive_bump(old, new)
        part, why = (bump, "set by --bump") if bump else (part, why)
        version = Version.parse(old.version)
        version = getattr(version, f"bump_{part}")() if part else version
    if own and not bump and derive_bump(own, new)[0] is None and Version.parse(own.version) > version:
        version = Version.parse(own.version)
        why = "nothing changed"
    # One version never names two texts, whichever model each was blessed on.
    for sibling in sorted(siblings, key=lambda sibling: Version.parse(sibling.version)):
        theirs = Version.parse(sibling.version)
        if theirs >= version:
            version = theirs if _wording(sibling) == _wording(new) else theirs.bump_patch()
    held = {baseline.version for baseline in (base, own, *siblings) if baseline}
    if base and own and own.version not in _successors(base.version):
        held.discard(own.version)  # no bless on this branch could have derived it
    if written and written not in held and Version.parse(written) > version:
        return written, "set by hand"
    return str(version), why
