import json
import os
import urllib.request


def answer(messages, context):
    body = json.dumps({"messages": messages, **context}).encode()
    with urllib.request.urlopen(os.environ["URL"] + "/function", body) as reply:
        return json.load(reply)
