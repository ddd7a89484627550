import json
import os
import urllib.request


def run(question):
    messages = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": question}]
    body = json.dumps({"model": "m", "messages": messages}).encode()
    address = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urllib.request.urlopen(urllib.request.Request(address, body, {"content-type": "application/json"})) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]
