"""The last run, which `show` and `check --failed` read. It is kept in git's directory, and only until the next.

The file has a line for the run and one for each prompt, so that a large run is never in memory twice.
"""

import contextlib
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import Struct, structs

from promptreg.core.case import BASE_SUFFIX
from promptreg.data import fingerprint
from promptreg.errors import ProjectError
from promptreg.formats.run import Note, PromptResult, Run
from promptreg.formats.shown import ShownMessage
from promptreg.repo.git import Repo
from promptreg.repo.write import write_files

if TYPE_CHECKING:
    from promptreg.planning.plan import Plan, PromptPlan

EVERY_CASE = "*"
Blocked = dict[str, list[str]]  # ids by prompt


class Head(Struct):
    """`run` has no prompts here."""

    run: Run
    blocked: Blocked


class _Prompt(Struct):
    """`sent` has each case's messages as places in `messages`, since most are the same for all."""

    result: PromptResult
    messages: list[ShownMessage]
    sent: dict[str, list[int]]


class KeptRun(NamedTuple):
    """`sent` is by prompt and case. `blocked` also has what blocked earlier and has not been run since."""

    run: Run
    sent: dict[str, dict[str, list[ShownMessage]]]
    blocked: Blocked


class LastRun:
    """That of the project in this folder of the repository."""

    def __init__(self, repo: Repo, prefix: str) -> None:
        self._stem = repo.git_dir / "promptreg" / f"last-{fingerprint(prefix)[:8]}"
        self.path = self.beside("jsonl.gz")

    def beside(self, suffix: str) -> Path:
        """For another file about this run."""
        return self._stem.with_suffix(f".{suffix}")

    def keep(self, run: Run, plan: "Plan | None") -> None:
        """A run stands whether or not it can be kept, but an older one must not pass for it."""
        plans = {prompt.name: prompt for prompt in plan.prompts} if plan else {}
        blocked = _blocked(run)
        with contextlib.suppress(ProjectError):
            if plan and plan.selection.cases:
                blocked = _with_earlier(blocked, self.head().blocked, plan)
            elif not plan and run.verdict == "error":  # it broke off, so what blocked is yet to be run again
                run = structs.replace(run, flags=self.head().run.flags)
                blocked = self.head().blocked
        content = io.BytesIO()
        with gzip.open(content, "wb", compresslevel=1) as file:
            file.write(msgspec.json.encode(Head(structs.replace(run, prompts=[]), blocked)) + b"\n")
            for result in run.prompts:
                file.write(msgspec.json.encode(_with_messages(result, plans.get(result.name))) + b"\n")
        try:
            write_files({self.path: content.getvalue()})
        except ProjectError:
            with contextlib.suppress(OSError):
                self.path.unlink()

    def head(self) -> Head:
        with self._lines() as lines:
            return msgspec.json.decode(next(lines), type=Head)

    def read(self) -> KeptRun:
        with self._lines() as lines:
            head = msgspec.json.decode(next(lines), type=Head)
            prompts = [msgspec.json.decode(line, type=_Prompt) for line in lines]
        sent = {
            prompt.result.name: {key: [prompt.messages[at] for at in places] for key, places in prompt.sent.items()}
            for prompt in prompts
        }
        return KeptRun(structs.replace(head.run, prompts=[prompt.result for prompt in prompts]), sent, head.blocked)

    @contextlib.contextmanager
    def _lines(self) -> Iterator[Iterator[bytes]]:
        try:
            with gzip.open(self.path) as file:
                yield iter(file)
        except (OSError, EOFError, StopIteration, zlib.error, msgspec.DecodeError):
            raise ProjectError("there is no last run to read in this clone. Run `promptreg check` first.") from None


def _with_messages(result: PromptResult, plan: "PromptPlan | None") -> _Prompt:
    places: dict[tuple[str, str], int] = {}
    sent = {
        case.id: [
            places.setdefault(
                (message.role, " ".join([message.text, *map(str, message.tool_calls.values())])), len(places)
            )
            for message in case.variant.script(case.case).openings[0]
        ]
        for case in (plan.cases if plan else [])
        if case.variant.can_run(case.case)
    }
    return _Prompt(result, [ShownMessage(role=role, content=text) for role, text in places], sent)


def _blocked(run: Run) -> Blocked:
    """What blocks a prompt as a whole takes all its cases to see again."""

    def of_many(notes: list[Note]) -> bool:
        return any(note.level in ("block", "error") and note.kind not in ("stale", "stopped") for note in notes)

    found = {
        prompt.name: [EVERY_CASE]
        if prompt.small_drops or of_many(prompt.notes)
        else [case.id for case in prompt.cases if case.blocks or case.status in ("error", "suspect")]
        for prompt in run.prompts
    }
    return {name: ids for name, ids in found.items() if ids}


def _with_earlier(blocked: Blocked, earlier: Blocked, plan: "Plan") -> Blocked:
    """Running one of five failing cases does not make `--failed` forget the other four."""
    ran = {
        (prompt.name, case.id + end) for prompt in plan.prompts for case in prompt.cases for end in ("", BASE_SUFFIX)
    }
    ran |= {(prompt.name, EVERY_CASE) for prompt in plan.prompts if len(prompt.cases) >= len(prompt.suite)}
    left = {name: [key for key in ids if (name, key) not in ran] for name, ids in earlier.items()}
    both = {name: list(dict.fromkeys([*blocked.get(name, []), *left.get(name, [])])) for name in {**blocked, **left}}
    return {name: ids for name, ids in both.items() if ids}
