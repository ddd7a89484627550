"""What the process that listens on a port of this machine shows about itself."""

from pathlib import Path
from typing import NamedTuple

import psutil


class Listener(NamedTuple):
    command: list[str]
    environment: dict[str, str]
    folder: Path
    mapped: list[str]
    started: float


def find_listener(port: int) -> Listener | None:
    """None when there is no such process that this user may look at."""
    for process in psutil.process_iter(["name"]):
        if "llama" not in (process.info["name"] or "").lower():  # a tunnel or proxy on the port says nothing
            continue
        try:
            if any(
                socket.status == psutil.CONN_LISTEN and socket.laddr.port == port
                for socket in process.net_connections()
            ):
                maps = process.memory_maps() if hasattr(process, "memory_maps") else []
                mapped = [region.path for region in maps]
                return Listener(
                    process.cmdline(), process.environ(), Path(process.cwd()), mapped, process.create_time()
                )
        except (psutil.Error, OSError):
            continue
    return None
