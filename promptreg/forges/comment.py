"""One comment for each project, found again by a marker on its first line."""

import contextlib
import os
from urllib.parse import quote

from promptreg.errors import EvaluationError, TimedOutError
from promptreg.forges.api import Forge, ForgeError
from promptreg.forges.github import GitHub
from promptreg.forges.gitlab import GitLab
from promptreg.formats.run import Run
from promptreg.providers.transport import AddressError
from promptreg.reports.markdown import markdown


def _forge() -> Forge:
    if os.environ.get("GITHUB_REPOSITORY"):
        return GitHub()
    if os.environ.get("CI_API_V4_URL"):
        return GitLab()
    raise ForgeError("no forge is known here. Set GITHUB_REPOSITORY, or run in GitLab CI.")


def post_comment(run: Run, number: int | None) -> str:
    """Says what was done. A run with nothing to say only corrects an earlier comment."""
    name = quote(run.project or ".")[:500] + (f" {quote(run.model)[:100]}" if run.model else "")
    marker = f"<!-- promptreg {name.replace('--', '%2D%2D')} -->"
    try:
        forge = _forge()
        with contextlib.closing(forge.transport):
            if not forge.aim(number):
                return "This run has no pull request, so no comment was posted."
            body = f"{marker}\n{markdown(run, forge.limit - len(marker) - 1)}"
            earlier = next(
                (comment for comment in forge.own_comments() if (comment.get("body") or "").startswith(marker)), None
            )
            if earlier:
                forge.update(earlier["id"], body)
                return "The comment was updated."
            if not run.prompts and run.verdict == "pass":
                return "Nothing is affected, so no comment was posted."
            forge.request("POST", forge.comments, {"body": body})
            return "The comment was posted."
    except TimedOutError:
        raise ForgeError("the forge did not answer in time.") from None
    except (EvaluationError, AddressError) as error:
        raise ForgeError(str(error)) from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ForgeError(f"the forge did not answer as its API says ({type(error).__name__}: {error}).") from error
