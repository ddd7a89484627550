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
from promptreg.core.data import fingerprint
from promptreg.core.errors import ProjectError
from promptreg.core.formats.run import Note, PromptResult, Run
from promptreg.core.formats.shown import ShownMessage
from promptreg.git.repo import Repo
from promptreg.git.write import write_files
from promptreg.reports.causes import with_causes

if TYPE_CHECKING:
    from promptreg.check.planning.plan import Plan, PromptPlan

EVERY_CASE = "*"  # stands among the ids that blocked for a prompt that blocked as a whole
Blocked = dict[str, list[str]]  # the ids of the cases that blocked, by their prompts


class RunHeader(Struct):
    """The first line of the file: the run without its prompts, and the cases that blocked."""

    run: Run
    blocked: Blocked


class _PromptLine(Struct):
    """One prompt's line of the file: its result, and what was sent for each case.

    `sent` gives a case's messages as indexes into `messages`, since most are the same for all cases.
    """

    result: PromptResult
    messages: list[ShownMessage]
    sent: dict[str, list[int]]


class KeptRun(NamedTuple):
    """The last run, read whole.

    `sent` has the messages by prompt and case. `blocked` also has what blocked earlier and has not been run since.
    """

    run: Run
    sent: dict[str, dict[str, list[ShownMessage]]]
    blocked: Blocked


class LastRun:
    """The file that keeps the last run of one project. `prefix` is the project's folder in the repository."""

    def __init__(self, repo: Repo, prefix: str) -> None:
        self._stem = repo.git_dir / "promptreg" / f"last-{fingerprint(prefix)[:8]}"
        self.path = self.beside("jsonl.gz")

    def beside(self, suffix: str) -> Path:
        """The path for another file about this run, such as its HTML page."""
        return self._stem.with_suffix(f".{suffix}")

    def keep(self, run: Run, plan: "Plan | None") -> None:
        """Stores a run as the last one.

        A run stands whether or not it can be stored. If it cannot, the older one is deleted, so as not to pass for it.
        """
        plans = {prompt.name: prompt for prompt in plan.prompts} if plan else {}
        content = io.BytesIO()
        with gzip.open(content, "wb", compresslevel=1) as file:
            file.write(msgspec.json.encode(self._new_header(run, plan)) + b"\n")
            for result in run.prompts:
                line = _prompt_line(result, plans.get(result.name))
                file.write(msgspec.json.encode(line) + b"\n")
        try:
            write_files({self.path: content.getvalue()})
        except ProjectError:
            with contextlib.suppress(OSError):
                self.path.unlink()

    def _new_header(self, run: Run, plan: "Plan | None") -> RunHeader:
        """The header for a run. It carries over what blocked before and was not run again."""
        blocked = _blocked(run)
        with contextlib.suppress(ProjectError):  # there may be no earlier run
            if plan and plan.selection.cases:
                blocked = _with_earlier(blocked, self.header().blocked, plan)
            elif run.not_run:
                blocked = _with_those_left_out(blocked, self.header().blocked, run)
            elif not plan and run.verdict == "error":  # it broke off before it ran anything
                earlier = self.header()
                run = structs.replace(run, flags=earlier.run.flags)
                blocked = earlier.blocked
        return RunHeader(structs.replace(run, causes=[], prompts=[]), blocked)

    def header(self) -> RunHeader:
        with self._lines() as lines:
            return msgspec.json.decode(next(lines), type=RunHeader)

    def read(self) -> KeptRun:
        with self._lines() as lines:
            header = msgspec.json.decode(next(lines), type=RunHeader)
            prompts = [msgspec.json.decode(line, type=_PromptLine) for line in lines]
        run = with_causes(structs.replace(header.run, prompts=[prompt.result for prompt in prompts]))
        sent = {prompt.result.name: _sent_by_case(prompt) for prompt in prompts}
        return KeptRun(run, sent, header.blocked)

    @contextlib.contextmanager
    def _lines(self) -> Iterator[Iterator[bytes]]:
        """The file's lines. A file that is damaged counts as missing."""
        try:
            with gzip.open(self.path) as file:
                yield iter(file)
        except (OSError, EOFError, StopIteration, zlib.error, msgspec.DecodeError):
            raise ProjectError("there is no last run to read in this clone. Run `promptreg check` first.") from None


def _prompt_line(result: PromptResult, plan: "PromptPlan | None") -> _PromptLine:
    indexes: dict[tuple[str, str], int] = {}  # of each distinct message, by its role and text
    sent: dict[str, list[int]] = {}
    for case in plan.cases if plan else []:
        if not case.variant.can_run(case.case):
            continue
        sent[case.id] = []
        for message in case.variant.script(case.case).openings[0]:
            text = " ".join([message.text, *map(str, message.tool_calls.values())])
            index = indexes.setdefault((message.role, text), len(indexes))
            sent[case.id].append(index)
    messages = [ShownMessage(role=role, content=text) for role, text in indexes]
    return _PromptLine(result, messages, sent)


def _sent_by_case(line: _PromptLine) -> dict[str, list[ShownMessage]]:
    return {case_id: [line.messages[index] for index in indexes] for case_id, indexes in line.sent.items()}


def _blocked(run: Run) -> Blocked:
    """The cases that `--failed` is to run again. What blocks a prompt as a whole takes all its cases to see again.

    A run that stopped early has cleared no prompt, so it too takes all their cases.
    """
    blocked = {}
    stopped_early = run.not_run > 0
    for prompt in run.prompts:
        ids = [case.id for case in prompt.cases if case.blocks or case.status in ("error", "suspect")]
        if stopped_early and (prompt.not_run or any(case.samples for case in prompt.cases)):
            blocked[prompt.name] = [*ids, EVERY_CASE]
        elif prompt.small_drops or any(_blocks_whole_prompt(note) for note in prompt.notes):
            blocked[prompt.name] = [EVERY_CASE]
        elif ids:
            blocked[prompt.name] = ids
    return blocked


def _blocks_whole_prompt(note: Note) -> bool:
    return note.level in ("block", "error") and note.kind not in ("stale", "stopped")


def _with_earlier(blocked: Blocked, earlier: Blocked, plan: "Plan") -> Blocked:
    """The cases that blocked now, and those that blocked earlier and that this plan did not run.

    So running one of five failing cases does not make `--failed` forget the other four.
    """
    ran = set()
    for prompt in plan.prompts:
        for case in prompt.cases:
            ran.add((prompt.name, case.id))
            ran.add((prompt.name, case.id + BASE_SUFFIX))
        if len(prompt.cases) >= len(prompt.suite):
            ran.add((prompt.name, EVERY_CASE))
    both = dict(blocked)
    for name, ids in earlier.items():
        not_run = [case_id for case_id in ids if (name, case_id) not in ran]
        if not_run:
            both[name] = list(dict.fromkeys([*blocked.get(name, []), *not_run]))
    return both


def _with_those_left_out(blocked: Blocked, earlier: Blocked, run: Run) -> Blocked:
    """The cases that blocked now, and those that blocked earlier and that an early stop left out."""
    both = dict(blocked)
    for prompt in run.prompts:
        left_out = set(prompt.not_run or ()) & set(earlier.get(prompt.name, ()))
        if left_out:
            both[prompt.name] = [*blocked[prompt.name], *sorted(left_out)]
    return both
