"""Finding a model's files in a folder or on the Hugging Face hub. Nothing here imports torch."""

import hashlib
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from mpc_eval.support.downloads import cache_dir, certificate_hint
from mpc_eval.support.errors import InputError, excerpt, printable
from mpc_eval.support.files import atomic_write

Value = TypeVar("Value")

_CONFIG, _WEIGHTS, _SHARD_INDEX = "config.json", "model.safetensors", "model.safetensors.index.json"
_ADAPTER_CONFIG, _ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
_VOCABULARIES = ("tokenizer.json", "vocab.*", "*.model")
_SETTINGS = (
    _CONFIG,
    _ADAPTER_CONFIG,
    _SHARD_INDEX,
    "generation_config.json",
    "chat_template.jinja",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "merges.txt",
    *_VOCABULARIES,
)


@dataclass(frozen=True)
class ModelFiles:
    """A model or a peft adapter on this disk."""

    name: str
    """Its name on the hub, or the name of the user's folder."""
    folder: Path
    revision: str
    """The hub's commit, or a hash of the folder's files. An adapter's revision also covers its base model."""
    from_hub: bool = False
    base: "ModelFiles | None" = None
    """The model that this adapter modifies."""

    @property
    def signature(self) -> str:
        return f"{self.name}@{self.revision[:8]}"

    @property
    def model_folder(self) -> Path:
        return (self.base or self).folder

    @property
    def tokenizer_folder(self) -> Path:
        return self.folder if _has_tokenizer(self.folder) else self.model_folder

    def config(self) -> dict[str, Any]:
        """The content of config.json, read without transformers."""
        return read_json(self.model_folder / _CONFIG, dict[str, Any])

    def optional_file(self, name: str) -> Path | None:
        """A further file of the model, downloaded if necessary. Raises OSError if the hub cannot be reached."""
        if self.from_hub and not (self.folder / name).is_file():
            _download_optional(self, name)
        return self.folder / name if (self.folder / name).is_file() else None


def resolve(model: str) -> ModelFiles:
    """Find a folder, or ``NAME`` or ``NAME@REVISION`` on the Hugging Face hub.

    A model that was downloaded before is used without network access. A download is announced on stderr.
    """
    files = _find(model)
    if not _is_adapter(files.folder):
        return files
    settings = read_json(files.folder / _ADAPTER_CONFIG, dict[str, Any])
    base_name = str(settings.get("base_model_name_or_path") or "")
    if settings.get("revision") and not Path(base_name).is_dir():
        base_name += f"@{settings['revision']}"
    try:
        base = _find(base_name)
    except InputError as error:
        raise InputError(
            f"cannot find the base model of the adapter {model}, which is base_model_name_or_path in its "
            f"{_ADAPTER_CONFIG}: {error}"
        ) from error
    if _is_adapter(base.folder):
        raise InputError(f"the base model of the adapter {model} is another adapter; merge that one first")
    revision = hashlib.sha256(f"{files.revision} {base.revision}".encode()).hexdigest()
    return replace(files, revision=revision, base=base)


def require_libraries(*others: str) -> None:
    """Raise an error with a hint unless torch, transformers and ``others`` are installed. None is imported."""
    for library in ("torch", "transformers", *others):
        if find_spec(library) is None:
            raise InputError(
                f'running this model needs {library}; in the mpc-eval checkout, run: pip install ".[models]"'
            )


def read_json(path: Path, kind: type[Value]) -> Value:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {first_line(error)}") from error


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def _find(model: str) -> ModelFiles:
    folder = Path(model).expanduser()
    if model and folder.is_dir():
        _check_complete(model, folder)
        return ModelFiles(folder.resolve().name, folder, _hash_of_folder(folder))
    name, _, revision = model.partition("@")
    folder = _downloaded(name, revision or None) or _download(name, revision or None)
    _check_complete(model, folder)
    return ModelFiles(name, folder, folder.name, from_hub=True)


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return "/" not in name and any(fnmatch(name, pattern) for pattern in patterns)


def _is_adapter(folder: Path) -> bool:
    return (folder / _ADAPTER_CONFIG).is_file()


def _has_tokenizer(folder: Path) -> bool:
    return any(_matches(path.name, _VOCABULARIES) for path in folder.iterdir())


def _weight_files(folder: Path) -> list[str]:
    """The names of the weight files. Shards may have any name, so they are read from their index."""
    if _is_adapter(folder):
        return [_ADAPTER_WEIGHTS]
    if (folder / _WEIGHTS).is_file() or not (folder / _SHARD_INDEX).is_file():
        return [_WEIGHTS]
    shards = read_json(folder / _SHARD_INDEX, dict[str, Any]).get("weight_map")
    return sorted(set(map(str, shards.values()))) if shards and isinstance(shards, dict) else [_WEIGHTS]


def _missing_part(folder: Path) -> str | None:
    if not _is_adapter(folder):
        if not (folder / _CONFIG).is_file():
            return _CONFIG
        if not _has_tokenizer(folder):
            return "tokenizer"
    if all(
        _matches(name, ("*.safetensors",)) and (folder / name).is_file() for name in _weight_files(folder)
    ):
        return None
    return "weights as safetensors (other formats can run code, and are never loaded)"


def _check_complete(model: str, folder: Path) -> None:
    if missing := _missing_part(folder):
        raise InputError(
            f"the model {model} has no {missing}. "
            "Name a folder in which save_pretrained has written both a model and its tokenizer"
        )


def _hash_of_folder(folder: Path) -> str:
    """The same for every copy of the files. Weights are large, so the hash is remembered until a file changes."""
    weights = _weight_files(folder)
    paths = sorted(
        path for path in folder.resolve().iterdir() if path.name in weights or _matches(path.name, _SETTINGS)
    )
    # On Windows, st_ctime is the creation time. Elsewhere it also reveals a copy that preserves st_mtime.
    stamps = [
        (str(path), (stat := path.stat()).st_size, stat.st_ctime_ns, stat.st_mtime_ns) for path in paths
    ]
    memo = cache_dir() / "folders" / hashlib.sha256(ascii(stamps).encode()).hexdigest()
    whole = hashlib.sha256()
    with suppress(OSError):
        remembered = memo.read_bytes()
        if len(remembered) == whole.digest_size:
            return remembered.hex()
    for path in paths:
        with path.open("rb") as stream:
            whole.update(path.name.encode() + hashlib.file_digest(stream, "sha256").digest())
    with suppress(OSError, InputError), atomic_write(memo) as stream:
        stream.write(whole.digest())
    return whole.hexdigest()


def _downloaded(name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    for marker in (_CONFIG, _ADAPTER_CONFIG):
        with suppress(ValueError):  # an invalid name, which the download reports
            found = try_to_load_from_cache(name, marker, revision=revision)
            if isinstance(found, str) and not _missing_part(Path(found).parent):
                return Path(found).parent
    return None


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import model_info, snapshot_download

    require_libraries()
    try:
        listing = model_info(name, revision=revision, files_metadata=True).siblings or []
        sizes = {file.rfilename: file.size or 0 for file in listing}
        if not any(_matches(file, ("*.safetensors",)) for file in sizes):
            raise ValueError("it has no weights as safetensors, and other formats can run code")
        # The weights come last, so that a download that has them is known to be complete.
        wanted = [file for file in sizes if _matches(file, _SETTINGS)]
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=wanted))
        weights = [_WEIGHTS] if _WEIGHTS in sizes and not _is_adapter(folder) else _weight_files(folder)
        wanted += [file for file in weights if file in sizes and file.endswith(".safetensors")]
        megabytes = sum(sizes[file] for file in wanted) / 1e6
        size = f" ({megabytes:,.0f} MB)" if megabytes >= 1 else ""
        print(printable(f"Downloading {name}{size} from the Hugging Face hub"), file=sys.stderr)
        return Path(snapshot_download(name, revision=revision, allow_patterns=wanted))
    except Exception as error:  # the hub's client raises its own errors and those of its HTTP library
        raise InputError(
            f"the model {excerpt(name)} is not a folder, and cannot be downloaded from the Hugging Face hub: "
            f"{_download_problem(error)}, or name a folder that holds the model"
        ) from error


def _download_problem(error: Exception) -> str:
    from huggingface_hub.utils import GatedRepoError  # type: ignore[attr-defined]

    if isinstance(error, GatedRepoError):
        # The hub explains how to get access in the later lines of its message.
        explanation = printable(" ".join(str(error).split()))
        return f"{explanation} Request access on the model's page and set HF_TOKEN"
    return f"{first_line(error)}. {certificate_hint(error) or 'Check the name and the network'}"


def _download_optional(files: ModelFiles, name: str) -> None:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if try_to_load_from_cache(files.name, name, revision=files.revision) is not None:
        return  # the hub's cache knows that there is no such file
    try:
        hf_hub_download(files.name, name, revision=files.revision)
    except Exception as error:
        responses = [getattr(each, "response", None) for each in (error, error.__cause__)]
        if not any(getattr(response, "status_code", None) == 404 for response in responses):
            raise OSError(first_line(error)) from error
        # The hub's client records a missing file only if the response has a header that mirrors may omit.
        with (
            suppress(InputError),
            atomic_write(files.folder.parents[1] / ".no_exist" / files.revision / name),
        ):
            pass
