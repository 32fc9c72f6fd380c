"""Finds a model's files: a folder, the hub's cache, or, only when neither has it, the hub."""

import hashlib
import json
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors
from safetensors import SafetensorError, safe_open

from venire_serving.contract import ModelError
from venire_serving.paths import expanded

SMALL = ["*.json", "*.jinja", "*.model", "*.tiktoken", "merges.txt", "vocab.txt"]
WANTED = ["*.safetensors", *SMALL]
UNWANTED = ["*/*", "consolidated*"]  # other runtimes' copies of the weights
VOCABULARIES = ["tokenizer.json", "tokenizer.model", "vocab.json"]


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    revision: str  # the hub's commit, or a digest of a folder's file names, sizes and times

    def parameters(self) -> int:
        """The weights that every token is multiplied by, which leaves out the vocabulary's."""
        count = 0
        for path in _weight_files(self.folder):
            try:
                with safe_open(path, "numpy") as file:
                    names = [name for name in list(file.keys()) if "embed" not in name and "lm_head" not in name]
                    count += sum(math.prod(file.get_slice(name).get_shape()) for name in names)
            except SafetensorError as error:
                raise _damaged(path, error) from error
        return count


def locate(model: str) -> Checkpoint:
    folder = expanded(model)
    if folder.is_dir():
        return Checkpoint(_checked(model, folder.resolve()), _digest(folder))
    if model.startswith((".", "/", "~")):
        raise ModelError(f"There is no model folder at {model}.")
    folder = _cached(model) or pull(model)
    return Checkpoint(folder, folder.name)


def has_config(model: str) -> bool:
    return expanded(model).is_dir() or _cached_config(model) is not None


def config_folder(model: str) -> Path:
    """A folder with the model's config.json, which is all that is downloaded for it."""
    if expanded(model).is_dir() or model.startswith((".", "/", "~")):
        return locate(model).folder
    return _cached_config(model) or _download(model, ["config.json"], None)


def pull(model: str, to: Path | None = None) -> Path:
    """Downloads what is missing of a model into the hub's cache, or into the folder `to`.

    The weights come last, so that a download which was cut short never passes for a model with no chat template.
    """
    _download(model, SMALL, to)
    return _checked(model, _download(model, WANTED, to))


def _download(model: str, wanted: list[str], to: Path | None) -> Path:
    """On a thread, because the hub's client answers Ctrl-C only once its files have come."""
    download = (thread := ThreadPoolExecutor(1)).submit(
        lambda: huggingface_hub.snapshot_download(model, allow_patterns=wanted, ignore_patterns=UNWANTED, local_dir=to)
    )
    thread.shutdown(wait=False)
    try:
        folder = download.result()
    except errors.GatedRepoError as error:
        raise ModelError(f"{model} is gated: accept its licence on huggingface.co, and set HF_TOKEN.") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise ModelError(f"{model} is neither a folder nor a model on huggingface.co.") from error
    except Exception as error:  # the hub's client passes on whatever its transport raises
        raise ModelError(
            f"{model} is not on this machine and could not be downloaded ({first_line(error).rstrip('.')}); "
            "check the network and the disk, and try again: the files that are whole are kept."
        ) from error
    return Path(folder)


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _cached(model: str) -> Path | None:
    folder = _cached_config(model)
    return folder if folder and not _lacks(folder) else None


def _cached_config(model: str) -> Path | None:
    try:
        config = huggingface_hub.try_to_load_from_cache(model, "config.json")
    except errors.HFValidationError:
        return None
    return Path(config).parent if isinstance(config, str) else None


def _checked(model: str, folder: Path) -> Path:
    if missing := _lacks(folder):
        raise ModelError(f"{model} has no {missing}; if it was cut short, download or copy it again.")
    return folder


def _lacks(folder: Path) -> str | None:
    if not (folder / "config.json").exists():
        return "config.json"
    for path in _weight_files(folder):
        if not path.exists():
            return f"{path.name} (only safetensors weights are loaded)"
    if not any((folder / name).exists() for name in VOCABULARIES):
        return "tokenizer"
    return None if (folder / "tokenizer_config.json").exists() else "tokenizer_config.json"


def _weight_files(folder: Path) -> list[Path]:
    index = folder / "model.safetensors.index.json"
    try:
        names = set(json.loads(index.read_bytes())["weight_map"].values()) if index.exists() else {"model.safetensors"}
        return [folder / name for name in sorted(names)]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise _damaged(index, error) from error


def _damaged(path: Path, error: Exception) -> ModelError:
    """In the hub's cache a file is a link, and deleting only that would bring the same bytes back."""
    return ModelError(f"{path.resolve()} is damaged ({first_line(error)}); delete it, and fetch the model again.")


def _digest(folder: Path) -> str:
    files = sorted(path for pattern in WANTED for path in folder.glob(pattern))
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()[:40]
