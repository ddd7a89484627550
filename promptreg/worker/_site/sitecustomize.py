"""The start-up module of a Python that is observed, or runs a commit's checkout. It may have no promptreg."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any

_NOT_THE_PROJECTS = (str(Path(__file__).parent.parent), os.path.dirname(os.__file__))  # the worker, and Python's own
_LISTING_EVENTS = ("os.listdir", "os.scandir")
_EVENTS = frozenset(["open", "exec", "sqlite3.connect", "os.rename", *_LISTING_EVENTS])


class _Observer:
    """An audit hook that writes down the files which the process opens, in the form that `observation.py` reads."""

    def __init__(self, log: str) -> None:
        self._log = log
        self._noted = {("read", log), ("written", log)}

    def hear(self, event: str, args: tuple[Any, ...]) -> None:
        if event in _EVENTS:
            with contextlib.suppress(Exception):  # such as for a descriptor, which is no path
                self._note_event(event, args)

    def _note_event(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = args
            if not flags & os.O_WRONLY:
                self._note("read", path)
            if flags & (os.O_WRONLY | os.O_RDWR):
                self._note("written", path)
        elif event == "exec":  # a module that was compiled earlier runs without its file being opened
            self._note("read", args[0].co_filename)
        elif event == "sqlite3.connect":
            self._note("read", args[0])
            self._note("written", args[0])
        elif event == "os.rename":
            self._note("written", args[1])
        elif not _is_search_for_modules(args[0], sys._getframe(2).f_code.co_filename):
            self._note("listed", args[0])

    def _note(self, how: str, given: Any) -> None:
        path = os.path.abspath(os.fsdecode(given))
        if (how, path) in self._noted or "site-packages" in path or path.startswith(_NOT_THE_PROJECTS):
            return
        self._noted.add((how, path))
        with open(self._log, "ab", buffering=0) as log:  # at once, since the process may be killed
            log.write(os.fsencode(f"{how} {path}\0"))


def _is_search_for_modules(folder: Any, caller: str) -> bool:
    """True if it is Python that lists a folder, to find a module or a package's metadata."""
    return caller.startswith("<frozen importlib") or ("metadata" in caller and str(folder) in sys.path)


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
        if not (spec and spec.has_location and spec.origin) or spec.origin.startswith(_NOT_THE_PROJECTS):
            return spec
        origin = self._moved(name) if self._is_only_todays(spec.origin) else self.in_checkout(spec.origin)
        return spec if origin == spec.origin else importlib.util.spec_from_file_location(name, origin)

    def _is_only_todays(self, path: str) -> bool:
        """True for a module of the repository that the checkout does not have in the same place."""
        real = Path(path).resolve()
        if "site-packages" in real.parts or not real.is_relative_to(self._working_tree):
            return False
        return not (self._checkout / real.relative_to(self._working_tree)).exists()

    def _moved(self, name: str) -> str:
        """Return the file in which the checkout has a module that was moved since. Today's must not stand in for it."""
        stem = name.replace(".", "/")
        files = [*self._checkout.rglob(f"{stem}/__init__.py"), *self._checkout.rglob(f"{stem}.py")]
        if len(files) != 1:
            raise ModuleNotFoundError(f"No module named {name!r} at this commit", name=name)
        return str(files[0])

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
    if "PROMPTREG_OBSERVED" in os.environ and hasattr(sys, "addaudithook"):
        sys.addaudithook(_Observer(os.environ["PROMPTREG_OBSERVED"]).hear)
    _run_hidden_sitecustomize()
    if "PROMPTREG_CHECKOUT" in os.environ:
        _import_from_checkout()
