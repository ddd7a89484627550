"""Killing the processes that an app leaves behind, however promptreg itself ends."""

import secrets
import subprocess
import sys
from pathlib import Path

_SCRIPT = Path(__file__).with_name("_janitor.py")


class Janitor:
    """A process that waits for the end of the run, and then kills every process with `env` in its environment.

    Children inherit their environment, so those that left their process group are found too.
    """

    def __init__(self) -> None:
        variable = f"PROMPTREG_RUN_{secrets.token_hex(8).upper()}"
        self.env = {variable: "1"}
        command = [sys.executable, "-P", str(_SCRIPT), variable]
        self._popen = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)

    def close(self) -> None:
        """Have the processes killed now, and wait until they are."""
        self._popen.communicate()
