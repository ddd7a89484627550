"""A process that runs one of promptreg's own scripts, such as the embedded model's server."""

import sys
from pathlib import Path

from promptreg.worker.process import Process, last_words


class Child:
    """A running script of this folder. The script exits when its input closes, so it never outlives promptreg."""

    def __init__(self, script: str) -> None:
        self._process = Process([sys.executable, "-P", str(Path(__file__).with_name(script))])
        self.output = self._process.stdout

    def send(self, line: str) -> None:
        self._process.send_line(line)

    def last_words(self) -> str:
        """Return the end of the standard error of a script that has ended."""
        return last_words(self._process.stderr_tail())

    def stop(self) -> None:
        self._process.stop()
