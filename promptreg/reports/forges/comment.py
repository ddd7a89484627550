"""One comment for each project, found again by a marker on its first line."""

import contextlib
import os
from urllib.parse import quote

import httpx

from promptreg.core.errors import EvaluationError, TimedOutError
from promptreg.core.formats.run import Run
from promptreg.models.transport import AddressError
from promptreg.reports.forges.api import Forge, ForgeError
from promptreg.reports.forges.github import GitHub
from promptreg.reports.forges.gitlab import GitLab
from promptreg.reports.markdown import markdown


def post_comment(run: Run, number: int | None) -> str:
    """Post or update the run's comment, and return a sentence that says what was done."""
    try:
        with contextlib.closing(_forge()) as forge:
            return _post(forge, run, number)
    except TimedOutError:
        raise ForgeError("the forge did not answer in time.") from None
    except (EvaluationError, AddressError) as error:
        raise ForgeError(str(error)) from None
    except (ValueError, LookupError, TypeError, AttributeError, httpx.InvalidURL) as error:
        raise ForgeError(f"the forge did not answer as its API says ({type(error).__name__}: {error}).") from error


def _forge() -> Forge:
    if os.environ.get("GITHUB_REPOSITORY"):
        return GitHub()
    if os.environ.get("CI_API_V4_URL"):
        return GitLab()
    raise ForgeError("no forge is known here. Set GITHUB_REPOSITORY, or run in GitLab CI.")


def _post(forge: Forge, run: Run, number: int | None) -> str:
    """Post the comment. A run with nothing to say only corrects an earlier one."""
    if not forge.choose_pull_request(number):
        return "This run has no pull request, so no comment was posted."
    marker = _marker(run)
    first_line = f"{marker}\n"
    body = first_line + markdown(run, forge.longest_comment - len(first_line))
    for comment in forge.own_comments():
        if (comment.get("body") or "").startswith(marker):
            forge.update_comment(comment["id"], body)
            return "The comment was updated."
    if not run.prompts and run.verdict == "pass":
        return "Nothing is affected, so no comment was posted."
    forge.add_comment(body)
    return "The comment was posted."


def _marker(run: Run) -> str:
    """Return an HTML comment that names the project, and the model if the run chose one."""
    name = quote(run.project or ".")[:500]
    if run.model:
        name += " " + quote(run.model)[:100]
    name = name.replace("--", "%2D%2D")  # two dashes could end the HTML comment
    return f"<!-- promptreg {name} -->"
