"""The start-up module of a Python that runs a commit's checkout. That may be any Python 3, with no promptreg."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any


class _CheckoutFinder:
    """An import hook that takes from the checkout what an editable install would take from the working tree."""

    def __init__(self, working_tree: str, checkout: str) -> None:
        self._working_tree = Path(working_tree)
        self._checkout = Path(checkout)

    def in_checkout(self, path: str) -> str:
        """Return the checkout's copy of a path in the working tree, and any other path as it is.

        What git does not track, such as a virtual environment, has no copy.
        """
        real = Path(path).resolve()
        if not real.is_relative_to(self._working_tree):
            return path
        copy = self._checkout / real.relative_to(self._working_tree)
        if copy.exists() and copy.resolve() != real:
            return str(copy)
        return path

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = self._spec_from_other_finders(name, path, target)
        if spec and spec.has_location and spec.origin:
            origin = self.in_checkout(spec.origin)
            if origin != spec.origin:
                return importlib.util.spec_from_file_location(name, origin)
        return spec

    def _spec_from_other_finders(self, name: str, path: Any, target: Any) -> Any:
        for finder in list(sys.meta_path):
            if finder is self or not hasattr(finder, "find_spec"):
                continue
            spec = finder.find_spec(name, path, target)
            if spec:
                return spec
        return None


def _run_hidden_sitecustomize() -> None:
    """Run the environment's own sitecustomize, if it has one, which this file hides."""
    here = Path(__file__).resolve().parent
    sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != here]
    this_module = sys.modules.pop(__name__)
    with contextlib.suppress(ImportError):
        importlib.import_module(__name__)
    sys.modules.setdefault(__name__, this_module)


def _import_from_checkout() -> None:
    finder = _CheckoutFinder(os.environ["PROMPTREG_TOP"], os.environ["PROMPTREG_CHECKOUT"])
    sys.path[:] = [finder.in_checkout(folder) for folder in sys.path]
    sys.meta_path.insert(0, finder)


if __name__ == "sitecustomize":
    _run_hidden_sitecustomize()
    _import_from_checkout()
