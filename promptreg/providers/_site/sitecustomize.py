"""Put on the path of a Python that runs another tree's code. It may be any Python 3, with no promptreg."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any


class _OtherTree:
    """Imports from a commit's checkout whatever PYTHONPATH or an editable install would take from the working tree."""

    def __init__(self, top: str, checkout: str) -> None:
        self._top = Path(top)
        self._checkout = Path(checkout)
        sys.path[:] = map(self._moved, sys.path)

    def _moved(self, path: str) -> str:
        """What git does not track, such as a virtual environment, stays where it is."""
        real = Path(path).resolve()
        there = self._checkout / real.relative_to(self._top) if real.is_relative_to(self._top) else None
        return str(there) if there and there.exists() and there.resolve() != real else path

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        finders = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        others = (finder.find_spec(name, path, target) for finder in finders)
        spec = next(filter(None, others), None)
        if spec and spec.has_location and spec.origin and (there := self._moved(spec.origin)) != spec.origin:
            return importlib.util.spec_from_file_location(name, there)
        return spec


if __name__ == "sitecustomize":
    sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != Path(__file__).resolve().parent]
    _ours = sys.modules.pop(__name__)
    with contextlib.suppress(ImportError):  # the environment's own, which this one hides
        importlib.import_module(__name__)
    sys.modules.setdefault(__name__, _ours)
    sys.meta_path.insert(0, _OtherTree(os.environ["PROMPTREG_TOP"], os.environ["PROMPTREG_CHECKOUT"]))
