"""What users may write in the config, in prompts and in cases. The editors' JSON Schemas are generated from this."""

from promptreg.core.schema.cases import (
    CASE_ALIASES,
    FILE_PREFIX,
    FIRST_VOTES,
    JUDGE_VOTES,
    Amount,
    Anchor,
    CaseFile,
    CaseSpec,
    Check,
    EarlierMessage,
    Label,
    Relation,
    Samples,
    Settings,
    Share,
    Stub,
    Turn,
    split_target,
)
from promptreg.core.schema.config import (
    CONFIG_NAME,
    NO_EXPECTATIONS,
    App,
    Category,
    Config,
    Expect,
    Hook,
    Model,
    Paths,
    Price,
)
from promptreg.core.schema.gate import DEFAULT_BOUNDS, DEFAULT_GATE, Bounds, Gate
from promptreg.core.schema.prompts import PromptEntry, PromptFile, PromptMessage, PromptSettings, Syntax

__all__ = [
    "CASE_ALIASES", "CONFIG_NAME", "DEFAULT_BOUNDS", "DEFAULT_GATE", "FILE_PREFIX", "FIRST_VOTES", "JUDGE_VOTES",
    "NO_EXPECTATIONS", "Amount", "Anchor", "App", "Bounds", "CaseFile", "CaseSpec", "Category", "Check", "Config",
    "EarlierMessage", "Expect", "Gate", "Hook", "Label", "Model", "Paths", "Price", "PromptEntry", "PromptFile",
    "PromptMessage", "PromptSettings", "Relation", "Samples", "Settings", "Share", "Stub", "Syntax", "Turn",
    "split_target",
]  # fmt: skip
