"""GitHub and Gitea, which serves the same routes."""

import os
import re
from collections.abc import Iterator
from typing import Any

from promptreg.forges.api import Forge, ForgeError
from promptreg.redact import remember_secret
from promptreg.repo.ci import github_event


class GitHub(Forge):
    limit = 65_536
    remedy = "The token needs `pull-requests: write`, which a fork's run does not have."

    def __init__(self) -> None:
        env = os.environ
        token = env.get("GITHUB_TOKEN") or env.get("GH_TOKEN") or env.get("GITEA_TOKEN")
        if not token:
            raise ForgeError("GITHUB_TOKEN is not set.")
        headers = {"authorization": f"Bearer {remember_secret(token.strip())}", "accept": "application/vnd.github+json"}
        super().__init__(env.get("GITHUB_API_URL") or "https://api.github.com", headers)
        self._repository = f"repos/{env['GITHUB_REPOSITORY']}"

    def aim(self, number: int | None) -> bool:
        ref = re.match(r"refs/pull/(\d+)/", os.environ.get("GITHUB_REF", ""))
        number = number or github_event("pull_request", "number") or (ref and int(ref[1]))
        # For a fork, `workflow_run` lists no pull request. The commit is the event's, never the artifact's.
        if not number and (commit := github_event("workflow_run", "head_sha")):
            pulls = self.pages(f"{self._repository}/pulls")
            number = next((pull["number"] for pull in pulls if pull["head"]["sha"] == commit), None)
        self.comments = f"{self._repository}/issues/{number}/comments"
        return bool(number)

    def own_comments(self) -> Iterator[dict[str, Any]]:
        me = self.whoami()
        for comment in self.pages(self.comments):
            user = comment.get("user")
            if user and (user.get("login") == me.get("login") if me else user.get("type") != "User"):
                yield comment

    def update(self, comment_id: int, body: str) -> None:
        self.request("PATCH", f"{self._repository}/issues/comments/{comment_id}", {"body": body})
