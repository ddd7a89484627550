"""Apps of a few lines that speak HTTP to the recorder themselves, so that a test says exactly what is sent."""

import textwrap

from projects import case

CLIENT = """
import http.client, json, os, urllib.parse

def send(method, path, body=None, headers=None, base="OPENAI_BASE_URL"):
    url = urllib.parse.urlsplit(os.environ[base])
    line = http.client.HTTPConnection(url.netloc)
    content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    line.request(method, f"{url.path}/{path}", content, headers or {})
    reply = line.getresponse()
    reply.text = reply.read().decode()
    return reply

def post(path, headers=None, base="OPENAI_BASE_URL", **body):
    return json.loads(send("POST", path, {"model": "theirs", **body}, headers, base).text)

def chat(text, headers=None, path="chat/completions", base="OPENAI_BASE_URL"):
    reply = post(path, headers, base, messages=[{"role": "user", "content": text}])
    return reply["choices"][0]["message"]["content"]

def claude(text, headers=None):
    reply = post("v1/messages", headers, "ANTHROPIC_BASE_URL", messages=[{"role": "user", "content": text}])
    return reply["content"][0]["text"]
"""


def wired(project, lines, cases=("a",), default=None, models=None, settings=None, **keys):
    """Make `order` an app whose function has these lines. It is given `question`."""
    (project.folder / "prompts/order.yaml").unlink(missing_ok=True)
    body = textwrap.indent(textwrap.dedent(lines), "    ")
    project.write("app/client.py", CLIENT)
    project.write("app/main.py", f"import re, time\nfrom client import *\n\ndef run(question):\n{body}\n")
    apps = {"order": {"function": "app/main.py:run", "watch": ["app"], **keys}}
    project.configure(default, apps=apps, models=models or {}, **{"concurrency": 1, "samples": 1, **(settings or {})})
    project.cases(*(case(each) if isinstance(each, str) else each for each in cases))
    return project


def posts(server):
    return [call for call in server.requests if call.method == "POST" and not call.path.endswith("/api/show")]


def only_sample(result):
    [row] = result.cases.values()
    return row["samples"][0]


def message(text, stop="end_turn"):
    content = [{"type": "text", "text": text}] if text else []
    return {"model": "claude-1", "content": content, "stop_reason": stop, "usage": {"input_tokens": 10}}


def response(text, id="resp_1", status="completed"):
    output = [{"type": "message", "content": [{"type": "output_text", "text": text}]}] if text else []
    return {"id": id, "model": "served-1", "status": status, "output": output, "usage": {"input_tokens": 10}}
