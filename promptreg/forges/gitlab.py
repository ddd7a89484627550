"""GitLab's merge request notes."""

import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from promptreg.forges.api import Forge, ForgeError
from promptreg.redact import remember_secret


class GitLab(Forge):
    limit = 1_000_000
    remedy = "GITLAB_TOKEN needs the api scope; the job's own token cannot post notes."

    def __init__(self) -> None:
        token = os.environ.get("GITLAB_TOKEN", "").strip()
        if not token:
            raise ForgeError(f"GITLAB_TOKEN is not set. {self.remedy}")
        super().__init__(os.environ["CI_API_V4_URL"], {"private-token": remember_secret(token)})

    def aim(self, number: int | None) -> bool:
        env = os.environ
        project = quote(env.get("CI_MERGE_REQUEST_PROJECT_ID") or env.get("CI_PROJECT_ID", ""), safe="")
        request = number or env.get("CI_MERGE_REQUEST_IID")
        self.comments = f"projects/{project}/merge_requests/{request}/notes"
        return bool(request)

    def own_comments(self) -> Iterator[dict[str, Any]]:
        me = self.whoami()
        for note in self.pages(self.comments):
            if not note.get("system") and (me is None or (note.get("author") or {}).get("id") == me.get("id")):
                yield note

    def update(self, comment_id: int, body: str) -> None:
        self.request("PUT", f"{self.comments}/{comment_id}", {"body": body})
