"""A commit's checkout has none of what git ignores, and an application needs some of it: .venv, node_modules, .env."""

import contextlib
import os
import re
from pathlib import Path

from promptreg.repo.git import Repo

_ENVIRONMENT = r"(^|/)(\.?venv|node_modules|\.env(\.[\w.]+)?)$"


def link_untracked(repo: Repo, checkout: Path) -> None:
    """Links all that is ignored, and an environment even where somebody forgot to ignore it."""
    others = ("ls-files", "--others", "--exclude-standard", "--directory", "-z")
    ignored, untracked = ([path.rstrip("/") for path in repo.paths(*others, *flags)] for flags in (["--ignored"], []))
    for path in sorted([*ignored, *(path for path in untracked if re.search(_ENVIRONMENT, path))]):
        link = checkout / path
        real = repo.top / path
        if (
            "__pycache__" not in path
            and link.parent.resolve().is_relative_to(checkout.resolve())
            and not os.path.lexists(link)
        ):
            with contextlib.suppress(OSError):  # its folder is not in this commit, or the system allows no links
                (_link_packages if real.name == "node_modules" else _link)(link, real, repo.top, checkout)


def _link(link: Path, real: Path, top: Path, checkout: Path) -> None:
    """A workspace's package is a link into the repository, and must lead to this commit's copy."""
    target = real.resolve()
    own = checkout / target.relative_to(top) if real.is_symlink() and target.is_relative_to(top) else None
    link.symlink_to(own if own and "node_modules" not in target.parts and own.exists() else real, real.is_dir())


def _link_packages(link: Path, real: Path, top: Path, checkout: Path) -> None:
    link.mkdir()
    for package in real.iterdir():
        (_link_packages if package.name.startswith("@") else _link)(link / package.name, package, top, checkout)
