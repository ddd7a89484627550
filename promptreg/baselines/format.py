"""The baseline file. People read its diff in review, so it is stable, sorted and free of volatile facts."""

import json
import re
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct, structs

from promptreg.data import fingerprint
from promptreg.errors import ProjectError
from promptreg.project.documents import conflict_line, decode
from promptreg.project.project import Project
from promptreg.project.versions import VERSION
from promptreg.results import Identity, Models, PromptText, Record

T = TypeVar("T")
BASELINE_FORMAT = 1


class DamagedError(ProjectError):
    """Blessing again mends it."""


class Accepted(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One `--accept`. `findings` are about the prompt as a whole: "small_drops" and "max_dissimilar"."""

    reason: str
    cases: list[str] = []
    findings: list[str] = []


class Baseline(Struct, frozen=True, kw_only=True, omit_defaults=True):
    format: int
    version: Annotated[str, Meta(pattern=f"^{VERSION}$")]
    fingerprint: str
    accepted: list[Accepted] = []
    prompt: PromptText
    model_fingerprint: str
    model: Identity
    judge: Identity | None = None
    embeddings: Identity | None = None
    cases: dict[str, Record]

    @property
    def models(self) -> Models:
        return Models(model=self.model, judge=self.judge, embeddings=self.embeddings)

    def sealed(self) -> "Baseline":
        """With a fingerprint of all else but the version. It is near the top, so that two blessings conflict."""
        return structs.replace(self, fingerprint=fingerprint(structs.replace(self, version="", fingerprint="")))


def dump(baseline: Baseline) -> bytes:
    text = json.dumps(msgspec.to_builtins(baseline), indent=2, ensure_ascii=False)
    # Numbers in a list, and a list of one line, go on one line. A raw newline is never inside a JSON string.
    text = re.sub(r"\[\n((?: +[-\d.e]+,?\n)+) +\]", lambda found: f"[{' '.join(found[1].split())}]", text)
    return (re.sub(r'\[\n +("[^\n]*")\n +\]', r"[\1]", text) + "\n").encode()


def parse_stored(content: bytes, kind: type[T], newest: int, path: str, remedy: str) -> T:
    """Read a baseline or a saved run. A newer format is refused by name, never guessed at or overwritten."""
    text = decode(content, path)
    try:
        document = json.loads(text)
        if isinstance(document, dict) and isinstance(found := document.get("format"), int) and found > newest:
            raise ProjectError(f"{path}: it has format {found}, and this promptreg reads up to {newest}. Upgrade it.")
        return msgspec.convert(document, kind)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        line = conflict_line(text)
        problem = "it has a merge conflict" if line else f"it cannot be read ({getattr(error, 'msg', error)})"
        raise DamagedError(f"{path}:{line or getattr(error, 'lineno', 1)}: {problem}. {remedy}") from None


def parse(content: bytes, path: str) -> Baseline:
    return parse_stored(content, Baseline, BASELINE_FORMAT, path, "Run `promptreg bless` to record it afresh.")


def baseline_path(project: Project, prompt: str, model: str | None = None) -> str:
    return project.path("baselines", f"{prompt}.{model}.json" if model else f"{prompt}.json")


def read_baseline(project: Project, prompt: str, model: str | None = None) -> Baseline | None:
    path = baseline_path(project, prompt, model)
    content = project.read(path)
    return None if content is None else parse(content, path)


def baseline_models(project: Project, prompt: str) -> list[str | None]:
    """The models for which a prompt has a baseline; None stands for its usual one."""
    files = project.files["baselines"]
    named = [model for model in project.config.models if f"{prompt}.{model}" not in project.prompt_files]
    return [model for model in (None, *named) if f"{prompt}{f'.{model}' if model else ''}.json" in files]


def orphans(project: Project, of: Project | None = None) -> list[str]:
    """The names of a project's baselines for which `of` (by default the project itself) has no prompt."""
    prompts, models = (of or project).prompt_files, project.config.models
    names = [file.removesuffix(".json") for file in project.files["baselines"] if file.endswith(".json")]
    owned = {*prompts, *(f"{prompt}.{model}" for prompt in prompts for model in models)}
    return [name for name in names if name not in owned]
