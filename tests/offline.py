"""Runs a command in a network namespace that has only loopback: python tests/offline.py COMMAND...

The other programs that tests and benchmarks start can then reach nothing outside. Where the system has no such
namespaces, the command runs as it is.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

SIOCSIFFLAGS, UP_LOOPBACK_RUNNING = 0x8914, 0x49

if __name__ == "__main__":
    command = sys.argv[1:]
    unshare = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    if command[0] == "--inside":
        with socket.socket() as control:
            fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", UP_LOOPBACK_RUNNING))
        command = command[1:]
    elif shutil.which("unshare") and subprocess.run([*unshare, "true"], capture_output=True).returncode == 0:
        command = [*unshare, sys.executable, __file__, "--inside", *command]
    else:
        print("No network namespace can be made here, so the network stays reachable.", file=sys.stderr)
    os.execvp(command[0], command)
