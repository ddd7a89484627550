"""A bare httpx client, which only makes the calls: python benchmarks/bare.py URL CALLS CONCURRENCY

Each thread has a client of its own, which is the quickest way that httpx has.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import httpx


def make_calls(url: str, numbers: range) -> None:
    # The server speaks plain HTTP, so `verify=False` only skips loading the root certificates.
    with httpx.Client(trust_env=False, verify=False) as client:
        for number in numbers:
            prompt = f"You are help desk 0. Answer this: Where is order {number}?"
            body = {"model": "m", "messages": [{"role": "user", "content": prompt}]}
            reply = client.post(f"{url}/chat/completions", json=body)
            assert reply.json()["choices"]


def main(url: str, calls: int, concurrency: int) -> None:
    with ThreadPoolExecutor(concurrency) as pool:
        shares = [range(first, calls, concurrency) for first in range(concurrency)]
        threads = [pool.submit(make_calls, url, share) for share in shares]
        for thread in threads:
            thread.result()


if __name__ == "__main__":
    main(url=sys.argv[1], calls=int(sys.argv[2]), concurrency=int(sys.argv[3]))
