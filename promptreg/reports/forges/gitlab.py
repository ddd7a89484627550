"""Comments on GitLab, which calls them notes, and a pull request a merge request."""

import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from promptreg.core.redact import remember_secret
from promptreg.reports.forges.api import Forge, ForgeError


class GitLab(Forge):
    """The API of GitLab, at the address and with the token that the environment gives."""

    longest_comment = 1_000_000
    denied_advice = "GITLAB_TOKEN needs the api scope; the job's own token cannot post notes."
    redirected_advice = "Correct CI_API_V4_URL."

    def __init__(self) -> None:
        token = os.environ.get("GITLAB_TOKEN", "").strip()
        if not token:
            raise ForgeError(f"GITLAB_TOKEN is not set. {self.denied_advice}")
        super().__init__(os.environ["CI_API_V4_URL"], {"private-token": remember_secret(token)})

    def choose_pull_request(self, number: int | None) -> bool:
        env = os.environ
        project = env.get("CI_MERGE_REQUEST_PROJECT_ID") or env.get("CI_PROJECT_ID", "")
        merge_request = number or env.get("CI_MERGE_REQUEST_IID")
        self.comments_path = f"projects/{quote(project, safe='')}/merge_requests/{merge_request}/notes"
        return bool(merge_request)

    def own_comments(self) -> Iterator[dict[str, Any]]:
        me = self.token_user()
        for note in self.items(self.comments_path):
            author = note.get("author") or {}
            may_be_mine = me is None or author.get("id") == me.get("id")
            if may_be_mine and not note.get("system"):
                yield note

    def update_comment(self, comment_id: int, body: str) -> None:
        self.request("PUT", f"{self.comments_path}/{comment_id}", {"body": body})
