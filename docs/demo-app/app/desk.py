"""A help desk that hands each message to the model. It knows nothing of promptreg."""

import json
import os
import re
import urllib.request

TASK = "Extract the order number from the customer message. Reply with JSON only."
EXAMPLES = ["Can you check order 10001? It cost $20.", "My 2 shirts from order #35792 are too small."]


def example_pair(text: str) -> list[dict[str, str]]:
    number = re.findall(r"order (#?\d+)", text)[-1].lstrip("#")
    return [{"role": "user", "content": text}, {"role": "assistant", "content": json.dumps({"order_id": number})}]


def run(text: str) -> str:
    examples = [message for example in EXAMPLES for message in example_pair(example)]
    messages = [{"role": "system", "content": TASK}, *examples, {"role": "user", "content": text}]
    body = json.dumps({"messages": messages, "temperature": 0.3, "max_tokens": 40}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urllib.request.urlopen(urllib.request.Request(url, body, {"content-type": "application/json"})) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]
