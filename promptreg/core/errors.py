"""The errors that users are meant to see, each with its exit code."""

from collections.abc import Iterable

_MOST_CHOICES = 40  # a longer list would bury the message
_STDERR_HEADING = "\nThe end of its stderr:\n"


class PromptregError(Exception):
    """An error for the user to read. Its message says where, what, and what to do."""

    exit_code = 1


class ProjectError(PromptregError):
    """Bad usage or bad files."""

    exit_code = 2


class MissingError(ProjectError):
    """A file or symbol is not there. At the base, that only means that a prompt is new."""


class NoJudgeError(ProjectError):
    """A case needs a judge, and the config names none."""


class EvaluationError(PromptregError):
    """One answer or score could not be had. It is neither a pass nor a failure."""

    exit_code = 3


class FatalError(EvaluationError):
    """No later call can succeed either: a dead server, a bad key, a spent quota."""


class TransientError(EvaluationError):
    """The same call may succeed later. `wait` is how many seconds the server asked for."""

    def __init__(self, message: str, *, wait: float | None = None, rate_limited: bool = False) -> None:
        super().__init__(message)
        self.wait = wait
        self.rate_limited = rate_limited


class TimedOutError(TransientError):
    """No answer came within the timeout."""


class UnreachableError(TransientError):
    """No connection to the server could be made."""


class RejectedError(EvaluationError):
    """The project is at fault, not the model: a request that the server refuses as written, or a bug in its code."""


class ForgottenError(RejectedError):
    """An app referred to a reply from the cache, which the server no longer knows."""


class BrokenCodeError(FatalError, RejectedError):
    """A function of the project does not even load."""


class FilteredError(RejectedError):
    """A content filter stopped the request. That is a refusal, not an outage."""


class BudgetError(EvaluationError):
    """--max-calls is spent."""


def with_stderr(sentence: str, stderr: str) -> str:
    """A message that ends with what a program wrote to standard error, on lines of their own."""
    return f"{sentence}{_STDERR_HEADING}{stderr}" if stderr else sentence


def split_stderr(message: str) -> tuple[str, str]:
    """The two parts that `with_stderr` joined. Any other message is returned whole, with an empty second part."""
    sentence, _, stderr = message.partition(_STDERR_HEADING)
    return sentence, stderr


def explain(error: Exception) -> tuple[str, int]:
    """What to tell the user, and the exit code."""
    if isinstance(error, PromptregError):
        return str(error), error.exit_code
    if isinstance(error, OSError):
        return f"{error.filename or 'a file'}: {error.strerror or error}.", ProjectError.exit_code
    return f"a bug in promptreg: {error!r}. PROMPTREG_DEBUG=1 shows where.", EvaluationError.exit_code


def suggest(word: str, known: Iterable[str]) -> str:
    """The sentence that follows 'unknown ...': the nearest known word, or else the choices."""
    import difflib

    choices = sorted(known)
    by_case = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.casefold(), by_case, n=1)
    if nearest:
        return f'Did you mean "{by_case[nearest[0]]}"?'
    if not choices:
        return "There are none."
    more = ", …" if len(choices) > _MOST_CHOICES else ""
    return f"Choose from: {', '.join(choices[:_MOST_CHOICES])}{more}."


def missing_extra(extra: str, purpose: str) -> FatalError:
    """The error for an optional package that is not installed."""
    return FatalError(f'{purpose} needs the "{extra}" extra. In a clone of promptreg, run: pip install ".[{extra}]"')
