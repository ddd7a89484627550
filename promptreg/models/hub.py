"""Getting a GGUF file by its Hugging Face name."""

import os
import re
import sys
from pathlib import Path

from promptreg.core.errors import FatalError, PromptregError, missing_extra
from promptreg.models.weights import user_cache

_SMOLLM2 = r"HuggingFaceTB/SmolLM2-(135M|360M|1\.7B)-Instruct"  # these are published without a GGUF file
_DEFAULT_QUANTISATION = "Q4_K_M"
_PART_NUMBER = re.compile(r"-\d{5}-of-(\d{5})")  # in the name of each file of a split model


def fetch(repository: str, wanted: str | None) -> Path:
    """Return the model's file in the user's cache. The hub is asked only if the file is not there yet.

    `wanted` is a file's name or a quantisation.
    """
    folder = user_cache() / "models" / repository.replace("/", "--")
    converted = folder / f"{repository.partition('/')[2]}-Q8_0.gguf"
    is_smollm = bool(re.fullmatch(_SMOLLM2, repository))
    if is_smollm and converted.is_file():
        return converted
    cached_files = [path.relative_to(folder).as_posix() for path in folder.rglob("*.gguf")]
    chosen = _choose(cached_files, wanted, is_whole_list=False)
    if chosen:
        return folder / chosen[0]

    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    print(f"Fetching {repository} (once)…", file=sys.stderr)
    try:
        return _convert(repository, converted) if is_smollm else _download(repository, wanted, folder)
    except ImportError:
        raise missing_extra("local", "Fetching a model") from None
    except PromptregError:
        raise
    except Exception as error:  # the hub's client raises the errors of whichever HTTP library it uses
        first_line = str(error).strip().partition("\n")[0]
        raise FatalError(f"{repository} could not be fetched: {first_line}") from error


def _choose(files: list[str], wanted: str | None, *, is_whole_list: bool) -> list[str]:
    """Return the file of the wanted model, or all parts of a split one. Return none if the choice is not clear.

    If `files` is the repository's whole list and holds just one model, that model need not be named.
    """
    models = _files_by_model(files)
    if is_whole_list and not wanted and len(models) == 1:
        matching = list(models.values())
    else:
        ending = (wanted or _DEFAULT_QUANTISATION).removesuffix(".gguf")
        pattern = rf"(?i)(^|[-./]){re.escape(ending)}\.gguf$"
        matching = [parts for name, parts in models.items() if re.search(pattern, name) or wanted in parts]
    if len(matching) != 1:
        return []
    parts = matching[0]
    numbered = _PART_NUMBER.search(parts[0])
    expected_parts = int(numbered[1]) if numbered else 1
    return parts if len(parts) == expected_parts else []


def _files_by_model(files: list[str]) -> dict[str, list[str]]:
    """Group GGUF files by their name without a part's number. A projector for pictures (mmproj) is no model."""
    models: dict[str, list[str]] = {}
    for file in sorted(files):
        if file.lower().endswith(".gguf") and "mmproj" not in file.lower():
            models.setdefault(_PART_NUMBER.sub("", file), []).append(file)
    return models


def _download(repository: str, wanted: str | None, folder: Path) -> Path:
    import huggingface_hub

    files = [file for file in huggingface_hub.list_repo_files(repository) if file.lower().endswith(".gguf")]
    if not files:
        raise FatalError(f"{repository} has no GGUF file. Name a GGUF copy of it, as OWNER/NAME:QUANT, or a file.")
    chosen = _choose(files, wanted, is_whole_list=True)
    if not chosen:
        raise FatalError(f"{repository}: say which file, as {repository}:FILE. It has {', '.join(files[:12])}.")
    for file in chosen:
        huggingface_hub.hf_hub_download(repository, file, local_dir=folder)
    return folder / chosen[0]


def _convert(repository: str, target: Path) -> Path:
    """Download SmolLM2 and write it as a GGUF file, which appears only once it is whole."""
    import huggingface_hub

    from promptreg.models._smollm import convert

    def download(file: str) -> Path:
        """Fetch a file by its name, since a mirror of the hub may serve a repository's files without listing them."""
        return Path(huggingface_hub.hf_hub_download(repository, file))

    target.parent.mkdir(parents=True, exist_ok=True)
    unfinished = target.with_suffix(f".{os.getpid()}.tmp")
    try:
        convert(download, unfinished, repository.partition("/")[2])
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)
    return target
