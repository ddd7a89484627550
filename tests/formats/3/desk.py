import json
import os
import urllib.request
from pathlib import Path


def ask(rules, text):
    messages = [{"role": "system", "content": rules}, {"role": "user", "content": text}]
    body = json.dumps({"model": "m", "messages": messages}).encode()
    address = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urllib.request.urlopen(urllib.request.Request(address, body, {"content-type": "application/json"})) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]


def run(question):
    draft = ask("Plan it.", question)
    return ask(Path("data", "rules" + ".txt").read_text(), draft)
