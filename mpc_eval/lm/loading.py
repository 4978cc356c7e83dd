"""Finding a model's files without torch, and loading them: safetensors only, and never a model's own code."""

import hashlib
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from mpc_eval.support import launcher
from mpc_eval.support.downloads import cache_dir, certificate_remedy
from mpc_eval.support.errors import InputError, excerpt, printable
from mpc_eval.support.files import atomic_write

if TYPE_CHECKING:
    import torch

_WEIGHTS = ("model.safetensors", "model-*.safetensors")
_VOCABULARIES = ("tokenizer.json", "vocab.*", "*.model")
_SETTINGS = ("config.json", "generation_config.json", "model.safetensors.index.json", "chat_template.jinja")
_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "merges.txt")
_NEEDED = (*_WEIGHTS, *_VOCABULARIES, *_SETTINGS, *_TOKENIZER_SETTINGS)


@dataclass(frozen=True)
class ModelFiles:
    """A model on this disk."""

    name: str
    """Its name on the hub, or the name of the user's folder."""
    folder: Path
    revision: str
    """The hub's commit, or a hash of the folder's files."""

    @property
    def signature(self) -> str:
        return f"{self.name}@{self.revision[:8]}"


def resolve(model: str) -> ModelFiles:
    """Find a folder, or ``NAME`` or ``NAME@REVISION`` of the Hugging Face hub.

    A model that was downloaded before is used without asking the network. A download is announced on stderr.
    """
    folder = Path(model).expanduser()
    if model and folder.is_dir():
        _check_complete(model, folder)
        return ModelFiles(folder.resolve().name, folder, _hash_of_folder(folder))
    name, _, revision = model.partition("@")
    folder = _downloaded(name, revision or None) or _download(name, revision or None)
    _check_complete(model, folder)
    return ModelFiles(name, folder, folder.name)


def require_libraries() -> None:
    """Fail with the remedy unless torch and transformers are installed. Neither is imported."""
    for library in ("torch", "transformers"):
        if find_spec(library) is None:
            raise InputError(
                f'running a model needs {library}; in the mpc-eval checkout, run: pip install ".[models]"'
            )


def choose_device(name: str | None = None) -> "torch.device":
    """The named device, or else a GPU where there is one. Each process of a launcher takes a GPU of its own."""
    require_libraries()
    import torch

    if name in (None, "auto"):
        found = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
        name = found.type if found else "cpu"
    if name == "cuda" and torch.cuda.is_available():
        name = f"cuda:{launcher.local_rank() % torch.cuda.device_count()}"
    try:
        return torch.zeros(1, device=name).add(1).to("cpu").to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:  # torch raises each, by kind of device
        raise InputError(f"cannot use the device {excerpt(name)}: {_reason(error)}. Try cpu") from error


def read_config(files: ModelFiles) -> dict[str, Any]:
    """config.json as it is, without transformers."""
    try:
        return msgspec.json.decode((files.folder / "config.json").read_bytes(), type=dict[str, Any])
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"cannot read the config.json of {files.name}: {_reason(error)}") from error


def load_config(files: ModelFiles) -> Any:
    with _loading(files) as transformers:
        return transformers.AutoConfig.from_pretrained(files.folder, trust_remote_code=False)


def load_tokenizer(files: ModelFiles, **settings: Any) -> Any:
    with _loading(files) as transformers:
        return transformers.AutoTokenizer.from_pretrained(files.folder, trust_remote_code=False, **settings)


def load_model(
    files: ModelFiles, kind: str, device: "torch.device", dtype: str = "float32", **settings: Any
) -> Any:
    """The network, ready to predict. ``kind`` names a class of transformers, such as ``AutoModelForCausalLM``.

    ``dtype`` may be ``auto``, for the precision that the weights were saved in.
    """
    with _loading(files) as transformers:
        network, report = getattr(transformers, kind).from_pretrained(
            files.folder,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=dtype,
            output_loading_info=True,
            **settings,
        )
    # transformers fills what is missing with random numbers. Only a bare encoder's pooler is never read.
    missing = sorted(key for key in report["missing_keys"] if not key.startswith("pooler."))
    if missing:
        raise InputError(
            f"{files.name} is not a model of the kind needed here ({kind}): it has no weights for {missing[0]}"
        )
    if device.type == "cpu":
        from mpc_eval.lm import onednn

        onednn.prepare(network)
    return network.to(device).eval().requires_grad_(False)


@contextmanager
def _loading(files: ModelFiles) -> Iterator[Any]:
    """Yield transformers, kept quiet, and turn its failures into the user's kind of error."""
    require_libraries()
    import transformers

    logging = transformers.utils.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    except Exception as error:  # transformers, tokenizers and safetensors share no base class for errors
        raise InputError(f"cannot load the model {files.name}: {_reason(error)}") from error
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def _reason(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return "/" not in name and any(fnmatch(name, pattern) for pattern in patterns)


def _lacking(folder: Path) -> str | None:
    names = {path.name for path in folder.iterdir() if path.is_file()}
    if "config.json" not in names:
        return "config.json"
    if not any(_matches(name, _VOCABULARIES) for name in names):
        return "tokenizer"
    if "model.safetensors" in names:
        return None
    with suppress(OSError, ValueError, KeyError):
        shards = json.loads((folder / "model.safetensors.index.json").read_bytes())["weight_map"]
        if names.issuperset(shards.values()):
            return None
    return "weights as safetensors (other formats can run code, and are never loaded)"


def _check_complete(model: str, folder: Path) -> None:
    if lacking := _lacking(folder):
        raise InputError(
            f"the model {model} has no {lacking}. "
            "Name a folder in which save_pretrained has written both a model and its tokenizer"
        )


def _hash_of_folder(folder: Path) -> str:
    """The same for any copy of the files. It is remembered until one changes, since weights are large."""
    paths = sorted(path for path in folder.resolve().iterdir() if _matches(path.name, _NEEDED))
    stamps = [(str(path), path.stat().st_size, path.stat().st_ctime_ns) for path in paths]
    note = cache_dir() / "folders" / hashlib.sha256(ascii(stamps).encode()).hexdigest()
    whole = hashlib.sha256()
    with suppress(OSError):
        remembered = note.read_bytes()
        if len(remembered) == whole.digest_size:
            return remembered.hex()
    for path in paths:
        with path.open("rb") as stream:
            whole.update(path.name.encode() + hashlib.file_digest(stream, "sha256").digest())
    with suppress(OSError, InputError), atomic_write(note) as stream:
        stream.write(whole.digest())
    return whole.hexdigest()


def _downloaded(name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json", revision=revision)
    except ValueError:  # not a name that the hub allows, which the download will say
        return None
    if isinstance(config, str) and not _lacking(Path(config).parent):
        return Path(config).parent
    return None


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import model_info, snapshot_download

    require_libraries()
    try:
        found = model_info(name, revision=revision, files_metadata=True).siblings or []
        sizes = {file.rfilename: file.size or 0 for file in found if _matches(file.rfilename, _NEEDED)}
        small = [file for file in sizes if not _matches(file, _WEIGHTS)]
        if len(small) == len(sizes):
            raise ValueError("it has no weights as safetensors, and other formats can run code")
        megabytes = sum(sizes.values()) / 1e6
        size = f" ({megabytes:,.0f} MB)" if megabytes >= 1 else ""
        print(printable(f"Downloading {name}{size} from the Hugging Face hub"), file=sys.stderr)
        # The weights come last, so that a download which has them is known to be whole.
        snapshot_download(name, revision=revision, allow_patterns=small)
        return Path(snapshot_download(name, revision=revision, allow_patterns=list(sizes)))
    except Exception as error:  # the hub's client raises its own errors and its HTTP library's
        remedy = certificate_remedy(error) or "Check the name and the network"
        raise InputError(
            f"the model {excerpt(name)} is not a folder, and cannot be had from the Hugging Face hub: "
            f"{_reason(error)}. {remedy}, or name a folder that holds the model"
        ) from error
