"""Going through a repository's files for its prompts."""

import contextlib
import posixpath
import re
from collections.abc import Collection, Iterator

from promptreg.authoring.scan import files, signs
from promptreg.authoring.scan.entries import entries_for
from promptreg.authoring.scan.findings import Findings, FoundPrompt
from promptreg.authoring.scan.texts import FileScan
from promptreg.core.code import NOT_APPLICATION
from promptreg.core.documents import parse_yaml
from promptreg.core.errors import ProjectError
from promptreg.core.schema import CONFIG_NAME
from promptreg.project.config import is_partial
from promptreg.project.project import Project
from promptreg.prompts import symbols
from promptreg.prompts.sources import is_foreign, source_for
from promptreg.prompts.sources.chat import is_github_form
from promptreg.prompts.symbols.values import too_deep

_LARGEST_FILE = 2**20  # characters; a larger file is data, or generated
_MOST_IN_A_LIST = 20  # a data file whose lists hold more prompts is a data set
_NOT_SCANNED = re.compile(rf"{NOT_APPLICATION}|(^|/)(docs?|documentation|benchmarks?|e2e)/|_test\.(go|py)$")
_MANIFESTS = ("package.json", "composer.json", "action.yml", "action.yaml")
_DESCRIBES_AN_API = re.compile(r"""(?m)(^|[{,]\s*)["']?(openapi|swagger|asyncapi)["']?\s*:""")


def scan(project: Project) -> Findings:
    """Look for prompts in every file of the project's folder but promptreg's own, tests, docs and vendored code."""
    findings = Findings()
    ours = (CONFIG_NAME, f"{project.config.paths.cases}/", f"{project.config.paths.baselines}/")
    paths = [path for path in project.listed("") if is_foreign(path) or not _is_skipped(path, ours)]
    code = [path for path in paths if path.lower().endswith(symbols.CODE_SUFFIXES)]
    sent_as_system = {name for _, text in _texts(project, code) for name in signs.names_sent_as_system(text)}
    for path, text in _texts(project, paths):
        suffix = posixpath.splitext(path)[1].lower()
        if is_foreign(path):
            findings.prompts += _foreign_prompt(path)
        elif len(text) > _LARGEST_FILE:
            findings.other_kinds[f"very large {suffix}".strip()] += 1
        elif suffix in files.OTHER_CODE:
            findings.other_kinds[suffix] += 1
            findings.unread += files.unread_prompts(path, text)
        elif suffix in files.TEXT_SUFFIXES:
            findings.prompts += filter(None, [files.text_file(path, text)])
        elif suffix in (".yml", ".yaml") and _is_github_prompt(path, text):
            name = signs.topic_of([posixpath.basename(path).partition(".")[0]])
            findings.prompts.append(FoundPrompt(name, {"file": path, "format": "github"}))
        elif _may_hold_symbols(path, text, sent_as_system):
            _scan_symbols(project, path, sent_as_system, findings)
    return findings


def _is_skipped(path: str, ours: tuple[str, ...]) -> bool:
    is_known_kind = posixpath.splitext(path)[1].lower() in symbols.SUFFIXES + files.TEXT_SUFFIXES + files.OTHER_CODE
    return not is_known_kind or path.startswith(ours) or bool(_NOT_SCANNED.search(path))


def _texts(project: Project, paths: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each path with its text. A binary file or a link out of the repository has none."""
    for path in paths:
        try:
            yield path, project.text(path)
        except ProjectError:
            if is_foreign(path):  # its entry will say what is wrong
                yield path, ""


def _foreign_prompt(path: str) -> list[FoundPrompt]:
    found = source_for(path)
    if not found or is_partial(posixpath.basename(path)):
        return []
    stem, _ = found
    return [FoundPrompt(posixpath.basename(stem), {"file": path})]


def _is_github_prompt(path: str, text: str) -> bool:
    with contextlib.suppress(ProjectError):
        return "messages:" in text and is_github_form(parse_yaml(text, path))
    return False


def _may_hold_symbols(path: str, text: str, sent_as_system: Collection[str]) -> bool:
    if posixpath.basename(path) in _MANIFESTS:
        return False
    if not path.lower().endswith(symbols.CODE_SUFFIXES) and _DESCRIBES_AN_API.search(text):
        return False
    defines_system_text = not set(re.findall(r"\w+", text)).isdisjoint(sent_as_system)
    return signs.may_hold_prompts(f"{path}\n{text}") or defines_system_text


def _scan_symbols(project: Project, path: str, sent_as_system: Collection[str], findings: Findings) -> None:
    """Add to the findings the prompts in one file of code or data."""
    text = project.text(path)
    try:
        file = symbols.symbols_of(path, text)
        file_scan = FileScan(file, project.text, sent_as_system)
        file_scan.run()
    except (ProjectError, RecursionError) as error:
        if re.search(r"(?i)prompt|instruction", text):
            is_too_deep = isinstance(error, RecursionError)
            findings.unread.append(f"{path}:1: the code is {too_deep()}." if is_too_deep else str(error))
        return
    listed = [one for one in file_scan.candidates if any(map(str.isdecimal, one.names))]
    if len(listed) > _MOST_IN_A_LIST:
        findings.remarks.append(f"{path} lists {len(listed)} prompts. It was taken for a data set, and left out.")
        return
    findings.prompts += entries_for(file, file_scan.candidates, project.text, sent_as_system)
    findings.unread += file_scan.unread
    findings.remarks += file_scan.remarks
