"""Links in a checkout, also where symbolic links are not allowed, as for most users of Windows."""

import shutil
import sys
from pathlib import Path


def make_link(link: Path, target: Path) -> None:
    """Make `link` stand for `target`: as a symbolic link, or else as a junction of Windows, or else as a copy."""
    try:
        link.symlink_to(target, target_is_directory=target.is_dir())
    except OSError:
        if target.is_file():
            shutil.copy2(target, link)
        elif target.is_dir():
            _link_folder(link, target)


def is_link(path: Path) -> bool:
    """True for a symbolic link, and for a junction, which `is_symlink` does not know."""
    return path.is_symlink() or path.resolve() != path.parent.resolve() / path.name


def _link_folder(link: Path, target: Path) -> None:
    if sys.platform == "win32":
        import _winapi

        _winapi.CreateJunction(str(target), str(link))
    else:
        shutil.copytree(target, link)
