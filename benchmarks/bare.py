"""The calls alone, by httpx on threads: python benchmarks/bare.py URL CALLS CONCURRENCY"""

import sys
from concurrent.futures import ThreadPoolExecutor

import httpx


def work(url: str, numbers: range) -> None:
    with httpx.Client(trust_env=False, verify=False) as client:  # plain HTTP; this skips loading the root certificates
        for number in numbers:
            body = {"model": "m", "messages": [{"role": "user", "content": f"Where is order {number}?"}]}
            assert client.post(f"{url}/chat/completions", json=body).json()["choices"]


if __name__ == "__main__":
    url = sys.argv[1]
    calls = int(sys.argv[2])
    workers = int(sys.argv[3])
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(lambda first: work(url, range(first, calls, workers)), range(workers)))
