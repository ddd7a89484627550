"""The next step after a run, in commands that can be pasted."""

import shlex

from promptreg.core.formats.run import PromptResult, Run
from promptreg.reports.rows import worst_first

_NOT_FOR_BLESS = ("--tag", "--against")  # neither `bless` nor `review` is given these


def command(run: Run, name: str, *words: str) -> str:
    """A promptreg command line, with the flags that make it take up the same comparison as the run."""
    line = shlex.join(["promptreg", name, *words, *_flags_for(run, name)])
    return line.replace("--accept REASON", '--accept "REASON"')


def _flags_for(run: Run, name: str) -> list[str]:
    if name == "show":
        return []
    left_out = _NOT_FOR_BLESS if name in ("bless", "review") else ()
    words = []
    for flag, value in zip(run.flags[::2], run.flags[1::2], strict=False):
        if flag not in left_out:
            words += [flag, value]
    return words


def from_folder(message: str, folder: str) -> str:
    """A message whose commands are made to work for a reader who reaches the project through this folder."""
    if not folder:
        return message
    return message.replace("`promptreg ", f"`promptreg -C {shlex.quote(folder)} ")


def prompt_to_blame(run: Run) -> PromptResult | None:
    """The worst prompt whose edit `blame` could take apart."""
    blocking = [row for row in worst_first(run) if row.case.blocks]
    prompts = [prompt for prompt, case in blocking if case.status == "regressed"]
    prompts += [prompt for prompt in run.prompts if prompt.small_drops]
    prompts += [prompt for prompt, case in blocking if case.hard and case.blessed and prompt.diff]
    return next((prompt for prompt in prompts if not _has_no_old_side(prompt)), None)


def _has_no_old_side(prompt: PromptResult) -> bool:
    return any(note.kind == "no_old_side" for note in prompt.notes)


def next_step(run: Run, *, with_blame: bool = True) -> str:
    """A sentence or two on what to do about what blocks, or nothing if there is no advice to give."""

    def code(*words: str) -> str:
        return f"`{command(run, *words)}`"

    blocking = [row.case for row in worst_first(run) if row.case.blocks]
    excusable = [case for case in blocking if not case.hard]
    accept = code("bless", "--accept", "REASON")
    prompt = prompt_to_blame(run)
    if excusable and not prompt and any(map(_has_no_old_side, run.prompts)):
        return f"Look for what changed on the server. If the fall is intended: {accept}."
    if prompt:
        blame = f"Find the line with {code('blame', prompt.name)}. " if with_blame and not prompt.blame else ""
        if prompt.small_drops or any(case.status == "regressed" for case in blocking):
            return f"{blame}If the change is intended: {accept}."
        return f"{blame}No baseline excuses a hard case."
    if any(case.status == "drifted" for case in blocking):
        return f"The model moved. Adapt the prompt, or record it: {code('bless', '--all', '--accept', 'REASON')}."
    if any(case.blessed and case.blessed.status == "passed" for case in excusable):
        return f"A case that passed fails as it is now written. If that is intended: {accept}."
    if excusable:
        return f"Fix the failing cases, or record them as known with {code('bless')}."
    if any(map(_grew_too_much, run.prompts)):
        return f"If the growth is intended: {accept}."
    if any(map(_has_lenient_judge, run.prompts)):
        return f"Undo the change to the judge or its checks, or if it is intended: {accept}."
    return ""


def _grew_too_much(prompt: PromptResult) -> bool:
    return any(note.level == "block" and note.kind.endswith("_growth") for note in prompt.notes)


def _has_lenient_judge(prompt: PromptResult) -> bool:
    return any(note.level == "block" and note.kind == "lenient_judge" for note in prompt.notes)
