"""What to do about each cause.

Each command names its prompts, so that it works whatever is wrong with the others.
"""

from collections import Counter
from collections.abc import Sequence

from msgspec import UNSET

from promptreg.core.case import BASE_SUFFIX
from promptreg.core.formats.run import PromptResult, Run
from promptreg.gate.verdict import AGAINST_THE_BASELINE
from promptreg.reports.advice import command
from promptreg.reports.causes.found import FoundCause
from promptreg.reports.rows import was_blessed

_LONGEST_NAMES = 300  # characters of prompt names in a command; with more, it takes all prompts

# What to do about a finding that a bless would end, unless it is intended.
_REMEDIES = {
    "max_cost_growth": "Shorten the prompt or its answers.",
    "max_latency_growth": "Shorten the prompt or its answers.",
    "max_dissimilar": "Take back the edit that moved the answers.",
    "lenient_judge": "Undo the change to the judge or its checks.",
}


def can_be_blessed(run: Run, prompt: PromptResult) -> bool:
    """True if `bless --accept` would write a prompt's baseline, and `check` would then pass it.

    It writes nothing after an error, and no baseline excuses a hard case, a threshold, or a fall from an older version.
    """
    if "--against" in run.flags:
        return False
    for note in (*prompt.notes, *(note for note in run.notes if note.kind == "small_drops")):
        is_threshold = note.level == "block" and note.kind not in (*AGAINST_THE_BASELINE, "stale")
        if note.level == "error" or is_threshold:
            return False
    for case in prompt.cases:
        has_error = case.status == "error" or any(sample.error for sample in case.samples)
        if has_error and case.status != "quarantined":
            return False
        if case.blocks and case.hard and not case.from_base:
            return False
    return True


def prompt_words(names: Sequence[str]) -> list[str]:
    """The words of a command line that select these prompts."""
    return list(names) if len(" ".join(names)) < _LONGEST_NAMES else ["--all"]


class NextSteps:
    """The advice for the causes of one run. What can be done about one depends on the others of its prompt."""

    def __init__(self, run: Run, causes: Sequence[FoundCause]) -> None:
        self._run = run
        self._blessable = {prompt.name for prompt in run.prompts if can_be_blessed(run, prompt)}
        self._causes_of = Counter(name for cause in causes if cause.kind != "stale" for name in cause.names)
        self._need_a_reason = {name for cause in causes if _needs_a_reason(cause) for name in cause.names}

    def of(self, cause: FoundCause) -> str:
        """A sentence or two, with commands in backticks."""
        if cause.is_error:
            return self._run_again(cause)
        if cause.kind == "stale":
            return self._bless_stale(cause)
        if cause.kind in _REMEDIES:
            return f"{_REMEDIES[cause.kind]} {self._keep(cause)}".strip()
        if cause.rows or (cause.kind == "small_drops" and cause.prompts):
            return f"{self._mend(cause)} {self._keep(cause)}".strip()
        return f"No baseline excuses a threshold. Mend the cases that miss it, or change `{cause.kind}` in the config."

    def _code(self, name: str, *words: str) -> str:
        return f"`{command(self._run, name, *words)}`"

    def _run_again(self, cause: FoundCause) -> str:
        if not self._run.prompts:
            return "Mend that, and run again."
        names = cause.names or [prompt.name for prompt in self._run.prompts if prompt.path]
        check = self._code("check", *prompt_words(names))
        if cause.kind == "max_calls":
            return f"Raise the limit or leave it out, and run again: {check}."
        if cause.kind == "rejected":
            return f"Mend that, and run again: {check}."
        return f"Once that has passed or is mended, run again: {check}."

    def _bless_stale(self, cause: FoundCause) -> str:
        ready = [name for name in cause.names if name in self._blessable and name not in self._need_a_reason]
        if not ready:
            return "Bless it once its other causes are settled."
        is_only_cause = not self._causes_of
        words = [] if is_only_cause and len(ready) > 1 else ready
        waiting = " The others must wait until their other causes are settled." if ready != cause.names else ""
        return f"Run {self._code('bless', *words)} and commit the result.{waiting}"

    def _mend(self, cause: FoundCause) -> str:
        """The sentence on how to make the cases pass."""
        prompt = cause.prompts[0]
        if any(note.kind == "no_old_side" for note in prompt.notes):
            return "Look for what changed on the server."
        if len(cause.prompts) > 1 and not prompt.fix:  # small drops, which may only show when taken together
            return f"Get a patch for each with {self._code('check', *prompt_words(cause.names), '--fix')}."
        if prompt.fix and prompt.fix.patch:
            return f"Apply the proven patch with {self._code('fix', prompt.name, '--write')}."
        is_app = prompt.sent is not UNSET
        fix = self._code("fix", prompt.name)
        can_be_rewritten = not (prompt.fix or is_app)
        if _fails_without_the_change(cause):
            example = cause.rows[0].case.id.removesuffix(BASE_SUFFIX)
            blame = self._code("blame", prompt.name, "--case", example)
            or_fix = f", or look for a patch with {fix}" if can_be_rewritten else ""
            drift = "The blessed prompt fails too. " if cause.kind == "drifted" else ""
            return f"{drift}Search the history with {blame}{or_fix}."
        if cause.rows and not _passed_before(cause):
            return f"Mend the case, or look for a patch with {fix}." if can_be_rewritten else "Mend it, or its case."
        if not prompt.fix:
            return f"Get a patch with {fix}."
        if prompt.blame:
            return "Mend it by hand."
        return f"Find the line with {self._code('blame', prompt.name)}."

    def _keep(self, cause: FoundCause) -> str:
        """The sentence on how to keep the change as it is, if that can be done."""
        if any(row.case.hard and not row.case.from_base for row in cause.rows):
            return "No baseline excuses a hard case."
        if not cause.names or not self._blessable.issuperset(cause.names):
            return ""
        if not self._need_a_reason.intersection(cause.names):
            return f"To record it as known to fail: {self._code('bless', *cause.names)}."
        accept = self._code("bless", *cause.names, "--accept", "REASON")
        has_other_causes = any(self._causes_of[name] > 1 for name in cause.names)
        if has_other_causes:
            return f"If this and the prompt's other causes are all intended: {accept}."
        return f"If it is intended: {accept}."


def _fails_without_the_change(cause: FoundCause) -> bool:
    """True for drift, a break that drift hid, and a hard case that was blessed as failing or fails with no edit."""
    if not cause.rows:
        return False
    prompt, case = cause.rows[0]
    if case.hard and case.blessed:
        is_unedited = not prompt.diff and prompt.sent is UNSET
        return case.blessed.status != "passed" or is_unedited
    was_hidden = any(note.kind == "drifted" and note.case == case.id for note in prompt.notes)
    return case.status == "drifted" or was_hidden


def _passed_before(cause: FoundCause) -> bool:
    return any(row.case.blessed and row.case.blessed.status == "passed" for row in cause.rows)


def _needs_a_reason(cause: FoundCause) -> bool:
    """True if only `--accept` is sure to bless a cause. New cases that fail need none, but for a few exceptions."""
    if cause.kind == "stale":
        return False
    if cause.kind != "failed" or _passed_before(cause):
        return True
    prompt = cause.prompts[0]
    may_be_renamed = any(case.status in ("removed", "suspect") for case in prompt.cases)
    scored = [case for case in prompt.cases if not case.watched and case.status != "quarantined"]
    mostly_fails = 2 * sum(case.blocks for case in scored) > len(scored)
    return may_be_renamed or (mostly_fails and not was_blessed(prompt))
