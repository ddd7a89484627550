"""Comments on GitHub, and on Gitea, which serves the same routes."""

import os
import re
from collections.abc import Iterator
from typing import Any

from promptreg.core.redact import remember_secret
from promptreg.git.ci import github_event
from promptreg.reports.forges.api import Forge, ForgeError


class GitHub(Forge):
    """The API of GitHub or Gitea, at the address and with the token that the environment gives."""

    longest_comment = 65_536
    denied_advice = "The token needs `pull-requests: write`, which a fork's run does not have."
    redirected_advice = "Correct GITHUB_API_URL or GITHUB_REPOSITORY."

    def __init__(self) -> None:
        env = os.environ
        token = env.get("GITHUB_TOKEN") or env.get("GH_TOKEN") or env.get("GITEA_TOKEN")
        if not token:
            raise ForgeError("GITHUB_TOKEN is not set.")
        token = remember_secret(token.strip())
        headers = {"authorization": f"Bearer {token}", "accept": "application/vnd.github+json"}
        super().__init__(env.get("GITHUB_API_URL") or "https://api.github.com", headers)
        self._repository = f"repos/{env['GITHUB_REPOSITORY']}"

    def choose_pull_request(self, number: int | None) -> bool:
        number = number or _number_of_this_run() or self._number_of_triggering_run()
        self.comments_path = f"{self._repository}/issues/{number}/comments"
        return bool(number)

    def _number_of_triggering_run(self) -> int | None:
        """Return the pull request of a `workflow_run` event.

        For a fork that event lists none, so it is found by its commit. The commit is the event's, never the artifact's.
        """
        commit = github_event("workflow_run", "head_sha")
        if not commit:
            return None
        for pull in self.items(f"{self._repository}/pulls"):
            if pull["head"]["sha"] == commit:
                return int(pull["number"])
        return None

    def own_comments(self) -> Iterator[dict[str, Any]]:
        me = self.token_user()
        for comment in self.items(self.comments_path):
            author = comment.get("user")
            if author and _may_be_me(author, me):
                yield comment

    def update_comment(self, comment_id: int, body: str) -> None:
        self.request("PATCH", f"{self._repository}/issues/comments/{comment_id}", {"body": body})


def _number_of_this_run() -> int | None:
    """Return the pull request that the run's event or ref names."""
    number = github_event("pull_request", "number")
    if number:
        return int(number)
    ref = re.match(r"refs/pull/(\d+)/", os.environ.get("GITHUB_REF", ""))
    return int(ref[1]) if ref else None


def _may_be_me(author: dict[str, Any], me: dict[str, Any] | None) -> bool:
    """True if the author is the token's user or, for a token that has none, a bot."""
    if me:
        return author.get("login") == me.get("login")
    return author.get("type") != "User"
