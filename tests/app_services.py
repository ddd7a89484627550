"""Projects whose app is a service."""

import sys
import textwrap

from projects import ROOT
from test_apps import app

PLAIN_SERVICE = (ROOT / "tests/apps/plain_service.py").read_text()
ASKING = {"url": "/chat", "body": {"message": "{{ input }}"}, "output": "answer.text"}
SERVICE = {"start": [sys.executable, "-S", "app/main.py", "{{ port }}"], **ASKING}
ANSWER = 'return ask("Be helpful.", question)["content"]'
MAIN = """\
import os, subprocess, sys, threading, time
from llm import *
from plain_service import serve

{before}

def answer(request):
    question = request.body.get("message")
{body}

serve(answer, sys.argv[1], {when_listening})
"""


def service(project, *lines, before="", when_listening="list", cases=("a", "b"), settings=None, **keys):
    """Make `order` a service that answers with these lines, in which `question` is the case's input."""
    body = textwrap.indent("\n".join(lines or [ANSWER]), "    ")
    project.write("app/plain_service.py", PLAIN_SERVICE)
    source = MAIN.format(before=before, body=body, when_listening=when_listening)
    return app(project, source, SERVICE | keys, cases, settings={"samples": 1, **(settings or {})})


def replies_in(sample):
    return [event["text"] for event in sample["trace"] if event["kind"] == "reply"]
