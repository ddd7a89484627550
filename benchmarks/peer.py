"""The speed benchmark's suite in pydantic-evals, for its own environment: python peer.py URL CASES CONCURRENCY

It leaves the calls to its user, so it is given the quickest way that httpx has: a client for each call in flight.
"""

import sys
from dataclasses import dataclass

import httpx
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains, Evaluator, EvaluatorContext


@dataclass
class NoApology(Evaluator):
    def evaluate(self, ctx: EvaluatorContext) -> bool:
        return "sorry" not in ctx.output.lower()


if __name__ == "__main__":
    url = sys.argv[1]
    cases = int(sys.argv[2])
    concurrency = int(sys.argv[3])
    idle = [httpx.AsyncClient(trust_env=False, verify=False) for _ in range(concurrency)]  # the server is plain HTTP

    async def ask(question: str) -> str:
        body = {
            "model": "m",
            "messages": [{"role": "user", "content": f"You are help desk 0. Answer this: {question}"}],
        }
        reply = await (client := idle.pop()).post(f"{url}/chat/completions", json=body)
        idle.append(client)
        return reply.json()["choices"][0]["message"]["content"]

    suite = [Case(name=str(number), inputs=f"Where is order {number}?") for number in range(cases)]
    dataset = Dataset(name="p0", cases=suite, evaluators=[Contains("order"), NoApology()])
    report = dataset.evaluate_sync(ask, max_concurrency=concurrency, repeat=3, progress=False)
    assert len(report.cases) == 3 * cases
    assert report.averages().assertions == 1
