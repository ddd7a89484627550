"""Checkouts: a tree's files written into a temporary folder, to run its code in.

The working tree's untracked files are linked into each, since an app needs some of them to run, such as .venv,
node_modules and .env. Nothing here writes to the working tree or to the user's index.
"""

import contextlib
import json
import os
import re
import shutil
import tempfile
from pathlib import Path

from promptreg.git.links import is_link, make_link
from promptreg.git.repo import Repo

_ENVIRONMENT = r"(^|/)(\.?venv|node_modules|\.env(\.[\w.]+)?)$"
# A build in the checkout would write through a link, over the working tree's. So what builds write is not shared.
_BUILD_OUTPUT = re.compile(r"dist|build|out|.*\.tsbuildinfo")  # is copied, for an app that is not built as it starts
_REBUILT = re.compile(r"__pycache__|\.(next|nuxt|output|svelte-kit|astro|mastra|turbo|parcel-cache)")  # is left out


def write_commit(repo: Repo, commit: str, links: list[str], checkout: Path) -> None:
    """Write a commit's files into an empty folder, and leave its submodules empty. `links` are the commit's links."""
    checkout.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="promptreg-") as folder:
        own_index = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        repo.run("read-tree", commit, env=own_index)
        repo.run("checkout-index", "--all", f"--prefix={checkout}/", env=own_index)
    for path in links:
        _aim_link(path, repo.top, checkout)


def write_working_tree(repo: Repo, tracked: list[str], checkout: Path) -> None:
    """Copy the working tree's files into a new folder. Links would not do, since Node imports by a file's real path."""
    checkout.mkdir()
    below_an_environment = tuple(f"{path}/" for path in _unignored_environments(repo))
    for path in tracked:
        real = repo.top / path
        copy = checkout / path
        if path.startswith(below_an_environment) or not os.path.lexists(real):
            continue
        if real.parent.resolve() != real.parent:
            continue  # git still lists it, but a link has taken its folder's place
        copy.parent.mkdir(parents=True, exist_ok=True)
        if real.is_dir() and not real.is_symlink():  # a submodule
            shutil.copytree(real, copy, symlinks=True, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)
        else:
            shutil.copy2(real, copy, follow_symlinks=False)
            _aim_link(path, repo.top, checkout)
    link_untracked(repo, checkout)


def replace_file(checkout: Path, path: str, content: bytes | None) -> None:
    """Write a file in a checkout, or delete it if `content` is None. Nothing is written through a link."""
    *folders, name = path.split("/")
    folder = checkout
    for part in folders:
        folder /= part
        if content is None and not folder.is_dir():
            return
        _make_own_folder(folder)
    file = folder / name
    if file.is_dir() and not is_link(file):
        shutil.rmtree(file)
    mode = file.stat().st_mode if file.is_file() else None
    file.unlink(missing_ok=True)
    if content is not None:
        file.write_bytes(content)
        if mode:
            file.chmod(mode)  # a script stays executable


def _make_own_folder(folder: Path) -> None:
    """Make sure that a folder is the checkout's own. A link to a folder becomes a folder of links to its entries."""
    real = folder.resolve()
    is_linked = is_link(folder) and folder.is_dir()
    if is_link(folder) or folder.is_file():
        folder.unlink()
    folder.mkdir(exist_ok=True)
    if is_linked:
        for entry in real.iterdir():
            make_link(folder / entry.name, entry)


def _aim_link(path: str, top: Path, checkout: Path) -> None:
    """Make a tracked link lead to the checkout's copy of its target or, if that is outside the repository, to itself.

    As it is written, an absolute link would lead back into the working tree, and one with too many ".." nowhere.
    """
    link = checkout / path
    if not link.is_symlink():
        return
    written = link.readlink()
    target = Path(os.path.normpath((top / path).parent / written))
    is_inside = target.is_relative_to(top)
    if is_inside and not written.is_absolute():
        return
    link.unlink()
    link.symlink_to(checkout / target.relative_to(top) if is_inside else target, target_is_directory=target.is_dir())


def _unignored_environments(repo: Repo) -> list[str]:
    return [path for path in _untracked(repo) if re.search(_ENVIRONMENT, path)]


def link_untracked(repo: Repo, checkout: Path) -> None:
    """Link all that git ignores into a checkout, and an environment even where somebody forgot to ignore it."""
    ignored = _untracked(repo, "--ignored")
    for path in sorted(ignored + _unignored_environments(repo)):
        link = checkout / path
        real = repo.top / path
        if any(map(_REBUILT.fullmatch, path.split("/"))) or os.path.lexists(link):
            continue
        if not link.parent.resolve().is_relative_to(checkout.resolve()):
            continue  # a folder above it is a link that leads out of the checkout
        if not link.parent.is_dir():
            continue  # its folder is not in this commit
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):  # it was deleted just now, or is no folder
            if real.name == "node_modules":
                _link_packages(link, real, repo.top, checkout)
            elif _BUILD_OUTPUT.fullmatch(real.name):
                _copy(real, link)
            else:
                _link(link, real, repo.top, checkout)


def _copy(real: Path, copy: Path) -> None:
    if real.is_dir():
        shutil.copytree(real, copy, symlinks=True)
    else:
        shutil.copy2(real, copy)


def _untracked(repo: Repo, *flags: str) -> list[str]:
    """Return the untracked paths. A folder that is untracked as a whole is one path."""
    listed = repo.paths("ls-files", "--others", "--exclude-standard", "--directory", "-z", *flags)
    return [path.rstrip("/") for path in listed]


def _link_packages(link: Path, real: Path, top: Path, checkout: Path) -> None:
    """Link each package of a node_modules folder by itself, since some may be the repository's own."""
    link.mkdir()
    for package in real.iterdir():
        is_scope = package.name.startswith("@")
        if is_scope or package.name == ".bin":  # both hold links to the repository's own files too
            _link_packages(link / package.name, package, top, checkout)
        else:
            _link(link / package.name, package, top, checkout)


def _moved_package(package: Path, checkout: Path) -> Path | None:
    """Return the folder in which the checkout has a workspace's package that the working tree has elsewhere."""
    name = _package_name(package / "package.json")
    if not name:
        return None
    for manifest in sorted(checkout.rglob("package.json")):
        if "node_modules" not in manifest.parts and _package_name(manifest) == name:
            return manifest.parent
    return None


def _package_name(manifest: Path) -> object:
    try:
        return json.loads(manifest.read_bytes())["name"]
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _link(link: Path, real: Path, top: Path, checkout: Path) -> None:
    """Make `link` lead to `real`, unless that is a link into the repository's own files.

    A workspace's package is such a link, and must lead to this commit's copy of the package.
    """
    destination = real
    target = real.resolve()
    if is_link(real) and target.is_relative_to(top) and "node_modules" not in target.parts:
        own_copy = checkout / target.relative_to(top)
        destination = own_copy if own_copy.exists() else _moved_package(target, checkout) or real
    make_link(link, destination)
