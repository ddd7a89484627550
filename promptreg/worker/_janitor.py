"""The process behind `Janitor`.

It waits until its input closes, which happens however promptreg ends. Then it kills every process that has the
environment variable which its argument names.
"""

import contextlib
import sys

import psutil

_MOST_ROUNDS = 100  # the processes may be starting others while they are killed


def _processes_with(variable: str) -> list[psutil.Process]:
    found = []
    for process in psutil.process_iter(["environ", "status"]):
        environment = process.info["environ"] or {}
        if variable in environment and process.info["status"] != psutil.STATUS_ZOMBIE:
            found.append(process)
    return found


def main() -> None:
    variable = sys.argv[1]
    sys.stdin.read()
    for _ in range(_MOST_ROUNDS):
        left = _processes_with(variable)
        if not left:
            break
        for process in left:
            with contextlib.suppress(psutil.Error):
                process.kill()


if __name__ == "__main__":
    main()
