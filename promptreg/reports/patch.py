"""A proven patch, or the reason that there is none, in the terminal, the comment and the page."""

from promptreg.core.formats.fix import Fix
from promptreg.core.formats.run import PromptResult, Run
from promptreg.core.text import clip
from promptreg.reports.advice import command, from_folder
from promptreg.reports.escape import for_log, markdown_code, markdown_fence, markdown_prose, visible
from promptreg.reports.terminal_layout import Screen

_LONGEST_IN_COMMENT = 8000  # characters; half a patch is of no use, so a longer one is left out
_LONGEST_TEXT = 1000
_COLOURS = {"-": 31, "+": 32, "@": 2}  # ANSI codes, by a line's first character


def title(fix: Fix) -> str:
    """What goes before the prompt's name."""
    if not fix.patch:
        return "No proven patch for"
    return "A proven, model-written patch for" if fix.written_by else "A proven patch for"


def lines(fix: Fix) -> list[str]:
    """The lines of the patch, without their line endings."""
    return fix.patch.replace("\r\n", "\n").split("\n")[:-1]


def printable(fix: Fix, *, colour: bool) -> str:
    """The patch for standard output, from where `git apply` takes it. Control characters are spelt out."""
    printed = []
    for line in fix.patch.split("\n")[:-1]:
        text = line.removesuffix("\r")
        code = _COLOURS.get(text[:1]) if colour else None
        safe = for_log(visible(text))
        printed.append(f"\x1b[{code}m{safe}\x1b[0m" if code else safe + line[len(text) :])
    return "".join(f"{line}\n" for line in printed)


def show_fix(screen: Screen, prompt: PromptResult) -> None:
    """Show a prompt's patch, if one was looked for."""
    fix = prompt.fix
    if not fix:
        return
    screen.gap()
    screen.message(f"{title(fix)} {prompt.name}", "bold")
    screen.diff(lines(fix))
    screen.message(fix.text)


def fix_markdown(run: Run, prompt: PromptResult) -> str:
    """A prompt's patch as a diff that can be copied. It is empty if none was looked for."""
    fix = prompt.fix
    if not fix:
        return ""
    text = clip(fix.text, _LONGEST_TEXT)
    paragraphs = [f"**{title(fix)}** {markdown_code(prompt.name)}"]
    if fix.patch:
        fits = len(fix.patch) <= _LONGEST_IN_COMMENT
        if fits:
            paragraphs.append(markdown_fence("\n".join(lines(fix)), "diff"))
        if fits and for_log(visible(fix.patch)) == fix.patch:
            text += " You can copy it into `git apply`, at the top of the repository."
        else:
            text += (
                f" A comment cannot hold it exactly, so apply it with `{command(run, 'fix', prompt.name, '--write')}`."
            )
    paragraphs.append(markdown_prose(from_folder(text, run.project)))
    return "\n\n".join(paragraphs) + "\n"
