"""Waits until its input closes, as it does when promptreg ends in any way, and then kills what the apps left."""

import contextlib
import sys

import psutil


def _marked(variable: str) -> list[psutil.Process]:
    processes = psutil.process_iter(["environ", "status"])
    return [
        process
        for process in processes
        if variable in (process.info["environ"] or ()) and process.info["status"] != psutil.STATUS_ZOMBIE
    ]


if __name__ == "__main__":
    sys.stdin.read()
    for _ in range(100):  # they may be starting others meanwhile
        left = _marked(sys.argv[1])
        if not left:
            break
        for process in left:
            with contextlib.suppress(psutil.Error):
                process.kill()
