"""How many of a repository's prompts `init --scan` finds: python benchmarks/scan.py FOLDER [NAME…]

FOLDER holds a checkout of each repository of scan_labels.yaml, under its name and at its commit. Each is copied before
it is scanned. A prompt counts as found only if its entry loads, and can be filled in with its starter case.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml
from tabulate import tabulate

from promptreg.authoring.scan.adopt import adopt
from promptreg.core.errors import ProjectError
from promptreg.git.repo import Repo
from promptreg.git.trees import WorkTree
from promptreg.project.project import Project
from promptreg.prompts.symbols import symbols_of
from promptreg.prompts.symbols.draft import texts_of
from promptreg.targets.variant import variant_for

LABELS = yaml.safe_load(Path(__file__).with_name("scan_labels.yaml").read_text())


def places_of(project, name):
    """The file and lines of a prompt's texts."""
    location = project.prompt_files[name]
    if not location.entry.symbol:
        return {(location.path, "file")}
    symbols = symbols_of(location.path, project.text(location.path))
    spans = [span for _, text in texts_of(symbols, location.entry, project.text) for span in text.spans]
    return {(location.path, line) for first, last in spans for line in range(first, last + 1)}


def scanned(checkout):
    """The places of each prompt that a scan of a copy adopts, by its name."""
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary).resolve() / "repo"
        shutil.copytree(checkout, root, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        subprocess.run(["git", "init", "-q"], cwd=root, check=True)
        try:
            print(*adopt(root, {}), sep="\n", file=sys.stderr)
        except ProjectError:
            return {}
        project = Project(WorkTree(root, Repo(root)), "")
        for name in project.prompt_files:
            for case in project.cases(name).values():
                variant_for(project, project.prompt(name)).script(case)
        return {name: places_of(project, name) for name in project.prompt_files}


def measure(checkout, labels):
    """The numbers of prompts, of those found, of entries and of right entries. Prints each miss and false find."""
    entries = scanned(checkout)
    covered = set().union(*entries.values())
    prompts = []
    for path, written in labels.items():
        for label in written:
            lines = label if isinstance(label, list) else [label]
            prompts.append({(path, line) for line in lines})
    labelled = set().union(*prompts)
    missed = [min(prompt) for prompt in prompts if not prompt <= covered]
    false = [(name, *min(places)) for name, places in entries.items() if not places & labelled]
    for kind, items in (("missed", missed), ("false", false)):
        for item in items:
            print(f"{checkout.name}: {kind}", *item, file=sys.stderr)
    return [len(prompts), len(prompts) - len(missed), len(entries), len(entries) - len(false)]


def main(folder, *wanted):
    rows = []
    for group, repositories in LABELS.items():
        counts = []
        for source, labels in repositories.items():
            repository, _, commit_and_folder = source.partition("@")
            if wanted and not any(name in source or name == group for name in wanted):
                continue
            checkout = Path(folder, repository.partition("/")[2], commit_and_folder.partition("/")[2])
            counts.append(measure(checkout, labels))
            rows.append([source, *counts[-1]])
        if counts:
            prompts, found, entries, right = map(sum, zip(*counts, strict=True))
            shares = [prompts, f"{found} ({found / prompts:.0%})", entries, f"{right} ({right / max(entries, 1):.0%})"]
            rows.append([f"all {group}", *shares])
    print(tabulate(rows, ["repository", "prompts", "found", "entries", "right"], tablefmt="github"))


if __name__ == "__main__":
    main(*sys.argv[1:])
