"""What to do after a run, in commands that can be pasted."""

import shlex

from promptreg.formats.run import PromptResult, Run
from promptreg.reports.wording import rows

_NOT_FOR_BLESS = ("--tag", "--against")


def command(run: Run, name: str, *words: str) -> str:
    """With the run's own flags."""
    pairs = zip(run.flags[::2], run.flags[1::2], strict=False)
    left_out = _NOT_FOR_BLESS if name in ("bless", "review") else ()
    flags = [] if name == "show" else [word for pair in pairs if pair[0] not in left_out for word in pair]
    return shlex.join(["promptreg", name, *words, *flags]).replace("--accept REASON", '--accept "REASON"')


def from_folder(message: str, folder: str) -> str:
    """A message of ours, for a reader who reaches the project through this folder."""
    return message.replace("`promptreg ", f"`promptreg -C {shlex.quote(folder)} ") if folder else message


def worse_prompt(run: Run) -> PromptResult | None:
    """One whose edit blame could take apart."""
    blocking = [row for row in rows(run) if row.case.blocks]
    prompts = [
        *(row.prompt for row in blocking if row.case.status == "regressed"),
        *(prompt for prompt in run.prompts if prompt.small_drops),
        *(row.prompt for row in blocking if row.case.hard and row.case.blessed and row.prompt.diff),
    ]
    return next(iter(prompts), None)


def next_step(run: Run, *, with_blame: bool = True) -> str:
    def code(*words: str) -> str:
        return f"`{command(run, *words)}`"

    cases = [row.case for row in rows(run) if row.case.blocks]
    accept = code("bless", "--accept", "REASON")
    prompt = worse_prompt(run)
    if prompt:
        blame = f"Find the line with {code('blame', prompt.name)}. " if with_blame and not prompt.blame else ""
        if prompt.small_drops or any(case.status == "regressed" for case in cases):
            return f"{blame}If the change is intended: {accept}."
        return f"{blame}No baseline excuses a hard case."
    if any(case.status == "drifted" for case in cases):
        return f"The model moved. Adapt the prompt, or record it: {code('bless', '--all', '--accept', 'REASON')}."
    if any(not case.hard and case.blessed and case.blessed.status == "passed" for case in cases):
        return f"A case that passed fails as it is now written. If that is intended: {accept}."
    if any(not case.hard for case in cases):
        return f"Fix the failing cases, or record them as known with {code('bless')}."
    if any(note.level == "block" and note.kind.endswith("_growth") for prompt in run.prompts for note in prompt.notes):
        return f"If the growth is intended: {accept}."
    return ""
