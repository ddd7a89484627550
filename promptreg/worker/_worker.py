"""The script that starts the worker in `_python/`, under a name that none of the project's modules has."""

import importlib.machinery
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.dont_write_bytecode = True
    package = importlib.machinery.ModuleSpec("_promptreg_worker", None)
    package.submodule_search_locations = [str(Path(__file__).with_name("_python"))]
    sys.modules[package.name] = importlib.util.module_from_spec(package)
    importlib.import_module(f"{package.name}.server").main()
