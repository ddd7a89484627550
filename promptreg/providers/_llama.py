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
    """None when all are free. The server's threads spin while they wait, so one too many slows it many times over."""
    cores = psutil.cpu_count(logical=False) or 1
    busy = round(sum(psutil.cpu_percent(0.1, percpu=True)) / 100)
    usable = min(cores, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else cores
    return max(1, min(usable, cores - busy)) if busy or usable < cores else None


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    address = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    threading.Thread(target=_exit_with_parent).start()
    threads = settings["flags"].get("-t") or _idle_cores()
    import xllamacpp

    flags = settings["flags"]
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
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    server = xllamacpp.Server(params)
    print(server.listening_address, file=address, flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    try:
        main()
    except BaseException as error:
        print(error, file=sys.stderr, flush=True)
    finally:
        os._exit(1)
