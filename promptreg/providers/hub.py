"""Getting a GGUF file by its Hugging Face name."""

import os
import re
import sys
from pathlib import Path

from promptreg.errors import FatalError, PromptregError, missing_extra
from promptreg.providers.weights import user_cache

_SMOLLM2 = r"HuggingFaceTB/SmolLM2-(135M|360M|1\.7B)-Instruct"


def fetch(repository: str, which: str | None) -> Path:
    """`which` is a file's name or a quantisation. Once a model is here, the hub is not asked again."""
    folder = user_cache() / "models" / repository.replace("/", "--")
    converted = folder / f"{repository.partition('/')[2]}-Q8_0.gguf"
    is_smollm = bool(re.fullmatch(_SMOLLM2, repository))
    here = [path.relative_to(folder).as_posix() for path in folder.rglob("*.gguf")]
    if is_smollm and converted.is_file():
        return converted
    chosen = _choose(here, which, complete=False)
    if chosen:
        return folder / chosen[0]
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    print(f"Fetching {repository} (once)…", file=sys.stderr)
    try:
        return _convert(repository, converted) if is_smollm else _download(repository, which, folder)
    except ImportError:
        raise missing_extra("local", "Fetching a model") from None
    except PromptregError:
        raise
    except Exception as error:  # the hub's client raises the errors of whichever HTTP library it uses
        raise FatalError(f"{repository} could not be fetched: {str(error).strip().splitlines()[0]}") from error


def _choose(files: list[str], which: str | None, *, complete: bool) -> list[str]:
    """The files of one model: one, or the parts of a split one. Empty when the choice is not clear."""
    models: dict[str, list[str]] = {}
    for file in sorted(files):
        if file.lower().endswith(".gguf") and "mmproj" not in file.lower():
            models.setdefault(re.sub(r"-\d{5}-of-\d{5}", "", file), []).append(file)
    wanted = rf"(?i)(^|[-./]){re.escape((which or 'Q4_K_M').removesuffix('.gguf'))}\.gguf$"
    matching = [parts for name, parts in models.items() if re.search(wanted, name) or which in parts]
    if complete and not which and len(models) == 1:
        matching = list(models.values())
    if len(matching) != 1:
        return []
    total = re.search(r"-of-(\d{5})", matching[0][0])
    return matching[0] if len(matching[0]) == (int(total[1]) if total else 1) else []


def _download(repository: str, which: str | None, folder: Path) -> Path:
    import huggingface_hub

    files = [file for file in huggingface_hub.list_repo_files(repository) if file.lower().endswith(".gguf")]
    if not files:
        raise FatalError(f"{repository} has no GGUF file. Name a GGUF copy of it, as OWNER/NAME:QUANT, or a file.")
    chosen = _choose(files, which, complete=True)
    if not chosen:
        raise FatalError(f"{repository}: say which file, as {repository}:FILE. It has {', '.join(files[:12])}.")
    for file in chosen:
        huggingface_hub.hf_hub_download(repository, file, local_dir=folder)
    return folder / chosen[0]


def _convert(repository: str, target: Path) -> Path:
    import huggingface_hub

    from promptreg.providers._smollm import convert

    def download(file: str) -> Path:
        """By name, since a mirror of the hub may serve a repository's files without listing them."""
        return Path(huggingface_hub.hf_hub_download(repository, file))

    target.parent.mkdir(parents=True, exist_ok=True)
    aside = target.with_suffix(f".{os.getpid()}.tmp")
    try:
        convert(download, aside, repository.partition("/")[2])
        aside.replace(target)
    finally:
        aside.unlink(missing_ok=True)
    return target
