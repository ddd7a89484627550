"""Holding what a server says about itself against the config's `expect`."""

from promptreg.core.errors import FatalError
from promptreg.core.formats.identity import Identity
from promptreg.core.schema import Expect


def needs_a_reply(expect: Expect, identity: Identity) -> bool:
    """True if `expect` names something that only one of the model's replies can tell."""
    lacks_served_name = bool(expect.model) and not identity.served
    return lacks_served_name or bool(expect.system_fingerprint)


def require_expected(model_name: str, expect: Expect, identity: Identity) -> None:
    """Raise FatalError unless the server is all that `expect` says."""
    wanted_and_actual = {
        "sha256": (expect.sha256 and expect.sha256.lower(), identity.sha256),
        "model": (expect.model, identity.served),
        "system_fingerprint": (expect.system_fingerprint, identity.system_fingerprint),
        "build": (expect.build, identity.build),
        "flags": (expect.flags, identity.flags),
    }
    for key, (wanted, actual) in wanted_and_actual.items():
        if wanted and not _agrees(key, wanted, actual or ""):
            raise FatalError(
                f'model "{model_name}": expect.{key} is {wanted}, but the server\'s is {actual or "unknown"}. '
                "Serve the expected model, or change `expect`."
            )


def _agrees(key: str, wanted: str, actual: str) -> bool:
    if key == "sha256":
        return actual.startswith(wanted)
    if key == "build":
        return wanted in actual
    if key == "flags":
        return f" {wanted} " in f" {actual} "  # as whole words
    return wanted == actual
