"""The one noun for what runs. A variant is a prompt, an endpoint or an app, in some state and on some model."""

from promptreg.targets.variant.base import BlessedVersion, Variant
from promptreg.targets.variant.code_edits import other_edits
from promptreg.targets.variant.kinds import (
    AppVariant,
    PromptVariant,
    blessed_variants,
    variant_for,
    variant_of,
)

__all__ = [
    "AppVariant",
    "BlessedVersion",
    "PromptVariant",
    "Variant",
    "blessed_variants",
    "other_edits",
    "variant_for",
    "variant_of",
]
