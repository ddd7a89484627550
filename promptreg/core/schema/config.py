"""What users may write in the config."""

from typing import Annotated, Any, Literal

from msgspec import Meta, structs

from promptreg.core.schema.cases import Amount, Check, Samples, Settings, Share
from promptreg.core.schema.gate import Gate
from promptreg.core.schema.prompts import PromptEntry, Syntax

CONFIG_NAME = "promptreg.yaml"
_SERVICE_PROCESSES = 2

Method = Literal["POST", "PUT", "GET"]


class Expect(Settings, frozen=True):
    """What the server must be serving, checked before any case runs."""

    sha256: Annotated[str, Meta(pattern="^[0-9a-fA-F]{8,64}$")] | None = None
    model: str | None = None
    system_fingerprint: str | None = None
    build: str | None = None
    flags: str | None = None


NO_EXPECTATIONS = Expect()


class Price(Settings, frozen=True):
    """What a model's tokens cost, per million, and its searches, per thousand.

    Other tokens default to the price of input or of output, and a one-hour cache write to twice that of input.
    """

    input: Amount
    output: Amount = 0.0
    cached_input: Amount | None = None
    cache_write: Amount | None = None
    reasoning: Amount | None = None
    cache_write_1h: Amount | None = None
    web_search: Amount = 0.0
    file_search: Amount = 0.0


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
    method: Method = "POST"
    body: Any = None
    output: str | None = None
    function: str | None = None
    config: dict[str, Any] = {}
    api: Literal["chat", "responses"] = "chat"

    @property
    def runs_code(self) -> bool:
        """True if a function or a command of the project answers."""
        is_command = (self.model or "").startswith("exec:")
        return not self.url and bool(self.function or is_command)

    @property
    def is_application(self) -> bool:
        """True if the project's code answers, directly or behind an address."""
        return self.runs_code or bool(self.url or self.watch or self.function)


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
    fail_fast: bool = False


class App(Settings, frozen=True):
    """An application or agent, run as it is: a `function`, a `command`, or a service with a `url`."""

    command: list[str] = []
    function: str | None = None
    python: str | None = None
    watch: list[str] = []
    volatile: list[str] = []
    env: dict[str, str] = {}
    model: str | list[str] | None = None
    samples: Samples | None = None
    gate: Gate = Gate()
    description: str | None = None
    returns: Literal["answer", "prompt"] = "answer"
    params: dict[str, Any] = {}
    start: list[str] = []
    ready: str | None = None
    url: str | None = None
    method: Method = "POST"
    headers: dict[str, str] = {}
    body: Any = None
    output: str | None = None
    processes: Annotated[int, Meta(ge=1, le=1024)] | None = None
    before_each: list[str] = []
    background_wait: Annotated[float, Meta(gt=0, le=600)] | None = None

    @property
    def is_remote(self) -> bool:
        """True for somebody else's server, which promptreg neither starts nor records."""
        return bool(self.url and not self.start)

    @property
    def most_processes(self) -> int | None:
        """How many samples it takes at once, unless only the config's `concurrency` limits that."""
        return self.processes or (_SERVICE_PROCESSES if self.start else None)

    @property
    def command_words(self) -> list[str]:
        """The words of all the commands that are run for it, any of which may name one of its files."""
        return [*self.command, *self.start, *self.before_each]

    @property
    def models(self) -> list[str]:
        """The names under `model`. A call goes to the first of them that speaks its protocol."""
        return [self.model] if isinstance(self.model, str) else self.model or []


class Config(Settings, frozen=True):
    """promptreg.yaml. Its folder is the project's root."""

    models: dict[str, Model] = {}
    samples: Samples = 3
    concurrency: Annotated[int, Meta(ge=1, le=1024)] = 8
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 60.0
    retries: Annotated[int, Meta(ge=0, le=100)] = 4
    template: Syntax = "jinja"
    judge: str | None = None
    judge_template: str | None = None
    author: str | None = None
    embeddings: str | None = None
    classifier: str | None = None
    categories: dict[str, Category] = {}
    links: dict[str, list[str]] = {}
    paths: Paths = Paths()
    hook: Hook = Hook()
    gate: Gate = Gate()
    prompts: dict[str, PromptEntry] = {}
    apps: dict[str, App] = {}

    @property
    def default_model(self) -> str:
        """The model of a prompt or app that names none: the only one, or else the one called default."""
        return next(iter(self.models)) if len(self.models) == 1 else "default"

    def has_model(self, name: str) -> bool:
        """Whether `model` can give the settings of this name."""
        return name.partition(":")[0] in self.models or name in self._models_behind_apps()

    def is_for_embeddings(self, name: str) -> bool:
        """True if the name of an entry, or of its model, says that it makes embeddings."""
        names = f"{name} {self.model(name).model}".lower()
        return "embed" in names.replace("embedded", "")

    def model(self, name: str) -> Model:
        """A model's settings.

        `default:gpt-5` is the entry `default`, which names no model, with the one that a prompt's file names.
        """
        entry, _, named = name.partition(":")
        if entry not in self.models:
            return self._models_behind_apps()[name]
        return structs.replace(self.models[entry], model=named) if named else self.models[entry]

    def _models_behind_apps(self) -> dict[str, Model]:
        remote = {name: app for name, app in self.apps.items() if app.is_remote}
        return {model_behind(name): Model(provider="http", url=app.url) for name, app in remote.items()}


def model_behind(app_name: str) -> str:
    """The name of whatever answers behind a remote app's address. No entry of `models` can have a space in its name."""
    return f"behind {app_name}"
