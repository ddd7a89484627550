"""A project in a real git repository, driven through the real command line."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from promptreg.cli import main

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(os.environ.get("PROMPTREG_TOOLS") or Path.home() / ".cache/promptreg-dev")
PROMPT = """\
version: 1.0.0
messages:
  - role: system
    content: |
      Be helpful.
  - role: user
    content: "{{ input }}"
"""
RIGHT = [{"type": "contains", "value": "right"}]


def tool(name):
    if not (path := next(TOOLS.glob(f"*/bin/{name}"), None)):
        pytest.skip(f"{name} is not installed; .ci/tools installs it")
    return str(path)


@dataclass
class Result:
    code: int
    out: str
    run: dict | None = None

    @property
    def cases(self):
        return {case["id"]: case for prompt in self.run["prompts"] for case in prompt["cases"]}

    @property
    def statuses(self):
        return {key: case["status"] for key, case in self.cases.items()}

    @property
    def prompts(self):
        return [prompt["name"] for prompt in self.run["prompts"]]

    def notes(self, level=None):
        every = [*self.run["notes"], *(note for prompt in self.run["prompts"] for note in prompt["notes"])]
        return [note["kind"] for note in every if level in (None, note["level"])]


class Project:
    def __init__(self, folder, server):
        self.folder = Path(folder)
        self.server = server
        self.folder.mkdir(parents=True, exist_ok=True)

    def start(self, *init_flags):
        self.git("init", "-q", "-b", "main", *init_flags)
        return self.fill()

    def fill(self):
        self.configure()
        self.write("prompts/order.yaml", PROMPT)
        self.cases("a", "b", "c")
        return self

    def model(self, **settings):
        return {"provider": "openai", "base_url": f"{self.server.url}/v1", "model": "m", **settings}

    def configure(self, model=None, **settings):
        models = {"default": self.model(**(model or {})), **settings.pop("models", {})}
        self.write("promptreg.yaml", yaml.safe_dump({"models": models, "retries": 0, **settings}, sort_keys=False))

    def cases(self, *cases, prompt="order"):
        """A bare id is a case with that input, which must be answered rightly."""
        listed = [{"id": case, "input": case, "assert": RIGHT} if isinstance(case, str) else case for case in cases]
        self.write(
            f"cases/{prompt}.yaml", yaml.safe_dump(json.loads(json.dumps(listed)), allow_unicode=True, sort_keys=False)
        )

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())

    def read(self, name):
        return (self.folder / name).read_text()

    def replace(self, name, old, new):
        assert old in self.read(name)
        (self.folder / name).write_text(self.read(name).replace(old, new))

    def edit(self, words, prompt="order"):
        """Add words to the system message."""
        self.replace(f"prompts/{prompt}.yaml", "Be helpful.", f"Be helpful. {words}")

    def baseline(self, name="order"):
        return json.loads(self.read(f"baselines/{name}.json"))

    def git(self, *args, check=True, env=None):
        done = subprocess.run(["git", *args], cwd=self.folder, capture_output=True, text=True, env=env)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip() if check else Result(done.returncode, done.stdout + done.stderr)

    def commit(self, message="Change"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def run(self, *args, code=None):
        with contextlib.chdir(self.folder):
            done = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
        assert code in (None, done.exit_code), done.output
        return Result(done.exit_code, done.output)

    def spawn(self, *args, **options):
        command = [sys.executable, "-m", "promptreg", *map(str, args)]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # as in a background job; the child would inherit that
            signal.signal(signal.SIGINT, signal.default_int_handler)
        return subprocess.Popen(command, cwd=self.folder, text=True, **(streams | options))

    def check(self, *args, code=None):
        saved = self.folder.parent / f"{self.folder.name}-run.json"
        self.server.requests.clear()
        result = self.run("check", *args, "--json", saved, code=code)
        return Result(result.code, result.out, json.loads(saved.read_text()))

    def bless(self, *args):
        return self.run("bless", *args, code=0)

    def release(self, *args):
        """Bless, commit to the default branch, and start a branch."""
        self.bless(*args)
        self.commit("Bless")
        self.git("switch", "-q", "-c", "change")
        self.server.requests.clear()
        return self

    def add_remote(self):
        remote = self.folder.parent / "remote.git"
        self.git("init", "-q", "--bare", "-b", "main", str(remote))
        self.git("remote", "add", "origin", str(remote))
        self.git("push", "-q", "-u", "origin", "main")
        return remote

    def clone(self, name, *flags):
        self.git("clone", "-q", *flags, f"file://{self.folder.parent / 'remote.git'}", str(self.folder.parent / name))
        return Project(self.folder.parent / name, self.server)


def commands(text):
    """The words of each promptreg command that a text has in backticks."""
    return [shlex.split(line) for line in re.findall(r"`promptreg ([^`]*)`", text)]


def case(name, *checks, **keys):
    return {"id": name, "input": name, "assert": list(checks) or RIGHT, **keys}
