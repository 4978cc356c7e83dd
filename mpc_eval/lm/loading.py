"""Loading a model's files: safetensors only, and never a model's own code."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from mpc_eval.lm.hub import ModelFiles, first_line, require_libraries
from mpc_eval.support import launcher
from mpc_eval.support.errors import InputError, excerpt

if TYPE_CHECKING:
    import torch

DTYPES = {"fp32": "float32", "bf16": "bfloat16"}


def choose_device(name: str | None = None) -> "torch.device":
    """The named device, or else a GPU if there is one. Each process of a launcher takes its own GPU."""
    require_libraries()
    import torch

    if name in (None, "auto"):
        found = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
        name = found.type if found else "cpu"
    if name == "cuda" and torch.cuda.is_available():
        name = f"cuda:{launcher.local_rank() % torch.cuda.device_count()}"
    try:
        return torch.zeros(1, device=name).add(1).to("cpu").to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:  # the type depends on the kind of device
        raise InputError(f"cannot use the device {excerpt(name)}: {first_line(error)}. Try cpu") from error


def load_config(files: ModelFiles) -> Any:
    with _loading(files) as transformers:
        return transformers.AutoConfig.from_pretrained(files.model_folder, trust_remote_code=False)


def load_tokenizer(files: ModelFiles, **settings: Any) -> Any:
    with _loading(files) as transformers:
        return transformers.AutoTokenizer.from_pretrained(
            files.tokenizer_folder, trust_remote_code=False, **settings
        )


def load_model(
    files: ModelFiles, kind: str, device: "torch.device", dtype: str = "float32", **settings: Any
) -> Any:
    """The model, ready for inference. ``kind`` names a class of transformers, such as ``AutoModelForCausalLM``."""
    model = read_model(files, kind, dtype, **settings)
    if device.type == "cpu":
        from mpc_eval.lm import onednn

        onednn.prepare(model)
    with memory_hint(files.name):
        return model.to(device).eval().requires_grad_(False)


def read_model(
    files: ModelFiles, kind: str, dtype: str = "float32", new_head: bool = False, **settings: Any
) -> Any:
    """The model on the CPU, ready for training. With ``new_head``, its output layer may have no stored weights."""
    with _loading(files) as transformers:
        model, report = getattr(transformers, kind).from_pretrained(
            files.model_folder,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=dtype,
            output_loading_info=True,
            **settings,
        )
    # transformers fills missing weights with random numbers. Only an encoder's pooler is never used.
    missing = sorted(key for key in report["missing_keys"] if not key.startswith("pooler."))
    if new_head:
        missing = [
            key for key in missing if key.startswith(f"{model.base_model_prefix}.") and ".pooler." not in key
        ]
    if missing:
        raise InputError(
            f"{files.name} is not a model of the kind needed here ({kind}): it has no weights for {missing[0]}"
        )
    return _merge_adapter(model, files).requires_grad_(True) if files.base else model


def require_causal(model: Any, name: str) -> None:
    """Refuse an encoder. transformers loads BERT as a causal model, which then sees the tokens that it predicts."""
    is_decoder = model.config.is_encoder_decoder or getattr(model.config, "is_decoder", False)
    if hasattr(model.base_model, "encoder") and not is_decoder:
        raise InputError(f"this needs a causal language model, and {name} is an encoder")


def _merge_adapter(model: Any, files: ModelFiles) -> Any:
    """A merged adapter costs no time at inference."""
    require_libraries("peft")
    vocabulary = len(load_tokenizer(files))
    with _loading(files):
        from peft import PeftModel

        if vocabulary > model.get_input_embeddings().num_embeddings:  # the adapter adds tokens
            model.resize_token_embeddings(vocabulary)
        return PeftModel.from_pretrained(model, str(files.folder), torch_device="cpu").merge_and_unload()


@contextmanager
def memory_hint(name: str) -> Iterator[None]:
    """Report a full GPU as an InputError."""
    require_libraries()
    import torch

    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            f"{name} ran out of GPU memory. Use --precision bf16, a smaller model or, in bench, a lower --batch-size"
        ) from error


@contextmanager
def _loading(files: ModelFiles) -> Iterator[Any]:
    """Yield transformers with its logging turned off, and report its failures as an InputError."""
    require_libraries()
    import transformers

    logging = transformers.utils.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    except Exception as error:  # the errors of these libraries have no common base class
        raise InputError(f"cannot load the model {files.name}: {first_line(error)}") from error
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
