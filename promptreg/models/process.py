"""What the process that listens on a port of this machine shows about itself."""

from pathlib import Path
from typing import NamedTuple

import psutil


class Listener(NamedTuple):
    """The process of a model's server."""

    command: list[str]
    environment: dict[str, str]
    folder: Path  # its working directory
    mapped: list[str]  # the files that it has mapped into memory
    started: float


def find_listener(port: int) -> Listener | None:
    """Return the process of llama.cpp or Ollama that listens on this port, if this user may look at it."""
    for process in psutil.process_iter(["name"]):
        name = process.info["name"] or ""
        if "llama" not in name.lower():  # a tunnel or proxy on the port says nothing about the model
            continue
        try:
            if _listens_on(process, port):
                return _describe(process)
        except (psutil.Error, OSError):
            continue
    return None


def _listens_on(process: psutil.Process, port: int) -> bool:
    return any(
        socket.status == psutil.CONN_LISTEN and socket.laddr.port == port for socket in process.net_connections()
    )


def _describe(process: psutil.Process) -> Listener:
    regions = process.memory_maps() if hasattr(process, "memory_maps") else []  # macOS has no such call
    return Listener(
        command=process.cmdline(),
        environment=process.environ(),
        folder=Path(process.cwd()),
        mapped=[region.path for region in regions],
        started=process.create_time(),
    )
