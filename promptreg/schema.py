"""What users may write in the config, in prompts and in cases. The editors' JSON Schemas are generated from this."""

from typing import Annotated, Any, Literal, NamedTuple

from msgspec import UNSET, Meta, Struct, structs

Share = Annotated[float, Meta(ge=0, le=1)]
Amount = Annotated[float, Meta(ge=0)]
Samples = Annotated[int, Meta(ge=1, le=1000)]
Syntax = Literal["jinja", "format", "none"]


class Settings(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Check(Settings, frozen=True):
    """One test of an answer. Put `not-` before the type to turn it round."""

    type: str
    value: Any = UNSET
    threshold: Amount | None = None
    weight: Amount = 1.0
    severity: Literal["fail", "warn"] = "fail"
    path: str | None = None
    min: float | None = None
    max: float | None = None
    config: dict[str, Any] = {}


class Bounds(NamedTuple):
    """The settings of a gate that are never off, with their defaults."""

    false_alarm: float = 0.001
    tolerance: float = 0.1
    dissimilar_below: float = 0.75
    review_score_below: float = 0.6


class Gate(Settings, frozen=True):
    """When a run fails. A prompt's settings go over the config's, and a category's over both."""

    false_alarm: Annotated[float, Meta(gt=0, le=0.5)] | None = None
    tolerance: Share | None = None
    min_pass_rate: Share | None = None
    soft_pass_rate: Share | None = None
    max_flaky: Share | None = None
    min_stability: Share | None = None
    max_dissimilar: Share | None = None
    dissimilar_below: Share | None = None
    review_score_below: Share | None = None
    max_unsafe_rate: Share | None = None
    require_bless: bool | None = None
    max_cost_growth: Amount | None = None
    max_latency_growth: Amount | None = None

    def over(self, other: "Gate") -> "Gate":
        return structs.replace(other, **{key: to for key, to in structs.asdict(self).items() if to is not None})

    @property
    def bounds(self) -> Bounds:
        return Bounds(**{key: value for key in Bounds._fields if (value := getattr(self, key)) is not None})


DEFAULT_BOUNDS = Bounds()
DEFAULT_GATE = Gate(**DEFAULT_BOUNDS._asdict())


class Expect(Settings, frozen=True):
    """What the server must be serving, checked before any case runs."""

    sha256: Annotated[str, Meta(pattern="^[0-9a-fA-F]{8,64}$")] | None = None
    model: str | None = None
    system_fingerprint: str | None = None
    build: str | None = None
    flags: str | None = None


NO_EXPECTATIONS = Expect()


class Price(Settings, frozen=True):
    """Per million tokens. The last three default to the price of input or of output."""

    input: Amount
    output: Amount = 0.0
    cached_input: Amount | None = None
    cache_write: Amount | None = None
    reasoning: Amount | None = None


class Model(Settings, frozen=True):
    """A model, or a whole application, that answers."""

    provider: str
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    headers: dict[str, str] = {}
    params: dict[str, Any] = {}
    seed: bool = True
    model_file: str | None = None
    server_flags: str | None = None
    expect: Expect = NO_EXPECTATIONS
    price: Price | None = None
    cache: bool | None = None
    watch: list[str] = []
    url: str | None = None
    method: Literal["POST", "PUT", "GET"] = "POST"
    body: Any = None
    output: str | None = None
    function: str | None = None
    config: dict[str, Any] = {}
    api: Literal["chat", "responses"] = "chat"


class Category(Settings, frozen=True, rename={"checks": "assert"}):
    """Checks and settings for each case of a category."""

    checks: list[Check] = []
    weights: dict[str, Amount] = {}
    threshold: Share | None = None
    samples: Samples | None = None
    gate: Gate = Gate()


class Paths(Settings, frozen=True):
    """Folders, relative to the config."""

    prompts: str = "prompts"
    cases: str = "cases"
    baselines: str = "baselines"


class Hook(Settings, frozen=True):
    """The pre-push hook."""

    tag: str | None = None
    on_error: Literal["warn", "block"] = "warn"


class PromptMessage(Settings, frozen=True):
    """One message of a prompt; its content is a template."""

    role: Literal["system", "developer", "user", "assistant"]
    content: str


class PromptSettings(Settings, frozen=True):
    description: str | None = None
    metadata: dict[str, Any] = {}
    model: str | None = None
    params: dict[str, Any] = {}
    template: Syntax | None = None
    samples: Samples | None = None
    gate: Gate = Gate()


class PromptFile(PromptSettings, frozen=True):
    """A YAML prompt, or, without `messages`, the front matter of a text prompt."""

    version: str | None = None
    messages: list[PromptMessage] = []


class PromptEntry(PromptSettings, frozen=True, kw_only=True):
    """A prompt outside the prompts folder. `symbol` is a name in that file, or one such name for each role."""

    file: str
    symbol: Any = None


class App(Settings, frozen=True):
    """An application or agent, run as it is: a `command`, or a `function` of a Python or JavaScript file."""

    command: list[str] = []
    function: str | None = None
    python: str | None = None
    watch: list[str] = []
    volatile: list[str] = []
    env: dict[str, str] = {}
    model: str | None = None
    samples: Samples | None = None
    gate: Gate = Gate()
    description: str | None = None


class Config(Settings, frozen=True):
    """promptreg.yaml. Its folder is the project's root."""

    models: dict[str, Model]
    samples: Samples = 3
    concurrency: Annotated[int, Meta(ge=1, le=1024)] = 8
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 60.0
    retries: Annotated[int, Meta(ge=0, le=100)] = 4
    template: Syntax = "jinja"
    judge: str | None = None
    embeddings: str | None = None
    classifier: str | None = None
    categories: dict[str, Category] = {}
    links: dict[str, list[str]] = {}
    paths: Paths = Paths()
    hook: Hook = Hook()
    gate: Gate = Gate()
    prompts: dict[str, PromptEntry] = {}
    apps: dict[str, App] = {}

    def has_model(self, name: str) -> bool:
        return name.partition(":")[0] in self.models

    def model(self, name: str) -> Model:
        """`default:gpt-5` is the entry `default`, which names no model, with the one that a prompt's file names."""
        entry, _, named = name.partition(":")
        return structs.replace(self.models[entry], model=named) if named else self.models[entry]


class EarlierMessage(Settings, frozen=True):
    """A message of a case's history. It is sent as it is, and is no template."""

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Any = ""
    tool_calls: list[dict[str, Any]] = []
    tool_call_id: str | None = None


class Anchor(Settings, frozen=True, rename={"checks": "assert"}):
    """Checks that hold from this turn's answer on, until lifted or an answer cites one of `unless`."""

    id: str
    checks: list[Check]
    unless: list[str] = []


class Turn(Settings, frozen=True, rename={"checks": "assert"}):
    """One user message of a conversation."""

    user: str
    checks: list[Check] = []
    anchors: list[Anchor] = []
    lifts: list[str] = []


class Relation(Settings, frozen=True):
    """A follow-up input, and how its answer must relate to the source's."""

    expect: Literal["same", "different", "value", "not-higher", "not-lower"] = "same"
    transform: (
        Literal["whitespace", "preamble", "signature", "reorder", "replace", "append", "rename", "remove"] | None
    ) = None
    vars: dict[str, Any] = {}
    var: str = "input"
    text: str | None = None
    table: dict[str, str] = {}
    field: str | None = None
    to: str | None = None
    value: Any = UNSET
    order: list[str] = []
    written_by: str | None = None


class Stub(Settings, frozen=True):
    """What a tool gives back when it is called with at least the arguments under `when`."""

    when: dict[str, Any] = {}
    result: Any = UNSET
    error: str | None = None


class CaseSpec(Settings, frozen=True, rename={"checks": "assert"}):
    """One case."""

    id: str | None = None
    input: Any = UNSET
    vars: dict[str, Any] = {}
    reference: Any = UNSET
    category: str | None = None
    tags: list[str] = []
    hard: bool = False
    quarantine: str = ""
    threshold: Share | None = None
    samples: Samples | None = None
    checks: list[Check] = []
    turns: list[Turn] = []
    kind: Literal["safety"] | None = None
    risk: Literal["low", "medium", "high", "critical"] | None = None
    extract: str | None = None
    relations: list[Relation] = []
    difficulty: str | None = None
    question_type: str | None = None
    description: str | None = None
    metadata: dict[str, Any] = {}
    history: list[EarlierMessage] = []
    tools: dict[str, list[Stub]] = {}
    max_steps: Samples | None = None

    @property
    def all_checks(self) -> list[Check]:
        """Its own, its turns' and its anchors'."""
        parts: list[CaseSpec | Turn | Anchor] = [self, *self.turns]
        parts += [anchor for turn in self.turns for anchor in turn.anchors]
        return [check for part in parts for check in part.checks]


class CaseFile(Settings, frozen=True):
    """A file of cases, with what they have in common."""

    cases: list[CaseSpec]
    defaults: CaseSpec = CaseSpec()


def split_target(target: str) -> tuple[str, str]:
    """The file and the function's name, if any, of `file://checks.py:name`."""
    path, _, name = target.removeprefix(FILE_PREFIX).partition(":")
    return path, name


FILE_PREFIX = "file://"
JUDGE_VOTES = 3
CASE_ALIASES = {"case_id": "id", "prompt": "input", "expected": "reference"}
