"""Globs over the paths of a tree."""

import re


def glob_pattern(glob: str) -> re.Pattern[str]:
    """Return a regular expression for the paths that a glob matches.

    `*` stays within a folder, `**` crosses folders, and a folder stands for all that is in it.
    """
    if glob == ".":
        glob = "**"
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", glob)
    pattern = "".join(wildcards.get(part, re.escape(part)) for part in parts)
    anything_below = "(?:/.*)?"
    return re.compile(pattern + anything_below, re.DOTALL)
