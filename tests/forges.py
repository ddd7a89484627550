"""Forges on loopback: a GitHub held to its published OpenAPI schema, a GitLab, and the real Gitea."""

import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import parse_qsl

import httpx
import jsonschema
import pytest
from projects import TOOLS, tool
from servers import Reply, free_port, serving

TOKEN = "token-0123456789abcdef"


@functools.cache
def github_api():
    if not (file := TOOLS / "github-api.json").exists():
        pytest.skip("GitHub's OpenAPI schema is not installed; .ci/tools installs it")
    return json.loads(file.read_bytes())


def resolved(part):
    while "$ref" in part:
        part = functools.reduce(dict.get, part["$ref"].split("/")[1:], github_api())
    return part


def validate(value, schema):
    """OpenAPI 3.0 spells "or null" as `nullable`."""

    def typed(validator, kind, instance, parent):
        if instance is not None or not parent.get("nullable"):
            yield from jsonschema.Draft4Validator.VALIDATORS["type"](validator, kind, instance, parent)

    whole = {"allOf": [schema], "components": github_api()["components"]}
    jsonschema.validators.extend(jsonschema.Draft4Validator, {"type": typed})(whole).validate(value)


def example(name):
    return github_api()["components"]["examples"][name]["value"]


def page_of(items, call, url, default):
    query = dict(parse_qsl(call.path.partition("?")[2]))
    size, page = min(int(query.get("per_page", default)), 100), int(query.get("page", 1))
    link = {"link": f'<{url}{call.path.partition("?")[0]}?per_page={size}&page={page + 1}>; rel="next"'}
    return Reply(items[(page - 1) * size : page * size], headers=link if items[page * size :] else {})


class GitHub:
    """Pull request 7 of team/app, on an Enterprise server. `violations` has all that breaks the schema."""

    def __init__(self, server):
        self.server, self.comments, self.violations, self.refusals = server, [], [], []
        self.head = example("pull-request-simple-items")[0]["head"]["sha"]
        server.fallback = self.serve
        self.env = {"GITHUB_API_URL": f"{server.url}/api/v3", "GITHUB_REPOSITORY": "team/app", "GITHUB_TOKEN": TOKEN}

    def add(self, body, kind="Bot"):
        comment = example("issue-comment")
        user = kind and comment["user"] | {"type": kind}
        self.comments.append(comment | {"id": len(self.comments) + 1, "body": body, "user": user})
        return self.comments[-1]

    def serve(self, call):
        path, _, query = call.path.removeprefix("/api/v3").partition("?")
        try:
            (operation,) = [
                methods[call.method.lower()]
                for template, methods in github_api()["paths"].items()
                if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", re.sub(r"\{\w+_(id|number)\}", "[0-9]+", template)), path)
            ]
            assert dict(parse_qsl(query)).keys() <= {resolved(one)["name"] for one in operation.get("parameters", [])}
            assert call.headers["authorization"] == f"Bearer {TOKEN}"
            if call.body is not None:
                validate(call.body, operation["requestBody"]["content"]["application/json"]["schema"])
            reply = self.refusals.pop(0) if self.refusals and call.body else self.answer(call, path)
            if reply.status < 300:
                response = resolved(operation["responses"][str(reply.status)])
                validate(reply.body, response["content"]["application/json"]["schema"])
            return reply
        except Exception as error:
            self.violations.append((call.method, call.path, error))
            return Reply({"message": "Not Found"}, 404)

    def answer(self, call, path):
        if path == "/user":
            return Reply({"message": "Resource not accessible by integration"}, 403)
        if path == "/repos/team/app/pulls":
            return Reply([example("pull-request-simple-items")[0] | {"number": 7, "labels": [], "requested_teams": []}])
        if call.body and len(call.body["body"]) > 65_536:
            return Reply({"message": "Body is too long"}, 422)
        if call.method == "PATCH":
            comment = self.comments[int(path.rpartition("/")[2]) - 1]
            comment["body"] = call.body["body"]
            return Reply(comment)
        assert path == "/repos/team/app/issues/7/comments"
        return (
            Reply(self.add(call.body["body"]), 201) if call.body else page_of(self.comments, call, self.server.url, 30)
        )


class GitLab:
    """Merge request 7 of project 42."""

    def __init__(self, server):
        self.server, self.notes = server, []
        server.fallback = self.serve
        self.env = {
            "CI_API_V4_URL": f"{server.url}/api/v4",
            "CI_PROJECT_ID": "42",
            "CI_MERGE_REQUEST_IID": "7",
            "GITLAB_TOKEN": TOKEN,
        }

    def add(self, body, author=1, system=False):
        self.notes.append({"id": len(self.notes) + 1, "body": body, "author": {"id": author}, "system": system})
        return self.notes[-1]

    def serve(self, call):
        path = call.path.removeprefix("/api/v4").partition("?")[0]
        if call.headers.get("private-token") != TOKEN:
            return Reply({"message": "401 Unauthorized"}, 401)
        match call.method, path.removeprefix("/projects/42/merge_requests/7/").split("/"):
            case "GET", ["", "user"]:
                return {"id": 1}
            case "GET", ["notes"]:
                return page_of(self.notes, call, self.server.url, 20)
            case "POST", ["notes"]:
                return Reply(self.add(call.body["body"]), 201)
            case "PUT", ["notes", number]:
                self.notes[int(number) - 1]["body"] = call.body["body"]
                return self.notes[int(number) - 1]
        return Reply({"message": "404 Not found"}, 404)


GITEA_SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""


@contextlib.contextmanager
def gitea():
    """A client of a new Gitea, signed in as the user `team`. Gitea does not run as root, so root runs it as nobody."""
    program, port = Path(tool("gitea")).resolve(), free_port()
    with tempfile.TemporaryDirectory() as home:
        Path(home, "app.ini").write_text(GITEA_SETTINGS.format(port=port))
        command = [shutil.copy(program, home), "--work-path", home, "--config", f"{home}/app.ini"]
        how = {"cwd": home, "env": {"HOME": home, "PATH": f"{Path(shutil.which('git')).parent}:/usr/bin:/bin"}}
        if os.geteuid() == 0:
            how |= {"user": "nobody"}
            how["env"]["USER"] = "nobody"
            for path in (home, f"{home}/app.ini"):
                shutil.chown(path, "nobody")
        account = "--username team --password 0123456789 --email team@example.invalid --must-change-password=false"
        token = "generate-access-token -u team --raw --scopes all"
        for step in ("migrate", f"admin user create --admin {account}", f"admin user {token}"):
            done = subprocess.run([*command, *step.split()], capture_output=True, text=True, **how)
            assert done.returncode == 0, done.stdout + done.stderr
        headers = {"authorization": f"Bearer {done.stdout.split()[-1]}"}
        with (
            serving([*command, "web"], f"http://127.0.0.1:{port}/api/v1/version", **how),
            httpx.Client(base_url=f"http://127.0.0.1:{port}/api/v1", headers=headers, timeout=60) as client,
        ):
            yield client
