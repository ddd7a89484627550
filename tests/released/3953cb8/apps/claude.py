import os

from client import post


async def run(input, shop):
    system = f"Be helpful. You work for {shop}."
    body = {"model": "asked-for", "max_tokens": 20, "system": system, "messages": [{"role": "user", "content": input}]}
    return post(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", body)["content"][0]["text"]
