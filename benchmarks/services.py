"""How near a service comes to the floor once it is up: python benchmarks/services.py

The service is FastAPI on uvicorn with the openai SDK, in the default two processes, and makes one call a sample. It
answers with its own clock's readings. The time is from the first sample's start to the last one's end.
"""

import json
import sys

from harness import PROMPTREG, TOOLS, loopback, repository, timed
from tabulate import tabulate

CASES = 100
SAMPLES = 3
PROCESSES = 2
LATENCY = 0.2
TARGET = 1.25
SERVICE = """
import time
from fastapi import FastAPI
from openai import AsyncOpenAI

app = FastAPI()
client = AsyncOpenAI()

@app.post("/chat")
async def chat(body: dict):
    started = time.time()
    await client.chat.completions.create(model="m", messages=[{"role": "user", "content": body["message"]}])
    return [started, time.time()]
"""


def project(server: str) -> dict[str, str]:
    model = {"provider": "openai", "base_url": f"{server}/{LATENCY * 1000:.0f}/v1", "model": "m"}
    service = {
        "start": [str(TOOLS / "python-sdks/bin/uvicorn"), "shop:app", "--port", "{{ port }}"],
        "url": "/chat",
        "body": {"message": "{{ input }}"},
        "watch": ["shop.py"],
    }
    return {
        "promptreg.yaml": json.dumps({"models": {"default": model}, "apps": {"shop": service}}),
        "shop.py": SERVICE,
        "cases/shop.csv": "input,__expected\n" + "".join(f"Question {case},is-json\n" for case in range(CASES)),
    }


def seconds_once_up() -> float:
    with loopback() as server, repository(project(server)) as folder:
        timed([*PROMPTREG, "check", "--json", ".git/run.json"], folder)
        run = json.loads((folder / ".git/run.json").read_text())
    assert run["calls"] == CASES * SAMPLES
    spans = [json.loads(sample["output"]) for case in run["prompts"][0]["cases"] for sample in case["samples"]]
    return float(max(end for _, end in spans) - min(start for start, _ in spans))


if __name__ == "__main__":
    floor = CASES * SAMPLES * LATENCY / PROCESSES
    ratio = seconds_once_up() / floor
    job = f"a service's {CASES} cases × {SAMPLES}, {LATENCY * 1000:.0f} ms a call, {PROCESSES} processes"
    row = [job, f"≤ {TARGET}× the {floor:.0f} s floor", f"{ratio:.2f}×"]
    print(tabulate([row], ["job", "target", "measured"], "github", disable_numparse=True))
    sys.exit(ratio > TARGET)
