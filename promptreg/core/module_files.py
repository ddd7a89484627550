"""The files that an import may name, by the rules of Python and of JavaScript."""

import posixpath
import re
from collections.abc import Iterator, Sequence


def python_folders(importer: str, dots: int, roots: Sequence[str]) -> Sequence[str]:
    """Return the folders in which a module's name starts. `dots` counts those before the name of a relative import."""
    return [posixpath.join(importer, "../" * dots)] if dots else roots


def python_files(folder: str, names: Sequence[str]) -> list[str]:
    """Return the files that a module may be, given the parts of its dotted name. A package comes first."""
    stem = posixpath.normpath(posixpath.join(folder, *names))
    return [f"{stem}/__init__.py", f"{stem}.py"]


def javascript_files(stem: str, suffixes: Sequence[str]) -> Iterator[str]:
    """Yield the files that a path in an import may be, where code has these suffixes. The likeliest comes first."""
    yield stem
    typescript = re.sub(r"js(x?)$", r"ts\1", stem)  # TypeScript writes x.js for x.ts
    if typescript.endswith(tuple(suffixes)):
        yield typescript
    for suffix in (*suffixes, ".json"):
        yield stem + suffix
        yield f"{stem}/index{suffix}"
