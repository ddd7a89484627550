"""Parsing a project's Python."""

import gc
import time

from promptreg.core.python_source import parse_python
from promptreg.engine.threads import parallel


def test_threads_can_parse_at_once_while_garbage_is_collected():
    def let_another_thread_run(phase, info):
        time.sleep(0.0001)

    def parse_at_depth(depth):
        return parse_at_depth(depth - 1) if depth else len(parse_python("x = [1, (2, 3)]\n" * 500).body)

    gc.callbacks.append(let_another_thread_run)
    try:
        assert parallel(parse_at_depth, range(8), 8) == [500] * 8
    finally:
        gc.callbacks.remove(let_another_thread_run)
