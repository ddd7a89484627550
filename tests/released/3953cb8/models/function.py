import json
import os
import urllib.request
from pathlib import Path


def answer(messages, context):
    sign = Path(__file__).with_name("sign.txt").read_text()
    body = json.dumps({"messages": messages, "sign": sign, **context}).encode()
    with urllib.request.urlopen(os.environ["URL"] + "/function", body) as reply:
        return json.load(reply)
