"""The process behind `Local`: reads its settings, prints its address, and serves until its input closes."""

import json
import os
import sys
import threading

import psutil


def _exit_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


def _idle_cores() -> int | None:
    """Return how many cores the server should take, or None if it can have them all.

    The server's threads spin while they wait, so one thread too many slows it many times over.
    """
    cores = psutil.cpu_count(logical=False) or 1
    busy = round(sum(psutil.cpu_percent(0.1, percpu=True)) / 100)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else cores
    if not busy and allowed >= cores:
        return None
    return max(1, min(allowed, cores - busy))


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    flags = settings["flags"]
    # Standard output is kept for the address. Whatever llama.cpp prints there goes to standard error.
    to_parent = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    threading.Thread(target=_exit_with_parent).start()
    threads = flags.get("-t") or _idle_cores()
    import xllamacpp  # after the cores are counted, and where a failure is reported

    params = xllamacpp.CommonParams()
    params.model.path = settings["file"]
    params.api_keys = [settings["key"]]
    params.hostnames = ["127.0.0.1"]
    params.ui = False
    params.verbosity = 1
    params.n_ctx = flags["-c"]
    params.n_parallel = flags["-np"]
    params.n_gpu_layers = flags.get("-ngl", params.n_gpu_layers)
    if threads:
        params.cpuparams.n_threads = threads
        params.cpuparams_batch.n_threads = threads
    server = xllamacpp.Server(params)
    print(server.listening_address, file=to_parent, flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    try:
        main()
    except BaseException as error:
        print(error, file=sys.stderr, flush=True)
    finally:
        os._exit(1)  # a plain exit would wait for the thread that reads the input
